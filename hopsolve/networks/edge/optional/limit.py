"""The limit on a route's length: a side constraint with one dual variable.

The network minimises length + Σ skipped prizes / λ, where λ is the prize that a unit of length is
worth. That is the Lagrangian divided by λ, so that edge costs and step sizes need not change with
λ. Without a limit, λ is 1.
"""

from typing import Any

import numpy as np

from hopsolve.jit.decorators import kernel_function

Limit = Any  # a numpy record of LIMIT_FIELDS, which kernels can update in place
LIMIT_FIELDS = (
    "max_length",  # inf without a limit
    "dual",  # λ
    "softness",  # the excess length that doubles the effective λ: the augmented Lagrangian's λ/ρ
)
MIN_DUAL_FACTOR = 0.1
DUAL_RANGE = 1e150


def create_limit() -> Limit:
    return np.ones(1, [(name, np.float64) for name in LIMIT_FIELDS]).view(np.recarray)[0]


@kernel_function
def get_effective_dual(limit: Limit, length: float) -> float:
    """Return the derivative of `compute_merit`, negated, with respect to the length."""
    if limit.max_length == np.inf:
        return 1.0
    factor = 1 + (length - limit.max_length) / limit.softness
    return float(limit.dual * max(factor, MIN_DUAL_FACTOR))


@kernel_function
def compute_merit(limit: Limit, length: float, prize: float) -> float:
    """Return the augmented Lagrangian, which a window's anneal maximises."""
    if limit.max_length == np.inf:
        return prize - length
    excess = (length - limit.max_length) / limit.softness
    quadratic = max(excess, MIN_DUAL_FACTOR - 1)
    penalty = quadratic + quadratic**2 / 2 + MIN_DUAL_FACTOR * (excess - quadratic)
    return float(prize - limit.dual * limit.softness * penalty)


@kernel_function
def ascend_dual(limit: Limit, length: float, step_size: float) -> None:
    """Move λ towards the effective dual at `length`, by `step_size` in their logarithms."""
    ratio = min(get_effective_dual(limit, length) / limit.dual, 1 / MIN_DUAL_FACTOR)
    limit.dual = min(max(limit.dual * ratio**step_size, 1 / DUAL_RANGE), DUAL_RANGE)


def rank_route(limit: Limit, length: float, prize: float) -> tuple[float, float, float]:
    """Return a key by which the better route is lower, and any feasible route is below others."""
    if limit.max_length == np.inf:
        return 0.0, length - prize, length
    return max(length - limit.max_length, 0.0), -prize, length


rank_route_in_kernel = kernel_function(rank_route)
