"""Small seeded problems with mixed magnitudes, and their costs by exhaustive enumeration.

The costs use exact rational arithmetic and no code of hopsolve.
"""

import math
import operator
from collections.abc import Callable, Iterable
from fractions import Fraction
from itertools import combinations, combinations_with_replacement, pairwise, permutations, product
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

import hopsolve as hs

COMPARISONS = {"==": operator.eq, "<=": operator.le, ">=": operator.ge}
NUMBER_FORMATS = ("integer", "decimal", "double", "float32", "12 digits")


class Case(NamedTuple):
    problem: hs.Problem
    costs: dict[tuple[int, ...], Fraction]  # of every feasible solution; negated if maximised


class NumberSource:
    """Draws numbers of magnitude 10 in one format, with big-M entries and a shift in some cases."""

    def __init__(self, rng: np.random.Generator) -> None:
        self.rng = rng
        self.number_format = str(rng.choice(NUMBER_FORMATS))
        self.big_m = 10 ** int(rng.integers(6, 16))
        self.big_m_fraction = rng.choice([0, 0.1, 0.25, 0.6])
        self.shift = 10 ** int(rng.integers(3, 14)) if rng.random() < 0.35 else 0
        self.sense: Literal["minimize", "maximize"] = (
            "maximize" if rng.random() < 0.3 else "minimize"
        )
        self.sign = 1 if self.sense == "minimize" else -1

    def draw_small(self, *shape: int, signed: bool = True) -> NDArray[Any]:
        values = self.rng.uniform(-10 if signed else 1, 10, shape)
        match self.number_format:
            case "integer":
                return values.round().astype(np.int64)
            case "decimal":
                return values.round(1)
            case "float32":
                return values.astype(np.float32)
            case "12 digits":
                return ((values * 6).round() / 6).round(11)
        return values

    def draw_mixed(self, *shape: int, signed: bool = True) -> NDArray[Any]:
        values = self.draw_small(*shape, signed=signed)
        signs = self.rng.choice([1, 1, -1] if signed else [1], shape)
        big_m = signs * self.big_m * (self.rng.random(shape) < self.big_m_fraction)
        if self.rng.random() < 0.5:
            values[big_m != 0] = 0
        return (values + big_m).astype(values.dtype)

    def add_shift(self, values: NDArray[Any]) -> NDArray[Any]:
        return (values + np.full(values.shape, self.shift)).astype(values.dtype)


def sum_products(left: Iterable[int], right: Iterable[int]) -> int:
    return sum(map(operator.mul, left, right, strict=True))


def to_integers(*arrays: NDArray[Any]) -> tuple[list[Any], int]:
    """Return the arrays as nested lists of exact numerators, and their common denominator."""
    fractions = [[Fraction(value) for value in array.ravel().tolist()] for array in arrays]
    denominator = math.lcm(*(value.denominator for values in fractions for value in values))
    numerators = [
        np.array([int(value * denominator) for value in values], object)
        .reshape(array.shape)
        .tolist()
        for values, array in zip(fractions, arrays, strict=True)
    ]
    return numerators, denominator


def make_tour_case(numbers: NumberSource) -> Case:
    rng = numbers.rng
    size = int(rng.integers(4, 7))
    distances = numbers.add_shift(numbers.draw_mixed(size, size, signed=False))
    np.fill_diagonal(distances, 0)
    is_directed = bool(rng.random() < 0.4)
    if not is_directed:
        distances = np.triu(distances) + np.triu(distances).T
    is_open = bool(rng.random() < 0.3)
    forbidden_count = rng.choice([0, 0, 1, 4])
    forbidden = {tuple(rng.permutation(size)[:2].tolist()) for _ in range(forbidden_count)}
    problem = hs.TSP.from_matrix(
        distances, directed=is_directed, open=is_open, start=0, forbidden_edges=forbidden
    )
    if not is_directed:
        forbidden |= {edge[::-1] for edge in forbidden}
    [lengths], denominator = to_integers(distances)
    costs = {}
    for order in permutations(range(1, size)):
        tour = (0, *order)
        edges = list(pairwise(tour if is_open else (*tour, 0)))
        if forbidden.isdisjoint(edges):
            costs[tour] = Fraction(sum(lengths[a][b] for a, b in edges), denominator)
    return Case(problem, costs)


