import math
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import hopsolve as hs
from hopsolve.engine.recording import record_first_restart
from prize_helpers import create_prize_case
from support import make_random_tsp, solve_held_karp, strip_timings


def make_orienteering(size, seed=0, **route):
    """The limit is about half the length of a tour through all of the unit square's points."""
    rng = np.random.default_rng(seed)
    return hs.TSP.from_points(
        rng.random((size, 2)),
        prizes=rng.integers(1, 100, size),
        max_length=0.36 * math.sqrt(size),
        **route,
    )


@pytest.mark.parametrize("seed", range(120))
def test_small_cases_of_every_variant_reach_the_optimum(seed):
    case = create_prize_case(seed)
    result = hs.solve(case.problem, restarts=30, threads=1 + seed % 2, seed=seed)
    if case.optimum is None:
        assert result.status == "infeasible"
    else:
        expected = pytest.approx(case.optimum, rel=1e-15, abs=1e-9)
        assert result.objective == expected
        assert case.objectives[tuple(result.solution)] == expected


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("directed", [False, True])
def test_road_times_end_near_the_proven_optimum(seed, directed):
    problem = make_orienteering(24, seed)
    detours = np.random.default_rng(seed).uniform(1, 1 + directed / 2, (24, 24))
    matrix = np.rint(1000 * problem.distance_matrix() * detours)
    problem = hs.TSP.from_matrix(matrix, prizes=problem.prizes, max_length=2200, start=0)
    exact = hs.solve(problem, restarts=40, seed=seed, threads=1, baselines=["cpsat"])
    assert exact.baselines[0].status == "optimal"
    assert 0.99 <= exact.network_objective / exact.baselines[0].objective <= 1


@pytest.mark.parametrize("prize", [1e6, 1e18])
def test_huge_prizes_give_the_shortest_tour_through_all_cities(prize):
    plain = make_random_tsp(12)
    result = hs.solve(plain.with_route(prizes=[prize] * 12), seed=1)
    assert result.objective == pytest.approx(solve_held_karp(plain.distance_matrix()))


def test_far_cluster_wins_over_a_near_one():
    rng = np.random.default_rng(0)
    points = rng.random((300, 2))
    points[150:, 0] += 20
    prizes = np.repeat([1, 5], 150)
    result = hs.solve(hs.TSP.from_points(points, prizes=prizes, max_length=50, start=0), seed=1)
    assert sum(city >= 150 for city in result.solution) > 140


def test_unreachable_huge_prize_does_not_change_the_result():
    problem = make_orienteering(150, start=0)
    with_outlier = hs.TSP.from_points(
        [*problem.points, (3, 3)],
        prizes=[*problem.prizes, 10**12],
        max_length=problem.max_length,
        start=0,
    )
    results = [hs.solve(one, restarts=8, threads=1, seed=1) for one in (problem, with_outlier)]
    assert results[1].objective == pytest.approx(results[0].objective, rel=0.015)


@pytest.mark.parametrize(("max_length", "expected"), [(0.3, [0, 1]), (0.1 + 0.2, [0, 1, 2])])
def test_limit_is_exact_at_a_rounding_error(max_length, expected):
    matrix = [[0, 0.1, 9], [0.1, 0, 0.2], [9, 0.2, 0]]
    problem = hs.TSP.from_matrix(matrix, max_length=max_length, start=0, open=True)
    assert hs.solve(problem, seed=1).solution == expected


def test_network_beats_its_greedy_start_and_reports_its_energy():
    problem = make_orienteering(600, start=0)
    result = hs.solve(problem, restarts=1, seed=1)
    assert result.found_by == "network"
    assert result.objective == result.network_objective > 1.05 * result.trace[0][1]
    assert result.energy["length"] == pytest.approx(problem.max_length, rel=0.1)
    skipped_prize = problem.prizes.sum() - result.objective
    assert result.energy["skipped"] == pytest.approx(skipped_prize, rel=0.2)


def test_seed_reproduces_a_result_on_two_threads():
    problem = make_orienteering(250)
    first, second = (hs.solve(problem, restarts=3, threads=2, seed=5) for _ in range(2))
    assert first.restarts == 3
    assert strip_timings(first) == strip_timings(second)


def test_warm_start_beyond_the_limit_is_shortened():
    problem = make_orienteering(200, start=0)
    full_tour = hs.solve(problem.without_prizes(), effort="fast", seed=1).solution
    result = hs.solve(problem, warm_start=full_tour, restarts=1, seed=1)
    assert problem.compute_length(result.solution) <= problem.max_length
    assert result.objective > 0.98 * hs.solve(problem, restarts=4, seed=1).objective


def test_executor_finds_as_much_as_threads():
    problem = make_orienteering(120, start=0)
    with ThreadPoolExecutor(2) as executor:
        result = hs.solve(problem, restarts=6, seed=1, executor=executor)
    assert result.restarts == 6
    assert result.objective > 0.98 * hs.solve(problem, restarts=6, seed=1).objective


@pytest.mark.parametrize("size", [2, 40, 1100])
def test_restart_is_recorded(size):
    result = hs.solve(make_orienteering(size), restarts=1, effort="fast", threads=1, seed=1)
    recording = record_first_restart(result)
    assert len(recording.legs) == len(recording.energy["skipped"]) == len(recording.steps)
    assert size == 2 or 0 < recording.legs[-1][1].sum() < 0.9 * size
