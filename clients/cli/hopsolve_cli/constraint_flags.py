"""Apply the flags that constrain a problem: its route, clamped variables and fixed facilities."""

from collections.abc import Sequence
from functools import singledispatch
from typing import Any, cast

from hopsolve.common.errors import InputError
from hopsolve.formats.readers import get_sheet_prizes
from hopsolve.problems.base import Problem
from hopsolve.problems.binary import BinaryProblem
from hopsolve.problems.headings import normalize_name
from hopsolve.problems.labels import Label
from hopsolve.problems.qap import QAP
from hopsolve.problems.tsp import TSP
from hopsolve_cli.flag_values import parse_assignments, parse_float, parse_integer, split_commas

ROUTE_FLAGS = ("start", "end", "open", "fix", "forbid", "prize_column", "max_length")


@singledispatch
def apply_constraint_flags(problem: Problem, values: dict[str, Any]) -> Problem:
    """Return `problem` with the constraints in the flag `values`."""
    raise NotImplementedError(f"there are no constraint flags for a {type(problem).__name__}")


@apply_constraint_flags.register
def apply_route(problem: TSP, values: dict[str, Any]) -> Problem:
    if values["clamp"]:
        raise InputError("does not apply to a tour; see --start, --end and --fix", "clamp")

    def parse_city(text: str | None) -> Label | None:
        return text and parse_label(text, problem.labels)

    def parse_edges(texts: list[str] | None) -> list[list[Label]]:
        return [list(map(parse_city, split_commas(text))) for text in texts or ()]

    return problem.with_route(
        start=parse_city(values["start"]),
        end=parse_city(values["end"]),
        open=values["open"],
        fixed_edges=parse_edges(values["fix"]),
        forbidden_edges=parse_edges(values["forbid"]),
        prizes=None if values["prize_column"] is None else get_sheet_prizes(problem),
        max_length=values["max_length"],
    )


@apply_constraint_flags.register
def apply_fixed_facilities(problem: QAP, values: dict[str, Any]) -> Problem:
    check_no_route_flags(problem, values)
    clamps = parse_clamps(problem, values)
    return problem.with_fixed(
        {facility: parse_label(text, problem.locations) for facility, text in clamps.items()}
    )


@apply_constraint_flags.register
def apply_clamps(problem: BinaryProblem, values: dict[str, Any]) -> Problem:
    check_no_route_flags(problem, values)
    clamps = parse_clamps(problem, values)
    return problem.with_clamped(
        {variable: cast(int, parse_float(text)) for variable, text in clamps.items()}
    )


def check_no_route_flags(problem: Problem, values: dict[str, Any]) -> None:
    for flag in ROUTE_FLAGS:
        if values[flag] or (flag == "max_length" and values[flag] is not None):
            raise InputError(f"applies to tours, not to a {type(problem).__name__}", flag)


def parse_clamps(problem: Problem, values: dict[str, Any]) -> dict[Label, str]:
    assignments = parse_assignments(values["clamp"] or (), "clamp")
    return {parse_label(name, problem.labels): text for name, text in assignments.items()}


def parse_label(text: str, labels: Sequence[Label]) -> Label:
    if labels and isinstance(labels[0], int):
        return parse_integer(text)
    return text if text in labels else normalize_name(text)
