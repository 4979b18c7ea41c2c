"""Small random models with integers, spins, products, ranges and soft constraints.

The oracle evaluates the constructor's arguments in exact rational arithmetic.
"""

import math
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from itertools import product

import numpy as np

import hopsolve as hs

DOMAINS = [(0, 1), (0, 1), (0, 4), (-2, 3), (-5, -3), (2, 4), (3, 3), (-1, 1), "spin"]


def to_fraction(number):
    return Fraction(str(number))


def sum_terms(linear, quadratic, x):
    total = sum(to_fraction(value) * x[name] for name, value in linear.items())
    return total + sum(to_fraction(value) * x[a] * x[b] for (a, b), value in quadratic.items())


def measure_violation(constraint, x):
    total = sum_terms(constraint.terms, constraint.quadratic, x)
    limits = constraint.limit if constraint.relation == "between" else [constraint.limit] * 2
    lower, upper = map(to_fraction, limits)
    deficit = 0 if constraint.relation == "<=" else lower - total
    excess = 0 if constraint.relation == ">=" else total - upper
    return max(deficit, excess, 0)


@dataclass
class ModelCase:
    values: dict  # by variable: the values that its domain and its clamp allow
    arguments: dict  # of QuadraticModel

    @cached_property
    def model(self):
        return hs.QuadraticModel(**self.arguments)

    def compute_cost(self, state):
        x = dict(zip(self.values, state, strict=True))
        arguments = self.arguments
        cost = sum_terms(arguments["linear"], arguments["quadratic"], x) + arguments["offset"]
        cost *= -1 if arguments["sense"] == "maximize" else 1
        for constraint in arguments["constraints"].values():
            violation = measure_violation(constraint, x)
            if violation and not (constraint.penalty or constraint.square_penalty):
                return math.inf
            cost += to_fraction(constraint.penalty or 0) * violation
            cost += to_fraction(constraint.square_penalty or 0) * violation**2
        return float(cost)

    @cached_property
    def costs(self):
        """The cost of every state that the clamps allow; inf if it is infeasible."""
        return {state: self.compute_cost(state) for state in product(*self.values.values())}

    @property
    def min_cost(self):
        return min(self.costs.values())


def generate_case(seed, size=4):
    """Return a case whose numbers are integers if `seed` is even, and else have one decimal."""
    rng = np.random.default_rng(seed)
    names = [f"x{index}" for index in range(size)]
    domains = {name: DOMAINS[rng.integers(len(DOMAINS))] for name in names}
    bounds = {name: domain for name, domain in domains.items() if domain != "spin"}
    values = {
        name: range(bounds[name][0], bounds[name][1] + 1) if name in bounds else (-1, 1)
        for name in names
    }
    clamped = {"x0": int(rng.choice(values["x0"]))} if rng.random() < 0.25 else {}
    values |= {name: [value] for name, value in clamped.items()}

    def draw_number(lower=-6, upper=6):
        if seed % 2:
            return int(rng.integers(10 * lower, 10 * upper + 1)) / 10
        return int(rng.integers(lower, upper + 1))

    def draw_pairs(count):
        return {tuple(rng.choice(names, 2).tolist()): draw_number() for _ in range(count)}

    state = {name: int(rng.choice(values[name])) for name in names}
    constraints = {}
    for index in range(rng.integers(4)):
        terms = {name: draw_number() for name in names if rng.random() < 0.7}
        quadratic = draw_pairs(rng.choice([0, 0, 1, 2]))
        total = sum_terms(terms, quadratic, state) + int(rng.choice([0, 0, 0, 1, -2]))
        relation = str(rng.choice(["==", "<=", ">=", "between"]))
        convert = float if seed % 2 else int
        limit = (convert(total - 3), convert(total)) if relation == "between" else convert(total)
        penalties = {
            keyword: draw_number(1, 4)
            for keyword in ("penalty", "square_penalty")
            if rng.random() < 0.25
        }
        constraints[f"c{index}"] = hs.Constraint(terms, relation, limit, quadratic, **penalties)
    arguments = {
        "linear": {name: draw_number() for name in names},
        "quadratic": draw_pairs(3),
        "constraints": constraints,
        "bounds": bounds,
        "spins": [name for name in names if name not in bounds],
        "offset": int(rng.integers(-9, 9)),
        "sense": str(rng.choice(["minimize", "maximize"])),
        "clamped": clamped,
    }
    return ModelCase(values, arguments)
