"""Validate the prizes and the length limit of a TSP, and score tours that skip cities."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hopsolve.common.arrays import make_read_only, to_int_if_exact
from hopsolve.common.errors import InputError, quote_value
from hopsolve.common.validation import check_number
from hopsolve.problems.base import Visits
from hopsolve.problems.data_frames import is_default_range
from hopsolve.problems.labels import Label, LabelIndex, to_builtin
from hopsolve.problems.prize_columns import select_sheet_prizes
from hopsolve.problems.summation import sum_exactly
from hopsolve.problems.tables import MAX_MAGNITUDE
lazy from hopsolve.problems.tsp import TSP

type Prizes = ArrayLike | Mapping[Any, float] | str


def compute_prize_objective(problem: TSP, order: NDArray[np.int64], lengths: NDArray[Any]) -> float:
    """Return the objective of a tour that meets the route, given the `lengths` of its legs."""
    assert problem.prizes is not None
    if problem.max_length is None:
        return sum_exactly(lengths, problem.prizes[problem.find_skipped_cities(order)])
    is_within_limit = sum_exactly(lengths) <= problem.max_length
    return sum_exactly(problem.prizes[order]) if is_within_limit else -math.inf


def compute_prize_bound(problem: TSP) -> float:
    """Return the cost of collecting every prize with no length, or -inf if that is no bound."""
    assert problem.prizes is not None
    if problem.max_length is not None:
        return -sum_exactly(problem.prizes)
    return 0 if problem.matrix is None or problem.matrix.min() >= 0 else -math.inf


def summarize_visits(problem: TSP, solution: Sequence[int]) -> Visits:
    assert problem.prizes is not None
    return Visits(
        length=problem.compute_length(solution),
        collected_prize=sum_exactly(problem.prizes[np.asarray(solution)]),
        skipped=problem.to_labels(problem.find_skipped_cities(solution).tolist()),
    )


def add_prizes(problem: TSP, prizes: Prizes | None, max_length: float | None) -> TSP:
    """Return `problem` with these arguments of `TSP.with_route`, each of which may be None."""
    if max_length is not None:
        problem = replace(problem, max_length=validate_max_length(max_length))
        if prizes is None and not problem.has_prizes:
            prizes = np.ones(problem.size, np.int64)
    if isinstance(prizes, str):
        sheet = select_sheet_prizes(problem.sheet, prizes)
        problem = replace(problem, sheet=sheet)
        prizes = sheet.prizes
    if prizes is None:
        return problem
    return replace(problem, prizes=validate_prizes(prizes, problem.labels, problem.required_cities))


def validate_max_length(max_length: Any) -> float:
    """Return `max_length` as a built-in int or float."""
    check_number("max_length", max_length, minimum=0, maximum=math.inf)
    return int(max_length) if isinstance(max_length, Integral) else float(max_length)


def validate_prizes(
    prizes: Any, labels: Sequence[Label], required_cities: NDArray[np.int64]
) -> NDArray[Any]:
    """Return a read-only prize per city. Only the prize of a required city may be blank."""
    values = align_prizes(prizes, labels)
    array = np.array(values, None if isinstance(values, np.ndarray) else object)
    if array.dtype == object and set(map(type, array.flat)) <= {int, float}:
        array = np.array(array.tolist())
    if array.shape != (len(labels),):
        raise InputError(
            f"expected one number for each of {len(labels):,} cities, not shape {array.shape}",
            "prizes",
        )
    if array.dtype.kind not in "biuf" or not ((array >= 0) & (array <= MAX_MAGNITUDE)).all():
        entries = array.tolist()
        for city in required_cities.tolist():
            entries[city] = 0 if is_blank(entries[city]) else entries[city]
        array = np.array(list(map(validate_prize, entries, labels, strict=True)))
    is_int64 = array.dtype.kind in "biu" and array.max() < 2**63
    return make_read_only(to_int_if_exact(array.astype(np.int64 if is_int64 else np.float64)))


def align_prizes(prizes: Any, labels: Sequence[Label]) -> Any:
    """Return prizes by label in the order of `labels`, with 0 for omitted cities."""
    if not hasattr(prizes, "items") or is_positional_series(prizes, labels):
        return prizes.to_numpy() if hasattr(prizes, "to_numpy") else prizes
    if hasattr(prizes, "columns"):
        raise InputError("must be one column, not a DataFrame", "prizes")
    city_index = LabelIndex(labels)
    prize_by_city = {}
    for label, prize in prizes.items():
        if (city := city_index.get_index(label, "prizes")) in prize_by_city:
            raise InputError(f"city {quote_value(labels[city])} has two prizes", "prizes")
        prize_by_city[city] = prize
    return [prize_by_city.get(city, 0) for city in range(len(labels))]


def is_positional_series(prizes: Any, labels: Sequence[Label]) -> bool:
    """Return whether `prizes` is a pandas Series whose index holds row numbers, not labels."""
    index = getattr(prizes, "index", None)
    if index is None or len(index) != len(labels) or index.dtype.kind not in "iu":
        return False
    if labels == range(len(labels)):
        return index.name is None
    has_text_labels = all(isinstance(label, str) for label in labels)
    return set(index) != set(labels) and (has_text_labels or is_default_range(index.tolist()))


def is_blank(value: object) -> bool:
    if isinstance(value, str):
        return not value.strip()
    return value is None or (isinstance(value, float | np.floating) and math.isnan(value))


def validate_prize(value: Any, label: Label) -> float:
    value = to_builtin(value)
    if is_blank(value):
        reason = "is blank. Give it a number, such as 0, or make the city the start"
    elif not isinstance(value, Real):
        reason = f"is {quote_value(value)}, which is not a number"
    elif not (value <= MAX_MAGNITUDE) or value < 0:
        reason = f"is {quote_value(value)}, but must be from 0 to {MAX_MAGNITUDE:g}"
    else:
        return value if isinstance(value, int) and value < 2**63 else float(value)
    raise InputError(f"the prize of city {quote_value(label)} {reason}", "prizes")
