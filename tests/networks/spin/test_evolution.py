from itertools import islice
from threading import Event

import networkx as nx
import numpy as np
import pytest
from scipy import sparse

import hopsolve as hs
from hopsolve.core.context import SolveContext
from hopsolve.core.options import Options, resolve_options
from hopsolve.networks.spin import search
from hopsolve.networks.spin.evolution import OperatorSelector
from hopsolve.networks.spin.search import SpinSearch


def create_max_cut(graph, weights=(-1, 1)):
    rng = np.random.default_rng(0)
    return hs.MaxCut({edge: rng.choice(weights).item() for edge in graph.edges})


def create_sparse_qubo():
    rng = np.random.default_rng(0)
    matrix = sparse.coo_array((rng.normal(size=1200), rng.integers(400, size=(2, 1200))))
    return hs.QUBO(matrix, 7.5, sense="maximize", clamped={3: 1, 5: 0})


def create_dense_ising(draw):
    rng = np.random.default_rng(0)
    return hs.Ising(draw(rng, 300), np.triu(draw(rng, (300, 300)), 1))


PROBLEMS = {
    "lattice": lambda: create_max_cut(nx.grid_2d_graph(24, 24, periodic=True)),
    "reducible": lambda: create_max_cut(nx.gnm_random_graph(800, 1200, 0)),
    "tree": lambda: create_max_cut(nx.disjoint_union(nx.path_graph(90), nx.cycle_graph(9)), [1]),
    "hubs": lambda: create_max_cut(nx.barabasi_albert_graph(600, 4, 0), [1]),
    "fields": create_sparse_qubo,
    "dense_int8": lambda: create_dense_ising(lambda rng, shape: rng.integers(-9, 10, shape)),
    "dense_int16": lambda: create_dense_ising(lambda rng, shape: rng.integers(-999, 999, shape)),
    "dense_float": lambda: create_dense_ising(lambda rng, shape: rng.normal(size=shape)),
}


def create_context(problem, **options):
    return SolveContext(resolve_options(Options(seed=1, **options), problem), Event(), problem.size)


@pytest.mark.parametrize("name", ["lattice", "dense_int8"])
def test_epoch_that_starts_after_the_deadline_gives_children(name):
    problem = PROBLEMS[name]()
    with create_context(problem, threads=1) as context:
        evolution = SpinSearch(problem, hs.SpinNetwork(), context).create_evolution()
        context.deadline = -1
        assert len(next(evolution.run_rounds(1e-9))[0].costs) > 0


@pytest.mark.parametrize("name", PROBLEMS)
def test_every_child_has_the_cost_that_its_batch_reports(name):
    problem = PROBLEMS[name]()
    with create_context(problem, threads=2) as context:
        spin_search = SpinSearch(problem, hs.SpinNetwork(), context)
        spin_search.uses_discrete_device = name.startswith("dense")
        for batches in islice(spin_search.create_evolution().run_rounds(1e-9), 12):
            for batch in batches:
                costs = map(problem.compute_cost, spin_search.list_solutions(batch))
                assert batch.costs.tolist() == pytest.approx([*costs], rel=1e-12)


@pytest.mark.parametrize("name", ["lattice", "hubs", "fields", "dense_int8"])
def test_seed_fixes_the_result_and_the_polish_does_not_steer_the_network(name):
    problem = PROBLEMS[name]()

    def trace_network(polish):
        with create_context(problem, threads=2, polish=polish) as context:
            spin_search = SpinSearch(problem, hs.SpinNetwork(), context)
            chunks = islice(spin_search.run_chunks(), 25)
            trace = [chunk["network"].tolist() for chunk in chunks if "network" in chunk]
            assert spin_search.evolution is not None
            return trace, spin_search.work, context.rng.random()

    assert trace_network(polish=True) == trace_network(polish=False)


def compute_strip_ground_state(horizontal, vertical):
    """Return the minimum energy of a lattice, by dynamic programming over its columns."""
    width = horizontal.shape[1]
    spins = 1 - 2 * (np.arange(2**width)[:, None] >> np.arange(width) & 1)
    column_energies = vertical @ (spins[:, :-1] * spins[:, 1:]).T
    energies = column_energies[0]
    for couplings, own_energies in zip(horizontal, column_energies[1:], strict=True):
        energies = (energies[:, None] + spins * couplings @ spins.T).min(axis=0) + own_energies
    return energies.min()


