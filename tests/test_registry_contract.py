"""Every problem kind, network and option, through every concern. An omission fails here."""

import json
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import fields
from functools import cache

import numpy as np
import pytest
from typer.main import get_command

import hopsolve as hs
from hopsolve.core.network_settings import NETWORKS
from hopsolve.core.network_spec import ProblemShape
from hopsolve.core.options import OPTION_FIELDS, Options, OptionValues
from hopsolve.engine.recording import get_recording_skip_reason, record_first_restart
from hopsolve.engine.registry import NETWORK_SPECS
from hopsolve.engine.unstarted import create_trivial_solution
from hopsolve.v1 import options_pb2
from hopsolve_cli.main import app
from oracles import make_case
from support import enumerate_best_length, strip_timings

OPTIONS = {"restarts": 8, "seed": 1, "threads": 1}


def list_problem_classes(base=hs.Problem):
    for subclass in base.__subclasses__():
        if "kind" in vars(subclass):
            yield subclass
        yield from list_problem_classes(subclass)


for public_name in hs.__all__:  # resolves the lazy imports, so that every subclass is defined
    getattr(hs, public_name)
KINDS = [problem_class.kind for problem_class in list_problem_classes()]
PAIRS = [(kind, name) for name, network in NETWORKS.items() for kind in network.problem_kinds]


@cache
def make_problem(kind):
    """Return a small problem of the kind, and its optimum by enumeration."""
    if kind != "tsp":
        case = make_case(kind, seed=4)
        assert case.problem.kind == kind
        return case.problem, case.ranked[0]
    problem = hs.TSP.from_points(np.random.default_rng(0).random((6, 2)) * 1000, metric="EUC_2D")
    return problem, enumerate_best_length(problem.distance_matrix().tolist())


@cache
def solve_pair(kind, network):
    return hs.solve(make_problem(kind)[0], network=network, **OPTIONS)


def test_every_kind_has_a_network_and_every_network_a_spec():
    assert {kind for kind, _ in PAIRS} == set(KINDS)
    assert NETWORK_SPECS.keys() == NETWORKS.keys()
    assert all(getattr(hs, network.__name__) is network for network in NETWORKS.values())


def test_every_option_and_setting_is_in_every_interface():
    flags = {parameter.name for parameter in get_command(app).commands["solve"].params}
    assert OPTION_FIELDS.keys() == OptionValues.__annotations__.keys()
    assert OPTION_FIELDS.keys() <= set(options_pb2.SolveOptions.DESCRIPTOR.fields_by_name)
    assert OPTION_FIELDS.keys() <= flags
    assert all(f"{name}:" in hs.solve.__doc__ for name in OPTION_FIELDS)
    for name, network in NETWORKS.items():
        settings = {field.name.lower() for field in fields(network)}
        message = options_pb2.Network.DESCRIPTOR.fields_by_name[name.replace("-", "_")].message_type
        assert settings == set(message.fields_by_name)
        assert settings <= flags


@pytest.mark.parametrize(("kind", "network"), PAIRS)
class TestEveryNetwork:
    def test_solution_is_scored_and_reproducible(self, kind, network):
        problem, optimum = make_problem(kind)
        result = solve_pair(kind, network)
        assert result.objective == problem.objective(result.solution)
        assert problem.sign * result.objective >= problem.sign * optimum
        copy = pickle.loads(pickle.dumps(problem))
        assert strip_timings(hs.solve(copy, network=network, **OPTIONS)) == strip_timings(result)

    def test_proof_and_warm_start(self, kind, network):
        problem, optimum = make_problem(kind)
        start = solve_pair(kind, network).solution
        result = hs.solve(problem, network=network, warm_start=start, prove=True, seed=1)
        assert result.status == "optimal"
        assert result.objective == result.bound == optimum

    def test_server_gives_the_local_result(self, kind, network, client):
        remote = client.solve(make_problem(kind)[0], network=network, **OPTIONS)
        assert strip_timings(remote) == strip_timings(solve_pair(kind, network))

    def test_cluster_runs_all_restarts(self, kind, network):
        problem = make_problem(kind)[0]
        with ThreadPoolExecutor(1) as executor:
            result = hs.solve(
                problem, network=network, executor=executor, **OPTIONS | {"threads": 2}
            )
        assert result.restarts == OPTIONS["restarts"]
        assert result.objective == problem.objective(result.solution)

    def test_memory_estimate_grows_with_the_problem(self, kind, network):
        estimate_memory = NETWORK_SPECS[network].estimate_memory
        small, large = (estimate_memory(ProblemShape(kind, size), Options(), 1) for size in (9, 99))
        assert 0 < small < large

    def test_recording_or_a_reason(self, kind, network):
        result = solve_pair(kind, network)
        if NETWORK_SPECS[network].record_frames:
            assert len(record_first_restart(result).steps) > 1
        else:
            assert result.network.name in get_recording_skip_reason(result.problem, result.network)


