"""OR-Tools' routing solver on optional stops: a disjunction per city, and a length dimension."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from ortools.routing import enums_pb2
from ortools.routing.python import routing

from hopsolve.baselines.protocol import BaselineIncumbent, BaselineOutput, Limits
from hopsolve.baselines.routing import create_search_parameters
from hopsolve.problems.circuit import Circuit
from hopsolve.problems.tsp import TSP

COST_BITS = 30  # of the longest arc, if lengths must be scaled
MAX_COST = 2**44  # of one arc or prize, so that totals fit 64 bits
# With max_length, the cost of skipping a city of average prize, in nearest-neighbour distances.
# A low weight finds the best tours. A last phase with a high one spends any length that remains.
SEARCH_PRIZE_WEIGHT = 3
FINAL_PRIZE_WEIGHT = 10_000
SEARCH_TIME_FRACTION = 0.8


class RouteGraph(NamedTuple):
    """A node per city, or per direction of a reversible stroke, then any depot of the circuit."""

    lengths: NDArray[np.float64]  # (nodes, nodes), 0 where not allowed
    is_allowed: NDArray[np.bool_]
    nodes_per_city: int


def build_route_graph(problem: TSP) -> RouteGraph:
    circuit = Circuit(problem)
    lengths, is_allowed = circuit.build_distance_table()
    nodes_per_city = circuit.problem.size // problem.size
    if nodes_per_city == 2:  # a node is entered at its own endpoint, and left at the other one
        exits = np.minimum(np.arange(circuit.size) ^ 1, circuit.size - 1)
        lengths, is_allowed = lengths[exits], is_allowed[exits]
    return RouteGraph(lengths.astype(np.float64), is_allowed, nodes_per_city)


def select_terminals(problem: TSP, graph: RouteGraph) -> tuple[int, int]:
    """Return the first and the last node. A closed tour needs one even if no city is required."""
    assert problem.prizes is not None
    if problem.open:
        depot = len(graph.lengths) - 1
        first, last = (
            depot if city is None else graph.nodes_per_city * city
            for city in (problem.start, problem.end)
        )
        return first, last
    required = problem.required_cities
    city = int(required[0] if len(required) else problem.prizes.argmax())
    return graph.nodes_per_city * city, graph.nodes_per_city * city


def compute_length_scale(problem: TSP, lengths: NDArray[np.float64]) -> float:
    """Return the power of two by which lengths become integers of enough precision."""
    assert problem.prizes is not None
    largest = lengths.max() or problem.prizes.max() or 1
    return 2.0 ** (COST_BITS - math.frexp(largest)[1])


def compute_skip_costs(problem: TSP, prize_scale: float) -> list[int]:
    assert problem.prizes is not None
    costs = np.ceil(prize_scale * problem.prizes).clip(0, MAX_COST).astype(np.int64)
    costs[problem.required_cities] = 16 * MAX_COST
    return costs.tolist()


def compute_prize_scale(problem: TSP, lengths: NDArray[Any], weight: float) -> float:
    """Return the cost of a unit of prize in a problem with `max_length`."""
    assert problem.prizes is not None
    positive_lengths = np.where(lengths > 0, lengths, lengths.max() or 1)
    neighbour_length = positive_lengths[: problem.size].min(axis=1).mean()
    scale = weight * neighbour_length / (problem.prizes.mean() or 1)
    return float(min(scale, MAX_COST / (problem.prizes.max() or 1)))


def compute_arc_costs(problem: TSP, graph: RouteGraph, lengths: NDArray[Any]) -> NDArray[Any]:
    """Make fixed and forbidden edges penalties: constraints would block the first solution."""
    costs = np.where(graph.is_allowed, lengths, 8 * MAX_COST)
    tails, heads = problem.fixed_edges.T
    costs[np.unique(tails if problem.directed else problem.fixed_edges)] += 2 * MAX_COST
    costs[:, np.unique(heads if problem.directed else problem.fixed_edges)] += 2 * MAX_COST
    costs[tails, heads] = lengths[tails, heads]
    if not problem.directed:
        costs[heads, tails] = lengths[heads, tails]
    return costs


class RoutingSearch:
    """Keeps the best route across models that weigh the prizes differently.

    Attributes:
        lengths: The scaled lengths, rounded up so that no route exceeds `max_length`.
        route: The indices of the incumbent between the first node and the last, or None.
    """

    def __init__(self, problem: TSP) -> None:
        self.problem = problem
        self.graph = graph = build_route_graph(problem)
        self.terminals = first_node, last_node = select_terminals(problem, graph)
        self.length_scale = compute_length_scale(problem, graph.lengths)
        self.lengths = np.ceil(self.length_scale * graph.lengths).astype(np.int64)
        self.manager = routing.IndexManager(len(self.lengths), 1, [first_node], [last_node])
        self.route: list[int] | None = None
        self.incumbent = BaselineIncumbent(problem)
        # An open tour without a start or an end could otherwise stay empty.
        self.incumbent.update_incumbent(
            [min(self.terminals) // graph.nodes_per_city % problem.size]
        )

    def build_model(self, prize_scale: float) -> Any:
        problem = self.problem
        nodes_per_city = self.graph.nodes_per_city
        model = routing.Model(self.manager)
        costs = compute_arc_costs(problem, self.graph, self.lengths)
        model.set_arc_cost_evaluator_of_all_vehicles(model.register_transit_matrix(costs.tolist()))
        if problem.max_length is not None:
            capacity = math.floor(min(self.length_scale * problem.max_length, 2**60))
            model.add_matrix_dimension(self.lengths.tolist(), capacity, True, "length")
        unused_cities = {problem.size, *(node // nodes_per_city for node in self.terminals)}
        for city, skip_cost in enumerate([*compute_skip_costs(problem, prize_scale), 0]):
            nodes = range(nodes_per_city * city, len(self.lengths))[:nodes_per_city]
            indices = [
                self.manager.node_to_index(node) for node in nodes if node not in self.terminals
            ]
            if indices:
                model.add_disjunction(indices, 0 if city in unused_cities else skip_cost)
            if city in unused_cities:  # the depot, or a terminal stroke's other direction
                for index in indices:
                    model.active_var(index).set_value(0)
        return model

    def record_route(self, model: Any) -> None:
        problem = self.problem
        indices = [model.start(0)]
        while not model.is_end(indices[-1]):
            indices.append(model.next_var(indices[-1]).value())
        nodes = map(self.manager.index_to_node, indices)
        cities = dict.fromkeys(node // self.graph.nodes_per_city for node in nodes)
        previous_cost = self.incumbent.cost
        if tour := [city for city in cities if city < problem.size]:
            self.incumbent.update_incumbent(problem.canonicalize_solution(np.array(tour)))
        if self.incumbent.cost < previous_cost:
            self.route = indices[1:-1]

    def run_phase(self, prize_scale: float, limits: Limits, time_fraction: float = 1) -> None:
        model = self.build_model(prize_scale)
        best_cost = math.inf

        def record_improvement() -> None:
            nonlocal best_cost
            cost = model.cost_var().value()
            if self.problem.max_length is not None:  # only the prizes count
                cost -= model.get_dimension_or_die("length").cumul_var(model.end(0)).min()
            if cost < best_cost:
                best_cost = cost
                self.record_route(model)

        model.add_at_solution_callback(record_improvement)
        strategy = enums_pb2.FirstSolutionStrategy.LOCAL_CHEAPEST_INSERTION
        search = create_search_parameters(strategy, time_fraction * limits.remaining_seconds)
        if self.route is None:
            model.solve_with_parameters(search)
            return
        model.close_model_with_parameters(search)
        if (assignment := model.read_assignment_from_routes([self.route], True)) is not None:
            model.solve_from_assignment_with_parameters(assignment, search)


def solve(problem: TSP, limits: Limits) -> BaselineOutput:
    search = RoutingSearch(problem)
    if problem.max_length is None:
        search.run_phase(search.length_scale, limits)
    else:
        scale = compute_prize_scale(problem, search.lengths, SEARCH_PRIZE_WEIGHT)
        search.run_phase(scale, limits, SEARCH_TIME_FRACTION)
        search.run_phase(compute_prize_scale(problem, search.lengths, FINAL_PRIZE_WEIGHT), limits)
    return search.incumbent.build_output()
