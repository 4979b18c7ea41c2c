"""Remove continuous variables exactly, or prove that they can be integers.

Each reduction handles all the variables that it can in one pass, and returns whether it found any.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from hopsolve.formats.algebraic_model import (
    AlgebraicModel,
    Indices,
    LinearTerms,
    Mask,
    Values,
    select_terms,
)
from hopsolve.formats.presolve.tableau import Tableau

MAX_PASSES = 200
MAX_ENTRY_COUNT = 20_000_000  # that substitutions may fill the matrix to
CANCELLATION_TOLERANCE = 1e-13
INTEGRALITY_TOLERANCE = 1e-14


class Occurrences(NamedTuple):
    """The continuous variables in the constraints."""

    entries: LinearTerms  # their linear terms, by row
    is_linear: Mask  # (variable_count,), continuous, with terms, but in no product
    column_counts: NDArray[np.intp]  # (variable_count,), the rows that contain the variable
    row_counts: NDArray[np.intp]  # (row_count + 1,), the row's terms with a continuous variable


def remove_continuous_variables(model: AlgebraicModel) -> AlgebraicModel:
    """Return `model` without the terms of as many continuous variables as possible."""
    tableau = Tableau.from_model(model)
    reductions = (
        fix_dominated_variables,
        remove_singletons,
        mark_defined_integers,
        substitute_definitions,
        soften_rows,
        mark_optimal_integers,
    )
    for _ in range(MAX_PASSES):
        occurrences = find_occurrences(tableau)
        if not any(reduction(tableau, occurrences) for reduction in reductions):
            break
    return tableau.to_model()


def find_occurrences(tableau: Tableau) -> Occurrences:
    size = tableau.variable_count
    entries = tableau.list_entries()
    is_continuous = ~tableau.is_integer
    has_continuous = np.r_[is_continuous, is_continuous[tableau.factors].any(axis=0)]
    entries = select_terms(entries, has_continuous[entries.variables])
    row_counts = np.bincount(entries.rows, minlength=tableau.row_count + 1)
    entries = select_terms(entries, entries.variables < size)
    column_counts = np.bincount(entries.variables, minlength=size)
    is_factor = tableau.count_products() > 0
    is_continuous &= (column_counts > 0) | (tableau.get_costs() != 0)
    return Occurrences(entries, is_continuous & ~is_factor, column_counts, row_counts)


def find_locks(tableau: Tableau, entries: LinearTerms) -> tuple[Mask, Mask]:
    """Return whether each entry's row limits a decrease, and an increase, of its variable."""
    has_lower = np.isfinite(tableau.row_lower)[entries.rows]
    has_upper = np.isfinite(tableau.row_upper)[entries.rows]
    is_positive = entries.values > 0
    return np.where(is_positive, has_lower, has_upper), np.where(is_positive, has_upper, has_lower)


def remove_columns(tableau: Tableau, columns: Indices) -> None:
    matrix = tableau.matrix
    matrix.data[np.isin(matrix.indices, columns)] = 0
    matrix.eliminate_zeros()


def shift_rows(tableau: Tableau, constants: Values) -> None:
    """Account for a constant that was removed from each row's sum."""
    tableau.row_lower -= constants
    tableau.row_upper -= constants
    tableau.offset += float(constants[-1])


def fix_variables(tableau: Tableau, variables: Indices, values: Values) -> None:
    """Fix variables whose only product, if any, is their own square."""
    state = np.zeros(tableau.variable_count)
    state[variables] = values
    shift_rows(tableau, tableau.matrix @ np.r_[state, state[tableau.factors].prod(axis=0)])
    squares = np.flatnonzero(np.isin(tableau.factors[0], variables)) + tableau.variable_count
    remove_columns(tableau, np.r_[variables, squares])


def fix_dominated_variables(tableau: Tableau, occurrences: Occurrences) -> bool:
    """Fix a variable at a finite bound toward which neither a row nor its cost opposes it."""
    entries = occurrences.entries
    costs = tableau.get_costs()
    values = np.full(tableau.variable_count, np.inf)
    directions = zip(
        find_locks(tableau, entries), (tableau.lower, tableau.upper), (1, -1), strict=True
    )
    for is_lock, bounds, sign in directions:
        is_free = occurrences.is_linear & (sign * costs >= 0) & np.isfinite(bounds)
        is_free[entries.variables[is_lock]] = False
        values[is_free] = bounds[is_free]
    variables = np.flatnonzero(np.isfinite(values)).astype(np.int32)
    if len(variables):
        fix_variables(tableau, variables, values[variables])
    return bool(len(variables))


