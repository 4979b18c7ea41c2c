"""Find sets of pooled cycles that shorten a tour together, and leave no subtour.

A cycle that gains often splits the tour, and the cycle that joins it again can be anywhere along
the subtours, out of any window's reach. The search is depth-first: it starts from a cycle that
gains, and adds cycles that have an edge out of the smallest subtour while the total gain is
positive. It adds no edge that the network has not proposed.
"""

from typing import NamedTuple

import numpy as np

from hopsolve.jit.decorators import kernel, kernel_function, pass_by_reference
from hopsolve.jit.types import Doubles, Ints, i64
from hopsolve.networks.edge.cycle_pool import CYCLE, NEXT_ENTRY, NONE, OTHER_END, CyclePool
from hopsolve.tours.exchange import (
    ExchangeWorkspace,
    Tour,
    apply_exchange,
    count_earlier_breaks,
    create_exchange_workspace,
    link_segments,
)

MAX_DEPTH = 6  # the cycles in a set
MAX_BREADTH = 64
MAX_EXPANSIONS = 60  # for one first cycle
WORK_PER_CYCLE = 10  # to test it as a first cycle
WORK_PER_ROW = 40  # to count a set's subtours
WORK_PER_NODE = 90  # to scan its entries


@pass_by_reference
class CycleStack(NamedTuple):
    """The state of the search. The values at a level describe the set of the levels before it."""

    exchange: Ints  # (nodes, 4) the set's rows
    workspace: ExchangeWorkspace
    subtour: Ints  # (nodes,) the label of each segment's subtour
    branches: Ints  # (levels, MAX_BREADTH + 1) cycles, by decreasing gain
    branch_count: Ints  # (levels,) as are all the following
    next_branch: Ints
    row_count: Ints
    subtour_count: Ints
    gain: Doubles  # in the problem's unit


def create_cycle_stack(node_count: int) -> CycleStack:
    return CycleStack(
        exchange=np.empty((node_count, 4), np.int32),
        workspace=create_exchange_workspace(node_count),
        subtour=np.empty(node_count, np.int32),
        branches=np.zeros((MAX_DEPTH, MAX_BREADTH + 1), np.int32),
        branch_count=np.ones(MAX_DEPTH, np.int32),
        next_branch=np.zeros(MAX_DEPTH, np.int32),
        row_count=np.zeros(MAX_DEPTH, np.int32),
        subtour_count=np.full(MAX_DEPTH, MAX_DEPTH, np.int32),
        gain=np.zeros(MAX_DEPTH),
    )


class SearchOutcome(NamedTuple):
    improvement_count: int
    work: int


@kernel_function
def is_applicable(pool: CyclePool, cycle: int, tour: Tour) -> bool:
    """Return whether `tour` has all of the cycle's removed edges, and none of its added ones."""
    rows, start = pool.cycles.rows, pool.cycles.start
    for k in range(2 * start[cycle], 2 * start[cycle + 1]):
        a, b = rows[k >> 1, 2 * (k & 1)], rows[k >> 1, 2 * (k & 1) + 1]
        separation = abs(tour.position[a] - tour.position[b])
        if (separation == 1 or separation == len(tour.order) - 1) == k & 1:
            return False
    return True


@kernel_function
def label_subtours(stack: CycleStack, break_count: int, node_count: int) -> tuple[int, int, int]:
    """Label the linked segments. Return the subtour count, and the smallest's label and size."""
    breaks, mate = stack.workspace.breaks, stack.workspace.mate
    for segment in range(break_count):
        stack.subtour[segment] = NONE
    subtour_count = smallest = 0
    min_size = node_count
    for label in range(break_count):
        size = 0
        segment, end = label, 2 * label
        while stack.subtour[segment] == NONE:
            stack.subtour[segment] = label
            size += breaks[segment] - (
                breaks[segment - 1] if segment else breaks[break_count - 1] - node_count
            )
            end = mate[(end + (1 if end & 1 else -1)) % (2 * break_count)]
            segment = ((end + 1) >> 1) % break_count
        subtour_count += size > 0
        if 0 < size < min_size:
            smallest, min_size = label, size
    return subtour_count, smallest, min_size


