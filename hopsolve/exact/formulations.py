"""Binary problems, assignments and optional stops as CP-SAT models with the exact cost."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial, singledispatch
from typing import Any

import numpy as np
from numpy.typing import NDArray
from ortools.sat.python import cp_model

from hopsolve.exact.fixed_point import MAX_SUM_BITS, to_fixed_point
from hopsolve.exact.linear_rows import LinearRows
from hopsolve.exact.monomials import BoundedVariable, add_domain_variables, add_objective_product
from hopsolve.exact.prize_circuit import PrizeCircuit
from hopsolve.exact.soft_rows import add_soft_rows
from hopsolve.exact.staged_objective import ObjectiveTerm, StagedObjective
from hopsolve.problems.base import Problem, Solution
from hopsolve.problems.binary import BinaryProblem, MaxCut
from hopsolve.problems.domains import Domains
from hopsolve.problems.qap import FREE, QAP
from hopsolve.problems.tsp import TSP

# A product's bits are divided between a flow and one digit of a distance.
MIN_DIGIT_BITS = 25
MAX_DIGIT_BITS = 36


@dataclass(frozen=True, kw_only=True)
class Formulation:
    """A problem's CP-SAT model, and the solver features that suit it."""

    problem: Problem
    model: cp_model.CpModel
    variables: Sequence[cp_model.IntVar]  # the model's first variables, which give the solution
    objective: StagedObjective
    decode_values: Callable[[NDArray[np.int64]], Solution]
    encode_solution: Callable[[Solution], Solution] = np.asarray
    # Adds in full precision what an infeasible solution violates, and returns whether that is new.
    tighten_constraints: Callable[[Solution], bool] = lambda solution: False
    use_lp: bool = True
    use_presolve: bool = True

    def set_hint(self, solution: Solution) -> None:
        self.model.clear_hints()  # type: ignore[no-untyped-call]
        values = self.encode_solution(solution)
        for variable, value in zip(self.variables, values.tolist(), strict=True):
            self.model.add_hint(variable, value)

    def extract_solution(self, response: Any) -> Solution:
        return self.decode_values(np.array(response.solution, np.int64)[: len(self.variables)])


@singledispatch
def build_formulation(problem: Problem) -> Formulation:
    """Build the CP-SAT model of `problem`."""
    raise NotImplementedError(f"no exact model is registered for {type(problem).__name__}")


def add_problem_variables(
    model: cp_model.CpModel, problem: BinaryProblem, domains: Domains
) -> list[BoundedVariable]:
    """Add a variable per entry of `domains`, in which a spin may be 0 or 1, and its clamp."""
    variables = add_domain_variables(model, domains)
    values = np.maximum(problem.clamp_values, domains.lower)
    for index in np.flatnonzero(problem.clamps).tolist():
        model.add(variables[index].variable == int(values[index]))
    return variables


@build_formulation.register
def build_binary_formulation(problem: BinaryProblem) -> Formulation:
    model = cp_model.CpModel()
    is_ising = problem.values[0] == -1
    domains = Domains.from_values((0, 1), problem.size) if is_ising else problem.domains
    x = add_problem_variables(model, problem, domains)
    linear_rows = LinearRows(model, x, problem.rows)
    soft_terms = list(add_soft_rows(linear_rows))
    form = problem.form.scale_by(problem.sign)
    rows, columns, values = (array.tolist() for array in form.pairs)
    integers, denominator = to_fixed_point(
        [form.offset, *form.linear.tolist(), *values, *(value for value, _ in soft_terms)]
    )
    constant = integers[0]
    linear = integers[1 : problem.size + 1]
    couplings = integers[problem.size + 1 :][: len(values)]
    penalties = integers[problem.size + 1 + len(values) :]
    if is_ising:  # substitute s = 2x − 1 without rounding
        constant += sum(couplings) - sum(linear)
        linear = [2 * value for value in linear]
        for i, j, value in zip(rows, columns, couplings, strict=True):
            linear[i] -= 2 * value
            linear[j] -= 2 * value
        couplings = [4 * value for value in couplings]
    products = (
        add_objective_product(model, x[i], x[j], value)
        for i, j, value in zip(rows, columns, couplings, strict=True)
    )
    monomials = [*x, *products, *(variable for _, variable in soft_terms)]
    terms = [
        ObjectiveTerm(value, *monomial)
        for value, monomial in zip([*linear, *couplings, *penalties], monomials, strict=True)
    ]
    return Formulation(
        problem=problem,
        model=model,
        variables=[one.variable for one in x],
        objective=StagedObjective(model, terms, constant, denominator),
        decode_values=lambda values: 2 * values - 1 if is_ising else values,
        encode_solution=lambda solution: solution.clip(0) if is_ising else solution,
        tighten_constraints=linear_rows.tighten_violated_rows,
        # Presolve spends seconds on a plain knapsack.
        use_presolve=bool(couplings) or not problem.is_plain_binary,
    )


