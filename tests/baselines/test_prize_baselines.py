import math
import subprocess
import sys
import time
from threading import Event

import numpy as np
import pytest

import hopsolve as hs
from hopsolve.baselines import routing_prizes
from hopsolve.baselines.protocol import Limits
from hopsolve.baselines.runner import run_baseline
from prize_helpers import create_prize_case

LINE = [(0, 0), (1, 0), (2, 0), (3, 0), (40, 0), (-9, 0)]


def run_routing(problem, seconds=0.05):
    solution, _ = routing_prizes.solve(problem, Limits(time.perf_counter() + seconds, 1, 1))
    return solution


@pytest.mark.parametrize("seed", range(30))
def test_routing_returns_only_feasible_tours(seed):
    case = create_prize_case(seed)
    solution = run_routing(case.problem)
    assert solution is None or tuple(solution) in case.objectives


def test_routing_keeps_the_sigint_handler_when_it_falls_back_to_cp_sat():
    script = f"""
import signal, time, hopsolve as hs
from hopsolve.baselines import protocol, routing_prizes
signal.signal(signal.SIGINT, lambda *_: print("handled"))
problem = hs.TSP.from_points({LINE}, start=0, end=4, max_length=1)
routing_prizes.solve(problem, protocol.Limits(time.perf_counter() + 5, 1, 1))
signal.raise_signal(signal.SIGINT)
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "handled\n"


def test_routing_spends_the_remaining_length_on_a_distant_city():
    problem = hs.TSP.from_points(LINE, start=0, max_length=200)
    assert len(run_routing(problem, 1)) == 6


def test_routing_chooses_the_directions_of_strokes():
    strokes = [(0, 0, 9, 0), (0, 1, 9, 1), (0, 2, 9, 2), (50, 50, 60, 60)]
    problem = hs.TSP.from_segments(strokes, start=0, open=True, max_length=2)
    assert run_routing(problem, 0.5) == [0, 1, 2]


@pytest.mark.parametrize("name", ["routing", "cpsat"])
@pytest.mark.parametrize(("max_length", "expected"), [(None, 24 + 7), (20, 21)])
def test_baselines_reach_the_optimum_with_a_trace(name, max_length, expected):
    problem = hs.TSP.from_points(LINE, start=0, prizes=[1, 5, 5, 5, 7, 20], max_length=max_length)
    problem = problem.with_route(forbidden_edges=[(1, 5)])
    result = run_baseline(name, problem, 1, 1, 1, Event())
    assert result.objective == result.trace[-1][1] == expected
    assert result.status == ("optimal" if name == "cpsat" else "feasible")


@pytest.mark.parametrize("name", ["lkh", "fast-tsp", "christofides"])
def test_other_baselines_say_that_they_cannot_skip_stops(name):
    result = run_baseline(name, hs.TSP.from_points(LINE, max_length=9), 1, 1, 1, Event())
    assert result.message == "skipped: it cannot skip stops; use routing or cpsat"


def test_routing_rejects_negative_distances():
    problem = hs.TSP.from_matrix(-np.ones((3, 3)), missing=math.inf, prizes=[1, 1, 1])
    assert "no negative distances" in run_baseline("routing", problem, 1, 1, 1, Event()).message
