"""Whole solves with device="cuda"."""

import itertools
import json
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.sparse as sp
from typer.testing import CliRunner

import hopsolve as hs
from hopsolve.networks.spin import evolution
from hopsolve.networks.spin.cuda import annealer, runtime, search
from hopsolve_cli.main import app

SHORT_RUN = {"network": hs.SpinNetwork(steps=30), "restarts": 8, "seed": 0, "device": "cuda"}


def create_planted_ising(size, degree, *, has_unit_weights=True):
    """Return a problem whose couplings are all satisfied by one state, and that state's cost."""
    rng = np.random.default_rng(0)
    upper = sp.triu(sp.random_array((size, size), density=degree / size, rng=rng), 1).tocoo()
    spins = rng.choice([-1, 1], size)
    magnitudes = 1 if has_unit_weights else rng.integers(1, 10, upper.nnz)
    upper.data = -1.0 * magnitudes * spins[upper.row] * spins[upper.col]
    return hs.Ising(None, upper), -abs(upper.data).sum()


def create_spin_glass(size, degree):
    rng = np.random.default_rng(0)
    upper = sp.triu(sp.random_array((size, size), density=degree / size, rng=rng), 1).tocoo()
    upper.data = rng.choice([-1.0, 1.0], upper.nnz)
    return hs.Ising(None, upper)


def list_costs(problem):
    states = itertools.product([False, True], repeat=problem.size)
    return sorted(problem.compute_cost(problem.decode_bits(np.array(bits))) for bits in states)


@pytest.mark.parametrize(
    "problem",
    [
        hs.QUBO(np.random.default_rng(0).integers(-9, 10, (9, 9))),
        hs.QUBO(1e12 * np.random.default_rng(1).normal(size=(6, 6))),
        hs.Ising([1e-9, -2e-9, 0, 0], {(0, 1): 1e-9, (1, 2): -3e-9}),
        hs.Ising([1, -2, 3], {}),
        hs.MaxCut(np.ones((7, 7)) - np.eye(7)),
        hs.QUBO([[-1]]),
    ],
    ids=["qubo", "huge", "tiny", "no_couplings", "maxcut", "one_variable"],
)
def test_network_alone_finds_the_optimum(gpu, problem):
    result = hs.solve(problem, polish=False, **SHORT_RUN)
    assert result.device == "cuda"
    assert result.restarts == 8
    assert problem.sign * result.objective == pytest.approx(list_costs(problem)[0], abs=0)


@pytest.mark.parametrize(("degree", "shared_bytes"), [(10, 2**16), (10, 0), (60, 2**16)])
def test_each_layout_finds_a_planted_optimum(gpu, monkeypatch, degree, shared_bytes):
    monkeypatch.setattr(annealer, "fits_shared_memory", lambda *_: shared_bytes > 0)
    problem, optimum = create_planted_ising(70, degree)
    assert hs.solve(problem, polish=False, **SHORT_RUN).objective == optimum


def test_samples_are_the_best_distinct_solutions(gpu):
    problem = hs.QUBO(np.random.default_rng(0).normal(size=(6, 6)))
    result = hs.solve(problem, samples=5, **SHORT_RUN)
    assert [one.objective for one in result.samples] == pytest.approx(list_costs(problem)[:5])


def test_warm_start_initialises_the_replicas(gpu):
    problem = create_spin_glass(60, 6)
    start = hs.solve(problem, seed=0)
    options = SHORT_RUN | {"network": hs.SpinNetwork(steps=1), "restarts": 2, "polish": False}
    cold = hs.solve(problem, **options)
    warm = hs.solve(problem, warm_start=start.solution, samples=2, **options)
    assert cold.objective > start.objective
    assert warm.samples[-1].objective < cold.objective


def test_seed_fixes_the_result_whatever_the_chunk_size(gpu, monkeypatch):
    monkeypatch.setattr(annealer, "MIN_RESAMPLING_INTERVAL", 16)
    problem = create_spin_glass(60, 6)
    solutions = []
    for chunk_seconds in (0, 100):
        monkeypatch.setattr(annealer, "CHUNK_SECONDS", chunk_seconds)
        solutions.append(hs.solve(problem, polish=False, **SHORT_RUN).solution)
    assert solutions[0] == solutions[1]


def test_parents_are_drawn_by_their_boltzmann_weights():
    energies = np.repeat([-1.0, 1.0], 500)  # one standard deviation from the mean
    parents = annealer.select_parents(energies, np.random.default_rng(0))
    assert np.mean(parents < 500) == pytest.approx(1 / (1 + np.exp(-2)), abs=0.002)
    equal = annealer.select_parents(np.zeros(7), np.random.default_rng(0))
    assert equal.tolist() == list(range(7))