@build_formulation.register
def build_cut_formulation(problem: MaxCut) -> Formulation:
    model = cp_model.CpModel()
    x = [one.variable for one in add_problem_variables(model, problem, problem.domains)]
    if not problem.clamps.any():
        model.add_bool_and(~first for first in x[:1])  # breaks the mirror symmetry
    rows, columns, values = (array.tolist() for array in problem.form.pairs)
    weights, denominator = to_fixed_point(values)
    terms = []
    for i, j, weight in zip(rows, columns, weights, strict=True):
        is_cut = model.new_bool_var("")
        if weight > 0:
            model.add_bool_or(~is_cut, x[i], x[j])
            model.add_bool_or(~is_cut, ~x[i], ~x[j])
        else:
            model.add_bool_or(is_cut, ~x[i], x[j])
            model.add_bool_or(is_cut, x[i], ~x[j])
        terms.append(ObjectiveTerm(-weight, 0, 1, is_cut))
    return Formulation(
        problem=problem,
        model=model,
        variables=x,
        objective=StagedObjective(model, terms, 0, denominator),
        decode_values=lambda bits: problem.decode_bits(bits > 0),
    )


@build_formulation.register
def build_prize_formulation(problem: TSP) -> Formulation:
    """Requires prizes. Other tours are proven by the branch and cut in `exact.tour`."""
    circuit = PrizeCircuit(problem)
    return Formulation(
        problem=problem,
        model=circuit.model,
        variables=circuit.variables,
        objective=circuit.build_objective(),
        decode_values=circuit.decode_values,
        encode_solution=circuit.encode_solution,
        tighten_constraints=circuit.tighten_limit,
        use_presolve=False,
    )


def to_fixed_point_matrix(matrix: NDArray[Any]) -> tuple[NDArray[np.object_], int]:
    integers, denominator = to_fixed_point(matrix.ravel().tolist())
    return np.array(integers, object).reshape(matrix.shape), denominator


def split_digits(distance: NDArray[np.object_], total_flow: int) -> dict[int, NDArray[np.int64]]:
    """Return digit matrices by shift, such that distance = Σ digits · 2^shift."""
    bit_count = np.abs(distance).max().bit_length()
    digit_bits = max(min(MAX_SUM_BITS - total_flow.bit_length(), MAX_DIGIT_BITS), MIN_DIGIT_BITS)
    digits = {}
    remainder = distance
    for unclipped_shift in range(bit_count - digit_bits, -digit_bits, -digit_bits):
        shift = max(unclipped_shift, 0)
        leading = remainder >> shift
        remainder = remainder - (leading << shift)
        if leading.any():
            digits[shift] = leading.astype(np.int64)
    return digits


@build_formulation.register
def build_assignment_formulation(problem: QAP) -> Formulation:
    """A pair's distance is the element, at one's location, of the distances from the other."""
    flow, flow_denominator = to_fixed_point_matrix(problem.sign * problem.flow)
    distance, distance_denominator = to_fixed_point_matrix(problem.distance)
    linear, linear_denominator = to_fixed_point_matrix(problem.sign * problem.linear)
    if (distance == distance.T).all():
        flow = np.triu(flow) + np.tril(flow, -1).T
    digits = split_digits(distance, np.abs(flow).sum())
    denominator = max(flow_denominator * distance_denominator, linear_denominator)
    flow *= denominator // (flow_denominator * distance_denominator)
    linear *= denominator // linear_denominator

    model = cp_model.CpModel()
    locations = [model.new_int_var(0, len(distance) - 1, "") for _ in flow]
    indicators = [[model.new_bool_var("") for _ in distance] for _ in flow]
    for location, row, fixed in zip(locations, indicators, problem.fixed.tolist(), strict=True):
        model.add_map_domain(location, row)
        model.add_bool_and([] if fixed == FREE else [row[fixed]])
    model.add_all_different(locations)
    bounds = {shift: (int(matrix.min()), int(matrix.max())) for shift, matrix in digits.items()}

    @cache
    def add_distances_from(facility: int, shift: int) -> list[cp_model.IntVar]:
        lengths = [model.new_int_var(*bounds[shift], "") for _ in distance]
        for length, column in zip(lengths, digits[shift].T.tolist(), strict=True):
            model.add(length == cp_model.LinearExpr.weighted_sum(indicators[facility], column))
        return lengths

    @cache
    def add_pair_distance(origin: int, destination: int, shift: int) -> cp_model.IntVar:
        lengths = add_distances_from(origin, shift)
        length = model.new_int_var(*bounds[shift], "")
        model.add_element(locations[destination], lengths, length)
        return length

    terms = [ObjectiveTerm(linear[i, j], 0, 1, indicators[i][j]) for i, j in np.argwhere(linear)]
    terms += [
        ObjectiveTerm(flow[i, j] << shift, *bounds[shift], partial(add_pair_distance, i, j, shift))
        for shift in digits
        for i, j in np.argwhere(flow).tolist()
    ]
    return Formulation(
        problem=problem,
        model=model,
        variables=locations,
        objective=StagedObjective(model, terms, 0, denominator),
        decode_values=lambda assignment: assignment,
        use_lp=False,  # its LP relaxation gives no bound
    )
