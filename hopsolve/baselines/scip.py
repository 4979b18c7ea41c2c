"""SCIP on a binary problem or a model, on one thread and without a hint from the network."""

import math
from collections.abc import Sequence
from functools import reduce
from itertools import pairwise
from operator import mul
from typing import Any

import numpy as np
import pyscipopt
from pyscipopt import Expr, ExprCons, quicksum
from scipy.sparse import triu

from hopsolve.baselines.protocol import BaselineIncumbent, BaselineOutput, Limits
from hopsolve.problems.binary import BinaryProblem
from hopsolve.problems.program import IntegerProgram, Rows

# SCIP compares numbers with relative tolerances, so its claims hold only for moderate ones.
FEASIBILITY_TOLERANCE = 1e-6
MAX_TRUSTED_RATIO = 1 / FEASIBILITY_TOLERANCE
BOUND_TOLERANCE = 1e-9


def build_expression(variables: Sequence[Any], values: Any, *factors: Any) -> Any:
    """Return Σ values[k] · Π variables[indices[k]], over the index arrays `factors`."""
    columns = ([variables[index] for index in indices.tolist()] for indices in factors)
    return quicksum(reduce(mul, term) for term in zip(*columns, values.tolist(), strict=True))


def add_rows(model: Any, variables: Sequence[Any], rows: Rows) -> tuple[Any, Any]:
    """Add the rows, and return the linear and the quadratic penalty terms of the soft ones."""
    linear_penalty = Expr()
    square_penalty = Expr()
    matrix = rows.matrix
    products = rows.products
    order = products.rows.argsort(kind="stable")
    product_starts = products.rows[order].searchsorted(np.arange(len(rows) + 1))
    for row, (start, stop) in enumerate(pairwise(matrix.indptr.tolist())):
        total = build_expression(variables, matrix.data[start:stop], matrix.indices[start:stop])
        if len(span := order[product_starts[row] : product_starts[row + 1]]):
            factors = (products.first[span], products.second[span])
            total += build_expression(variables, products.values[span], *factors)
        lower = rows.lower[row] - rows.tolerances[row]
        upper = rows.upper[row] + rows.tolerances[row]
        if rows.tolerances[row] < FEASIBILITY_TOLERANCE / 10 or not rows.is_hard[row]:
            lower = rows.lower[row]
            upper = rows.upper[row]
        for sign, limit in () if rows.is_hard[row] else ((1, lower), (-1, upper)):
            if math.isfinite(limit):
                violation = model.addVar()
                total += sign * violation
                linear_penalty += rows.linear_penalties[row].item() * violation
                if rows.square_penalties[row]:
                    square_penalty += rows.square_penalties[row].item() * violation * violation
        limits = [float(limit) if math.isfinite(limit) else None for limit in (lower, upper)]
        if limits != [None, None]:
            model.addCons(ExprCons(total, *limits))
    return linear_penalty, square_penalty


def build_model(program: IntegerProgram, scale: float) -> tuple[Any, list[Any]]:
    """Return SCIP's model of (cost − offset) / scale, and the program's variables in it."""
    model = pyscipopt.Model()
    model.hideOutput()
    bounds = zip(program.lower.tolist(), program.upper.tolist(), strict=True)
    variables = [
        model.addVar(vtype="B" if (lower, upper) == (0, 1) else "I", lb=lower, ub=upper)
        for lower, upper in bounds
    ]
    objective, quadratic = add_rows(model, variables, program.rows)
    indices = np.flatnonzero(program.linear)
    objective += build_expression(variables, program.linear[indices], indices)
    indices = np.flatnonzero(program.squares)
    quadratic += build_expression(variables, program.squares[indices], indices, indices)
    pairs = triu(program.couplings, format="coo")
    quadratic += build_expression(variables, pairs.data, pairs.row, pairs.col)
    objective *= 1 / scale
    if quadratic.terms:  # SCIP's objective is linear
        epigraph = model.addVar(lb=None)
        model.addCons(quadratic * (1 / scale) - epigraph <= 0)
        objective += epigraph
    model.setObjective(objective)
    return model, variables


def measure_magnitudes(*arrays: Any) -> tuple[float, float]:
    """Return the median and the maximum of the nonzero magnitudes; 1 if there are none."""
    magnitudes = np.abs(np.concatenate(arrays))
    magnitudes = magnitudes[magnitudes > 0]
    return (float(np.median(magnitudes)), magnitudes.max()) if len(magnitudes) else (1, 1)


def solve(problem: BinaryProblem, limits: Limits) -> BaselineOutput:
    program = problem.to_program()
    rows = program.rows
    penalties = (rows.linear_penalties, rows.square_penalties)
    median_cost, max_cost = measure_magnitudes(
        program.linear, program.squares, program.couplings.data, *penalties
    )
    scale = 1 if 1 <= median_cost <= MAX_TRUSTED_RATIO else 2 ** math.floor(math.log2(median_cost))
    model, variables = build_model(program, scale)
    incumbent = BaselineIncumbent(problem)

    def record_solution(solution: Any) -> None:
        values = np.array([model.getSolVal(solution, variable) for variable in variables])
        state = problem.from_program_values(values.clip(program.lower, program.upper))
        incumbent.update_incumbent(state)

    model.attachEventHandlerCallback(
        lambda *_: record_solution(model.getBestSol()), [pyscipopt.SCIP_EVENTTYPE.BESTSOLFOUND]
    )
    model.setParam("randomization/randomseedshift", limits.seed % 2**30)
    model.setParam("misc/catchctrlc", False)
    model.setParam("limits/time", limits.remaining_seconds)
    model.optimize()
    for solution in model.getSols():  # the scorer may reject the best ones
        record_solution(solution)

    coefficients = np.abs(np.append(rows.matrix.data, rows.products.values))
    ratios = np.maximum(coefficients, 1 / coefficients.clip(1e-300))
    if ratios.max(initial=max_cost / scale) > MAX_TRUSTED_RATIO:
        return incumbent.build_output()
    if model.getStatus() == "infeasible":
        return incumbent.build_output(math.inf)
    dual_bound = model.getDualbound()
    if model.isInfinity(abs(dual_bound)):
        return incumbent.build_output()
    bound = program.offset + scale * dual_bound
    error = scale * max(abs(dual_bound), 1)
    if model.getStatus() == "optimal" and incumbent.cost - bound <= FEASIBILITY_TOLERANCE * error:
        return incumbent.build_output(incumbent.cost)
    return incumbent.build_output(bound - BOUND_TOLERANCE * error)
