"""The kernels against the equations of the dynamics, written out in float64."""

import inspect
from types import NoneType
from typing import get_type_hints

import numpy as np
import pytest
from numba_cuda_mlir import cuda

import hopsolve as hs
from hopsolve.networks.spin import schedules
from hopsolve.networks.spin.cuda import annealer, compiler, kernels, sparse
from hopsolve.networks.spin.cuda.dense import DenseReplicas, estimate_eigenvalue_range
from hopsolve.networks.spin.cuda.slices import colour_neurons
from hopsolve.networks.spin.cuda.sparse import GlobalMemoryReplicas, SharedMemoryReplicas
from hopsolve.networks.spin.graph import SpinGraph
from hopsolve.networks.spin.network import ScaledNetwork
from hopsolve.networks.spin.penalties import NoPenalties

SIZE = 150
SPARSE_LAYOUTS = [SharedMemoryReplicas, GlobalMemoryReplicas]


def create_network(has_unit_weights):
    """Return a sparse network with a hub of more than 128 links, and an isolated neuron."""
    rng = np.random.default_rng(0)
    is_linked = rng.random((SIZE, SIZE)) < 0.04
    is_linked[0] = True
    is_linked[:, -1] = False
    weights = (
        rng.choice([-3, 3], (SIZE, SIZE)) if has_unit_weights else rng.normal(size=(SIZE,) * 2)
    )
    fields = None if has_unit_weights else rng.normal(size=SIZE)
    graph = SpinGraph(hs.Ising(fields, np.triu(weights * is_linked, 1)))
    return ScaledNetwork(NoPenalties(graph), is_inertial=True)


def to_matrix(network):
    starts, neighbours, values, _ = network.graph.couplings
    matrix = np.zeros((SIZE, SIZE))
    matrix[np.arange(SIZE).repeat(np.diff(starts)), neighbours] = values
    return matrix


def read_state(replicas):
    state = replicas.gpu.copy_to_host(replicas.state)
    assert not state[:2, SIZE:].any(), "the padding must stay zero"
    return state[:, :SIZE, : replicas.replica_count].astype(float)


def start_replicas(gpu, layout, network, schedule):
    replicas = layout(gpu, network)
    field_scales = np.linspace(0.5, 1, replicas.replica_count).astype(replicas.dtype)
    replicas.set_schedule(schedule, field_scales)
    replicas.reset_state(0)
    replicas.add_noise(0.8, np.random.default_rng(1))
    return replicas, field_scales.astype(float)


def compute_fields(network, matrix, outputs, rows=slice(None)):
    fields = network.graph.couplings.fields[rows, None]
    return -(matrix[rows] @ outputs + fields) / network.scales[rows, None]


def assert_state_matches(actual, potentials, momenta, tolerance):
    np.testing.assert_allclose(actual[0], potentials, atol=tolerance)
    # Rounding decides whether a potential that ends next to a bound has crossed it.
    assert np.mean(abs(actual[1] - momenta) > tolerance) < 0.005


@pytest.mark.parametrize("layout", SPARSE_LAYOUTS)
@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float16, 0.1), (np.float32, 1e-4)])
def test_sparse_sweep_equals_sequential_updates(gpu, monkeypatch, layout, dtype, tolerance):
    monkeypatch.setattr(sparse, "MAX_WARPS", 3)  # so that a colour takes several rounds
    monkeypatch.setattr(sparse, "LINKS_PER_WARP", 1)
    network = create_network(has_unit_weights=dtype is np.float16)
    matrix = to_matrix(network)
    schedule = schedules.LONG_ANNEAL._replace(drive=(0.9, 0.6))
    drive_factors = network.get_neuron_factors(schedule.drive_exponent)
    leak_factors = network.get_neuron_factors(schedule.leak_exponent)
    with gpu.use_stream():
        replicas, field_scales = start_replicas(gpu, layout, network, schedule)
        assert replicas.dtype == dtype
        for progress in (0.5, 0.9):
            potentials, momenta = read_state(replicas)
            replicas.run_sweeps(replicas.tabulate_schedule(np.array([0, progress])))
            inertia, leak, gain, drive = (
                np.interp(progress**schedule.progress_exponent, (0, 1), ramp)
                for ramp in (schedule.inertia, schedule.leak, schedule.gain, schedule.drive)
            )
            for i in colour_neurons(network.graph.couplings).neurons:
                (field,) = compute_fields(network, matrix, (gain * potentials).clip(-1, 1), [i])
                momenta[i] = inertia * momenta[i] + leak * leak_factors[i] * potentials[i]
                momenta[i] += drive * drive_factors[i] * field_scales * field
                potentials[i] += momenta[i]
                momenta[i, abs(potentials[i]) > 1] *= schedule.restitution
                potentials[i] = potentials[i].clip(-1, 1)
            actual = read_state(replicas)
            assert_state_matches(actual, potentials, momenta, tolerance)
            assert abs(actual[0] - potentials).mean() < tolerance / 50


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float16, 0.02), (np.float32, 1e-4)])
def test_dense_sweep_equals_simultaneous_updates(gpu, dtype, tolerance):
    network = create_network(has_unit_weights=dtype is np.float16)
    schedule = schedules.create_synchronous_schedule(-2, 2, has_fields=False)
    with gpu.use_stream():
        replicas, _ = start_replicas(gpu, DenseReplicas, network, schedule)
        assert replicas.matrix.dtype == dtype
        feedbacks = gpu.copy_to_host(replicas.feedbacks)[: replicas.replica_count]
        gains = gpu.copy_to_host(replicas.gains)[: replicas.replica_count]
        for sweep in range(3):
            potentials, momenta, leak_factors = read_state(replicas)
            replicas.run_sweeps(replicas.tabulate_schedule(np.array([sweep, sweep + 1]) / 5))
            leak_factors -= (1 - feedbacks * potentials**2) * leak_factors / (5 - sweep)
            momenta += schedule.leak[0] * leak_factors * potentials
            outputs = (gains * potentials).clip(-1, 1)
            momenta += schedule.drive[0] * compute_fields(network, to_matrix(network), outputs)
            potentials += momenta
            momenta[abs(potentials) > 1] = 0
            assert_state_matches(read_state(replicas), potentials.clip(-1, 1), momenta, tolerance)


