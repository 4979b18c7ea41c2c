"""Choose the direction of each stroke in a fixed order: a shortest path with two states a step."""

import numpy as np
from numpy.typing import NDArray

IDENTITY = np.array([[0, np.inf], [np.inf, 0]])[..., None]  # of the min-plus product


def find_cheapest_states(
    costs: NDArray[np.float64], boundary_costs: NDArray[np.float64]
) -> NDArray[np.intp]:
    """Return the (steps + 1,) states, 0 or 1, with the least total cost. Ties prefer 0.

    Adjacent steps are merged pairwise, so the work is linear and the Python loop logarithmic.

    Args:
        costs: The (2, 2, steps) cost of each step, by the states before and after it.
        boundary_costs: The (2, 2) cost by the first state and the last.
    """
    step_count = costs.shape[2]
    if step_count <= 1:
        totals = boundary_costs + (costs if step_count else IDENTITY)[..., 0]
        return np.array(divmod(int(totals.argmin()), 2))[: step_count + 1]
    if step_count % 2:
        costs = np.concatenate((costs, IDENTITY), axis=2)
    first, second = costs[..., ::2], costs[..., 1::2]
    via_0, via_1 = (first[:, None, state] + second[None, state] for state in (0, 1))
    outer_states = find_cheapest_states(np.minimum(via_0, via_1), boundary_costs)
    states = outer_states.repeat(2)[:-1]
    states[1::2] = (via_1 < via_0)[outer_states[:-1], outer_states[1:], np.arange(first.shape[2])]
    return states[: step_count + 1]