@kernel_function
def list_branches(pool: CyclePool, tour: Tour, stack: CycleStack, level: int, label: int) -> None:
    """List the best applicable cycles that add an edge out of the subtour `label`."""
    branches, breaks = stack.branches[level], stack.workspace.breaks
    break_count = i64(stack.row_count[level])
    min_gain = -stack.gain[level]
    count = 0
    for segment in range(break_count):
        if stack.subtour[segment] != label:
            continue
        previous = breaks[segment - 1] if segment else breaks[break_count - 1] - len(tour.order)
        for position in range(previous + 1, breaks[segment] + 1):
            next_entry = pool.first_entry[tour.order[position]]
            while next_entry != NONE:
                entry, next_entry = next_entry, pool.entries[next_entry, NEXT_ENTRY]
                cycle = i64(pool.entries[entry, CYCLE])
                if pool.gain[cycle] <= min_gain:
                    continue
                other = pool.entries[entry, OTHER_END]
                index = count_earlier_breaks(stack.workspace, break_count, tour.position[other])
                is_new = stack.subtour[index if index < break_count else 0] != label
                if not (is_new and is_applicable(pool, cycle, tour)):
                    continue
                for rank in range(count):
                    is_new &= branches[rank] != cycle
                if is_new:
                    rank = count
                    while rank and pool.gain[branches[rank - 1]] < pool.gain[cycle]:
                        branches[rank] = branches[rank - 1]
                        rank -= 1
                    branches[rank] = cycle
                    count = min(count + 1, MAX_BREADTH)
    stack.branch_count[level] = count
    stack.next_branch[level] = 0


@kernel
def apply_cycles(pool: CyclePool, tour: Tour, stack: CycleStack, work_budget: int) -> SearchOutcome:
    """Search from each cycle that gains, newest first, and apply each set that gives a tour."""
    rows, start = pool.cycles.rows, pool.cycles.start
    node_count = len(tour.order)
    improvement_count = work = 0
    for first_cycle in range(pool.cycles.size[0] - 1, -1, -1):
        if work >= work_budget:
            break
        work += WORK_PER_CYCLE
        if pool.gain[first_cycle] <= 0 or not is_applicable(pool, first_cycle, tour):
            continue
        stack.branches[0, 0] = first_cycle
        level = expansion_count = stack.next_branch[0] = i64(0)
        while level >= 0 and work < work_budget:
            if stack.next_branch[level] == stack.branch_count[level]:
                level -= 1
                continue
            cycle = stack.branches[level, stack.next_branch[level]]
            stack.next_branch[level] += 1
            cycle_rows = rows[start[cycle] : start[cycle + 1]]
            row_count = stack.row_count[level] + len(cycle_rows)
            if row_count > node_count:
                continue
            for k in range(4 * len(cycle_rows)):
                stack.exchange[stack.row_count[level] + (k >> 2), k & 3] = cycle_rows[k >> 2, k & 3]
            work += WORK_PER_ROW * row_count
            if not link_segments(tour, stack.exchange[:row_count], stack.workspace):
                continue
            subtour_count, smallest, min_size = label_subtours(stack, row_count, node_count)
            if subtour_count == 1:
                improvement_count += apply_exchange(
                    tour, stack.exchange[:row_count], stack.workspace
                )
                break
            max_subtours = min(stack.subtour_count[level], MAX_DEPTH - level)
            if subtour_count <= max_subtours and expansion_count < MAX_EXPANSIONS:
                expansion_count += 1
                level += 1
                stack.row_count[level] = row_count
                stack.subtour_count[level] = subtour_count
                stack.gain[level] = stack.gain[level - 1] + pool.gain[cycle]
                list_branches(pool, tour, stack, level, smallest)
                work += WORK_PER_NODE * min_size
    return SearchOutcome(improvement_count, work)