def test_network_reaches_the_ground_state_of_a_long_strip_that_plain_anneals_miss():
    rng = np.random.default_rng(0)
    indices = np.arange(500 * 7).reshape(500, 7)
    horizontal = rng.integers(-99, 100, (499, 7))
    vertical = rng.integers(-99, 100, (500, 6))
    first = np.append(indices[:-1], indices[:, :-1])
    second = np.append(indices[1:], indices[:, 1:])
    couplings = sparse.coo_array((np.append(horizontal, vertical), (first, second)), (3500, 3500))
    problem = hs.Ising(None, couplings)
    options = {"seed": 1, "threads": 1, "polish": False}
    result = hs.solve(problem, **options)
    assert result.objective == compute_strip_ground_state(horizontal, vertical)
    plain = hs.solve(problem, network=hs.SpinNetwork(steps=5000), restarts=16, **options)
    assert plain.objective > result.objective


def test_resampling_makes_the_lanes_alike_and_better():
    problem = create_max_cut(nx.gnm_random_graph(1500, 6000, 0))
    with create_context(problem, threads=1) as context:
        spin_search = SpinSearch(problem, hs.SpinNetwork(steps=2000), context)
        task = spin_search.create_task(spin_search.tuners[0])
        annealer = spin_search.device.create_annealer()
        independent = annealer.run_anneal(task).costs
        resampled = annealer.run_anneal(task._replace(allows_resampling=True)).costs
    assert resampled.mean() < independent.mean()
    assert resampled.std() < independent.std() / 2


@pytest.mark.parametrize(("penalty", "expected"), [(0, True), (300, False)])
def test_discrete_dynamics_are_chosen_unless_a_penalty_term_makes_them_fail(penalty, expected):
    costs = np.triu(np.random.default_rng(0).integers(-100, 101, (500, 500)))
    problem = hs.QUBO(costs + penalty * (1 - 200 * np.eye(500, dtype=int)))
    with create_context(problem, threads=1) as context:
        spin_search = SpinSearch(problem, hs.SpinNetwork(), context)
        assert len([*islice(spin_search.run_chunks(), 5)]) == 5
    assert spin_search.uses_discrete_device == expected


@pytest.mark.parametrize(
    "options",
    [
        {"restarts": 200},
        {"network": hs.SpinNetwork(steps=300)},
        {"network": hs.SpinNetwork(independent=True), "samples": 200},
        {"network": "boltzmann"},
    ],
)
def test_plain_anneals_are_not_recombined(options, monkeypatch):
    monkeypatch.setattr(search, "Evolution", lambda *_: pytest.fail("a population was created"))
    assert hs.solve(PROBLEMS["lattice"](), seed=1, threads=1, **options).restarts > 64


@pytest.mark.parametrize("name", ["lattice", "dense_int8"])
@pytest.mark.parametrize("chunk_count", range(4, 10))
def test_search_ends_within_a_chunk_of_the_stop_flag(name, chunk_count):
    problem = PROBLEMS[name]()
    with create_context(problem, threads=2) as context:
        chunks = SpinSearch(problem, hs.SpinNetwork(), context).run_chunks()
        assert len([*islice(chunks, chunk_count)]) == chunk_count
        context.stop_flag[0] = True
        assert len([*islice(chunks, 3)]) <= 1


def test_operators_get_work_in_proportion_to_their_gain_but_never_none():
    selector = OperatorSelector(3)
    work = np.zeros(3)
    for _ in range(2000):
        index = selector.select_index()
        round_work = (1000, 100, 100)[index]
        work[index] += round_work
        selector.record_round(index, round_work * (1, 0.5, 0)[index], round_work)
    assert work / work[0] == pytest.approx([1, 0.5, 0.04], abs=0.02)


def test_short_epoch_is_one_long_anneal_and_long_epoch_has_many():
    problem = create_max_cut(nx.random_regular_graph(8, 1000, 0))
    with create_context(problem, threads=1) as context:
        evolution = SpinSearch(problem, hs.SpinNetwork(), context).create_evolution()
    sweep_work = evolution.network.sweep_work
    short_plan = evolution.plan_epoch(1000 * sweep_work, is_probe=False)
    assert short_plan.restart_rounds == 1
    assert short_plan.restart.steps > 800
    assert short_plan.restart.allows_resampling
    long_plan = evolution.plan_epoch(100_000 * sweep_work, is_probe=False)
    assert long_plan.restart_rounds > 1
    assert not long_plan.restart.allows_resampling
