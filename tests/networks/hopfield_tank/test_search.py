import numpy as np
import pytest

import hopsolve as hs
from support import TEN_CITIES, TEN_CITIES_OPTIMUM, make_random_tsp, needs_data, read_tsplib


def run_network(problem, restarts=10, seed=1, **settings):
    return hs.solve(problem, network=hs.HopfieldTank(**settings), restarts=restarts, seed=seed)


def test_the_ten_cities_of_1985():
    problem = hs.TSP.from_points(TEN_CITIES)
    lengths = [run_network(problem, 1, seed).objective for seed in range(60)]
    assert sum(length == pytest.approx(TEN_CITIES_OPTIMUM) for length in lengths) >= 57


def test_the_classic_dynamics_give_some_invalid_states():
    result = run_network(hs.TSP.from_points(TEN_CITIES), 200, schedule="classic")
    resolved = result.network
    assert (resolved.A, resolved.B, resolved.C, resolved.D, resolved.n_prime, resolved.gain) == (
        500,
        500,
        200,
        500,
        15,
        50,
    )
    assert 0 < result.valid_share < 0.9


@needs_data
def test_the_penalties_of_1985_suit_berlin52():
    result = run_network(read_tsplib("berlin52"), 40, A=500, B=500, C=200, D=500)
    assert result.valid_share >= 0.95
    assert result.objective == result.network_objective < 1.06 * 7542


def test_energy_terms_follow_their_formula():
    problem = make_random_tsp(20)
    result = run_network(problem, D=300)
    resolved = result.network
    assert result.energy == {
        "A": 0,
        "B": 0,
        "C": pytest.approx(resolved.C / 2 * (20 - resolved.n_prime) ** 2),
        "D": pytest.approx(300 * result.objective / (2 * problem.distance_matrix().max())),
    }


@pytest.mark.parametrize(
    ("settings", "term", "advice"),
    [
        ({"A": 5}, "A", "raise A"),
        ({"B": 5}, "B", "raise B"),
        ({"n_prime": 10}, "C", "raise C or n_prime"),
        ({"C": 0}, "C", "raise C or n_prime"),
        ({"n_prime": 400}, "C", "lower n_prime"),
    ],
)
def test_advice_names_the_violated_term_and_the_correction(settings, term, advice):
    result = run_network(make_random_tsp(30), **settings)
    assert result.status == "no_solution"
    assert result.solution is None
    assert result.valid_restarts == 0
    assert f"the {term} term was violated" in result.message
    assert advice in result.message


def test_weak_penalties_cost_validity_and_strong_ones_cost_length():
    weak, derived, strong = (run_network(make_random_tsp(40), A=a, B=a) for a in (30, None, 50_000))
    assert weak.valid_share < 0.5
    assert derived.valid_share == strong.valid_share == 1
    assert strong.objective > 1.05 * derived.objective


@pytest.mark.parametrize(
    "problem",
    [
        hs.TSP.from_matrix(np.full((12, 12), 5)),
        hs.TSP.from_points(np.zeros((12, 2))),
        hs.TSP.from_points(np.repeat(TEN_CITIES, 3, axis=0)),
        hs.TSP.from_matrix(np.random.default_rng(0).random((12, 12))),
        make_random_tsp(20, fixed_edges=[(0, 1)]),
        make_random_tsp(20, start=3, end=4),
    ],
    ids=["equal", "coincident", "triples", "asymmetric", "fixed", "path"],
)
def test_degenerate_problems_give_valid_tours(problem):
    assert run_network(problem).valid_share >= 0.5


def test_size_limit_and_invalid_settings_are_rejected():
    with pytest.raises(hs.InputError, match="at most 1,000 cities"):
        run_network(make_random_tsp(1001))
    for settings in (
        {"A": -1},
        {"D": float("nan")},
        {"gain": 0},
        {"steps": 0},
        {"schedule": "fast"},
    ):
        with pytest.raises(hs.InputError, match=f"^{next(iter(settings))}: "):
            hs.HopfieldTank(**settings)


@pytest.mark.parametrize("weight", [0, 1e-30])
def test_a_vanishing_penalty_activates_no_neuron_beyond_the_last_city(weight):
    result = hs.solve(make_random_tsp(5), network=hs.HopfieldTank(A=weight), restarts=8, seed=1)
    assert "raise A" in result.message
    assert result.status == "no_solution"


def test_tour_along_a_forbidden_edge_is_not_a_valid_restart():
    matrix = np.ones((6, 6))
    matrix[np.random.default_rng(0).random((6, 6)) < 0.6] = np.inf
    matrix[np.arange(6), np.roll(np.arange(6), 1)] = 1
    problem = hs.TSP.from_matrix(matrix)
    results = [run_network(problem, 1, seed, D=0) for seed in range(10)]
    assert any("forbidden" in result.message for result in results)
    for result in results:
        assert result.valid_restarts == (result.network_objective is not None)
