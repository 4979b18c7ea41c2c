"""Choose the objective that each file's gaps are measured to."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from hopsolve.benchmarking.best_known import find_best_known
from hopsolve.benchmarking.measurement import Measurement, ReferenceSource, find_target_time
from hopsolve.benchmarking.plan import BenchmarkPlan
from hopsolve.common.atomic_io import add_path_to_errors
from hopsolve.common.errors import InputError
from hopsolve.core.status import compute_reference_gap
from hopsolve.formats.files import get_suffix, read_bytes, strip_compression_suffix
from hopsolve.formats.registry import SOLUTION_SUFFIXES
from hopsolve.formats.source import Source
from hopsolve.problems.base import Problem
from hopsolve.reporting import format_number

PUBLISHED_PRECISION = 1e-8  # relative; non-integer best known values are rounded decimals
SOLUTION_FILE_SUFFIXES = (".opt.tour", ".opt.tour.gz", ".sln", ".sln.gz")
MAX_LISTED_FILES = 5


class BestKnown(NamedTuple):
    value: float | None
    source: ReferenceSource | None
    warning: str = ""
    is_improvable: bool = False


def select_best_known(problem: Problem, path: Path, plan: BenchmarkPlan) -> BestKnown:
    """Return the table's value, or else the better of the shipped one and a solution file's."""
    if path in plan.best_known_values:
        return BestKnown(plan.best_known_values[path], "table")
    shipped = find_best_known(problem, strip_compression_suffix(path).stem)
    # OPLib's values are a heuristic's, and match only by content.
    source: ReferenceSource | None = None if shipped is None else "shipped"
    best_known = BestKnown(shipped, source, is_improvable=problem.has_prizes)
    try:
        objective = score_solution_file(problem, path)
    except InputError as error:
        return best_known._replace(warning=f"A solution file is ignored: {error}")
    if objective is not None and (shipped is None or problem.sign * (objective - shipped) < 0):
        return BestKnown(objective, "solution_file")
    return best_known


def score_solution_file(problem: Problem, path: Path) -> float | None:
    """Return the objective of the solution file beside the problem file `path`, if there is one."""
    for suffix in SOLUTION_FILE_SUFFIXES:
        solution_path = path.with_name(strip_compression_suffix(path).stem + suffix)
        file_format = SOLUTION_SUFFIXES[get_suffix(solution_path)]
        if file_format.accepts_kind(problem.kind) and solution_path.is_file():
            assert file_format.parse_solution is not None
            with add_path_to_errors(solution_path):
                solution = file_format.parse_solution(Source(read_bytes(solution_path)), problem)
                if not math.isfinite(objective := problem.objective(solution)):
                    raise InputError(f"the solution is infeasible for {path.name}")
            return objective
    return None


def finalize_references(
    runs: Sequence[Measurement], target_gap: float
) -> tuple[list[Measurement], list[str]]:
    """Measure to its best run each file whose best known value is missing or disproved.

    Return the runs in their order, and messages about the references.
    """
    runs_by_file = defaultdict(list)
    for run in runs:
        runs_by_file[run.file].append(run)
    messages = [*dict.fromkeys(run.warning for run in runs if run.warning)]
    best_objectives = {}  # of the files without a valid best known value
    for file, file_runs in runs_by_file.items():
        best_run = min(file_runs, key=get_cost)
        listed = f"the best known value {format_number(best_run.best_known)}"
        if contradiction := next(filter(None, map(find_contradiction, file_runs)), None):
            messages.append(f"{file}: {listed} does not hold for this file: {contradiction}.")
        elif is_better_than_best_known(best_run):
            messages.append(f"{file}: {describe_improvement(best_run)}, which beats {listed}.")
        if contradiction or (best_run.solver and best_run.best_known is None):
            best_objectives[file] = best_run.objective
    if best_objectives:
        names = format_file_names([*map(Path, best_objectives)])
        messages.append(
            f"There is no best known value for {names}, so gaps are to the best run. "
            "List values with --best-known, or put a .opt.tour or .sln file beside each instance."
        )
    return [
        measure_to_best_run(run, best_objectives[run.file], target_gap)
        if run.file in best_objectives
        else run
        for run in runs
    ], messages


def format_file_names(files: Sequence[Path]) -> str:
    names = ", ".join(file.name for file in files[:MAX_LISTED_FILES])
    omitted_count = len(files) - MAX_LISTED_FILES
    return f"{names} and {omitted_count:,} more" if omitted_count > 0 else names


def get_cost(run: Measurement) -> float:
    return math.inf if run.objective is None else run.sign * run.objective


def is_better_than_best_known(run: Measurement) -> bool:
    if run.best_known is None:
        return False
    return get_cost(run) < run.sign * run.best_known - PUBLISHED_PRECISION * abs(run.best_known)


def describe_improvement(run: Measurement) -> str:
    return f"{run.solver} found the better objective {format_number(run.objective)}"


def find_contradiction(run: Measurement) -> str | None:
    """Return how `run` disproves its best known value, or None if it does not."""
    if run.best_known is None:
        return None
    if run.status == "infeasible":
        return f"{run.solver} proved the problem infeasible"
    # A shipped value may have matched another instance by name. A user's value may be improvable.
    is_refutable = run.reference_source == "shipped" and not run.is_improvable
    if is_refutable and is_better_than_best_known(run):
        return describe_improvement(run)
    if (run.bound_gap or 0) < -PUBLISHED_PRECISION:
        return f"{run.solver} proved the bound {format_number(run.bound)}"
    return None


def measure_to_best_run(run: Measurement, best: float | None, target_gap: float) -> Measurement:
    return replace(
        run,
        best_known=None,
        reference=best,
        reference_source=None if best is None else "best_run",
        gap=compute_reference_gap(run.objective, best, run.sign),
        bound_gap=compute_reference_gap(run.bound, best, -run.sign),
        seconds_to_target=find_target_time(run.trace, best, run.sign, target_gap),
    )
