import math

import numpy as np
import pandas as pd
import pytest

import hopsolve as hs
from hopsolve.core.status import assess_solution
from hopsolve.core.warm_start import convert_warm_start
from hopsolve.problems.circuit import Circuit
from prize_helpers import create_prize_case

LINE = [(0, 0), (1, 0), (2, 0), (10, 0)]
NAMES = ["a", "b", "c", "d"]


def create_line(**route):
    return hs.TSP.from_points(LINE, labels=NAMES, **route)


@pytest.mark.parametrize("seed", range(150))
def test_scoring_and_presolve_agree_with_brute_force(seed):
    problem, lengths, objectives = case = create_prize_case(seed, max_size=4)
    circuit = Circuit(problem)
    for order, length in lengths.items():
        expected = objectives.get(order, problem.sign * math.inf)
        assert problem.objective(order) == pytest.approx(expected, rel=1e-14)
        if order not in objectives:
            continue
        assert problem.compute_length(order) == length
        assert isinstance(problem.objective(order), int) == problem.is_integral
        assert problem.compute_trivial_bound() <= problem.compute_cost(order)
        canonical = problem.canonicalize_solution(np.array(order))
        assert problem.objective(canonical) == problem.objective(order)
        assert sorted(canonical) == sorted(order)
        assert problem.start in (None, canonical[0])
        nodes = np.roll(circuit.to_nodes(order)[::-1], seed)
        assert problem.objective(circuit.nodes_to_solution(nodes)) == problem.objective(order)
    assert problem.find_infeasibility_reason() is None or case.optimum is None


def test_prizes_alone_add_the_skipped_prizes_to_the_length():
    problem = create_line(prizes=[5, 5, 5, 7])
    assert problem.sense == "minimize"
    assert problem.objective([0, 1, 2]) == 4 + 7
    assert problem.prizes.dtype == np.int64
    assert not problem.prizes.flags.writeable


def test_max_length_alone_counts_the_cities():
    problem = create_line(max_length=4)
    assert problem.sense == "maximize"
    assert problem.objective([0, 1, 2]) == 3
    assert problem.objective([0, 3]) == -math.inf
    assert problem.is_integral


def test_without_prizes_keeps_the_route():
    problem = create_line(start="b", fixed_edges=[("d", "c")], max_length=30)
    assert problem.required_cities.tolist() == [1, 2, 3]
    plain = problem.without_prizes()
    assert plain.sense == "minimize"
    assert plain.start == 1
    with pytest.raises(hs.InputError, match="has 3 cities"):
        plain.objective([1, 2, 3])


@pytest.mark.parametrize(
    "prizes",
    [
        [0, 2, 3, 4],
        np.array([0.0, 2, 3, 4]),
        {"d": 4, "b": 2, "c": 3},
        pd.Series({"d": 4, "c": 3, "b": 2, "a": 0}),
        pd.Series([0, 2, 3, 4], index=[7, 3, 1, 9]),
        [None, 2, 3, 4],
        np.array([math.nan, 2, 3, 4]),
    ],
)
def test_prizes_are_aligned_with_the_cities(prizes):
    problem = create_line(prizes=prizes, start="a")
    assert problem.prizes.tolist() == [0, 2, 3, 4]
    assert problem.prizes.dtype == np.int64


@pytest.mark.parametrize(
    ("route", "message"),
    [
        ({"prizes": [1, -2, 3, 4]}, "prizes: the prize of city 'b' is -2, but must be from 0"),
        ({"prizes": [1, 2, math.inf, 4]}, "city 'c' is inf"),
        ({"prizes": [1, 2, 10**400, 4]}, "city 'c' is 1000"),
        ({"prizes": [1, 2, math.nan, 4]}, "city 'c' is blank"),
        ({"prizes": [1, 2, "high", 4]}, "city 'c' is 'high', which is not a number"),
        ({"prizes": [1, 2]}, "each of 4 cities"),
        ({"prizes": {"e": 1}}, "there is no city 'e'"),
        ({"max_length": -1}, "max_length: must be at least 0"),
        ({"max_length": math.nan}, "max_length: must be a finite number"),
    ],
)
def test_invalid_values_are_rejected(route, message):
    with pytest.raises(hs.InputError, match=message):
        create_line(**route)


def test_a_required_route_longer_than_the_limit_is_explained():
    reason = create_line(start="a", end="d", max_length=9).find_infeasibility_reason()
    assert "at least 10, but max_length is 9" in reason


def test_a_detour_can_be_shorter_than_the_direct_edge():
    matrix = [[0, 1, 9], [1, 0, 1], [9, 1, 0]]
    problem = hs.TSP.from_matrix(matrix, start=0, end=2, max_length=2)
    assert problem.find_infeasibility_reason() is None


def test_the_status_tolerance_follows_the_prizes():
    problem = hs.TSP.from_points(np.array(LINE) * 1e9, prizes=[1e12, 0.5, 1, 1.5], max_length=1)
    assert assess_solution(problem, [0], -1e12, -1e12 - 0.5).status == "feasible"


def test_a_warm_start_may_exceed_max_length_but_not_omit_the_start():
    problem = create_line(start="b", max_length=1)
    assert convert_warm_start(problem, [3, 1]).tolist() == [1, 3]
    with pytest.raises(hs.InputError, match="warm_start: the solution violates"):
        convert_warm_start(problem, [0, 2])


@pytest.mark.parametrize(
    "run", [lambda problem: hs.solve(problem, network="hopfield-tank"), hs.sweep, hs.to_qubo]
)
def test_hopfield_tank_rejects_prizes(run):
    with pytest.raises(hs.InputError, match=r"cannot skip stops|visits every city"):
        run(create_line(max_length=4))
