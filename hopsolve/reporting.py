"""Format results as text and tables, for both the terminal and the HTML pages."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import singledispatch
from itertools import chain, compress, islice
from typing import cast

from hopsolve.core.baseline_catalog import TITLES
from hopsolve.core.network_settings import Network
from hopsolve.core.result import BaselineResult, Result
from hopsolve.core.status import compute_relative_gap
from hopsolve.problems.base import Problem
from hopsolve.problems.binary import BinaryProblem, MaxCut
from hopsolve.problems.qap import QAP
from hopsolve.problems.strokes import Strokes
from hopsolve.problems.summation import sum_exactly
from hopsolve.problems.tsp import TSP
lazy from hopsolve.formats.result_table import iterate_solution_rows


@dataclass(frozen=True, kw_only=True)
class TextTable:
    """A table of formatted cells. A row may be shorter than the header."""

    header: Sequence[str]
    numeric_columns: Sequence[int]  # the indices of the right-aligned columns
    rows: Sequence[Sequence[str]]
    totals: Sequence[Sequence[str]] = ()
    caption: str = ""


@dataclass(frozen=True, kw_only=True)
class Terminology:
    """The words that reports use for one problem."""

    objective_name: str = "objective"
    unit_suffix: str = ""  # follows an objective value
    sense_suffix: str = ""  # follows the problem size, where the sense is not implied
    lists_nonzeros_first: bool = False  # of a solution's values


@singledispatch
def get_terminology(problem: Problem) -> Terminology:
    """Return the words that reports use for `problem`."""
    raise NotImplementedError(f"get_terminology is not registered for {type(problem).__name__}")


@get_terminology.register
def get_tour_terminology(problem: TSP) -> Terminology:
    return get_route_terminology(problem, "length")


@get_terminology.register
def get_stroke_terminology(problem: Strokes) -> Terminology:
    return get_route_terminology(problem, "travel")


def get_route_terminology(problem: TSP, length_name: str) -> Terminology:
    if problem.max_length is not None:
        return Terminology(objective_name="prize", sense_suffix=f", {problem.sense}")
    name = f"{length_name} + skipped prizes" if problem.has_prizes else length_name
    return Terminology(objective_name=name, unit_suffix=" m" if problem.metric == "latlon" else "")


@get_terminology.register
def get_assignment_terminology(problem: MaxCut | QAP) -> Terminology:
    return Terminology(sense_suffix=f", {problem.sense}")


@get_terminology.register
def get_variable_terminology(problem: BinaryProblem) -> Terminology:
    return Terminology(sense_suffix=f", {problem.sense}", lists_nonzeros_first=True)


def format_number(value: float | None) -> str:
    if value is None:
        return "-"
    return str(value) if isinstance(value, int) else f"{value:.9g}"


def format_objective(problem: Problem, objective: float) -> str:
    """Return the objective with its name and unit, such as "length 1200 m"."""
    terms = get_terminology(problem)
    return f"{terms.objective_name} {format_number(objective)}{terms.unit_suffix}"


def describe_problem(problem: Problem) -> str:
    size = f"{problem.size:,} {problem.item_noun}"
    return f"{problem.name}: {size}" if problem.name else size


def format_headline(result: Result) -> str:
    description = describe_problem(result.problem)
    if result.objective is None:
        return f"{description}, {result.status.replace('_', ' ')}"
    text = f"{description}, {format_objective(result.problem, result.objective)}"
    if result.status == "optimal":
        return f"{text}, optimal"
    return text if result.gap is None else f"{text}, {result.gap:.2%} from the bound"


def describe_visits(result: Result) -> str:
    """Return what a tour with prizes visits, collects and travels, or "" for other results."""
    length, prize, skipped = result.summarize_visits()
    if skipped is None:
        return ""
    problem = cast(TSP, result.problem)
    assert problem.prizes is not None
    terms = get_terminology(problem.without_prizes())
    limit = "" if problem.max_length is None else f" of at most {format_number(problem.max_length)}"
    return (
        f"{problem.size - len(skipped):,} of {problem.size:,} {problem.item_noun}; "
        f"prize {format_number(prize)} of {format_number(sum_exactly(problem.prizes))}; "
        f"{terms.objective_name} {format_number(length)}{limit}{terms.unit_suffix}"
    )


def describe_final_states(result: Result) -> str:
    """Describe `valid_restarts`, which says nothing about the feasibility of the solution."""
    text = f"{result.valid_restarts:,} of {result.restarts:,} final network states were repair-free"
    if result.solution is not None and result.valid_restarts < result.restarts:
        return f"{text}; the reported solution is feasible"
    return text


def format_settings(network: Network) -> str:
    settings = (
        f"{name}={value:g}" if isinstance(value, float) else f"{name}={value}"
        for name, value in vars(network).items()
        if value is not None and name != "weights"
    )
    return f"{network.name}, {' '.join(settings)}"


def get_solver_results(result: Result) -> dict[str, Result | BaselineResult]:
    """Return the results of the network and the baselines, by display title."""
    baselines = {TITLES[baseline.name]: baseline for baseline in result.baselines}
    return {f"{result.network.name} network": result, **baselines}


def get_best_bound(result: Result) -> float | None:
    """Return the tightest bound that any solver proved."""
    entries = get_solver_results(result).values()
    bounds = (entry.bound for entry in entries if entry.bound is not None)
    return max(bounds, key=lambda bound: result.problem.sign * bound, default=None)


def build_comparison_table(result: Result) -> TextTable:
    """Return one row per solver, with gaps to the best bound."""
    best_bound = get_best_bound(result)
    rows = []
    for title, entry in get_solver_results(result).items():
        gap = compute_relative_gap(entry.objective, best_bound)
        failure_reason = "" if entry is result else entry.message
        rows.append(
            [
                title,
                format_number(entry.objective),
                "-" if gap is None else f"{gap:.2%}",
                format_number(entry.bound),
                f"{entry.seconds:.2f} s",
                failure_reason or entry.status,
            ]
        )
    objective_name = get_terminology(result.problem).objective_name
    header = ["solver", objective_name, "gap", "bound", "time", "status"]
    return TextTable(header=header, numeric_columns=range(1, 5), rows=rows)


def build_solution_table(result: Result, max_rows: int) -> TextTable | None:
    """Return `max_rows` rows of the solution or else of the least violated state, if any."""
    problem = result.problem
    if not (state := result.solution or list((result.best_infeasible or {}).values())):
        return None
    all_rows = iterate_solution_rows(problem, state, typed=False)
    header = next(all_rows)
    if get_terminology(problem).lists_nonzeros_first:
        zero_rows = (row for row in iterate_solution_rows(problem, state) if row[1] == 0)
        all_rows = chain(compress(all_rows, state), zero_rows)
    rows = list(islice(all_rows, max_rows))
    return TextTable(
        header=[str(title) for title in header],
        numeric_columns=[
            index for index, cell in enumerate(rows[0]) if isinstance(cell, int | float)
        ],
        rows=[[format_cell(cell) for cell in row] for row in rows],
    )


def format_cell(cell: object) -> str:
    if cell is None:
        return ""
    return format_number(cell) if isinstance(cell, float) else str(cell)