def make_qap_case(numbers: NumberSource) -> Case:
    rng = numbers.rng
    size = int(rng.integers(2, 5))
    location_count = size + int(rng.random() < 0.3)
    signed = bool(rng.random() < 0.4)
    flow = numbers.draw_small(size, size, signed=signed) * (rng.random((size, size)) < 0.7)
    if rng.random() < 0.4:
        flow = flow.round().astype(np.int64)
    distance = numbers.add_shift(numbers.draw_mixed(location_count, location_count, signed=signed))
    if rng.random() < 0.5:
        distance = np.triu(distance, 1) + np.triu(distance, 1).T
    if size == location_count and rng.random() < 0.3:
        flow, distance = distance, flow
    linear = numbers.draw_mixed(size, location_count) * (rng.random() < 0.3)
    (flows, distances, linear_costs), denominator = to_integers(flow, distance, linear)
    costs = {}
    for p in permutations(range(location_count), size):
        total = sum(flows[i][j] * distances[p[i]][p[j]] for i, j in product(range(size), repeat=2))
        total += denominator * sum(linear_costs[i][p[i]] for i in range(size))
        costs[p] = Fraction(numbers.sign * total, denominator**2)
    return Case(hs.QAP(flow, distance, linear, sense=numbers.sense), costs)


class Objective(NamedTuple):
    linear: NDArray[Any]
    couplings: NDArray[Any]
    offset: float
    costs: dict[tuple[int, ...], Fraction]


def draw_objective(numbers: NumberSource, values: tuple[int, int]) -> Objective:
    rng = numbers.rng
    size = int(rng.integers(2, 7))
    linear = numbers.draw_mixed(size)
    couplings = np.triu(numbers.draw_mixed(size, size), 1) * (rng.random((size, size)) < 0.7)
    offset = numbers.shift * int(rng.choice([1, -1]))
    if rng.random() < 0.3:  # big_m · (Σx − 1)², whose terms cancel in the optimum
        penalty = numbers.sign * numbers.big_m
        linear = linear - penalty
        couplings = np.triu(couplings + 2 * penalty, 1)
        offset = penalty
    (fields, weights), denominator = to_integers(linear, couplings)
    pairs = list(combinations(range(size), 2))
    costs = {}
    for x in product(values, repeat=size):
        total = sum_products(fields, x) + sum(weights[i][j] * x[i] * x[j] for i, j in pairs)
        costs[x] = Fraction(numbers.sign * (total + offset * denominator), denominator)
    return Objective(linear, couplings, offset, costs)


def make_qubo_case(numbers: NumberSource) -> Case:
    linear, couplings, offset, costs = draw_objective(numbers, (0, 1))
    return Case(hs.QUBO(couplings + np.diag(linear), offset, sense=numbers.sense), costs)


def make_ising_case(numbers: NumberSource) -> Case:
    linear, couplings, offset, costs = draw_objective(numbers, (-1, 1))
    return Case(hs.Ising(linear, couplings, offset, sense=numbers.sense), costs)


def make_max_cut_case(numbers: NumberSource) -> Case:
    size = int(numbers.rng.integers(3, 7))
    matrix = np.triu(numbers.add_shift(numbers.draw_mixed(size, size)), 1)
    [weights], denominator = to_integers(matrix)
    pairs = list(combinations(range(size), 2))
    costs = {
        x: Fraction(-sum(weights[i][j] for i, j in pairs if x[i] != x[j]), denominator)
        for x in product((0, 1), repeat=size)
    }
    return Case(hs.MaxCut(matrix), costs)


def round_fraction(numerator: int, denominator: int, number_format: str) -> Any:
    """Return the fraction as a writer of `number_format` would. Big-M values stay doubles."""
    value = numerator / denominator
    if abs(value) > 1000:
        return value
    if number_format == "float32":
        return np.float32(value)
    return float(f"{value:.12g}") if number_format == "12 digits" else value