@pytest.mark.parametrize("layout", [*SPARSE_LAYOUTS, DenseReplicas])
def test_chunks_and_graphs_do_not_change_the_result(gpu, layout):
    network = create_network(has_unit_weights=True)
    states = []
    for chunk_count in (1, 2):  # 16 sweeps are one CUDA graph; 9 and 8 are single launches
        with gpu.use_stream():
            replicas, _ = start_replicas(gpu, layout, network, schedules.FIELD_ANNEAL)
            table = replicas.tabulate_schedule(np.linspace(0, 1, 18))
            for chunk in np.array_split(table, chunk_count):
                replicas.run_sweeps(chunk)
            states.append(read_state(replicas))
    np.testing.assert_array_equal(*states)


@pytest.mark.parametrize("has_unit_weights", [True, False])
def test_quench_ends_in_local_minima_with_exact_energies(gpu, has_unit_weights):
    network = create_network(has_unit_weights)
    graph = network.graph
    with gpu.use_stream():
        replicas, _ = start_replicas(gpu, SharedMemoryReplicas, network, schedules.LONG_ANNEAL)
        replicas.run_sweeps(replicas.tabulate_quench(25))
        energies = replicas.compute_energies()
        states = np.unpackbits(replicas.read_packed_states(), axis=1)[: len(energies), :SIZE]
    costs = [graph.problem.compute_cost(graph.to_solution(state)) for state in states]
    assert graph.offset + energies == pytest.approx(costs, rel=1e-12)
    assert len(set(costs)) > 1
    spins = 2.0 * states.T - 1
    assert (spins * compute_fields(network, to_matrix(network), spins)).min() > -1e-6


def test_noise_is_uniform_and_independent(gpu):
    network = create_network(has_unit_weights=False)
    with gpu.use_stream():
        replicas, _ = start_replicas(gpu, GlobalMemoryReplicas, network, schedules.LONG_ANNEAL)
        noise = read_state(replicas)[0]
    quantiles = np.quantile(noise, [0, 0.25, 0.5, 0.75, 1])
    assert quantiles == pytest.approx([-0.8, -0.4, 0, 0.4, 0.8], abs=0.04)
    assert abs(np.triu(np.corrcoef(noise.T), 1)).max() < 0.45


def test_resampling_copies_every_plane(gpu):
    with gpu.use_stream():
        network = create_network(has_unit_weights=True)
        replicas, _ = start_replicas(gpu, SharedMemoryReplicas, network, schedules.LONG_ANNEAL)
        replicas.run_sweeps(replicas.tabulate_schedule(np.array([0, 0.5])))
        before = read_state(replicas)
        parents = np.arange(replicas.replica_count)[::-1] // 2
        replicas.copy_replicas(parents)
        np.testing.assert_array_equal(read_state(replicas), before[..., parents])


def test_each_replica_starts_from_its_own_outputs(gpu):
    with gpu.use_stream():
        replicas = GlobalMemoryReplicas(gpu, create_network(has_unit_weights=True))
        outputs = np.random.default_rng(0).integers(-1, 2, (replicas.replica_count, SIZE), np.int8)
        replicas.set_potentials(outputs)
        np.testing.assert_array_equal(read_state(replicas)[0], outputs.T)


@pytest.mark.parametrize("density", [0.05, 0.5, 1.0])
def test_eigenvalue_estimate_is_close(density):
    upper = np.triu(np.random.default_rng(0).random((300, 300)) < density, 1)
    matrix = -1.0 * (upper | upper.T)
    expected = np.linalg.eigvalsh(matrix)[[0, -1]]
    assert estimate_eigenvalue_range(matrix.dot, 300) == pytest.approx(expected, rel=0.03)


def test_every_kernel_compiles_to_ptx_and_machine_code(emulated_gpu):
    annealer.warm_up_gpu.__wrapped__()
    names = {kernel.__name__ for kernel, _ in emulated_gpu.launched}
    assert names == {
        name
        for name, function in vars(kernels).items()
        if inspect.isfunction(function)
        and function.__module__ == kernels.__name__
        and get_type_hints(function).get("return") is NoneType
    }
    for kernel, signature in emulated_gpu.launched:
        argument_types = tuple(compiler.convert_type(*argument) for argument in signature)
        ptx, _ = cuda.compile_ptx(kernel, argument_types, cc=(8, 0))
        assert ".entry" in ptx
        assert (".f64" in ptx) == (kernel in (kernels.sum_energies, kernels.fill_matrix))
        cubin, entry_name = compiler.load_or_compile_kernel(kernel, signature, (9, 0))
        assert cubin.startswith(b"\x7fELF")
        assert kernel.__name__ in entry_name