@pytest.mark.parametrize("kind", KINDS)
class TestEveryKind:
    def test_a_cancelled_set_up_has_a_solution_to_score(self, kind):
        problem, optimum = make_problem(kind)
        assert problem.compute_cost(create_trivial_solution(problem)) >= problem.sign * optimum

    def test_output_files(self, kind, tmp_path):
        problem = make_problem(kind)[0]
        result = solve_pair(kind, None)
        hs.write(tmp_path / "result.json", problem, result)
        hs.write(tmp_path / "result.csv", problem, result)
        result.report(tmp_path / "result.html")
        assert json.loads((tmp_path / "result.json").read_text())["solution"] == result.solution
        assert len((tmp_path / "result.csv").read_text().splitlines()) > problem.size
        assert str(result.objective) in (tmp_path / "result.html").read_text()
        assert result.plot(view="solution").axes

    def test_exact_baseline(self, kind):
        problem, optimum = make_problem(kind)
        [row] = hs.solve(problem, baselines=["cpsat"], time_limit=60, **OPTIONS).baselines
        assert row.status == "optimal"
        assert row.objective == optimum

    def test_export_has_the_optimum_as_its_ground_state(self, kind):
        problem, optimum = make_problem(kind)
        export = hs.to_qubo(problem)
        solution = export.decode(hs.solve(export.qubo, restarts=256, seed=1).solution)
        assert problem.objective(solution) == optimum


WARMUP_SCRIPT = """
import gc, pickle, sys
from numba.core.dispatcher import Dispatcher
import hopsolve as hs
from hopsolve.core.options import resolve_options, validate_options
from hopsolve.engine.warmup import prepare_kernels

def list_loaded_kernels():
    kernels = [one for one in gc.get_objects() if type(one).__mro__[1:2] == (Dispatcher,)]
    return {(one.__name__, len(one.overloads)) for one in kernels if one.overloads}

for problem, network, limit in pickle.load(sys.stdin.buffer):
    prepare_kernels(problem, resolve_options(validate_options({"network": network}), problem))
    before = list_loaded_kernels()
    assert before
    hs.solve(problem, network=network, polish=True, seed=1, **limit)
    assert not list_loaded_kernels() - before, (problem, network, list_loaded_kernels() - before)
"""


def assert_warmup_is_complete(cases):
    """Run in a new process, in which no kernel is loaded yet."""
    command = [sys.executable, "-c", WARMUP_SCRIPT]
    process = subprocess.run(command, input=pickle.dumps(cases), capture_output=True)
    assert process.returncode == 0, process.stderr.decode()


def test_warmup_loads_every_kernel_that_a_solve_calls():
    assert_warmup_is_complete(
        [(make_problem(kind)[0], network, {"restarts": 40}) for kind, network in PAIRS]
    )


@pytest.mark.parametrize("network", ["spin", "auto"])
@pytest.mark.parametrize("density", [0.02, 1])
def test_warmup_loads_the_kernels_of_a_large_binary_problem(density, network):
    rng = np.random.default_rng(0)
    matrix = rng.integers(-9, 10, (300, 300)) * (rng.random((300, 300)) < density)
    if network == "auto":  # it runs the Potts network too only where there are one-hot groups
        matrix += 1000 * (
            np.kron(np.eye(100, dtype=int), np.ones((3, 3), int)) - 2 * np.eye(300, dtype=int)
        )
    assert_warmup_is_complete([(hs.QUBO(matrix), network, {"time_limit": 0.5})])