def select_singletons(occurrences: Occurrences) -> LinearTerms:
    is_singleton = occurrences.is_linear & (occurrences.column_counts == 1)
    return select_terms(occurrences.entries, is_singleton[occurrences.entries.variables])


def remove_singletons(tableau: Tableau, occurrences: Occurrences) -> bool:
    """Remove slacks, and variables that their cost pushes against their only row."""
    singletons = select_singletons(occurrences)
    costs = tableau.get_costs()[singletons.variables]
    if (costs == 0).any():
        rows, variables, values = select_terms(singletons, costs == 0)
        extremes = values * np.array([tableau.lower[variables], tableau.upper[variables]])
        np.subtract.at(tableau.row_lower, rows, extremes.max(axis=0))
        np.subtract.at(tableau.row_upper, rows, extremes.min(axis=0))
        remove_columns(tableau, variables)
        return True

    # If only the row stops the cost from falling, an optimum is on the row's limit.
    singletons = select_terms(singletons, tableau.is_hard[singletons.rows])
    rows, variables, values = singletons
    costs = tableau.get_costs()[variables]
    limits = np.where(costs * values > 0, tableau.row_lower[rows], tableau.row_upper[rows])
    is_tight = np.isfinite(limits) & (tableau.row_lower[rows] < tableau.row_upper[rows])
    is_tight &= np.isinf(np.where(costs > 0, tableau.lower[variables], tableau.upper[variables]))
    tableau.row_lower[rows[is_tight]] = tableau.row_upper[rows[is_tight]] = limits[is_tight]
    if is_tight.any():
        return True
    is_definition = tableau.is_equation[rows]
    return eliminate_variables(tableau, select_terms(singletons, is_definition))


def substitute_definitions(tableau: Tableau, occurrences: Occurrences) -> bool:
    """Replace a variable by its expression from an equation."""
    entries = occurrences.entries
    is_definition = tableau.is_equation[entries.rows]
    return eliminate_variables(
        tableau, select_terms(entries, is_definition & occurrences.is_linear[entries.variables])
    )


def select_pivots(tableau: Tableau, candidates: LinearTerms) -> LinearTerms:
    """Choose entries, in short rows first, such that no chosen row has another chosen variable."""
    lengths = np.diff(tableau.matrix.indptr)
    # In index order, a chain of definitions would yield one pivot per pass.
    tie_breakers = np.random.default_rng(0).permutation(len(candidates.rows))
    order = np.lexsort((tie_breakers, lengths[candidates.rows]))
    for keys in (candidates.variables, candidates.rows):
        order = order[np.sort(np.unique(keys[order], return_index=True)[1])]
    pivots = LinearTerms._make(array[order] for array in candidates)
    overlaps = tableau.matrix[pivots.rows][:, pivots.variables].tocoo()
    is_independent = np.ones(len(order), np.bool_)
    is_independent[np.maximum(overlaps.row, overlaps.col)[overlaps.row != overlaps.col]] = False
    return select_terms(pivots, is_independent)


def eliminate_variables(tableau: Tableau, candidates: LinearTerms) -> bool:
    """Pivot on entries of equations. Each equation then states its variable's bounds."""
    if not len(candidates.rows):
        return False
    rows, variables, values = select_pivots(tableau, candidates)
    matrix = tableau.matrix
    columns = matrix[:, variables].tocoo()
    is_other_row = columns.row != rows[columns.col]
    targets, pivots = columns.row[is_other_row], columns.col[is_other_row]
    if matrix.nnz + np.diff(matrix.indptr)[rows[pivots]].sum() > max(
        MAX_ENTRY_COUNT, 2 * matrix.nnz
    ):
        return False
    multipliers = csr_array(
        (columns.data[is_other_row] / values[pivots], (targets, pivots)), columns.shape
    )
    update = multipliers @ matrix[rows]
    difference = matrix - update
    is_significant = abs(difference) > CANCELLATION_TOLERANCE * abs(update)
    tableau.matrix = csr_array(difference.multiply(is_significant))
    limits = tableau.row_lower[rows]
    shift_rows(tableau, multipliers @ limits)
    extremes = values * np.array([tableau.lower[variables], tableau.upper[variables]])
    tableau.row_lower[rows] = limits - extremes.max(axis=0)
    tableau.row_upper[rows] = limits - extremes.min(axis=0)
    remove_columns(tableau, variables)
    return True


