"""OR-Tools' CP-SAT on a circuit over all arcs: the exact baseline. It gets no hint or cut."""

import math

import numpy as np
from ortools.sat.python import cp_model

from hopsolve.baselines.costs import successors_to_order
from hopsolve.baselines.protocol import (
    BaselineOutput,
    Limits,
    announce_cost,
    announce_offset,
    solve_as_circuit,
)
from hopsolve.exact.cp_sat import create_solver_without_presolve
from hopsolve.exact.scaling import CostScaling
from hopsolve.problems.circuit import Circuit


class CostCallback(cp_model.CpSolverSolutionCallback):
    def on_solution_callback(self) -> None:
        announce_cost(round(self.objective_value))


def create_tuned_solver(limits: Limits, *, full_lp: bool) -> cp_model.CpSolver:
    solver = create_solver_without_presolve(limits.threads, limits.seed)
    parameters = solver.parameters
    if full_lp:
        parameters.linearization_level = 2
        parameters.subsolvers.append("max_lp")
    parameters.max_time_in_seconds = limits.remaining_seconds
    return solver


@solve_as_circuit
def solve(circuit: Circuit, limits: Limits) -> BaselineOutput:
    lengths, allowed = circuit.build_distance_table()
    if not (allowed.any(axis=0) & allowed.any(axis=1)).all():
        return BaselineOutput(None, math.inf)  # add_circuit would overlook a node without arcs
    scaling = CostScaling(lengths[allowed], circuit.size, circuit.problem.is_integral)
    model = cp_model.CpModel()
    used = {(a, b): model.new_bool_var("") for a, b in np.argwhere(allowed).tolist()}
    model.add_circuit([(a, b, literal) for (a, b), literal in used.items()])
    for a, b in circuit.fixed_edges.tolist():
        arcs = [(a, b)] if circuit.directed else [(a, b), (b, a)]
        model.add_bool_or(used[arc] for arc in arcs if arc in used)
    model.minimize(cp_model.LinearExpr.weighted_sum([*used.values()], scaling.costs.tolist()))

    solver = create_tuned_solver(limits, full_lp=True)
    announce_offset(scaling.offset if scaling.is_exact else None)
    status = solver.solve(model, CostCallback())

    if status == cp_model.INFEASIBLE:
        return BaselineOutput(None, math.inf)
    # Costs are not negative, so a bound of 0 only means that none was found.
    bound = (
        scaling.to_length_bound(solver.best_objective_bound)
        if solver.best_objective_bound > 0
        else None
    )
    if status not in (cp_model.OPTIMAL, cp_model.FEASIBLE):
        return BaselineOutput(None, bound)
    order = successors_to_order(
        dict(arc for arc, literal in used.items() if solver.boolean_value(literal))
    )
    return BaselineOutput(
        order,
        scaling.to_length_bound(solver.objective_value) if status == cp_model.OPTIMAL else bound,
    )
