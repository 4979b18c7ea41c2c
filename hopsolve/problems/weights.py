"""The penalty weights of a model's constraints. Each adds weight · violation² to the energy."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
lazy from scipy.sparse import block_array, csr_array, hstack
lazy from scipy.sparse.csgraph import connected_components

from hopsolve.common.errors import InputError, quote_value
from hopsolve.problems.binary import BinaryProblem
from hopsolve.problems.domains import Domains
from hopsolve.problems.program import Values
from hopsolve.problems.rows import ConstraintRows

SAFETY_FACTOR = 1.25
MAX_DECIMALS = 6
MIN_BIG_M_RATIO = 1000
OFF_GRID_VIOLATION = 1e-4  # of the largest coefficient: the assumed minimum if there is no gcd


def reduce_rows(rows: ConstraintRows, function: np.ufunc, values: NDArray[Any]) -> NDArray[Any]:
    """Reduce one value per coefficient to one per constraint, which is 0 for an empty row."""
    reduced = np.zeros(len(rows.names), values.dtype)
    is_nonempty = np.diff(rows.matrix.indptr) > 0
    reduced[is_nonempty] = function.reduceat(values, rows.matrix.indptr[:-1][is_nonempty])
    return reduced


def compute_coefficient_gcds(rows: ConstraintRows) -> NDArray[np.float64]:
    """Return each row's gcd, or 0 if a coefficient has more than MAX_DECIMALS decimals."""
    values = np.abs(rows.matrix.data)
    term_counts = np.diff(rows.matrix.indptr)
    scales = np.where(reduce_rows(rows, np.maximum, values % 1) > 0, 10.0**MAX_DECIMALS, 1)
    scaled = values * scales.repeat(term_counts)
    is_on_grid = (np.abs(scaled - scaled.round()) <= 1e-14 * scaled) & (scaled < 2**62)
    integers = np.where(is_on_grid, scaled.round(), 0).astype(np.int64)
    return reduce_rows(rows, np.gcd, integers) / scales * reduce_rows(rows, np.minimum, is_on_grid)


def compute_violation_units(rows: ConstraintRows) -> Values:
    """Return a number that divides every violation of each row, or 0 if there is none.

    It is the gcd of the coefficients and the limits, if the tolerance is well below it.
    """
    limits = np.nan_to_num(np.column_stack(rows.ranges), posinf=0, neginf=0)
    matrix = hstack((rows.monomial_matrix, csr_array(limits)), format="csr")
    gcds = compute_coefficient_gcds(rows._replace(matrix=matrix))
    return np.where(np.diff(matrix.indptr) == 0, 1, gcds * (2 * rows.allowances < gcds))


def tighten_limits(rows: ConstraintRows) -> ConstraintRows:
    """Round each inequality's limit inward to a multiple of its row's gcd."""
    gcds = compute_coefficient_gcds(rows)
    is_rounded = (gcds > 0) & (rows.lower < rows.upper)
    steps = np.where(is_rounded, gcds, 1)
    lower = np.ceil((rows.lower - rows.allowances) / steps) * steps
    upper = np.floor((rows.upper + rows.allowances) / steps) * steps
    is_rounded &= lower <= upper
    return rows._replace(
        lower=np.where(is_rounded, lower, rows.lower), upper=np.where(is_rounded, upper, rows.upper)
    )


def cap_big_m_coefficients(rows: ConstraintRows) -> ConstraintRows:
    """Return constraints with the same solutions, in which big-M coefficients are small.

    Let the margin be the distance from a row's limit to its nearest extreme sum. A coefficient
    above the margin decides the row alone, whatever its magnitude, so it can shrink if the margin
    is preserved. Penalties are scaled by the coefficients, and would ignore the small ones.
    """
    values = rows.matrix.data
    magnitudes = np.abs(values)
    term_counts = np.diff(rows.matrix.indptr)
    units = reduce_rows(rows, np.minimum, magnitudes)
    if not (magnitudes > MIN_BIG_M_RATIO * units.repeat(term_counts)).any():
        return rows
    high, low = (rows.inexact.high.data, rows.inexact.low.data) if rows.inexact else (values, 0)

    def compute_residuals(is_active: NDArray[np.bool_], limits: Values) -> Values:
        high_residuals = reduce_rows(rows, np.add, is_active * high) - limits
        return high_residuals + reduce_rows(rows, np.add, is_active * low).astype(float)

    upper_margins = compute_residuals(values > 0, rows.limits)
    lower_margins = -compute_residuals(
        values < 0, np.where(rows.upper < np.inf, rows.upper, rows.limits)
    )
    margins = np.minimum(upper_margins, lower_margins)
    multiples = np.ceil(margins.clip(0) / np.where(units > 0, units, 1)) + 1
    caps = (units * multiples).repeat(term_counts)
    is_big_m = magnitudes > MIN_BIG_M_RATIO * caps
    capped = np.where(is_big_m, np.sign(values) * caps, values)

    def shift_limits(limits: Values) -> Values:
        shifted = np.where(
            upper_margins < lower_margins,
            reduce_rows(rows, np.add, capped.clip(min=0)) - compute_residuals(values > 0, limits),
            reduce_rows(rows, np.add, capped.clip(max=0)) - compute_residuals(values < 0, limits),
        )
        return np.where(reduce_rows(rows, np.maximum, is_big_m), shifted, limits)

    arrays = rows.to_arrays()
    arrays = replace(
        arrays,
        terms=arrays.terms._replace(values=capped),
        lower=shift_limits(rows.lower),
        upper=shift_limits(rows.upper),
    )
    size = rows.matrix.shape[1]
    return ConstraintRows.from_arrays(arrays, Domains.from_values((0, 1), size), range(size))