def soften_rows(tableau: Tableau, occurrences: Occurrences) -> bool:
    """Turn a one-sided row into a soft row, if a variable buys any violation of it at a cost."""
    square_costs = tableau.get_square_costs()
    is_candidate = (occurrences.column_counts == 1) & (
        tableau.count_products() == (square_costs > 0)
    )
    singletons = select_terms(occurrences.entries, is_candidate[occurrences.entries.variables])
    rows, variables, values = singletons
    limits_decrease, limits_increase = find_locks(tableau, singletons)
    # The variable relaxes its row as it moves from `starts` in the direction `signs`.
    signs = np.where(limits_decrease, 1, -1)
    starts = np.where(limits_decrease, tableau.lower[variables], tableau.upper[variables])
    ends = np.where(limits_decrease, tableau.upper[variables], tableau.lower[variables])
    curvatures = square_costs[variables]
    slopes = signs * (tableau.get_costs()[variables] + 2 * curvatures * starts)
    is_soft = np.isfinite(starts) & np.isinf(ends) & (limits_decrease != limits_increase)
    is_soft &= (slopes >= 0) & (slopes + curvatures > 0)
    is_soft &= (occurrences.row_counts[rows] == 1) & tableau.is_hard[rows]
    if not is_soft.any():
        return False
    penalties = np.array([slopes / np.abs(values), curvatures / values**2])
    tableau.penalties[:, rows[is_soft]] = penalties[:, is_soft]
    fix_variables(tableau, variables[is_soft], starts[is_soft])
    return True


def is_integral(values: Values) -> Mask:
    """Infinity counts as integral."""
    return np.isclose(values, values.round(), rtol=INTEGRALITY_TOLERANCE, atol=0)


def find_integral_entries(tableau: Tableau, occurrences: Occurrences) -> Mask:
    """Return whether each entry's variable is an integer whenever its row is at a limit."""
    entries = occurrences.entries
    is_alone = occurrences.row_counts[entries.rows] == 1
    divisors = np.ones(tableau.row_count + 1)
    divisors[entries.rows] = entries.values
    is_integral_row = is_integral(tableau.row_lower / divisors)
    is_integral_row &= is_integral(tableau.row_upper / divisors)
    rows, _, values = tableau.list_entries()
    is_integral_row[rows[~is_integral(values / divisors[rows])]] = False
    return is_alone & (is_integral_row & tableau.is_hard)[entries.rows]


def mark_integers(tableau: Tableau, is_implied: Mask) -> bool:
    tableau.is_integer |= is_implied
    tableau.lower[is_implied] = np.ceil(tableau.lower[is_implied])
    tableau.upper[is_implied] = np.floor(tableau.upper[is_implied])
    return bool(is_implied.any())


def mark_defined_integers(tableau: Tableau, occurrences: Occurrences) -> bool:
    """Find the variables in products that an equation makes integral; others are substituted."""
    entries = occurrences.entries
    is_definition = tableau.is_equation[entries.rows]
    is_implied = np.zeros(tableau.variable_count, np.bool_)
    is_implied[entries.variables[is_definition & find_integral_entries(tableau, occurrences)]] = (
        True
    )
    has_integer = np.ceil(tableau.lower) <= tableau.upper
    return mark_integers(tableau, is_implied & has_integer & ~occurrences.is_linear)


def mark_optimal_integers(tableau: Tableau, occurrences: Occurrences) -> bool:
    """Find the variables whose feasible interval always has integer ends, such as a makespan."""
    is_implied = occurrences.is_linear & is_integral(tableau.lower) & is_integral(tableau.upper)
    is_implied[occurrences.entries.variables[~find_integral_entries(tableau, occurrences)]] = False
    return mark_integers(tableau, is_implied)
