from itertools import permutations, product

import dimod
import networkx as nx
import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import hopsolve as hs
from oracles import binary_cases, make_binary_case, make_qap_case, seeds
from support import make_random_tsp


def enumerate_samples(export):
    return dimod.ExactSolver().sample(export.to_dimod()).data(["sample", "energy"])


@settings(max_examples=150)
@given(binary_cases)
def test_minimum_energy_over_slacks_equals_cost(case):
    export = hs.to_qubo(case.problem)
    assume(0 < export.to_dimod().num_variables <= 11)
    min_energies = {}
    tolerance = 1e-9 * max(map(abs, [*export.qubo.form.terms.values, 0]))
    for sample, energy in enumerate_samples(export):
        if (solution := export.decode(sample)) is not None:
            min_energies.setdefault(tuple(solution), case.problem.sign * energy)
    assert min_energies == pytest.approx(case.scores, abs=tolerance)


@settings(max_examples=150)
@given(seeds, st.integers(2, 6))
def test_ground_state_of_model_is_optimal(seed, size):
    case = make_binary_case("model", seed, size)
    export = hs.to_qubo(case.problem)
    assume(case.scores and export.qubo.size <= 12)
    ground_state = export.decode(next(enumerate_samples(export)).sample)
    assert case.scores[tuple(ground_state)] == case.ranked[0]


@pytest.mark.parametrize("relation", ["<=", "=="])
def test_ground_state_satisfies_chained_implications(relation):
    constraints = {f"c{i}": hs.Constraint({i: 1, i + 1: -1}, relation, 0) for i in range(7)}
    model = hs.QuadraticModel([-10] * 4 + [11] * 4, None, constraints)
    export = hs.to_qubo(model)
    assert export.decode(next(enumerate_samples(export)).sample) == [0] * 8


def test_big_m_constraint_exports_small_coefficients():
    constraints = {"c": hs.Constraint({"a": 1, "b": 1, "z": -1e12}, "<=", 1.5)}
    model = hs.QuadraticModel({"a": 5, "b": 6, "z": -100}, None, constraints, sense="maximize")
    export = hs.to_qubo(model)
    assert export.decode(next(enumerate_samples(export)).sample) == [0, 1, 0]


def test_independent_constraints_keep_small_weights():
    model = hs.builders.independent_set(nx.cycle_graph(50))
    assert set(hs.to_qubo(model).network.weights.values()) == {1.25}


def test_violation_costs_weight_times_square():
    constraints = {
        "pair": hs.Constraint(["a", "b"], "<=", 1),
        "sum": hs.Constraint({"c": 0.5}, "==", 0),
    }
    export = hs.to_qubo(
        hs.QuadraticModel(None, None, constraints), hs.SpinNetwork(weights={"pair": 3, "sum": 8})
    )
    assert list(export.qubo.labels) == ["a", "b", "c"]
    assert [export.qubo.objective(x) for x in ([1, 0, 0], [1, 1, 0], [0, 0, 1])] == [0, 3, 2]


def test_tour_energy_matches_hopfield_tank_formula():
    problem = make_random_tsp(5)
    rng = np.random.default_rng(0)
    tank = hs.HopfieldTank(A=3, B=5, C=7, D=11, n_prime=6.5)
    qubo = hs.to_qubo(problem, tank).qubo
    d = problem.distance_matrix() / (2 * problem.distance_matrix().max())
    cities = range(5)
    for v in rng.integers(0, 2, (20, 5, 5)):
        energy = 7 / 2 * (v.sum() - 6.5) ** 2
        for x, y, i, j in product(cities, repeat=4):
            weight = 3 / 2 * (x == y and i != j) + 5 / 2 * (i == j and x != y)
            energy += (weight + 11 * d[x, y] * (j == (i + 1) % 5)) * v[x, i] * v[y, j]
        assert qubo.objective({(x, i): v[x, i] for x in cities for i in cities}) == pytest.approx(
            energy
        )


@pytest.mark.parametrize(
    "problem",
    [
        make_random_tsp(4),
        make_random_tsp(3, open=True, start=1),
        make_qap_case(1, 4).problem,
        make_qap_case(2, 4, spare_count=1, fixed_count=1).problem,
    ],
)
def test_ground_state_of_permutation_is_optimal(problem):
    export = hs.to_qubo(problem)
    ground_state = export.decode(dimod.ExactSolver().sample(export.to_dimod()).first.sample)
    solutions = permutations(
        range(len(getattr(problem, "locations", problem.labels))), problem.size
    )
    assert problem.compute_cost(ground_state) == pytest.approx(
        min(map(problem.compute_cost, solutions))
    )
    assert export.decode([0] * export.qubo.size) is None


def test_spin_network_solves_exported_tour():
    problem = make_random_tsp(8)
    export = hs.to_qubo(problem)
    tour = export.decode(hs.solve(export.qubo, seed=1).solution)
    assert problem.objective(tour) == pytest.approx(hs.solve(problem).objective)


def test_unsupported_export_is_rejected():
    with pytest.raises(hs.InputError, match="past the limit"):
        hs.to_qubo(make_random_tsp(100_000))
    with pytest.raises(hs.InputError, match="'capacity' has no exact QUBO"):
        hs.to_qubo(hs.builders.knapsack([1, 1], [np.pi, np.e], 4))
    with pytest.raises(hs.InputError, match="a TSP is exported with a HopfieldTank"):
        hs.to_qubo(make_random_tsp(4), hs.SpinNetwork())
