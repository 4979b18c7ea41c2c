"""Linearise a program's cost, and find the size of the cost differences that decide its optimum."""

import numpy as np

from hopsolve.jit.types import Flags
from hopsolve.networks.potts.presolve import find_groups
from hopsolve.networks.potts.relaxation import Relaxation
from hopsolve.problems.program import IntegerProgram, Values

FRACTIONAL = 0.02  # the distance from an integer beyond which a relaxed value is fractional
CENTERING_WORK = 5e6
FLUCTUATION_FACTOR = 0.3
STEP_FACTOR = 0.3
NEARLY_LINEAR = 0.02  # the largest fluctuation, relative to the reduced costs


def find_center(program: IntegerProgram, stop_flag: Flags) -> Values:
    """Return a point near the middle of the relaxation's feasible region."""
    group_rows = find_groups(program)[0]
    group_sizes = np.bincount(group_rows + 1)[group_rows + 1]
    start = np.where(group_rows >= 0, 1 / np.maximum(group_sizes, 2), program.upper / 2)
    projection = Relaxation(program, np.zeros(program.size), start)
    projection.run_iterations(CENTERING_WORK, stop_flag)
    return projection.solution


def compute_gradient(program: IntegerProgram, x: Values) -> Values:
    return program.linear + 2 * program.squares * x + program.couplings @ x


def compute_cost_step(program: IntegerProgram) -> float:
    """Return a number that divides every difference between two costs, or 0 if none is known."""
    rows = program.rows
    values = np.concatenate((program.linear, program.squares, program.couplings.data))
    if not rows.is_hard.all() or (values % 1).any() or np.abs(values).max(initial=0) >= 2**53:
        return 0.0
    return float(np.gcd.reduce(values.astype(np.int64)))


def estimate_linear_scale(relaxation: Relaxation) -> float:
    """Return the typical reduced cost of the variables that are nearly worth changing."""
    x = relaxation.solution
    magnitudes = np.sort(np.abs(relaxation.reduced_costs))
    basic_count = int(np.count_nonzero(np.abs(x - x.round()) > FRACTIONAL))
    rank = max(int(np.count_nonzero(x > FRACTIONAL)) // 2, 5)
    # Inexact duals leave reduced costs that should be 0 slightly off.
    noise = 1e-3 * magnitudes[min(basic_count + 2 * rank, len(magnitudes) - 1)]
    magnitudes = magnitudes[magnitudes > noise]
    scale = float(magnitudes[min(rank, len(magnitudes) // 2)]) if len(magnitudes) else 0.0
    # A degenerate relaxation has no useful reduced costs, but its inequalities have a price.
    rows = relaxation.program.rows
    prices = np.abs((relaxation.duals * (rows.lower < rows.upper)) @ rows.matrix)
    prices = prices[(x > FRACTIONAL) & (prices > 0)]
    return max(scale, 0.01 * float(np.median(prices)) if len(prices) else 0.0)


def estimate_quadratic_scale(program: IntegerProgram, center: Values) -> float:
    """Return how far the fields fluctuate among states around `center`."""
    variances = np.minimum(center * (program.upper - center), 1)
    squared_fields = program.couplings.power(2) @ variances + program.squares**2
    # The median by weight ignores the few variables that have a big-M coupling.
    order = np.argsort(squared_fields)
    weights = (np.minimum(center, 1) * (squared_fields > 0))[order].cumsum()
    fluctuation = np.sqrt(squared_fields[order[np.searchsorted(weights, weights[-1] / 2)]])
    rows = program.rows
    penalties = (rows.linear_penalties + rows.square_penalties)[~rows.is_hard]
    penalties = penalties[penalties > 0]
    return FLUCTUATION_FACTOR * float(fluctuation or (penalties.min() if len(penalties) else 0))


def estimate_cost_scale(relaxation: Relaxation, center: Values | None) -> tuple[float, bool]:
    """Return the unit of temperatures and penalties, and whether the linear costs dominate.

    `center` is None for a linear cost.
    """
    program = relaxation.program
    linear_scale = estimate_linear_scale(relaxation)
    quadratic_scale = 0.0 if center is None else estimate_quadratic_scale(program, center)
    is_nearly_linear = (
        program.rows.is_hard.all() and quadratic_scale <= NEARLY_LINEAR * linear_scale
    )
    scale = linear_scale if is_nearly_linear else quadratic_scale or linear_scale
    return max(scale, STEP_FACTOR * compute_cost_step(program)) or 1.0, bool(is_nearly_linear)
