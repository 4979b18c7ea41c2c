"""What a solve reports: the same fields in Python, on the wire and in JSON."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from os import PathLike
from typing import Any, Literal

lazy from matplotlib.axes import Axes
lazy from matplotlib.figure import Figure

from hopsolve.core.deferred_labels import LabelsField
from hopsolve.core.network_settings import Network
from hopsolve.core.neurons import NeuronMatrix
from hopsolve.core.status import Status
from hopsolve.problems.base import Moves, Problem, Sense, Visits
from hopsolve.problems.name_patterns import select_terms
lazy from hopsolve.plotting import api

MAX_RECORDED_RESTARTS = 10_000

StoppedBy = Literal["finished", "time_limit", "restarts", "target", "cancelled", "error"]
FoundBy = Literal["network", "polish", "proof", "warm_start", "construction"]


@dataclass(frozen=True, kw_only=True)
class BaselineResult:
    """What another solver found.

    Attributes:
        name: The baseline, as in the option `baselines`.
        solution: As in Result.
        objective: The solution's value by the problem's own scorer, or None.
        bound: The bound that the baseline proved, or None.
        status: As in Result.
        seconds: Its run time, including model building but not process start-up.
        trace: (seconds, objective) at each improvement.
        message: Why there is no solution, or an empty string.
    """

    name: str
    solution: list[int] | None = field(default=None, repr=False)
    objective: float | None = None
    bound: float | None = None
    status: Status = "no_solution"
    seconds: float = 0.0
    trace: list[tuple[float, float]] = field(default_factory=list, repr=False)
    message: str = ""


@dataclass(frozen=True, kw_only=True)
class Sample:
    """One of the solutions that the option `samples` requested.

    Attributes:
        solution: A value per variable, by index.
        labels: The same values by label.
        objective: The solution's value.
    """

    solution: list[int] = field(repr=False)
    labels: dict[Hashable, int] = field(repr=False)
    objective: float


@dataclass(frozen=True, kw_only=True)
class Result:
    """The best solution, how it was found and how good it is proven to be.

    Attributes:
        solution: By 0-based index: the visited cities in order, a value per variable, or a
            location per facility. None if there is no solution.
        labels: The solution in the problem's own labels: a list for a tour, else a dict.
        walk: For a tour of a graph, every node passed.
        objective: The solution's value; an exact int for integer input.
        sense: "minimize" or "maximize".
        network_objective: The best objective that the network reached without polish or proof.
        found_by: The component that found the solution.
        bound: No solution is better than this. None if no bound is known.
        gap: |objective − bound| / |objective|.
        status: "optimal" and "infeasible" are proven; "feasible" and "no_solution" are not.
        stopped_by: The criterion that ended the solve. None in a progress report, and "error" for
            a problem of a batch that could not be solved.
        seconds: The run time, without compilation and baselines.
        restarts: The completed restarts.
        valid_restarts: Those that converged on a solution without repair.
        restart_objectives: For Hopfield-Tank, the unpolished objective of each of the first 10,000
            restarts; None for an invalid one. Empty for other networks.
        neurons: For Hopfield-Tank, the final outputs of the best restart or, if none was valid, of
            the one with the lowest energy. None for other networks.
        network: The network's settings, with the derived values filled in.
        seed: The seed that reproduces this result.
        threads: The threads, or cluster tasks per round, that were used.
        device: "cpu" or "cuda": where the network ran.
        energy: The energy of the network's best state, by term.
        violations: Each constraint's violation in the solution, or else in `best_infeasible`.
        best_infeasible: For a model without a solution, the least violated state, by label: the
            one that violates the fewest constraints, and then by the least in total. Else None.
        conflict: For an infeasible model, the names of constraints that cannot all hold. Unless
            `message` says otherwise, the others can if any one of them is removed.
        samples: The solutions that the option `samples` requested.
        trace: (seconds, objective) at each improvement.
        baselines: One entry per requested baseline.
        message: Why there is no solution, or which setting to change.
        problem: The problem that was solved.
    """

    solution: list[int] | None = field(repr=False)
    labels: Any = field(repr=False)
    walk: list[Hashable] | None = field(repr=False)
    objective: float | None
    sense: Sense
    network_objective: float | None
    found_by: FoundBy | None
    bound: float | None
    gap: float | None
    status: Status
    stopped_by: StoppedBy | None
    seconds: float
    restarts: int
    valid_restarts: int
    restart_objectives: list[float | None] = field(default_factory=list, repr=False)
    neurons: NeuronMatrix | None = field(default=None, repr=False)
    network: Network
    seed: int
    threads: int
    device: str = "cpu"
    energy: dict[str, float] = field(repr=False)
    violations: dict[str, float] = field(repr=False)
    best_infeasible: dict[Hashable, int] | None = field(default=None, repr=False)
    conflict: list[str] = field(default_factory=list, repr=False)
    samples: list[Sample] = field(repr=False)
    trace: list[tuple[float, float]] = field(repr=False)
    baselines: list[BaselineResult]
    message: str
    problem: Problem = field(repr=False, compare=False)

    @property
    def valid_share(self) -> float | None:
        """The fraction of restarts that converged on a solution without repair."""
        return self.valid_restarts / self.restarts if self.restarts else None

    @property
    def reversed(self) -> list[bool] | None:
        """For strokes, whether each one in `solution` runs from its end to its start. Else None."""
        return self.compute_moves().reversed

    @property
    def travel(self) -> list[float] | None:
        """For strokes, the distance from each one in `solution` to the next. Else None."""
        return self.compute_moves().travel

    def compute_moves(self) -> Moves:
        return Moves() if self.solution is None else self.problem.compute_moves(self.solution)

    @property
    def length(self) -> float | None:
        """For a tour with prizes, its length. Else None."""
        return self.summarize_visits().length

    @property
    def collected_prize(self) -> float | None:
        """For a tour with prizes, the total prize of the cities in `solution`. Else None."""
        return self.summarize_visits().collected_prize

    @property
    def skipped(self) -> list[Hashable] | None:
        """For a tour with prizes, the labels of the cities that it skips. Else None."""
        return self.summarize_visits().skipped

    def summarize_visits(self) -> Visits:
        return Visits() if self.solution is None else self.problem.summarize_visits(self.solution)

    def get_violations(self, pattern: str = "*") -> dict[str, float]:
        """Return the entries of `violations` whose constraint matches a pattern.

        Args:
            pattern: A name, or a pattern in which `*` is any text and `?` one character.

        Raises:
            InputError: No constraint matches.
        """
        return select_terms(self.violations, pattern, self.problem.constraint_names)

    def get_energy(self, pattern: str = "*") -> dict[str, float]:
        """Return the entries of `energy` whose constraint matches, as in `get_violations`."""
        return select_terms(self.energy, pattern, self.problem.constraint_names)

    def to_dict(self) -> dict[str, Any]:
        """Return the fields as built-in types, with the keys of `hopsolve solve --json`."""
        return {name: getattr(self, name) for name in vars(self) if name != "problem"} | {
            "network": {"name": self.network.name} | vars(self.network),
            **self.compute_moves()._asdict(),
            **self.summarize_visits()._asdict(),
            "neurons": self.neurons and dict(vars(self.neurons)),
            "samples": [dict(vars(sample)) for sample in self.samples],
            "baselines": [dict(vars(baseline)) for baseline in self.baselines],
        }

    def plot(
        self,
        path: str | PathLike[str] | None = None,
        *,
        view: str | None = None,
        ax: Axes | None = None,
    ) -> Figure:
        """Draw the result.

        Args:
            path: A .png, .svg or .pdf file for the figure, or a .gif file for the animation.
            view: "overview", "solution", "convergence", "energy", "settling", or for Hopfield-Tank
                "restarts" or "neurons". By default "overview", or "solution" with `ax`.
            ax: The matplotlib Axes to draw on, for any view but "overview" and "settling".

        Returns:
            The matplotlib figure.

        Raises:
            InputError: The view does not apply to this result, or `path` cannot be written.
        """
        return api.plot_result(self, path, view, ax)

    def animate(self, path: str | PathLike[str] | None = None) -> api.Animation:
        """Run the first restart of the edge or Hopfield-Tank network again, and animate it.

        Args:
            path: A .gif file to save the animation to.

        Returns:
            The animation, which plays in Jupyter.

        Raises:
            InputError: The network cannot be recorded, or `path` cannot be written.
        """
        return api.animate_result(self, path)

    def report(self, path: str | PathLike[str]) -> None:
        """Save a self-contained HTML page.

        Args:
            path: An .html file.

        Raises:
            InputError: `path` has another suffix, or cannot be written.
        """
        api.write_result_report(self, path)

    def _repr_html_(self) -> str:
        return api.render_result_card(self)


Result.labels = LabelsField()

Progress = Callable[[Result], object]