@pytest.mark.parametrize("reason", ["time_limit", "cancelled"])
def test_limits_end_a_long_anneal(gpu, reason):
    problem = create_spin_glass(60, 6)
    cancel = threading.Event()
    options = {"time_limit": 0.2}
    if reason == "cancelled":
        options = {"cancel": cancel}
        threading.Timer(0.2, cancel.set).start()
    result = hs.solve(problem, network=hs.SpinNetwork(steps=10**9), device="cuda", **options)
    assert result.stopped_by == reason
    assert result.objective == problem.objective(result.solution)


def test_population_continues_on_the_device(gpu, monkeypatch):
    monkeypatch.setattr(search, "INITIAL_STEPS", 2)
    monkeypatch.setattr(search, "POPULATION_STEPS", 2)
    monkeypatch.setattr(search, "INITIAL_EPOCH_STEPS", 200)
    monkeypatch.setattr(evolution, "POPULATION_SIZE_RANGE", (8, 8))
    cancel = threading.Event()
    anneal = annealer.CudaAnnealer.run_anneal
    children = []

    def record_crossover(self, task):
        batch = anneal(self, task)
        if task.initial_outputs is not None:
            children.extend(batch.costs)
            assert not self.should_resample
            cancel.set()
        return batch

    monkeypatch.setattr(annealer.CudaAnnealer, "run_anneal", record_crossover)
    problem, optimum = create_planted_ising(70, 10)
    result = hs.solve(problem, device="cuda", samples=2, time_limit=60, cancel=cancel, seed=0)
    assert min(children) == result.objective == optimum


def test_dimod_sampler_and_command_line_use_the_device(emulated_gpu, tmp_path):
    options = {"device": "cuda", "restarts": 8}
    samples = hs.HopfieldSampler().sample_ising({}, {("a", "b"): 1}, num_sweeps=10, **options)
    assert samples.first.energy == -1
    assert emulated_gpu.launched
    path = tmp_path / "triangle.txt"
    path.write_text("3 3\n1 2 1\n2 3 1\n1 3 1\n")
    flags = ["--device", "cuda", "--steps", "10", "--restarts", "8", "--json"]
    result = json.loads(CliRunner().invoke(app, ["solve", str(path), *flags]).stdout)
    assert result["device"] == "cuda"
    assert result["objective"] == 2


def create_dask_client():
    distributed = pytest.importorskip("distributed")
    return distributed.Client(processes=False, threads_per_worker=1, dashboard_address=None)


@pytest.mark.parametrize("create_executor", [lambda: ThreadPoolExecutor(1), create_dask_client])
def test_executor_tasks_run_on_the_device(emulated_gpu, create_executor):
    problem, optimum = create_planted_ising(30, 8)
    with create_executor() as executor:
        result = hs.solve(problem, executor=executor, threads=1, **SHORT_RUN)
    assert emulated_gpu.launched
    assert result.device == "cuda"
    assert result.objective == optimum


@pytest.mark.parametrize("has_unit_weights", [True, False])
@pytest.mark.parametrize(("size", "degree"), [(5000, 30), (28_000, 20), (100_000, 20), (1500, 800)])
def test_large_planted_problem_is_solved(real_gpu, size, degree, has_unit_weights):
    problem, optimum = create_planted_ising(size, degree, has_unit_weights=has_unit_weights)
    result = hs.solve(problem, device="cuda", polish=False, target=optimum, time_limit=10, seed=0)
    assert result.objective == optimum


@pytest.mark.parametrize("degree", [4, 20, 1000])
def test_concurrent_solves_give_the_results_of_single_ones(real_gpu, degree):
    problem = create_spin_glass(2000, degree)

    def solve(seed):
        return hs.solve(problem, device="cuda", restarts=256, seed=seed).solution

    with ThreadPoolExecutor(3) as executor:
        assert list(executor.map(solve, range(3))) == list(map(solve, range(3)))


def test_problem_beyond_the_memory_is_refused(real_gpu):
    pool = runtime.cupy.get_default_memory_pool()
    hs.solve(hs.QUBO([[1]]), **SHORT_RUN)
    pool.free_all_blocks()
    pool.set_limit(pool.total_bytes() + 2**20)
    try:
        with pytest.raises(hs.InputError, match="device: the problem does not fit into the free"):
            hs.solve(create_spin_glass(100_000, 4), **SHORT_RUN)
    finally:
        pool.set_limit(0)
