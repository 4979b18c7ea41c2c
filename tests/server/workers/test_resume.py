from dataclasses import replace
from itertools import product

import networkx as nx
import numpy as np
import pytest

import hopsolve as hs
from hopsolve.core.options import validate_options
from hopsolve_client import Client
from hopsolve_server.workers.checkpoints import MIN_SNAPSHOT_SECONDS, Checkpointer
from hopsolve_server.workers.resume import get_remaining_options, merge_results
from service_helpers import start_server
from support import make_random_tsp, wait_until

RNG = np.random.default_rng(0)
QUBO = hs.QUBO(RNG.integers(-9, 9, (10, 10)))
MODEL = hs.QuadraticModel({"a": 2, "b": 1, "c": 3}, None, {"one": hs.Constraint.one_hot([*"abc"])})
SAMPLER = hs.BoltzmannMachine(temperature=200, steps=50)
CASES = {
    "tour": (make_random_tsp(300), {}),
    "hopfield-tank": (make_random_tsp(10), {"network": "hopfield-tank"}),
    "cut": (hs.MaxCut.from_graph(nx.random_regular_graph(3, 500, seed=0)), {}),
    "qap": (hs.QAP(*RNG.integers(0, 9, (2, 12, 12))), {}),
    "model": (MODEL, {"samples": 3}),
    "draws": (QUBO, {"network": SAMPLER, "samples": 5}),
    "reads": (QUBO, {"network": hs.SpinNetwork(independent=True), "samples": 5}),
}


def resume_solve(problem, values, checkpoint):
    options = validate_options(values)
    later = hs.solve(problem, **vars(get_remaining_options(options, checkpoint)))
    return merge_results(options, checkpoint, later)


@pytest.mark.parametrize("saved_restarts", [2, 5])
@pytest.mark.parametrize("case", CASES)
def test_attempts_are_reported_as_one_solve(case, saved_restarts):
    problem, options = CASES[case]
    checkpoint = hs.solve(problem, restarts=saved_restarts, seed=3, **options)
    result = resume_solve(problem, options | {"restarts": 5}, checkpoint)
    assert result.restarts == 5
    assert result.seed == 3
    assert checkpoint.valid_restarts <= result.valid_restarts <= 5
    assert len(result.samples) == options.get("samples", 0)
    assert result.objective == problem.objective(result.solution) == result.trace[-1][1]
    assert result.trace[: len(checkpoint.trace)] == checkpoint.trace
    costs = [problem.sign * objective for _, objective in result.trace]
    assert costs == sorted(set(costs), reverse=True)
    assert result.found_by != "warm_start"


def test_each_checkpoint_leads_to_a_new_seed_and_the_remaining_limits():
    options = validate_options({"time_limit": 10, "restarts": 50, "seed": 3})
    checkpoint = replace(hs.solve(QUBO, restarts=2, seed=3), seconds=4)
    remaining = get_remaining_options(options, checkpoint)
    assert remaining.time_limit == 6
    assert remaining.restarts == 48
    later_seed = get_remaining_options(options, replace(checkpoint, restarts=3)).seed
    assert len({3, remaining.seed, later_seed}) == 3


def test_resumed_draws_are_new_and_not_started_from_the_best_solution():
    values = {"network": SAMPLER, "samples": 64, "seed": 1}
    checkpoint = hs.solve(QUBO, **values | {"samples": 32})
    assert get_remaining_options(validate_options(values), checkpoint).warm_start is None
    samples = resume_solve(QUBO, values, checkpoint).samples
    assert len(samples) == 64
    assert samples[:32] == checkpoint.samples
    assert sum(old == new for old, new in zip(samples[:32], samples[32:], strict=True)) < 4


def test_merged_samples_are_the_best_distinct_solutions():
    values = {"samples": 20, "restarts": 64}
    result = resume_solve(QUBO, values, hs.solve(QUBO, samples=20, restarts=16, seed=1))
    expected = sorted(QUBO.objective(list(state)) for state in product((0, 1), repeat=10))[:20]
    assert [sample.objective for sample in result.samples] == expected
    assert len({tuple(sample.solution) for sample in result.samples}) == 20


def test_polished_warm_start_is_not_credited_to_the_network():
    problem = make_random_tsp(300)
    checkpoint = hs.solve(problem, restarts=2, seed=3)
    checkpoint = replace(checkpoint, found_by="polish", network_objective=checkpoint.objective + 1)
    result = resume_solve(problem, {"restarts": 5}, checkpoint)
    assert result.network_objective == checkpoint.network_objective


def test_checkpoint_counts_only_restarts_whose_samples_it_has():
    now = 0.0
    sent = []
    checkpointer = Checkpointer(sent.append, has_samples=True, clock=lambda: now)
    first, second = (hs.solve(QUBO, network=SAMPLER, samples=n, restarts=n) for n in (16, 32))
    checkpointer.record_chunk(lambda: first)
    checkpointer.record_chunk(lambda: second)  # too early
    checkpointer.record_improvement(replace(second, samples=[]))
    checkpointer.send_latest()
    checkpointer.send_latest()
    now += MIN_SNAPSHOT_SECONDS
    checkpointer.record_chunk(lambda: second)
    checkpointer.send_latest()
    assert sent[0].trace == second.trace
    assert [(result.restarts, len(result.samples)) for result in sent] == [(16, 16), (32, 32)]


@pytest.mark.parametrize("stop_method", ["kill", "terminate"])
def test_server_restart_keeps_every_draw(tmp_path, compiled_kernels, stop_method):
    # Too large to be sampled by enumeration, which would end before the server is stopped.
    problem = hs.QUBO(np.random.default_rng(1).integers(-9, 9, (20, 20)))
    network = hs.BoltzmannMachine(temperature=200, steps=100_000)
    with start_server(tmp_path) as server, Client(server.address) as client:
        id = client.submit_job(problem, network=network, samples=368, seed=1, threads=1).id
        saved = wait_until(lambda: (result := client.get_job(id).result) and result.samples)
        getattr(server.process, stop_method)()
        server.process.wait()
    with start_server(tmp_path) as server, Client(server.address) as client:
        result = client.wait_job(id)
        assert client.get_job(id).attempts == 2
    assert result.restarts == result.valid_restarts == len(result.samples) == 368
    assert result.samples[: len(saved)] == saved
    batches = {repr([s.solution for s in result.samples[k : k + 16]]) for k in range(0, 368, 16)}
    assert len(batches) == 23  # a reused seed would repeat a batch
    assert result.objective == min(sample.objective for sample in result.samples)


def test_least_violated_state_and_conflict_outlast_an_attempt():
    constraints = {name: hs.Constraint([name], ">=", 1) for name in "abc"}
    constraints["few"] = hs.Constraint([*"abc"], "<=", 1)
    model = hs.QuadraticModel(dict.fromkeys("abc", 1), constraints=constraints)
    worse = hs.solve(model, network=hs.SpinNetwork(weights={"*": 0}), restarts=2, seed=1)
    proven = hs.solve(model, restarts=32, seed=1)
    assert sum(map(bool, worse.violations.values())) > sum(map(bool, proven.violations.values()))
    options = validate_options({"restarts": 100})
    assert get_remaining_options(options, worse).warm_start == [0, 0, 0]
    for earlier, later in ((worse, proven), (proven, worse)):
        result = merge_results(options, earlier, later)
        assert result.status == "infeasible"
        for name in ("best_infeasible", "violations", "energy", "conflict", "message"):
            assert getattr(result, name) == getattr(proven, name)
