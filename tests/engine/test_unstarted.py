"""Cancellation at any line of a large problem's set-up."""

import pickle
from dataclasses import replace
from threading import Event

import numpy as np
import pytest
from scipy.sparse import eye_array

import hopsolve as hs
from hopsolve.common import interruption
from hopsolve.core.context import SolveContext
from hopsolve.core.deferred_labels import MIN_DEFERRED_SIZE
from hopsolve.core.options import Options, resolve_options
from hopsolve.engine.registry import create_search
from hopsolve.networks.spin import cpu_annealer

SIZE = MIN_DEFERRED_SIZE
POINTS = np.random.default_rng(0).random((SIZE, 2))
PROBLEM_FACTORIES = {
    "tour": lambda: hs.TSP.from_points(POINTS, labels=[f"city {index}" for index in range(SIZE)]),
    "open tour": lambda: hs.TSP.from_points(POINTS, start=5, end=9),
    "strokes": lambda: hs.TSP.from_segments(np.hstack((POINTS, POINTS[::-1]))),
    "qubo": lambda: hs.QUBO(eye_array(SIZE, k=2) - 2 * eye_array(SIZE, k=1), clamped={3: 1}),
    "ising": lambda: hs.Ising(POINTS[:, 0], eye_array(SIZE, k=1)),
}


class CountdownEvent(Event):
    """Is set once it has been polled `poll_count` times."""

    def __init__(self, poll_count):
        super().__init__()
        self.poll_count = poll_count

    def is_set(self):
        self.poll_count -= 1
        return self.poll_count < 0


@pytest.fixture(autouse=True)
def no_grace_period(monkeypatch):
    monkeypatch.setattr(interruption, "GRACE_SECONDS", 0)


@pytest.mark.parametrize("kind", PROBLEM_FACTORIES)
def test_a_cancelled_solve_has_a_scored_solution(kind):
    problem = PROBLEM_FACTORIES[kind]()
    for poll_count in (0, 10, 30, 100, 200, 300, 400, 600, 800):
        result = hs.solve(problem, cancel=CountdownEvent(poll_count), threads=1, time_limit=600)
        assert result.stopped_by == "cancelled"
        assert result.objective == problem.objective(result.solution) < np.inf


def test_a_spin_anneal_that_is_cancelled_while_it_is_initialised_is_discarded(monkeypatch):
    monkeypatch.setattr(cpu_annealer, "CHUNK_NEURONS", SIZE // 3)
    problem = PROBLEM_FACTORIES["ising"]()
    options = resolve_options(Options(threads=1), problem)
    with SolveContext(options, Event(), problem.size) as context:
        search = create_search(problem, context)
        context.cancelled = True
        assert list(search.run_chunks()) == []
        assert search.get_fallback_solution().tolist() == [-1] * SIZE


def test_a_solve_cancelled_during_set_up_keeps_its_warm_start():
    problem = PROBLEM_FACTORIES["qubo"]()
    result = hs.solve(problem, cancel=CountdownEvent(0), warm_start=[1] * SIZE)
    assert result.message == "The solve was cancelled before the first anneal."
    assert result.found_by == "warm_start"
    assert result.objective == -SIZE


@pytest.mark.parametrize(
    "get_labels",
    [
        lambda result: result.labels,
        lambda result: result.to_dict()["labels"],
        lambda result: replace(result, message="").labels,
        lambda result: pickle.loads(pickle.dumps(result)).labels,
    ],
)
def test_deferred_labels_are_those_of_the_reported_solution(get_labels):
    result = hs.solve(PROBLEM_FACTORIES["tour"](), cancel=CountdownEvent(0))
    expected = [f"city {index}" for index in result.solution]
    result.solution.reverse()
    assert get_labels(result) == expected
