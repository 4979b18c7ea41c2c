import os
import signal
import subprocess
import sys
import threading

import numpy as np
import pytest

import hopsolve as hs
from support import make_random_tsp, strip_timings

NETWORKS = pytest.mark.parametrize(("network", "size"), [("edge", 400), ("hopfield-tank", 25)])


@NETWORKS
@pytest.mark.parametrize("threads", [1, 3])
def test_a_reported_seed_and_network_repeat_the_result(network, size, threads):
    first = hs.solve(make_random_tsp(size), network=network, threads=threads)
    again = hs.solve(make_random_tsp(size), network=first.network, threads=threads, seed=first.seed)
    assert first.stopped_by == "finished"
    assert strip_timings(first) == strip_timings(again)


@NETWORKS
def test_each_limit_stops_it(network, size):
    problem = make_random_tsp(size, seed=4)
    counted = hs.solve(problem, network=network, restarts=5, threads=2, seed=1)
    assert (counted.restarts, counted.stopped_by) == (5, "restarts")
    target = 1.2 * counted.objective
    reached = hs.solve(problem, network=network, target=target, restarts=10**6, seed=1)
    assert (reached.stopped_by, reached.objective <= target) == ("target", True)
    assert (
        hs.solve(problem, network=network, time_limit=0.2, restarts=10**6).stopped_by
        == "time_limit"
    )


def test_a_proof_of_optimality_ends_a_time_limit():
    result = hs.solve(make_random_tsp(8), time_limit=1000)
    assert (result.status, result.stopped_by, result.gap < 1e-8) == ("optimal", "finished", True)


def test_a_solve_that_ends_before_its_first_anneal_credits_the_construction():
    cancel = threading.Event()
    cancel.set()
    result = hs.solve(make_random_tsp(3000, fixed_edges=[(0, 50)]), cancel=cancel)
    assert sorted(result.solution) == list(range(3000))
    assert 50 in (result.solution[1], result.solution[-1])
    assert result.found_by == "construction"
    assert result.network_objective is None
    assert result.message


def test_hopfield_tank_is_not_credited_with_a_warm_start():
    problem = make_random_tsp(30)
    best = hs.solve(problem, seed=1, prove=True)
    options = {"network": hs.HopfieldTank(steps=20), "restarts": 2, "seed": 1}
    result = hs.solve(problem, warm_start=best.solution, **options)
    assert result.found_by == "warm_start"
    assert result.network_objective == hs.solve(problem, **options).objective != best.objective


def test_progress_reports_each_improvement():
    problem, seen = make_random_tsp(1500), []
    result = hs.solve(problem, restarts=2, seed=1, progress=seen.append)
    assert [report.trace[-1] for report in seen] == result.trace
    objectives = [problem.objective(report.solution) for report in seen]
    assert objectives == sorted({objective for _, objective in result.trace}, reverse=True)
    assert len(seen) > 1


def test_polish_is_reported_apart_and_never_feeds_the_network():
    options = {"network": hs.EdgeNetwork(rounds=3, window=1000), "restarts": 1, "seed": 1}
    plain = hs.solve(make_random_tsp(1000), polish=False, **options)
    polished = hs.solve(make_random_tsp(1000), **options)
    assert (plain.found_by, polished.found_by) == ("network", "polish")
    assert (
        polished.objective
        < polished.network_objective
        == plain.objective
        == plain.network_objective
    )


@pytest.mark.parametrize("way", ["signal", "raise", "event"])
def test_an_interruption_returns_the_best_so_far(way):
    cancel, seen = threading.Event(), []

    def interrupt_solve(report):
        seen.append(report.objective)
        if way == "raise":
            raise KeyboardInterrupt
        if way == "event":
            cancel.set()
        elif len(seen) == 1:
            threading.Timer(0.05, os.kill, (os.getpid(), signal.SIGINT)).start()

    result = hs.solve(
        make_random_tsp(2000),
        time_limit=1000,
        progress=interrupt_solve,
        cancel=cancel,
        compare=True,
    )
    assert (result.stopped_by, result.objective <= seen[-1]) == ("cancelled", True)
    assert [row.solution for row in result.baselines] == [None, None]
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("hopsolve")]


def test_a_warm_start_is_never_lost():
    problem = make_random_tsp(600)
    good = hs.solve(problem, seed=1)
    kept = hs.solve(problem, warm_start=np.roll(good.solution, 7), target=good.objective)
    assert kept.solution == good.solution
    assert kept.found_by == "warm_start"
    improved = hs.solve(problem, warm_start=range(600), restarts=1, polish=False)
    assert (improved.found_by, improved.objective < 1.02 * good.objective) == ("network", True)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"time_limit": -1}, "time_limit: must be greater than 0"),
        ({"time_limit": float("nan")}, "time_limit: must be a finite number"),
        ({"restarts": 0}, "restarts: must be from 1"),
        ({"restarts": 2.5}, "restarts: must be an integer"),
        ({"threads": 10**6}, "threads: must be from 1 to 256"),
        ({"seed": -1}, "seed: must be from 0"),
        ({"polish": "no"}, "polish: must be True or False"),
        ({"network": "magic"}, "network: 'magic' is not one of edge, perm"),
        ({"baselines": ["gurobi"]}, "baselines: 'gurobi' is not one of"),
        ({"warm_start": [0, 1, 1, 2, 3]}, "warm_start: visits city 1 twice"),
        ({"warm_start": [0, 1, 2, 3, 4]}, "warm_start: the solution violates the route"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(hs.InputError, match=message):
        hs.solve(make_random_tsp(5, forbidden_edges=[(0, 1)]), **options)


def test_a_misspelt_option_or_a_bare_array_is_rejected():
    with pytest.raises(TypeError, match="timelimit"):
        hs.solve(make_random_tsp(5), timelimit=1)
    with pytest.raises(hs.InputError, match="from_points"):
        hs.solve(np.zeros((5, 2)))


def test_solves_can_run_side_by_side():
    problem, results = make_random_tsp(300), []
    threads = [
        threading.Thread(target=lambda: results.append(hs.solve(problem, seed=1, restarts=4)))
        for _ in range(3)
    ]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert [strip_timings(result) for result in results] == [strip_timings(results[0])] * 3


@pytest.mark.parametrize(
    ("code", "absent"),
    [
        (
            "import hopsolve_client, hopsolve as hs; hs.TSP, hs.read, hs.HopfieldTank",
            "numba ortools",
        ),
        ("import hopsolve_cli.main", "numpy numba ortools grpc"),
    ],
)
def test_light_imports_stay_light(code, absent):
    listing = f"{code}; import sys; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", listing], text=True).split()
    assert not set(loaded) & set(absent.split())
