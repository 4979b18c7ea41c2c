"""Stopping criteria and the incumbent, with a scripted search and an injected clock."""

from contextlib import ExitStack
from threading import Event

import numpy as np
import pytest

import hopsolve as hs
from hopsolve.core.context import GRACE_SECONDS, SolveContext
from hopsolve.core.options import resolve_options, validate_options
from hopsolve.core.search import Search
from hopsolve.engine.coordinator import SearchCoordinator
from hopsolve.engine.incumbent import IncumbentTracker
from hopsolve.engine.stopping import MIN_WORK_FRACTION

BIT_COUNT = 20
PROBLEM = hs.QUBO(np.diag(2 ** np.arange(BIT_COUNT)))  # a solution's cost is its binary value


def make_solution(cost):
    return cost >> np.arange(BIT_COUNT) & 1


class ScriptedSearch(Search):
    """Each chunk is one restart and one unit of work, and advances the clock."""

    min_work = 4 / MIN_WORK_FRACTION  # which the small PROBLEM reduces to 4

    def __init__(self, costs, chunk_seconds):
        self.costs = costs
        self.chunk_seconds = chunk_seconds
        self.settings = hs.SpinNetwork()

    @property
    def work(self):
        return self.restarts

    def get_time(self):
        return self.restarts * self.chunk_seconds

    def set_warm_start(self, solution):
        pass

    def run_chunks(self):
        for cost in self.costs[: self.context.options.restarts]:
            self.restarts += 1
            yield {"network": make_solution(cost)}

    def get_energy_terms(self, cost):
        return {}

    def get_message(self):
        return ""


@pytest.fixture
def run_script():
    def run_coordinator(
        costs, chunk_seconds=1, cancel=None, warm_cost=None, problem=PROBLEM, **values
    ):
        options = resolve_options(validate_options(values), problem)
        search = ScriptedSearch(costs, chunk_seconds)
        context = SolveContext(options, cancel or Event(), 0, search.get_time)
        search.context = stack.enter_context(context)
        tracker = IncumbentTracker(problem, context, search, None)
        warm_start = None if warm_cost is None else make_solution(warm_cost)
        return tracker.build_final_result(SearchCoordinator(tracker).run_search(warm_start, None))

    with ExitStack() as stack:
        yield run_coordinator


DECREASING = list(range(1000, 900, -1))


@pytest.mark.parametrize(
    ("costs", "options", "expected_reason", "expected_restarts"),
    [
        (DECREASING, {"time_limit": 2.5}, "time_limit", 3),
        (DECREASING, {"restarts": 7}, "restarts", 7),
        (DECREASING, {"target": 996, "restarts": 50}, "target", 5),
        ([9, 0, 5, 5], {"time_limit": 100}, "finished", 2),  # 0 attains the trivial bound
        ([9, 0, 5, 5], {"restarts": 4}, "restarts", 4),
        ([5] * 50, {}, "finished", 4),  # stalled, but not before min_work
        ([9, 8, 7, 6, 5] + [5] * 50, {}, "finished", 10),  # work doubled since the last gain
        ([5] * 50, {"effort": "fast"}, "finished", 2),
        ([5] * 50, {"time_limit": 19.5}, "time_limit", 20),  # a limit disables the stall test
    ],
)
def test_stop_reason(run_script, costs, options, expected_reason, expected_restarts):
    result = run_script(costs, **options)
    assert result.stopped_by == expected_reason
    assert result.restarts == expected_restarts
    assert result.objective == min(costs[:expected_restarts])


@pytest.mark.parametrize("offset", [0, -1000, 10**12])
def test_the_stall_criterion_ignores_a_constant_in_the_cost(run_script, offset):
    problem = hs.QUBO(np.diag(2 ** np.arange(BIT_COUNT)), offset=offset)
    assert run_script([9, 8, 7, 6, 5] + [5] * 50, problem=problem).restarts == 10


def test_gains_far_below_the_cost_range_are_a_stall(run_script):
    weights = np.random.default_rng(0).integers(10**6, 10**7, BIT_COUNT)
    weights[:4] = 1, 2, 4, 8
    assert run_script(list(range(15, 0, -1)), problem=hs.QUBO(np.diag(weights))).restarts == 4


def test_cancellation_stops_after_the_current_chunk(run_script):
    cancel = Event()
    cancel.set()
    result = run_script(DECREASING, cancel=cancel, time_limit=100)
    assert result.stopped_by == "cancelled"
    assert result.restarts == 1


def test_the_grace_period_covers_only_the_first_restart(run_script):
    context = SolveContext(
        resolve_options(validate_options({"time_limit": 1e-4}), PROBLEM), Event(), 0
    )
    assert context.deadline == GRACE_SECONDS
    result = run_script(DECREASING, chunk_seconds=GRACE_SECONDS / 10, time_limit=1e-4)
    assert result.stopped_by == "time_limit"
    assert result.restarts == 1


def test_the_trace_has_the_time_of_each_improvement(run_script):
    assert run_script([9, 9, 4, 7, 2], restarts=5).trace == [(1, 9), (3, 4), (5, 2)]


def test_a_warm_start_that_the_network_only_matches_keeps_its_credit(run_script):
    result = run_script([7, 5], warm_cost=5, restarts=2)
    assert result.found_by == "warm_start"
    assert run_script([7, 4], warm_cost=5, restarts=2).found_by == "network"
