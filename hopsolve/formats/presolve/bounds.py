"""Derive the missing bounds of integer variables from the constraints."""

from dataclasses import replace

import numpy as np

from hopsolve.formats.algebraic_model import AlgebraicModel, LinearTerms, Values, Variables
from hopsolve.formats.presolve.continuous import find_locks
from hopsolve.formats.presolve.tableau import Tableau

MAX_ENTRY_VISITS = 200_000_000  # a chain of n rows takes n passes
ROUNDING_TOLERANCE = 1e-9


def derive_integer_bounds(model: AlgebraicModel) -> Variables:
    """Return the variables with each infinite bound replaced by an implied one, if there is one."""
    tableau = Tableau.from_model(model)
    entries = tableau.list_entries()
    for _ in range(max(MAX_ENTRY_VISITS // max(len(entries.rows), 10_000), 10)):
        if not (propagate_bounds(tableau, entries) or bound_by_costs(tableau, entries)):
            break
    return replace(model.variables, lower=tableau.lower, upper=tableau.upper)


def compute_column_ranges(tableau: Tableau) -> Values:
    """Return the minimum and the maximum of each column's variable or product; shape (2, n)."""
    bounds = np.array([tableau.lower, tableau.upper])
    first, second = tableau.factors
    corners = bounds[:, None, first] * bounds[None, :, second]
    corners[np.isnan(corners)] = 0  # 0 · inf
    minima = corners.min(axis=(0, 1))
    minima[first == second] = minima[first == second].clip(min=0)
    return np.hstack([bounds, [minima, corners.max(axis=(0, 1))]])


def compute_entry_limits(tableau: Tableau, entries: LinearTerms, *, is_worst_case: bool) -> Values:
    """Return the range that each entry's row allows for its column; shape (2, entry_count).

    The row's other terms take the values that allow the most, or the least if `is_worst_case`.
    """
    rows, columns, values = entries
    extremes = np.sort(values * compute_column_ranges(tableau)[:, columns], axis=0)

    def sum_other_terms(terms: Values, infinity: float) -> Values:
        is_infinite = np.isinf(terms)
        finite_terms = np.where(is_infinite, 0, terms)
        sums = np.bincount(rows, finite_terms)[rows] - finite_terms
        return np.where(np.bincount(rows, is_infinite)[rows] > is_infinite, infinity, sums)

    sums = [sum_other_terms(extremes[0], -np.inf), sum_other_terms(extremes[1], np.inf)]
    row_limits = np.array([tableau.row_lower[rows], tableau.row_upper[rows]])
    limits = row_limits - (sums if is_worst_case else sums[::-1])
    limits = np.where(np.isinf(row_limits), row_limits, limits) / values
    return np.where(values > 0, limits, limits[::-1])


def round_down(values: Values) -> Values:
    return np.floor(values + ROUNDING_TOLERANCE * np.maximum(1, np.abs(values).clip(max=1e8)))


def replace_infinite_bounds(tableau: Tableau, lower: Values, upper: Values) -> bool:
    """Adopt the finite values where a bound is infinite, and return whether there were any."""
    has_lower = tableau.is_integer & np.isinf(tableau.lower) & np.isfinite(lower)
    has_upper = tableau.is_integer & np.isinf(tableau.upper) & np.isfinite(upper)
    # Crossed bounds would be an input error. This leaves the row violated instead.
    tableau.lower[has_lower] = np.minimum(lower, tableau.upper)[has_lower]
    tableau.upper[has_upper] = np.maximum(upper, tableau.lower)[has_upper]
    return bool(has_lower.any() or has_upper.any())


def propagate_bounds(tableau: Tableau, entries: LinearTerms) -> bool:
    """Apply the bounds that a hard row implies for a variable or for its square."""
    size = tableau.variable_count
    limits = compute_entry_limits(tableau, entries, is_worst_case=False)
    is_hard = tableau.is_hard[entries.rows]
    lower = np.full(tableau.matrix.shape[1], -np.inf)
    upper = np.full(tableau.matrix.shape[1], np.inf)
    np.maximum.at(lower, entries.variables[is_hard], limits[0, is_hard])
    np.minimum.at(upper, entries.variables[is_hard], limits[1, is_hard])
    first, second = tableau.factors
    radii = np.sqrt(upper[size:][first == second].clip(min=0))
    np.maximum.at(lower, first[first == second], -radii)
    np.minimum.at(upper, first[first == second], radii)
    return replace_infinite_bounds(tableau, -round_down(-lower[:size]), round_down(upper[:size]))


def bound_by_costs(tableau: Tableau, entries: LinearTerms) -> bool:
    """Bound a variable by the most that any row can demand of it, if more is never better."""
    size = tableau.variable_count
    limits = compute_entry_limits(tableau, entries, is_worst_case=True)
    max_demands = np.full(tableau.matrix.shape[1], -np.inf)
    min_demands = np.full(tableau.matrix.shape[1], np.inf)
    limits_decrease, limits_increase = find_locks(tableau, entries)
    np.maximum.at(max_demands, entries.variables[limits_decrease], limits[0, limits_decrease])
    np.minimum.at(min_demands, entries.variables[limits_increase], limits[1, limits_increase])

    costs = tableau.get_costs()
    is_linear = tableau.count_products() == 0
    return replace_infinite_bounds(
        tableau,
        np.where(is_linear & (costs <= 0), np.floor(min_demands[:size]), -np.inf),
        np.where(is_linear & (costs >= 0), np.ceil(max_demands[:size]), np.inf),
    )
