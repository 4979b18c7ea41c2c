"""The solutions that `samples` requests: the best distinct ones, or else the first draws."""

import heapq
import math
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np
lazy from scipy.sparse import csr_array, diags_array, vstack

from hopsolve.core.context import SolveContext
from hopsolve.problems.base import Solution
from hopsolve.problems.binary import BinaryProblem
from hopsolve.problems.program import IntegerProgram, Values
from hopsolve.problems.rows import expand_monomials

MAX_PAIRED_STEPS = 24  # in each direction: the cheapest, which are also taken in pairs
MAX_ENUMERATED_STATES = 1024


class SolutionPool:
    """Up to `capacity` solutions, as packed bits if every variable has two values.

    Each of the k best solutions is a local minimum or a neighbour of a better one. The network
    finds the minima, and `explore_neighbours` the others. Constraints can isolate a poor solution
    that no anneal ends in, so in a tiny model all states count as neighbours.

    Attributes:
        is_distinct: Whether it keeps the best distinct solutions, or the first ones with repeats.
    """

    def __init__(self, problem: BinaryProblem, capacity: int, *, is_distinct: bool) -> None:
        self.problem = problem
        self.capacity = capacity
        self.is_distinct = is_distinct
        self.entries: list[tuple[float, bytes]] = []  # (−cost, key); a heap if `is_distinct`
        self.keys: set[bytes] = set()
        self.unexplored: list[tuple[float, bytes]] = []  # a heap of (cost, key)
        self.min_cost = math.inf
        self.has_enumerated_states = False

    @cached_property
    def program(self) -> IntegerProgram:
        return self.problem.to_program()

    @cached_property
    def is_enumerable(self) -> bool:
        if not self.problem.constraint_names or self.capacity < 2:
            return False
        log_state_count = np.log2(self.program.upper - self.program.lower + 1.0).sum()
        return bool(log_state_count <= math.log2(MAX_ENUMERATED_STATES))

    def __len__(self) -> int:
        return len(self.entries)

    @property
    def cost_cutoff(self) -> float:
        """Only a solution with a lower cost is added."""
        if len(self.entries) < self.capacity:
            return math.inf
        return -self.entries[0][0] if self.entries and self.is_distinct else -math.inf

    def add_solution(self, solution: Solution, cost: float) -> None:
        cost = float(cost)  # an integer would make the costs of its neighbours an integer array
        if cost >= self.cost_cutoff:
            return
        key = self.pack_solution(solution)
        if not self.is_distinct:
            self.entries.append((-cost, key))
        elif key not in self.keys:
            self.keys.add(key)
            self.min_cost = min(self.min_cost, cost)
            heapq.heappush(self.unexplored, (cost, key))
            heapq.heappush(self.entries, (-cost, key))
            if len(self.entries) > self.capacity:
                self.keys.remove(heapq.heappop(self.entries)[1])

    def pack_solution(self, solution: Solution) -> bytes:
        if self.problem.is_plain_binary:
            return np.packbits(solution > 0).tobytes()
        return solution.astype(np.int32).tobytes()

    def unpack_key(self, key: bytes) -> Solution:
        if not self.problem.is_plain_binary:
            return np.frombuffer(key, np.int32).astype(np.int64)
        bits = np.unpackbits(np.frombuffer(key, np.uint8), count=self.problem.size)
        return self.problem.decode_bits(bits.view(bool))

    def get_solutions(self) -> list[Solution]:
        """Return the solutions: by increasing cost if distinct, else in the order of addition."""
        solutions = [self.unpack_key(key) for _, key in self.entries]
        return sorted(solutions, key=self.problem.compute_cost) if self.is_distinct else solutions

    def explore_neighbours(self, context: SolveContext) -> Solution | None:
        """Add all neighbours below the cutoff. Return the best solution if it is one of them."""
        previous_min_cost = self.min_cost
        while self.unexplored and not context.poll_stop_reason():
            cost, key = heapq.heappop(self.unexplored)
            if self.is_enumerable:
                self.add_all_solutions()
            elif key in self.keys:
                self.add_neighbours(self.unpack_key(key), cost)
        if self.min_cost == previous_min_cost:
            return None
        return self.unpack_key(max(self.entries)[1])

    def add_all_solutions(self) -> None:
        """Score every state, on the first call only."""
        if self.has_enumerated_states:
            return
        self.has_enumerated_states = True
        ranges = map(np.arange, self.program.lower, self.program.upper + 1, strict=True)
        for values in product(*ranges):
            solution = self.problem.from_program_values(np.array(values))
            self.add_solution(solution, self.problem.compute_cost(solution))

    def add_neighbours(self, solution: Solution, cost: float) -> None:
        """Add the solutions one step from `solution`, and with constraints some at two steps."""
        problem = self.problem
        program = self.program
        x = problem.to_program_values(solution)
        variables, directions = np.nonzero(np.column_stack((x < program.upper, x > program.lower)))
        changes = 1 - 2 * directions
        slopes = program.linear + 2 * program.squares * x + program.couplings @ x
        deltas = changes * slopes[variables] + program.squares[variables]
        first = second = np.arange(len(variables))  # a move of one step lists it twice
        if problem.constraint_names and len(variables):
            ranked = deltas.argsort()
            by_direction = [ranked[changes[ranked] == sign][:MAX_PAIRED_STEPS] for sign in (1, -1)]
            paired = np.sort(np.concatenate(by_direction))
            is_pair = variables[paired, None] < variables[paired]
            left, right = (paired[indices] for indices in np.nonzero(is_pair))
            couplings = program.couplings[variables[left], variables[right]] if len(left) else 0
            pair_deltas = deltas[left] + deltas[right] + changes[left] * changes[right] * couplings
            first = np.append(first, left)
            second = np.append(second, right)
            step_sizes = np.append(changes[first], changes[second] * (first != second))
            indices = (variables[np.append(first, second)], np.tile(np.arange(len(first)), 2))
            steps = csr_array((step_sizes, indices), (problem.size, len(first)))
            steps = diags_array(1.0 + problem.domains.is_spin, format="csr") @ steps
            deltas = np.append(deltas, pair_deltas) + compute_row_deltas(problem, solution, steps)
        costs = cost + deltas
        for index in costs.argsort():
            if costs[index] >= self.cost_cutoff:
                break
            move = [first[index], second[index]]
            values = x.copy()
            values[variables[move]] += changes[move]
            neighbour = problem.from_program_values(values)
            needs_scoring = problem.constraint_names or not problem.is_plain_binary
            if self.pack_solution(neighbour) not in self.keys:
                new_cost = problem.compute_cost(neighbour) if needs_scoring else costs[index]
                self.add_solution(neighbour, new_cost)


def compute_row_deltas(
    problem: BinaryProblem, solution: Solution, steps: csr_array[Any, Any]
) -> Values:
    """Return how each column of `steps`, added to the feasible `solution`, changes the penalties.

    The change is inf where a hard constraint is violated even at its widest tolerance.
    """
    rows = problem.rows
    x = solution.astype(np.float64)
    if rows.factors.size:
        first, second = rows.factors
        product_steps = (steps[first] * x[second, None] + steps[second] * x[first, None]) + steps[
            first
        ] * steps[second]
        steps = vstack((steps, product_steps), format="csr")
    deltas = (rows.monomial_matrix @ steps).tocoo()
    row = deltas.row
    activities = (rows.monomial_matrix @ expand_monomials(x, rows.factors))[row] + deltas.data
    violations = np.maximum(rows.lower[row] - activities, activities - rows.upper[row])
    violations[violations <= rows.allowances[row]] = 0
    penalties = (rows.penalties[row] + rows.square_penalties[row] * violations) * violations
    penalties -= rows.compute_soft_costs(rows.compute_violations(solution))[row]
    penalties[(violations > 0) & ~rows.is_soft[row]] = math.inf
    return np.bincount(deltas.col, penalties, steps.shape[1])
