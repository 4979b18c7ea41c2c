"""Sequential exchanges of up to MAX_DEPTH candidate edges: 2-opt, Or-opt and beyond."""

from typing import NamedTuple

import numpy as np

from hopsolve.jit.decorators import kernel, kernel_function
from hopsolve.jit.types import Doubles, Flags, Ints, i32
from hopsolve.problems.base import Solution
from hopsolve.tours.candidates import Candidates
from hopsolve.tours.distances import Distances, get_distance, is_fixed
from hopsolve.tours.exchange import (
    ExchangeWorkspace,
    Tour,
    apply_exchange,
    compute_exchange,
    create_exchange_workspace,
    create_tour,
    get_predecessor,
    get_successor,
)
from hopsolve.tours.instance import TourInstance

MAX_DEPTH = 4
MAX_BREADTH = 6
ROUNDING_ERROR = 1e-13  # relative to the lengths in an exchange; a smaller gain is not trusted


class SearchStack(NamedTuple):
    """The state of the depth-first search, by level."""

    exchange: Ints  # (MAX_DEPTH, 4)
    gain: Doubles  # (MAX_DEPTH,) before the closing edge, in the problem's unit
    next_branch: Ints  # (MAX_DEPTH,) 2 · candidate rank + direction


def create_search_stack() -> SearchStack:
    return SearchStack(
        exchange=np.zeros((MAX_DEPTH, 4), np.int32),
        gain=np.zeros(MAX_DEPTH),
        next_branch=np.zeros(MAX_DEPTH, np.int32),
    )


@kernel_function
def is_edge_removed(exchange: Ints, row_count: int, a: int, b: int) -> bool:
    for k in range(row_count):
        p, q = exchange[k, 0], exchange[k, 1]
        if min(p, q) == min(a, b) and p + q == a + b:
            return True
    return False


@kernel_function
def apply_first_improvement(
    start: int,
    second: int,
    tour: Tour,
    distances: Distances,
    candidates: Candidates,
    stack: SearchStack,
    workspace: ExchangeWorkspace,
) -> int:
    """Apply an improving exchange that removes (start, second). Return its row count, or 0."""
    exchange, gain, next_branch = stack
    exchange[0, 0], exchange[0, 1] = start, second
    next_branch[0] = 0
    gain[0] = get_distance(distances, start, second)
    level = -1 if is_fixed(distances, start, second) else 0
    while level >= 0:
        path_end = exchange[level, 1]
        k = candidates.row_start[path_end] + (next_branch[level] >> 1)
        is_forward = next_branch[level] & 1
        next_branch[level] += 1
        is_exhausted = (
            k >= candidates.row_start[path_end + 1] or next_branch[level] > 2 * MAX_BREADTH
        )
        if is_exhausted or candidates.length[k] >= gain[level]:
            level -= 1
            continue
        a = candidates.neighbour[k]
        b = get_successor(tour, a) if is_forward else get_predecessor(tour, a)
        if a == get_successor(tour, path_end) or a == get_predecessor(tour, path_end):
            continue
        if is_fixed(distances, a, b) or is_edge_removed(exchange, level + 1, a, b):
            continue
        exchange[level, 2], exchange[level, 3] = path_end, a
        next_level = level + 1
        exchange[next_level, 0], exchange[next_level, 1] = a, b
        exchange[next_level, 2], exchange[next_level, 3] = b, start
        removed_length = get_distance(distances, a, b)
        closing_length = get_distance(distances, b, start)
        gain[next_level] = gain[level] - candidates.length[k] + removed_length
        tolerance = 0.0
        for j in range(next_level + 1):
            tolerance += ROUNDING_ERROR * (abs(gain[j]) + abs(removed_length))
        is_improvement = gain[next_level] - closing_length > tolerance and b != start
        if is_improvement and apply_exchange(tour, exchange[: next_level + 1], workspace):
            return next_level + 1
        if next_level + 1 < MAX_DEPTH:
            level = next_level
            next_branch[level] = 0
    return 0


@kernel
def run_descent(
    tour: Tour,
    distances: Distances,
    candidates: Candidates,
    is_queued: Flags,
    stack: SearchStack,
    workspace: ExchangeWorkspace,
    stop_flag: Flags,
) -> None:
    """Improve `tour` from each queued city, queueing the cities that change, to a local optimum."""
    has_changed = True
    while has_changed:
        has_changed = False
        for index in range(len(is_queued)):
            if not is_queued[index] or stop_flag[0]:
                continue
            is_queued[index] = False
            city = i32(index)
            for is_forward in range(2):
                second = get_successor(tour, city) if is_forward else get_predecessor(tour, city)
                row_count = apply_first_improvement(
                    city, second, tour, distances, candidates, stack, workspace
                )
                for k in range(row_count):
                    is_queued[stack.exchange[k, 0]] = is_queued[stack.exchange[k, 1]] = True
                    has_changed = True


class TourLocalSearch:
    """Polishes copies of the network's tours, starting where one differs from the last result."""

    def __init__(self, instance: TourInstance) -> None:
        self.instance = instance
        self.previous_tour: Tour | None = None
        self.stack = create_search_stack()
        self.workspace = create_exchange_workspace(instance.size)

    def polish_solution(self, solution: Solution) -> Solution:
        instance = self.instance
        context = instance.context
        if instance.circuit.has_one_tour or context.poll_stop_reason():
            return solution
        if (candidates := instance.candidates) is None:
            return solution
        tour = create_tour(instance.to_order(solution))
        is_queued = np.full(instance.size, self.previous_tour is None)
        if self.previous_tour is not None:
            is_queued[compute_exchange(tour, self.previous_tour)] = True
        context.run_task(
            run_descent,
            tour,
            instance.distances,
            candidates,
            is_queued,
            self.stack,
            self.workspace,
            context.stop_flag,
        )
        self.previous_tour = tour
        return instance.to_solution(tour.order)
