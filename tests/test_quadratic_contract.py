"""The contract of `solve` for binary problems and assignments, checked by enumeration."""

import threading

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import hopsolve as hs
from oracles import KINDS, binary_cases, make_binary_case, make_case, qap_cases
from support import strip_timings


def approximate_float(value):
    return value if isinstance(value, int) else pytest.approx(value, rel=1e-9, abs=1e-20)


def assert_optimal(case, result):
    if not case.scores:
        assert result.solution is None
        assert result.objective is None
        assert result.status in ("infeasible", "no_solution")
        assert result.message
        return
    assert (
        result.objective
        == approximate_float(case.scores[tuple(result.solution)])
        == approximate_float(case.ranked[0])
    )
    assert result.sense == case.problem.sense
    assert result.trace[-1][1] == result.objective
    assert result.bound in (None, approximate_float(result.objective))
    assert result.labels == dict(enumerate(result.solution))


@settings(max_examples=300)
@given(binary_cases, st.sampled_from(["spin", "boltzmann"]), st.booleans())
def test_spin_networks_match_brute_force(case, network, polish):
    result = hs.solve(case.problem, network=network, polish=polish, seed=1, threads=1)
    assert_optimal(case, result)
    assert polish or result.network_objective == result.objective


@settings(max_examples=120)
@given(qap_cases)
def test_permutation_network_matches_brute_force(case):
    assert_optimal(case, hs.solve(case.problem, seed=1, restarts=6))


@settings(max_examples=120)
@given(binary_cases | qap_cases)
def test_proof_improves_weak_incumbent(case):
    network_class = hs.PermutationNetwork if case.problem.kind == "qap" else hs.SpinNetwork
    result = hs.solve(
        case.problem, network=network_class(steps=1), restarts=1, polish=False, prove=True, seed=1
    )
    assert_optimal(case, result)
    assert result.status == ("optimal" if case.scores else "infeasible")


@settings(max_examples=100)
@given(binary_cases, st.sampled_from([2, 7, 300]))
@example(make_binary_case("model", 298, 6), 7)  # two solutions are three flips from the others
def test_samples_are_best_distinct_solutions(case, count):
    result = hs.solve(case.problem, samples=count, seed=1, threads=1)
    assert [sample.objective for sample in result.samples] == list(
        map(approximate_float, case.ranked[:count])
    )
    assert len({tuple(sample.solution) for sample in result.samples}) == len(result.samples)
    for sample in result.samples:
        assert sample.objective == approximate_float(case.scores[tuple(sample.solution)])


@pytest.mark.parametrize("kind", KINDS)
def test_seed_reproduces_result_locally_and_on_server(kind, client):
    problem = make_case(kind).problem
    samples = None if kind == "qap" else 3
    options = {"seed": 5, "threads": 2, "samples": samples}
    local = hs.solve(problem, **options)
    assert local.solution
    assert strip_timings(hs.solve(problem, **options)) == strip_timings(local)
    assert strip_timings(client.solve(problem, **options)) == strip_timings(local)


@pytest.mark.parametrize("kind", KINDS)
def test_warm_start_is_incumbent_until_improved(kind):
    case = make_case(kind)
    cancel = threading.Event()
    worst = next(x for x, score in case.scores.items() if score == case.ranked[-1])
    result = hs.solve(case.problem, warm_start=worst, seed=1)
    assert result.trace[0][1] == case.ranked[-1]
    assert result.objective == case.ranked[0]
    cancel.set()
    stopped = hs.solve(case.problem, warm_start=result.solution, cancel=cancel)
    assert stopped.solution == result.solution
    assert stopped.found_by == "warm_start"


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("restarts", [1, 5, 37])
def test_restart_count_is_exact(kind, restarts):
    result = hs.solve(make_case(kind).problem, restarts=restarts, threads=2)
    assert result.restarts == restarts
    assert result.stopped_by == "restarts"


def test_target_follows_sense():
    problem = make_binary_case("max_cut", 3, 8).problem
    assert hs.solve(problem, target=-1000).stopped_by == "target"
    assert hs.solve(problem, target=1000).stopped_by == "finished"


def test_cancellation_from_callback_keeps_incumbent():
    rng = np.random.default_rng(0)
    cancel = threading.Event()
    updates = []

    def record_and_cancel(update):
        updates.append(update)
        cancel.set()

    for problem in (hs.QUBO(rng.normal(size=(300, 300))), hs.QAP(*rng.random((2, 40, 40)))):
        cancel.clear()
        result = hs.solve(problem, time_limit=100, cancel=cancel, progress=record_and_cancel)
        assert result.stopped_by == "cancelled"
        assert result.objective == updates[-1].objective


@pytest.mark.parametrize(
    ("kind", "options", "message"),
    [
        ("qubo", {"network": "edge"}, "network: edge does not solve a QUBO; use auto"),
        ("qap", {"network": "spin"}, "use permutation or hopfield-tank"),
        ("qap", {"samples": 3}, "samples: requires a QUBO"),
        ("qubo", {"warm_start": [0, 1]}, "warm_start: has 2 values for 5 variables"),
        ("ising", {"warm_start": [0] * 5}, "warm_start: 0 must be -1 or 1, not 0"),
        ("qap", {"warm_start": [0] * 5}, "warm_start: two facilities are at 0"),
        ("model", {"network": hs.SpinNetwork(weights={"cap": 1})}, "there is no constraint 'cap'"),
        ("qubo", {"network": hs.SpinNetwork(weights={"cap": 1})}, "there is no constraint 'cap'"),
    ],
)
def test_unsupported_options_are_rejected(kind, options, message, client):
    for solve in (hs.solve, client.solve):
        with pytest.raises(hs.InputError, match=message):
            solve(make_case(kind).problem, **options)
