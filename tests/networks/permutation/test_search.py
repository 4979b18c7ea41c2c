import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from scipy.optimize import linear_sum_assignment

import hopsolve as hs
from oracles import qap_cases
from support import DATA, get_optimum, needs_data


def make_qap(size, seed=0):
    rng = np.random.default_rng(seed)
    coordinates = rng.integers(0, 20, (size, 2))
    return hs.QAP(
        rng.integers(0, 10, (size, size)), abs(coordinates[:, None] - coordinates).sum(axis=2)
    )


def test_linear_costs_alone_are_solved_as_by_the_hungarian_method():
    costs = np.random.default_rng(0).integers(0, 1000, (25, 25))
    result = hs.solve(hs.QAP(np.zeros_like(costs), np.zeros_like(costs), costs), seed=1)
    assert result.objective == costs[linear_sum_assignment(costs)].sum()


def test_big_m_linear_costs_do_not_mask_the_others():
    base = make_qap(12)
    best = hs.solve(base, seed=1)
    is_forbidden = np.random.default_rng(0).random((12, 12)) < 0.3
    is_forbidden[np.arange(12), best.solution] = False
    result = hs.solve(hs.QAP(base.flow, base.distance, 10**12 * is_forbidden), seed=1)
    assert result.objective == best.objective


@pytest.mark.parametrize("directed", [False, True])
def test_graph_matching_recovers_a_shuffled_graph(directed):
    graph = nx.gnm_random_graph(40, 120, 1, directed)
    names = {
        node: f"n{other}" for node, other in enumerate(np.random.default_rng(0).permutation(40))
    }
    host = type(graph)()
    host.add_nodes_from([*sorted(names.values()), "spare"])
    host.add_edges_from((names[a], names[b]) for a, b in graph.edges)
    result = hs.solve(hs.QAP.from_graphs(graph, host), seed=1)
    assert result.objective == 120
    assert result.status == "optimal"
    assert all(host.has_edge(result.labels[a], result.labels[b]) for a, b in graph.edges)


@needs_data
@pytest.mark.parametrize(
    "name", ["nug20", "bur26a", "els19", "esc16f", "esc8b", "lipa50b", "kra32"]
)
def test_qaplib_optima_are_reached(name):
    problem = hs.read(DATA / "qaplib" / f"{name}.dat")
    assert hs.solve(
        problem, seed=1, restarts=3000, target=get_optimum(name)
    ).objective == get_optimum(name)


@needs_data
@pytest.mark.parametrize("network", ["permutation", "hopfield-tank"])
def test_the_networks_are_within_three_percent_without_polish(network):
    result = hs.solve(
        hs.read(DATA / "qaplib" / "nug30.dat"), network=network, restarts=8, polish=False, seed=1
    )
    assert result.objective == result.network_objective < 1.03 * get_optimum("nug30")


@settings(max_examples=60)
@given(qap_cases)
def test_hopfield_tank_converges_to_valid_assignments(case):
    result = hs.solve(case.problem, network="hopfield-tank", restarts=4, seed=1, polish=True)
    assert result.valid_restarts >= 3
    assert result.objective == pytest.approx(case.ranked[0])
    assert [*result.energy] == ["A", "B", "C", "D"]


@pytest.mark.parametrize(
    ("penalty", "violation"),
    [("A", "two facilities at one location"), ("B", "a facility at two locations")],
)
def test_weak_penalty_is_reported_for_a_qap(penalty, violation):
    result = hs.solve(make_qap(15), network=hs.HopfieldTank(**{penalty: 1}), restarts=4, seed=1)
    assert result.status == "no_solution"
    assert f"({violation}): raise {penalty}" in result.message
    assert result.energy[penalty] > 0


@pytest.mark.parametrize("big_m", [10**6, 10**9, 1e15])
@pytest.mark.parametrize("is_transposed", [False, True])
def test_big_m_entries_cost_no_quality(big_m, is_transposed):
    rng = np.random.default_rng(0)
    base = make_qap(20)
    flow = base.flow * (rng.random((20, 20)) < 0.2)
    is_forbidden = np.triu(rng.random((20, 20)) < 0.1, 1)

    def solve(weight):
        matrices = flow, np.where(is_forbidden | is_forbidden.T, weight, base.distance)
        problem = hs.QAP(*(matrices[::-1] if is_transposed else matrices))
        return hs.solve(problem, restarts=100, seed=1, threads=1).objective

    assert solve(big_m) <= solve(2000)
