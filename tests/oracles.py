"""Small random problems of each kind, with scorers that share no code with hopsolve."""

import math
import operator
from itertools import combinations, permutations, product
from typing import NamedTuple

import numpy as np
from hypothesis import strategies as st

import hopsolve as hs

COMPARISONS = {"==": operator.eq, "<=": operator.le, ">=": operator.ge}
BINARY_KINDS = ("qubo", "ising", "max_cut", "model")
KINDS = (*BINARY_KINDS, "qap")


class Case(NamedTuple):
    problem: hs.Problem
    scores: dict  # the objective of every feasible solution

    @property
    def ranked(self):
        """The objectives, best first."""
        return sorted(self.scores.values(), reverse=self.problem.sense == "maximize")


def draw_array(rng, shape, scale=1):
    values = rng.integers(-9, 10, shape) * (rng.random(shape) < rng.choice([0.2, 0.6, 1]))
    return values * scale


def enumerate_states(values, size, clamped):
    for state in product(values, repeat=size):
        if all(state[index] == value for index, value in clamped.items()):
            yield state


def sum_exactly(terms):
    terms = list(terms)
    return sum(terms) if all(isinstance(term, int) for term in terms) else math.fsum(terms)


def draw_constraints(rng, size):
    constraints = {}
    witness = rng.integers(0, 2, size)
    for index in range(rng.integers(1, 4)):
        row = rng.integers(-1, rng.choice([2, 8]), size)
        relation = str(rng.choice([*COMPARISONS]))
        limit = int(row @ witness + (rng.random() < 0.2))
        constraints[f"c{index}"] = hs.Constraint(dict(enumerate(row.tolist())), relation, limit)
    return constraints


def is_satisfied(constraint, state):
    total = sum(coefficient * state[index] for index, coefficient in constraint.terms.items())
    return COMPARISONS[constraint.relation](total, constraint.limit)


def make_binary_case(kind, seed, size, scale=1, clamp_count=0):
    rng = np.random.default_rng(seed)
    q = draw_array(rng, (size, size), scale)
    h = draw_array(rng, size, scale)
    offset = 3 * scale
    values = (-1, 1) if kind == "ising" else (0, 1)
    sense = str(rng.choice(["minimize", "maximize"]))
    clamped = {int(i): int(rng.choice(values)) for i in rng.permutation(size)[:clamp_count]}
    weights = q.tolist()
    pairs = list(combinations(range(size), 2))
    states = enumerate_states(values, size, clamped)

    def compute_cut(x):
        return sum_exactly(weights[i][j] for i, j in pairs if x[i] != x[j])

    def compute_qubo_objective(x):
        entries = product(range(size), repeat=2)
        return offset + sum_exactly(weights[i][j] * x[i] * x[j] for i, j in entries)

    def compute_objective(x):
        linear = map(operator.mul, h.tolist(), x, strict=True)
        return sum_exactly([offset, *linear, *(weights[i][j] * x[i] * x[j] for i, j in pairs)])

    if kind == "qubo":
        problem = hs.QUBO(q, offset, sense=sense, clamped=clamped)
        return Case(problem, {x: compute_qubo_objective(x) for x in states})
    if kind == "max_cut":
        canonical_states = (x for x in states if clamped or not x or x[0] == 0)
        problem = hs.MaxCut(np.triu(q), clamped=clamped)
        return Case(problem, {x: compute_cut(x) for x in canonical_states})
    if kind == "ising":
        problem = hs.Ising(h, np.triu(q, 1), offset, sense=sense, clamped=clamped)
        return Case(problem, {x: compute_objective(x) for x in states})
    constraints = draw_constraints(rng, size)
    problem = hs.QuadraticModel(
        h, np.triu(q, 1), constraints, offset=offset, sense=sense, clamped=clamped
    )
    feasible_states = (x for x in states if all(is_satisfied(c, x) for c in constraints.values()))
    return Case(problem, {x: compute_objective(x) for x in feasible_states})


def make_qap_case(seed, size, scale=1, spare_count=0, fixed_count=0):
    rng = np.random.default_rng(seed)
    location_count = size + spare_count
    flow = draw_array(rng, (size, size))
    distance = draw_array(rng, (location_count, location_count), scale)
    if seed % 3 == 0:
        distance = distance + distance.T
    linear = draw_array(rng, (size, location_count), scale * (seed % 2))
    sense = str(rng.choice(["minimize", "maximize"]))
    fixed_facilities = rng.permutation(size)[:fixed_count].tolist()
    fixed = dict(zip(fixed_facilities, rng.permutation(location_count).tolist(), strict=False))
    flows, distances, costs = (matrix.tolist() for matrix in (flow, distance, linear))

    def compute_objective(p):
        pair_costs = [
            flows[i][j] * distances[p[i]][p[j]] for i, j in product(range(size), repeat=2)
        ]
        return sum_exactly([*pair_costs, *(costs[i][p[i]] for i in range(size))])

    scores = {
        p: compute_objective(p)
        for p in permutations(range(location_count), size)
        if all(p[facility] == location for facility, location in fixed.items())
    }
    return Case(hs.QAP(flow, distance, linear, fixed=fixed, sense=sense), scores)


def make_case(kind, seed=0, size=5):
    if kind == "qap":
        return make_qap_case(seed, size, spare_count=1, fixed_count=1)
    return make_binary_case(kind, seed, size, clamp_count=1)


seeds = st.integers(0, 10**6)
scales = st.sampled_from([1, 1, 0.25, 1e-9, 1e12, 10**12])
binary_cases = st.builds(
    make_binary_case,
    kind=st.sampled_from(BINARY_KINDS),
    seed=seeds,
    size=st.integers(0, 8),
    scale=scales,
    clamp_count=st.sampled_from([0, 0, 1, 3]),
)
qap_cases = st.builds(
    make_qap_case,
    seed=seeds,
    size=st.integers(1, 5),
    scale=scales,
    spare_count=st.integers(0, 1),
    fixed_count=st.sampled_from([0, 0, 1, 5]),
)