def compute_min_violations(rows: ConstraintRows) -> NDArray[np.float64]:
    """Return the smallest violation of each row that its weight must penalise."""
    gcds = compute_coefficient_gcds(rows)
    estimates = OFF_GRID_VIOLATION * reduce_rows(rows, np.maximum, np.abs(rows.matrix.data))
    return np.where(gcds > 0, gcds, np.where(estimates > 0, estimates, 1))


def compute_max_step_deltas(problem: BinaryProblem) -> Values:
    """Bound the change of the cost that moving each variable to an adjacent value can cause."""
    domains = problem.domains
    magnitudes = domains.magnitudes
    couplings = abs(problem.form.couplings).astype(np.float64)
    slopes = np.abs(problem.form.linear) + couplings @ magnitudes + magnitudes @ couplings
    rows = problem.rows
    soft_slopes = rows.penalties + rows.square_penalties
    return (slopes + soft_slopes @ abs(rows.matrix)) * (1 + domains.is_spin)


def compute_max_flip_deltas(problem: BinaryProblem) -> NDArray[np.float64]:
    """Return the largest change of the cost that flipping each variable can cause."""
    if not problem.is_plain_binary:
        return compute_max_step_deltas(problem)
    form = problem.to_binary_costs()
    magnitudes = form._replace(couplings=abs(form.couplings)).sum_couplings()
    return np.abs(form.linear + form.sum_couplings() / 2) + magnitudes / 2


def derive_constraint_weights(
    problem: BinaryProblem, user_weights: Mapping[str, float], *, exact_penalty: bool = False
) -> NDArray[np.float64]:
    """Return a weight per constraint: the one in `user_weights`, or a derived one.

    A derived weight exceeds what one flip can gain by a violation, which suits a search that
    adapts it. With `exact_penalty`, which needs `problem.is_plain_binary`, it is large enough that
    every ground state is feasible. A soft constraint has its penalties instead, so its weight is 0.
    """
    rows = problem.rows
    if problem.is_plain_binary:
        rows = cap_big_m_coefficients(rows)
    else:
        rows = rows._replace(matrix=rows.monomial_matrix)
    unknown_names = user_weights.keys() - set(rows.names) if user_weights else ()
    if unknown_names:
        raise InputError(f"there is no constraint {quote_value(min(unknown_names))}", "weights")
    if not rows.names:
        return np.zeros(0)
    flip_deltas = compute_max_flip_deltas(problem)
    flip_deltas = np.append(flip_deltas, flip_deltas[rows.factors].max(axis=0))
    gains = reduce_rows(rows, np.maximum, flip_deltas[rows.matrix.indices])
    # A row without objective variables can still block the flips of those in other rows.
    gains[gains == 0] = flip_deltas.max(initial=0) or 1
    if exact_penalty:
        gains = np.maximum(gains, compute_repair_costs(rows, flip_deltas))
    weights = SAFETY_FACTOR * gains / compute_min_violations(rows) ** 2
    if user_weights:
        weights = np.array([*map(user_weights.get, rows.names, weights.tolist(), strict=True)])
    return np.where(rows.is_soft, 0.0, weights)


def compute_repair_costs(
    rows: ConstraintRows, flip_deltas: NDArray[np.float64]
) -> NDArray[np.float64]:
    """Bound the cost of repairing each row; 0 where single flips always reduce the violation.

    Rows that share variables form a component, and a repair may flip all its variables, as in a
    chain of implications. Single flips suffice if no variable of the component can violate a row
    in both directions, or if the component is one row whose coefficients have equal magnitude.
    """
    row_count = len(rows.names)
    blocks: Any = [[None, rows.matrix], [rows.matrix.T, None]]
    component_count, components = connected_components(block_array(blocks), directed=False)
    row_components, variable_components = np.split(components, [row_count])

    has_lower, has_upper = (np.isfinite(limits).astype(float) for limits in rows.ranges)
    positive = rows.matrix.maximum(0)
    negative = -rows.matrix.minimum(0)
    is_up_locked = has_upper @ positive + has_lower @ negative > 0
    is_down_locked = has_lower @ positive + has_upper @ negative > 0
    is_locked = is_up_locked & is_down_locked
    is_monotone = np.bincount(variable_components, is_locked, component_count) == 0

    magnitudes = np.abs(rows.matrix.data)
    is_uniform = reduce_rows(rows, np.minimum, magnitudes) == reduce_rows(
        rows, np.maximum, magnitudes
    )
    is_isolated = np.bincount(row_components)[row_components] == 1
    needs_one_flip = is_monotone[row_components] | (is_isolated & is_uniform)
    total_deltas = np.bincount(variable_components, flip_deltas, component_count)
    return np.where(needs_one_flip, 0, total_deltas[row_components])