def make_model_case(numbers: NumberSource) -> Case:
    """The constraints hold rounded fractions, and the oracle uses the unrounded ones."""
    rng = numbers.rng
    linear, couplings, offset, costs = draw_objective(numbers, (0, 1))
    witness = rng.integers(0, 2, len(linear)).tolist()
    constraints = {}
    for row in range(rng.integers(1, 4)):
        numerators = rng.integers(-3, 8, len(linear)).tolist()
        denominator = int(rng.choice([1, 2, 3, 6, 7, 10]))
        big_m_columns = rng.permutation(len(linear))[: rng.choice([0, 0, 1, 2])].tolist()
        if any(witness[column] for column in big_m_columns):
            denominator = 2  # so that a limit of big-M plus a fraction is still a double
        for column in big_m_columns:
            numerators[column] = int(rng.choice([1, -1])) * numbers.big_m * denominator
        limit = sum_products(numerators, witness) + int(rng.choice([0, 1, -1], p=[0.7, 0.15, 0.15]))
        relation = str(rng.choice([*COMPARISONS]))
        *coefficients, rounded_limit = (
            round_fraction(numerator, denominator, numbers.number_format)
            for numerator in (*numerators, limit)
        )
        constraints[f"c{row}"] = hs.Constraint(
            dict(enumerate(coefficients)), relation, rounded_limit
        )
        costs = {
            x: cost
            for x, cost in costs.items()
            if COMPARISONS[relation](sum_products(numerators, x), limit)
        }
    model = hs.QuadraticModel(linear, couplings, constraints, offset=offset, sense=numbers.sense)
    return Case(model, costs)


def make_integer_case(seed: int) -> Case:
    """A model with signed integers, squares, and quadratic, range and soft constraints."""
    rng = np.random.default_rng(seed)
    numbers = NumberSource(rng)
    numbers.big_m = min(numbers.big_m, 10**13)  # so that an integer row's sums stay below 2^53
    size = 3
    lower = rng.integers(-4, 3, size)
    upper = lower + rng.integers(1, 6, size)
    states = list(product(*map(range, lower.tolist(), (upper + 1).tolist(), strict=True)))
    pairs = list(combinations_with_replacement(range(size), 2))
    monomials = {x: [*x, *(x[i] * x[j] for i, j in pairs)] for x in states}
    values = numbers.draw_mixed(size + len(pairs))
    exact_values = [Fraction(value) for value in values.tolist()]
    costs: dict[tuple[int, ...], Any] = {
        x: numbers.sign * sum(map(operator.mul, exact_values, monomials[x], strict=True))
        for x in states
    }
    witness = monomials[states[rng.integers(len(states))]]
    constraints = {}
    for row in range(rng.integers(1, 4)):
        penalty, square_penalty = rng.choice([0, 1.5, 1000], 2, p=[0.75, 0.15, 0.1]).tolist()
        is_soft = bool(penalty or square_penalty)
        numerators = (rng.integers(-3, 8, len(values)) * (rng.random(len(values)) < 0.5)).tolist()
        # A soft row's violation is exact in doubles, so that the objective is too.
        denominator = int(rng.choice([1, 2] if is_soft else [1, 2, 3, 6, 7, 10]))
        if not is_soft and rng.random() < 0.3:
            denominator = 2
            numerators[rng.integers(size)] = int(rng.choice([2, -2])) * numbers.big_m
        limit = sum_products(numerators, witness) + int(rng.choice([0, 1, -1], p=[0.7, 0.15, 0.15]))
        relation = str(rng.choice([*COMPARISONS, "between"]))
        limits = (limit - 5 * (relation == "between"), limit)
        *coefficients, min_sum, max_sum = (
            round_fraction(numerator, denominator, numbers.number_format)
            for numerator in (*numerators, *limits)
        )
        constraints[f"c{row}"] = hs.Constraint(
            dict(enumerate(coefficients[:size])),
            relation,
            (min_sum, max_sum) if relation == "between" else max_sum,
            quadratic=dict(zip(pairs, coefficients[size:], strict=True)),
            penalty=penalty or None,
            square_penalty=square_penalty or None,
        )
        for x in list(costs):
            total = sum_products(numerators, monomials[x])
            deficit = 0 if relation == "<=" else limits[0] - total
            excess = 0 if relation == ">=" else total - limits[1]
            violation = Fraction(max(deficit, excess, 0), denominator)
            costs[x] += Fraction(penalty) * violation + Fraction(square_penalty) * violation**2
            if violation and not is_soft:
                del costs[x]
    quadratic = dict(zip(pairs, values[size:], strict=True))
    model = hs.QuadraticModel(
        values[:size], quadratic, constraints, bounds=(lower, upper), sense=numbers.sense
    )
    return Case(model, costs)


CASE_FACTORIES: tuple[Callable[[NumberSource], Case], ...] = (
    make_tour_case,
    make_qap_case,
    make_qubo_case,
    make_ising_case,
    make_max_cut_case,
    make_model_case,
)


def make_case(seed: int) -> Case:
    """Return the case of `seed`. Consecutive seeds cycle through the problem kinds."""
    return CASE_FACTORIES[seed % len(CASE_FACTORIES)](NumberSource(np.random.default_rng(seed)))
