"""The result of a sweep."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from os import PathLike
from typing import Any

import numpy as np
lazy from matplotlib.axes import Axes as PlotAxes
lazy from matplotlib.figure import Figure

from hopsolve.core.network_settings import HopfieldTank
from hopsolve.core.result import Result
from hopsolve.problems.base import Problem
from hopsolve.reporting import TextTable, describe_problem, format_number, get_terminology
from hopsolve.tuning.space import PARAMETERS, PENALTIES, Axes, Setting, list_varied_parameters
lazy from hopsolve.plotting import api

TRIAL_KEYS = (
    "valid_share",
    "valid_restarts",
    "restarts",
    "objective",
    "seconds",
    "message",
    "restart_objectives",
)


def get_parameters(trial: Result) -> Setting:
    return {name: getattr(trial.network, name) for name in PARAMETERS}


def format_flags(settings: Mapping[str, float | str]) -> str:
    """Format `settings` as command-line flags at full precision, so they reproduce a trial."""
    words = []
    for name, value in settings.items():
        words.append(f"-{name}" if name in PENALTIES else f"--{name.replace('_', '-')}")
        words.append(str(value).removesuffix(".0"))
    return " ".join(words)


def serialise_trial(trial: Result) -> dict[str, Any]:
    return get_parameters(trial) | {key: getattr(trial, key) for key in TRIAL_KEYS}


@dataclass(frozen=True, kw_only=True)
class Sweep:
    """The trials of `hopsolve.sweep`, and the best setting among them.

    Attributes:
        problem: The problem that was solved.
        trials: One Result per setting, in order of evaluation.
        axes: The sorted values of each parameter. A search stays within their range.
        is_search: Whether the settings came from a search instead of the grid.
        network: The settings that are not in `axes`, as they were passed.
        restarts: The restarts requested for each trial.
        seed: The seed of every trial.
        min_valid: The fraction of valid restarts from which trials are ranked by objective.
        interrupted: Whether the sweep ended before its last setting.
    """

    problem: Problem
    trials: list[Result] = field(repr=False)
    axes: Axes
    is_search: bool
    network: HopfieldTank
    restarts: int
    seed: int
    min_valid: float
    interrupted: bool = False

    @property
    def varied_parameters(self) -> list[str]:
        """The names of the parameters with several values."""
        return list_varied_parameters(self.axes)

    def get_setting(self, trial: Result) -> Setting:
        """Return the penalties of `trial`, and its n_prime and gain if they are in `axes`."""
        parameters = get_parameters(trial)
        return {name: parameters[name] for name in (*PENALTIES, *self.axes)}

    def compute_valid_fraction(self, trial: Result) -> float:
        """Return valid over requested restarts; those lost to the time limit count as invalid."""
        return trial.valid_restarts / self.restarts

    def compute_rank(self, trial: Result) -> tuple[float, float, float]:
        """Return a sort key: valid fraction up to `min_valid`, then cost, then valid fraction."""
        valid_fraction = self.compute_valid_fraction(trial)
        cost = math.inf if trial.objective is None else self.problem.sign * trial.objective
        return -min(valid_fraction, self.min_valid), cost, -valid_fraction

    def select_best(self, trials: Sequence[Result]) -> Result:
        """Return the best of `trials`. Of tied ones, the most central is the most robust."""
        best_rank = min(map(self.compute_rank, trials))
        tied = [trial for trial in trials if self.compute_rank(trial) == best_rank]
        points = np.log(np.array([[*self.get_setting(trial).values()] for trial in tied]) + 1e-12)
        return tied[np.square(points - points.mean(axis=0)).sum(axis=1).argmin()]

    @cached_property
    def best(self) -> Result | None:
        """The best trial, or None if no trial has a solution."""
        solved_trials = [trial for trial in self.trials if trial.solution is not None]
        return self.select_best(solved_trials) if solved_trials else None

    @property
    def flags(self) -> str | None:
        """The best setting, as flags for `hopsolve solve`."""
        if self.best is None:
            return None
        defaults = vars(HopfieldTank())
        overrides = {
            name: value for name, value in vars(self.network).items() if value != defaults[name]
        }
        return format_flags(self.get_setting(self.best) | overrides)

    @property
    def reproduction_flags(self) -> str | None:
        """`flags` with the restarts and the seed, which reproduce the best trial's solution."""
        return self.flags and f"{self.flags} --restarts {self.restarts} --seed {self.seed}"

    @property
    def headline(self) -> str:
        """The problem and the best setting in one line."""
        return f"{describe_problem(self.problem)}, best: {self.flags or 'none'}"

    @property
    def message(self) -> str:
        """Warnings about interruption, time limits and invalid restarts; empty if none apply."""
        messages = []
        if self.interrupted:
            messages.append(f"Interrupted after {len(self.trials)} settings.")
        timeout_count = sum(
            trial.stopped_by == "time_limit" and trial.restarts < self.restarts
            for trial in self.trials
        )
        if timeout_count:
            messages.append(f"The time limit ended {timeout_count} settings early.")
        if self.best is None and self.trials:
            example = self.select_best(self.trials)
            flags = format_flags(self.get_setting(example))
            messages.append(f"No setting gave a valid solution. With {flags}: {example.message}")
        elif self.best and self.compute_valid_fraction(self.best) < self.min_valid:
            messages.append(f"No setting was valid in {self.min_valid:.0%} of its restarts.")
        return " ".join(messages)

    @cached_property
    def heat_map_axes(self) -> tuple[str, str]:
        """The parameter names along the x and y axes of a heat map."""
        x_name, y_name, *_ = dict.fromkeys([*self.varied_parameters, *self.axes, *PENALTIES])
        return x_name, y_name

    def build_heat_map_cells(self) -> dict[tuple[float, float], Result]:
        """Return the trial at each (x, y): the best one, if further parameters vary."""
        x_name, y_name = self.heat_map_axes
        groups: dict[tuple[float, float], list[Result]] = defaultdict(list)
        for trial in self.trials:
            setting = self.get_setting(trial)
            groups[setting[x_name], setting[y_name] if y_name in self.axes else 0].append(trial)
        return {cell: self.select_best(trials) for cell, trials in groups.items()}

    def build_ranking_table(self, max_rows: int) -> TextTable:
        """Return the best `max_rows` trials in rank order."""
        ranked_trials = sorted(
            self.trials, key=lambda trial: (trial is not self.best, self.compute_rank(trial))
        )
        rows = [
            [
                *(f"{value:.6g}" for value in self.get_setting(trial).values()),
                f"{trial.valid_restarts}/{trial.restarts}",
                format_number(trial.objective),
                f"{trial.seconds:.2f} s",
            ]
            for trial in ranked_trials[:max_rows]
        ]
        objective_name = get_terminology(self.problem).objective_name
        header = [
            *dict.fromkeys([*PENALTIES, *self.axes]),
            "valid restarts",
            objective_name,
            "time",
        ]
        return TextTable(header=header, numeric_columns=range(len(header)), rows=rows)

    def to_dict(self) -> dict[str, Any]:
        """Return the JSON-compatible values that `hopsolve sweep --json` prints."""
        return {
            "trials": [serialise_trial(trial) for trial in self.trials],
            "best": self.best and serialise_trial(self.best),
            "flags": self.flags,
            "restarts": self.restarts,
            "seed": self.seed,
            "interrupted": self.interrupted,
            "message": self.message,
        }

    def plot(
        self,
        path: str | PathLike[str] | None = None,
        *,
        ax: PlotAxes | Sequence[PlotAxes] | None = None,
    ) -> Figure:
        """Draw heat maps of the valid fraction and the objective.

        Args:
            path: A .png, .svg or .pdf file to save the figure to.
            ax: Two matplotlib Axes to draw on, or one for the valid fraction alone.

        Returns:
            The matplotlib figure.

        Raises:
            InputError: There are no trials, or `path` has another suffix or cannot be written.
        """
        return api.plot_sweep(self, path, ax)

    def report(self, path: str | PathLike[str]) -> None:
        """Save one self-contained HTML page.

        Args:
            path: An .html or .htm file.

        Raises:
            InputError: There are no trials, or `path` has another suffix or cannot be written.
        """
        api.write_sweep_report(self, path)

    def _repr_html_(self) -> str:
        return api.render_sweep_card(self)
