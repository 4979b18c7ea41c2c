"""Find constraints that conflict even if the variables are continuous."""

import numpy as np
from scipy.optimize import linprog
from scipy.sparse import diags_array, hstack, vstack

from hopsolve.problems.model import QuadraticModel
from hopsolve.problems.program import Indices

MAX_ITERATIONS = 100_000
ROUNDING_MARGIN = 1e-8  # of the sum of magnitudes; covers sums of 10⁷ terms


def find_relaxed_conflict(model: QuadraticModel, rows: Indices, max_seconds: float) -> Indices:
    """Return the rows of a Farkas certificate among the linear `rows`, or no rows.

    It minimises the largest scaled violation. The duals of a basic solution are a certificate with
    little redundancy. It is verified with a margin for rounding and the feasibility tolerance.
    """
    term_counts = np.diff(model.rows.matrix.indptr)
    is_linear = term_counts == np.diff(model.rows.monomial_matrix.indptr)
    rows = rows[(is_linear & (term_counts > 0))[rows]]
    if not len(rows):
        return rows
    matrix = model.rows.matrix[rows]
    scales = 1 / abs(matrix).max(axis=1).toarray()
    matrix = diags_array(scales, format="csr") @ matrix
    limits = np.append(scales * model.rows.upper[rows], -scales * model.rows.lower[rows])
    sides = np.flatnonzero(np.isfinite(limits))
    inequalities = vstack((matrix, -matrix), format="csr")[sides]
    lower, upper, _ = model.clamped_domains
    result = linprog(
        np.append(np.zeros(model.size), 1),
        hstack((inequalities, -np.ones((len(sides), 1)))),
        limits[sides],
        bounds=np.column_stack((np.append(lower, 0), np.append(upper, np.inf))),
        method="highs-ipm",
        options={"maxiter": MAX_ITERATIONS, "time_limit": max_seconds},
    )
    if not result.success:
        return rows[:0]
    multipliers = (-result.ineqlin.marginals).clip(0)
    coefficients = multipliers @ inequalities
    min_activity = np.minimum(coefficients * lower, coefficients * upper).sum()
    magnitudes = abs(inequalities) @ model.domains.magnitudes + np.abs(limits[sides])
    allowances = (scales * model.rows.allowances[rows])[sides % len(rows)]
    max_activities = limits[sides] + allowances + ROUNDING_MARGIN * magnitudes
    is_conflict = min_activity > (multipliers * max_activities).sum()
    return np.unique(rows[sides[multipliers > 0] % len(rows)]) if is_conflict else rows[:0]
