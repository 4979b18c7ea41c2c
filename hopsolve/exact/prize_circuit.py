"""A tour with optional stops as a CP-SAT circuit, in which a self-loop skips a stop."""

import math
from fractions import Fraction

import numpy as np
from numpy.typing import NDArray
from ortools.sat.python import cp_model

from hopsolve.exact.fixed_point import count_excess_bits, to_fixed_point
from hopsolve.exact.linear_rows import add_exact_inequality, clip_limit, weighted_sum
from hopsolve.exact.monomials import BoundedVariable
from hopsolve.exact.staged_objective import ObjectiveTerm, StagedObjective
from hopsolve.problems.base import Solution
from hopsolve.problems.circuit import Circuit, rotate_left
from hopsolve.problems.summation import round_down_to_float
from hopsolve.problems.tsp import TSP


class PrizeCircuit:
    """The variables and constraints of a TSP with prizes.

    A closed tour of one city is no circuit of arcs, so each city has a literal for that tour.

    Attributes:
        arcs: The (arcs, 2) stops of each allowed arc.
        variables: A literal per arc, then per single-city tour, then per city for skipping it.
        lengths: The length of each arc, then of each single-city tour.
    """

    def __init__(self, problem: TSP) -> None:
        self.problem = problem
        self.circuit = circuit = Circuit(problem)
        self.model = cp_model.CpModel()
        distances, is_allowed = circuit.build_distance_table()
        if problem.max_length is not None and distances.min() >= 0:
            is_allowed &= distances <= problem.max_length
        self.arcs = np.argwhere(is_allowed)
        self.single_cities = [
            city for city in range(problem.size) if problem.compute_cost([city]) < math.inf
        ][: 0 if problem.open else None]
        self.lengths = distances[is_allowed].tolist()
        self.lengths += [problem.compute_length([city]) for city in self.single_cities]
        self.variables = [
            self.model.new_bool_var("") for _ in range(len(self.lengths) + problem.size)
        ]
        self.leg_literals = self.variables[: len(self.lengths)]
        self.skip_literals = self.variables[len(self.lengths) :]
        self.literal_by_arc = dict(
            zip(map(tuple, self.arcs.tolist()), self.variables, strict=False)
        )
        self.is_limit_exact = True
        self.add_circuit()
        self.add_route()
        if problem.max_length is not None:
            self.add_relaxed_limit()

    def add_circuit(self) -> None:
        model = self.model
        single_literals = self.leg_literals[len(self.arcs) :]
        single_by_city = dict(zip(self.single_cities, single_literals, strict=True))
        loops = list(self.skip_literals)
        for city, is_single in single_by_city.items():
            loops[city] = model.new_bool_var("")
            model.add(loops[city] == self.skip_literals[city] + is_single)
        if single_literals:
            has_single_city = model.new_bool_var("")
            model.add(sum(single_literals) == has_single_city)
            model.add_bool_and(loops).only_enforce_if(has_single_city)
        model.add_bool_or(~is_skipped for is_skipped in self.skip_literals)
        stops_per_city = self.circuit.problem.size // self.problem.size
        arcs = [(a, b, literal) for (a, b), literal in self.literal_by_arc.items()]
        arcs += [
            (stop, stop, loops[stop // stops_per_city]) for stop in range(self.circuit.problem.size)
        ]
        model.add_circuit(arcs)
        if stops_per_city == 2:  # the endpoints of reversible strokes
            for city, loop in enumerate(loops):
                model.add_exactly_one(loop, *self.list_literals(2 * city, 2 * city + 1))

    def list_literals(self, a: int, b: int, *, directed: bool = False) -> list[cp_model.IntVar]:
        arcs = [(a, b)] if directed else [(a, b), (b, a)]
        return [self.literal_by_arc[arc] for arc in arcs if arc in self.literal_by_arc]

    def add_route(self) -> None:
        model = self.model
        model.add_bool_and(~self.skip_literals[city] for city in self.problem.required_cities)
        for a, b in self.problem.fixed_edges.tolist():
            model.add_bool_or(self.list_literals(a, b, directed=self.problem.directed))
        for a, b in self.circuit.fixed_edges.tolist():
            if self.circuit.depot in (a, b):
                model.add_bool_or(self.list_literals(a, b, directed=True))

    def get_limit_inequality(self) -> tuple[list[int], int]:
        """Return integers a and b such that a · leg_literals ≤ b is the scorer's comparison."""
        max_length = self.problem.max_length
        assert max_length is not None
        coefficients, denominator = to_fixed_point(self.lengths)
        if self.problem.has_integral_distances:
            return coefficients, math.floor(max_length)
        # The scorer rounds the exact sum to a float before it compares.
        last = round_down_to_float(max_length)
        limit = math.floor((Fraction(last) + Fraction(math.ulp(last)) / 2) * denominator)
        return coefficients, limit if limit / denominator <= max_length else limit - 1

    def add_relaxed_limit(self) -> None:
        """Round both sides down to 50 bits, which keeps every feasible tour."""
        coefficients, limit = self.get_limit_inequality()
        shift = count_excess_bits(sum(map(abs, coefficients)))
        self.is_limit_exact = not shift
        total = weighted_sum(self.leg_literals, [value >> shift for value in coefficients])
        self.model.add(total <= clip_limit(limit >> shift))

    def tighten_limit(self, solution: Solution) -> bool:
        """Add `max_length` in full precision. Return False if the model has it already."""
        if self.is_limit_exact:
            return False
        parts = [BoundedVariable(0, 1, literal) for literal in self.leg_literals]
        add_exact_inequality(self.model, parts, *self.get_limit_inequality())
        self.is_limit_exact = True
        return True

    def build_objective(self) -> StagedObjective:
        assert self.problem.prizes is not None
        prizes = self.problem.prizes.tolist()
        has_limit = self.problem.max_length is not None
        values, denominator = to_fixed_point(prizes if has_limit else [*self.lengths, *prizes])
        literals = self.skip_literals if has_limit else self.variables
        terms = [
            ObjectiveTerm(value, 0, 1, literal)
            for value, literal in zip(values, literals, strict=True)
        ]
        return StagedObjective(self.model, terms, -sum(values) if has_limit else 0, denominator)

    def decode_values(self, values: NDArray[np.int64]) -> Solution:
        visited = np.flatnonzero(values[len(self.lengths) :] == 0)
        if len(visited) == 1:
            return visited
        successors = dict(self.arcs[values[: len(self.arcs)] == 1].tolist())
        order = [next(iter(successors))]
        while len(order) < len(successors):
            order.append(successors[order[-1]])
        return self.circuit.to_solution(order)

    def encode_solution(self, solution: Solution) -> Solution:
        problem = self.problem
        stops = self.circuit.to_stops(solution)
        is_used = np.zeros((self.circuit.size, self.circuit.size), np.int64)
        if problem.open or len(solution) > 1:
            is_used[stops, rotate_left(stops, 1)] = 1
        is_single = np.isin(self.single_cities, solution) & (len(solution) == 1)
        is_skipped = np.isin(np.arange(problem.size), solution, invert=True)
        return np.concatenate((is_used[*self.arcs.T], is_single, is_skipped))
