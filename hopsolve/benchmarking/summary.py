"""Aggregate measurements over seeds and instances, and serialise them as CSV or JSON."""

import csv
import io
import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from itertools import groupby
from statistics import fmean, geometric_mean

from hopsolve.benchmarking.measurement import CSV_HEADER, Measurement
from hopsolve.formats.files import strip_compression_suffix
from hopsolve.formats.spreadsheet.delimited import escape_formula


@dataclass(frozen=True, kw_only=True)
class Summary:
    """Statistics of one solver's runs. The field names are the JSON keys."""

    runs: int
    failures: int  # runs that returned no solution
    objective: float | None  # this and `gap` are means over the runs with a solution
    gap: float | None
    worst_gap: float | None  # None if a run with a target failed: its gap is unbounded
    bound_gap: float | None
    runs_with_target: int  # runs on an instance with a reference objective
    reached: int
    seconds_to_target: float | None  # geometric mean; a miss counts with its full duration
    seconds: float | None
    valid_share: float | None


def compute_mean(values: Iterable[float | None]) -> float | None:
    """Return the mean of the values that are not None, or None if all are."""
    numbers = [value for value in values if value is not None]
    return fmean(numbers) if numbers else None


def select_comparable_runs(runs: Sequence[Measurement]) -> list[Measurement]:
    """Return the runs with a best known value or, if there are none, with a best run.

    A gap to the best run understates the true gap, so the two kinds are never averaged.
    """
    with_best_known = [run for run in runs if run.best_known is not None]
    return with_best_known or [run for run in runs if run.reference is not None]


def summarise_runs(measurements: Iterable[Measurement]) -> Summary:
    runs = [run for run in measurements if run.is_attempted]
    runs_with_target = select_comparable_runs(runs)
    times = [run.seconds_to_target or run.seconds for run in runs_with_target if run.seconds]
    gaps = [run.gap for run in runs_with_target if run.gap is not None]
    has_unbounded_gap = any(run.is_failure for run in runs_with_target)
    return Summary(
        runs=len(runs),
        failures=sum(run.is_failure for run in runs),
        objective=compute_mean(run.objective for run in runs),
        gap=compute_mean(gaps),
        worst_gap=None if has_unbounded_gap else max(gaps, default=None),
        bound_gap=compute_mean(run.bound_gap for run in runs_with_target),
        runs_with_target=len(runs_with_target),
        reached=sum(run.seconds_to_target is not None for run in runs_with_target),
        seconds_to_target=geometric_mean(times) if times else None,
        seconds=compute_mean(run.seconds or None for run in runs),
        valid_share=compute_mean(run.valid_share for run in runs),
    )


def summarise_by_solver(runs: Sequence[Measurement]) -> dict[str, Summary]:
    solvers = dict.fromkeys(run.solver for run in runs)
    return {
        solver: summarise_runs(run for run in runs if run.solver == solver) for solver in solvers
    }


def group_by_instance(runs: Sequence[Measurement]) -> Iterator[tuple[str, list[Measurement]]]:
    """Yield the stem and the runs of each file, in ascending order of problem size."""
    sorted_runs = sorted(runs, key=lambda run: (run.size or 0, run.file))
    for file, group in groupby(sorted_runs, lambda run: run.file):
        yield strip_compression_suffix(file).stem, list(group)


def format_json(runs: Sequence[Measurement]) -> str:
    summaries = {solver: asdict(summary) for solver, summary in summarise_by_solver(runs).items()}
    return json.dumps({"runs": [run.to_dict() for run in runs], "summary": summaries}) + "\n"


def format_csv(runs: Sequence[Measurement]) -> str:
    writer = csv.writer(buffer := io.StringIO())
    writer.writerow(CSV_HEADER)
    for run in runs:
        writer.writerow(
            escape_formula(cell) if isinstance(cell, str) else cell
            for cell in run.to_dict().values()
        )
    return buffer.getvalue()
