"""OR-Tools' routing solver with guided local search: the heuristic baseline."""

import math
from datetime import timedelta
from typing import Any

from ortools.routing import enums_pb2
from ortools.routing.python import routing

from hopsolve.baselines.costs import build_heuristic_costs, successors_to_order
from hopsolve.baselines.protocol import (
    BaselineOutput,
    Limits,
    announce_cost,
    announce_offset,
    solve_as_circuit,
)
from hopsolve.problems.circuit import Circuit


def create_search_parameters(first_solution_strategy: int, seconds: float) -> Any:
    search = routing.default_routing_search_parameters()
    search.first_solution_strategy = first_solution_strategy
    search.use_multi_armed_bandit_concatenate_operators = True
    search.local_search_metaheuristic = enums_pb2.LocalSearchMetaheuristic.GUIDED_LOCAL_SEARCH
    search.time_limit.FromTimedelta(timedelta(seconds=seconds))
    # A small model without a solution falls back to CP-SAT, which would reset SIGINT's handler.
    search.sat_parameters.catch_sigint_signal = False
    return search


@solve_as_circuit
def solve(circuit: Circuit, limits: Limits) -> BaselineOutput:
    costs, offset = build_heuristic_costs(circuit)
    manager = routing.IndexManager(circuit.size, 1, 0)
    model = routing.Model(manager)
    model.set_arc_cost_evaluator_of_all_vehicles(model.register_transit_matrix(costs.tolist()))
    best_cost = math.inf

    def announce_improvement() -> None:
        nonlocal best_cost
        if (cost := model.cost_var().value()) < best_cost:
            announce_cost(best_cost := cost)

    announce_offset(offset)
    model.add_at_solution_callback(announce_improvement)
    # Christofides ends several times nearer the optimum than the default start does.
    strategies = enums_pb2.FirstSolutionStrategy
    is_symmetric_cycle = circuit.is_plain and not circuit.directed
    strategy = strategies.CHRISTOFIDES if is_symmetric_cycle else strategies.PATH_CHEAPEST_ARC
    search = create_search_parameters(strategy, limits.remaining_seconds)
    if (assignment := model.solve_with_parameters(search)) is None:
        return BaselineOutput(None)
    successors = {
        manager.index_to_node(index): manager.index_to_node(model.next(assignment, index))
        for index in range(model.size())
    }
    return BaselineOutput(successors_to_order(successors))
