"""The kernels of local search on spins: partition crossover and descent."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hopsolve.jit.decorators import inline_function, kernel
from hopsolve.jit.simd import prefetch_vector
from hopsolve.jit.types import Doubles, Flags, Indices, i64, u64
from hopsolve.networks.spin.graph import Couplings, State
from hopsolve.networks.spin.penalties import ConstraintBounds

ONE = u64(1)
GAIN_TOLERANCE = 1e-13  # relative to the sum of the absolute fields
VISITED = 2
PREFETCH_DISTANCE = u64(8)  # neurons in the queue


class FlipWorkspace(NamedTuple):
    """Scratch arrays. A gain is a decrease of the cost."""

    marks: NDArray[np.uint8]  # (neurons,): 1 where the parents differ, plus VISITED
    queue: Indices  # (neurons + 1,): of the breadth-first search
    gains: Doubles  # (neurons,): of each single flip, in cost units
    activities: Doubles  # (constraints,)
    is_row_visited: Flags  # (constraints,)


def create_workspace(neuron_count: int, constraint_count: int) -> FlipWorkspace:
    return FlipWorkspace(
        marks=np.empty(neuron_count, np.uint8),
        queue=np.empty(neuron_count + 1, np.uint32),
        gains=np.empty(neuron_count),
        activities=np.empty(constraint_count),
        is_row_visited=np.empty(constraint_count, bool),
    )


@inline_function
def get_spin(state: State, i: Any) -> float:
    return 2.0 * i64(state[i]) - 1


@kernel
def apply_partition_crossover(
    couplings: Couplings,
    bounds: ConstraintBounds,
    state: State,
    other: State,
    workspace: FlipWorkspace,
    stop_flag: Flags,
) -> float:
    """Flip each component of `state` whose flip does not raise the cost, and return the gain.

    A component is a connected set of neurons that all differ from `other`, or all agree with it.
    With constraints, components that share one are merged and only differing ones flip, so two
    feasible parents have a feasible child.
    """
    marks = workspace.marks
    queue = workspace.queue
    total_gain = 0.0
    is_constrained = len(workspace.is_row_visited) > 0
    for i in range(len(state)):
        marks[i] = state[i] ^ other[i]
    for row in range(len(workspace.is_row_visited)):
        workspace.is_row_visited[row] = False
    for root in range(len(state)):
        root_mark = marks[root]
        if root_mark >= VISITED or (is_constrained and not root_mark):
            continue
        marks[root] = root_mark + VISITED
        queue[0] = root
        head, tail = u64(0), ONE
        gain = magnitude = 0.0
        while head < tail:
            if stop_flag[0]:
                return total_gain
            if head + PREFETCH_DISTANCE + PREFETCH_DISTANCE < tail:
                upcoming = queue[head + PREFETCH_DISTANCE + PREFETCH_DISTANCE]
                prefetch_vector(couplings.starts, upcoming)
                prefetch_vector(couplings.fields, upcoming)
                first_entry = couplings.starts[queue[head + PREFETCH_DISTANCE]]
                prefetch_vector(couplings.neighbours, first_entry)
                prefetch_vector(couplings.values, first_entry)
                prefetch_vector(couplings.values, first_entry + u64(8))
            i = queue[head]
            field = couplings.fields[i]
            for k in range(couplings.starts[i], couplings.starts[i + ONE]):
                j = couplings.neighbours[k]
                mark = marks[j]
                # Branch-free, since these conditions are unpredictable.
                boundary_spin = i64((mark ^ root_mark) & 1) * (2 * i64(state[j]) - 1)
                field += couplings.values[k] * boundary_spin
                queue[tail] = j
                marks[j] = mark + VISITED * (mark == root_mark)
                tail += u64(mark == root_mark)
            if is_constrained:
                for k in range(bounds.starts[i], bounds.starts[i + ONE]):
                    row = bounds.constraints[k]
                    if workspace.is_row_visited[row]:
                        continue
                    workspace.is_row_visited[row] = True
                    for entry in range(bounds.member_starts[row], bounds.member_starts[row + ONE]):
                        j = bounds.members[entry]
                        if marks[j] == root_mark:
                            marks[j] = root_mark + VISITED
                            queue[tail] = j
                            tail += ONE
            gain += 2 * get_spin(state, i) * field
            magnitude += abs(field)
            head += ONE
        if gain >= 0:  # a tie flips too, which changes the components of later crossovers
            if gain > GAIN_TOLERANCE * magnitude:
                total_gain += gain
            for k in range(tail):
                state[queue[k]] ^= 1
    return total_gain


@inline_function
def flip_spin(
    couplings: Couplings, bounds: ConstraintBounds, state: State, workspace: FlipWorkspace, i: Any
) -> None:
    """Flip neuron i, and update the gains and activities in `workspace`."""
    old_spin = get_spin(state, i)
    state[i] ^= 1
    workspace.gains[i] = -workspace.gains[i]
    for k in range(couplings.starts[i], couplings.starts[i + ONE]):
        j = couplings.neighbours[k]
        workspace.gains[j] -= 4 * old_spin * get_spin(state, j) * couplings.values[k]
    for k in range(bounds.starts[i], bounds.starts[i + ONE]):
        workspace.activities[bounds.constraints[k]] -= old_spin * bounds.coefficients[k]


@inline_function
def find_violated_row(bounds: ConstraintBounds, activities: Doubles, i: Any, change: float) -> int:
    """Return a constraint of neuron i that is violated once its bit changes by `change`, or −1."""
    violated_row = -1
    for k in range(bounds.starts[i], bounds.starts[i + ONE]):
        row = bounds.constraints[k]
        activity = activities[row] + change * bounds.coefficients[k]
        if not bounds.lower[row] <= activity <= bounds.upper[row]:
            violated_row = i64(row)
            break
    return violated_row


@kernel
def run_descent(
    couplings: Couplings,
    bounds: ConstraintBounds,
    state: State,
    workspace: FlipWorkspace,
    work_budget: float,
    stop_flag: Flags,
) -> float:
    """Improve a feasible `state` by flips of one neuron, or of two that share a constraint.

    Returns the gain.
    """
    gains = workspace.gains
    activities = workspace.activities
    min_gain = total_gain = 0.0
    for row in range(len(activities)):
        activities[row] = 0
    for i in range(u64(len(state))):
        if stop_flag[0]:
            return 0.0
        field = couplings.fields[i]
        for k in range(couplings.starts[i], couplings.starts[i + ONE]):
            field += couplings.values[k] * get_spin(state, couplings.neighbours[k])
        gains[i] = 2 * get_spin(state, i) * field
        min_gain = max(min_gain, GAIN_TOLERANCE / 100 * abs(field))
        for k in range(bounds.starts[i], bounds.starts[i + ONE]):
            activities[bounds.constraints[k]] += bounds.coefficients[k] * state[i]
    has_improved = True
    while has_improved and work_budget > 0 and not stop_flag[0]:
        has_improved = False
        work_budget -= len(state)
        for i in range(u64(len(state))):
            if gains[i] <= min_gain or work_budget <= 0 or stop_flag[0]:
                continue
            gain = gains[i]
            violated_row = find_violated_row(bounds, activities, i, -get_spin(state, i))
            flip_spin(couplings, bounds, state, workspace, i)
            if violated_row < 0:
                has_improved = True
                total_gain += gain
                continue
            partner = i  # flipping i again reverts the move
            partner_gain = min_gain - gain
            start, end = bounds.member_starts[violated_row], bounds.member_starts[violated_row + 1]
            for entry in range(start, end):
                j = u64(bounds.members[entry])
                if (
                    j != i
                    and gains[j] > partner_gain
                    and find_violated_row(bounds, activities, j, -get_spin(state, j)) < 0
                ):
                    partner = j
                    partner_gain = gains[j]
            work_budget -= end - start
            flip_spin(couplings, bounds, state, workspace, partner)
            if partner != i and find_violated_row(bounds, activities, i, 0.0) >= 0:
                flip_spin(couplings, bounds, state, workspace, partner)
                flip_spin(couplings, bounds, state, workspace, i)
            elif partner != i:
                has_improved = True
                total_gain = total_gain + gain + partner_gain
    return total_gain
