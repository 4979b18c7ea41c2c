import math
import pickle
from itertools import product

import dimod
import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from scipy import sparse

import hopsolve as hs
from oracles import binary_cases, qap_cases

Q = np.array([[-1, 2, 0], [3, -2, 0], [0, -4, 1]])


def list_objectives(problem):
    return [problem.objective(x) for x in product(problem.values, repeat=problem.size)]


@given(binary_cases | qap_cases)
def test_objective_matches_definition(case):
    problem = pickle.loads(pickle.dumps(case.problem))
    for solution, score in case.scores.items():
        assert problem.objective(solution) == pytest.approx(score, rel=1e-12, abs=1e-22)
        assert problem.sign * score >= problem.compute_trivial_bound() - 1e-12 * abs(score) - 1e-22
    if problem.find_infeasibility_reason():
        assert not case.scores


@pytest.mark.parametrize(
    "source",
    [
        Q.tolist(),
        Q.astype(np.int8),
        sparse.csr_array(Q),
        sparse.coo_matrix(Q),
        sparse.dok_array(Q),
        {(2, 2): 1, (2, 1): -4, (0, 0): -1, (0, 1): 2, (1, 0): 3, (1, 1): -2},
        nx.from_numpy_array(Q, create_using=nx.DiGraph),
    ],
)
def test_qubo_counts_both_triangles_and_diagonal(source):
    assert list_objectives(hs.QUBO(source, 7)) == [
        7 + x @ Q @ x for x in map(np.array, product((0, 1), repeat=3))
    ]


def test_ising_matches_dimod_by_label():
    h = {"b": 1.5, ("x", 1): -2, 7: 0}
    J = {("a", "b"): -1, ("b", "a"): 3, ("a", ("x", 1)): 2}
    problem = hs.Ising(h, J, 0.5)
    samples = dimod.ExactSolver().sample(dimod.BQM.from_ising(h, J, 0.5))
    assert all(problem.objective(dict(row.sample)) == row.energy for row in samples.data())
    assert set(problem.labels) == {"a", "b", 7, ("x", 1)}


@pytest.mark.parametrize("build", [lambda J: hs.Ising(None, J), hs.MaxCut])
def test_pair_counts_once_in_symmetric_or_triangular_matrix(build):
    upper = np.triu(Q.T, 1)
    assert (
        list_objectives(build(upper))
        == list_objectives(build(upper.T))
        == list_objectives(build(upper + upper.T))
    )
    assert list_objectives(build(sparse.csr_array(upper + upper.T))) == list_objectives(
        build(upper)
    )
    with pytest.raises(
        hs.InputError, match=r"\(0, 1\) is 3, but \(1, 0\) is 6. Each pair counts once"
    ):
        build(upper + 2 * upper.T)


def test_cut_matches_networkx():
    graph = nx.MultiGraph(
        [("a", "b", {"w": 2}), ("a", "b", {"w": 3}), ("b", "c", {"w": -1}), ("c", "c", {"w": 9})]
    )
    graph.add_node("isolated")
    result = hs.solve(hs.MaxCut.from_graph(graph, weight="w"))
    side = [node for node, value in result.labels.items() if value]
    assert result.objective == nx.cut_size(graph, side, weight="w") == 5
    assert result.status == "optimal"
    assert result.sense == "maximize"
    assert result.labels["a"] == 0


@pytest.mark.parametrize("problem_class", [hs.QUBO, hs.Ising, hs.MaxCut])
def test_graph_without_weight_attribute_is_rejected(problem_class):
    graph = nx.Graph([("a", "b", {"length": 7})])
    with pytest.raises(hs.InputError, match="'length'"):
        problem_class.from_graph(graph)
    assert problem_class.from_graph(graph, weight="length").form.couplings.sum() == 7
    assert problem_class.from_graph(graph, weight=None).form.couplings.sum() == 1


def test_from_graph_reads_node_biases():
    graph = nx.Graph([("a", "b", {"weight": 2})])
    graph.nodes["b"]["bias"] = -3
    assert list_objectives(hs.QUBO.from_graph(graph)) == [0, -3, 0, -1]
    assert list_objectives(hs.Ising.from_graph(graph, offset=1)) == [6, -4, 2, 0]


def test_integers_beyond_float64_stay_exact():
    result = hs.solve(hs.QUBO({("a", "a"): -(2**55), ("b", "b"): -1}, offset=-2))
    assert result.objective == -(2**55) - 3


@pytest.mark.parametrize(
    "problem", [hs.QUBO({}, 4), hs.QUBO([], 4), hs.Ising({}, {}, 4), hs.QuadraticModel(offset=4)]
)
def test_empty_problem_has_empty_solution(problem, client):
    for result in (hs.solve(problem), client.solve(problem)):
        assert result.solution == []
        assert result.labels == {}
        assert result.objective == 4
        assert result.status == "optimal"


def test_problem_copies_input_and_is_immutable():
    q = sparse.csr_array(Q)
    problem = hs.QUBO(q)
    q.data[:] = 0
    assert problem.objective([1, 1, 1]) == Q.sum()
    with pytest.raises(AttributeError):
        problem.sense = "maximize"


@pytest.mark.parametrize("size", [4, 150])
def test_objective_is_accurate_when_penalties_cancel(size):
    rng = np.random.default_rng(0)
    q = np.triu(rng.integers(-80, 80, (size, size)) / 8)
    q[0, 0] = q[1, 1] = -1e15
    q[0, 1] = q[2, 3] = 1e15
    q[2, 2] = 0.01
    state = [1] * size
    assert hs.QUBO(q).objective(state) == math.fsum(q.ravel())
    weights = np.zeros((size, size))
    weights[0, 1:4] = 1e15, 0.01, -1e15
    weights[4:, 4:] = np.triu(q[4:, 4:])
    assert hs.MaxCut(weights).objective([0, *state[1:]]) == 0.01


def test_trivial_bound_keeps_small_terms_beside_big_m():
    assert hs.QUBO(np.diag([-1e15, -0.01]), 1e15).compute_trivial_bound() == -0.01


@pytest.mark.parametrize("build", [lambda J: hs.Ising(None, J), hs.MaxCut])
def test_symmetry_is_checked_to_input_precision(build):
    matrix = np.array([[0, 1, 0.7], [1 + 8e-7, 0, 1e15], [0.7, 1e15, 0]])
    assert build(matrix.astype(np.float32)).form.couplings.nnz == 3
    with pytest.raises(hs.InputError, match="Each pair counts once"):
        build(matrix)


def test_rounding_noise_in_zero_entries_is_symmetric():
    chain = 2.5 * np.eye(9) - np.eye(9, k=1) - np.eye(9, k=-1)
    noisy = np.linalg.inv(np.linalg.inv(chain))
    assert (noisy != noisy.T).any()
    assert hs.MaxCut(noisy).objective([0, 1] * 4 + [0]) == pytest.approx(-8)


@pytest.mark.parametrize("build", [hs.QUBO, lambda J: hs.Ising(None, J), hs.MaxCut])
@pytest.mark.parametrize(
    "rearrange",
    [
        lambda frame: frame[["c", "a", "b"]],
        lambda frame: frame.reset_index(drop=True),
        lambda frame: frame.reset_index(),
    ],
)
def test_data_frame_is_read_by_heading(build, rearrange):
    matrix = np.array([[0, 2, 5], [0, 0, -4], [0, 0, 0]])
    problem = build(rearrange(pd.DataFrame(matrix, index=[*"abc"], columns=[*"abc"])))
    assert list(problem.labels) == ["a", "b", "c"]
    assert list_objectives(problem) == list_objectives(build(matrix))


def test_series_and_data_frame_are_matched_by_label():
    couplings = pd.DataFrame([[0, 2, 5], [0, 0, -4], [0, 0, 0]], index=[*"abc"], columns=[*"abc"])
    problem = hs.Ising(pd.Series({"b": 100, "a": 10, "c": 1}), couplings)
    assert problem.objective({"a": 1, "b": -1, "c": 1}) == 10 - 100 + 1 - 2 + 5 + 4


def test_violated_clamp_has_infinite_cost():
    assert hs.QUBO(Q, clamped={1: 0}).objective([0, 1, 0]) == math.inf
    assert hs.MaxCut(np.triu(Q)).with_clamped({1: 0}).objective([0, 1, 0]) == -math.inf


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: hs.QUBO([[1, math.nan], [0, 1]]), r"q: the coefficient of \(0, 1\) is nan"),
        (lambda: hs.QUBO({("a", "a"): math.inf}), "q: the coefficient of 'a' is inf"),
        (lambda: hs.Ising({"x": math.nan}, {}), "h: the coefficient of 'x' is nan"),
        (lambda: hs.QUBO(Q, math.nan), "offset: must be a finite number"),
        (lambda: hs.QUBO([[1, 2, 3]]), "q: must be square"),
        (lambda: hs.QUBO(None), "q: must be a matrix, a dict of pairs or a graph, not a None"),
        (lambda: hs.QUBO(dimod.BQM("SPIN")), "q: .* not a BinaryQuadraticModel. Convert it"),
        (lambda: hs.Ising(None, [3]), "J: must be square"),
        (lambda: hs.QUBO({"a": 1}), "the key 'a' is not a pair"),
        (lambda: hs.QUBO({("a", "b"): "1"}), "must hold only numbers"),
        (lambda: hs.QUBO([[2**60]]), "add up to less than"),
        (lambda: hs.QUBO(Q, labels="ab"), "has 3 rows, but there are 2 variables"),
        (lambda: hs.QUBO({("a", "c"): 1}, labels="ab"), "there is no variable 'c'"),
        (lambda: hs.QUBO(Q, sense="max"), "sense: 'max' is not one of"),
        (lambda: hs.QUBO(Q, clamped={0: -1}), "clamped: 0 must be 0 or 1, not -1"),
        (lambda: hs.QUBO(sparse.coo_array((10**9, 10**9))), "past the limit"),
        (lambda: hs.Ising([1, 2], np.triu(Q, 1)), "h: has 2 values for 3 variables"),
        (lambda: hs.Ising(None, np.eye(2)), "J: 0 is coupled to itself"),
        (lambda: hs.QAP(Q, np.eye(2)), "distance: has 2 locations for 3 facilities"),
        (lambda: hs.QAP(Q, Q, np.ones((3, 2))), r"linear: must be of shape \(3, 3\)"),
        (lambda: hs.QAP(Q, Q * math.nan), r"distance: the entry \(0, 0\) is nan"),
        (lambda: hs.QAP(Q, Q, fixed={0: 1, 2: 1}), "fixed: two facilities are at 1"),
        (lambda: hs.QAP(Q * 2**31, Q * 2**31), "below 2\\^62"),
        (lambda: hs.QAP.from_graphs(nx.path_graph(3), nx.path_graph(2)), "smaller graph first"),
    ],
)
def test_invalid_input_names_parameter_and_entry(build, message):
    with pytest.raises(hs.InputError, match=message):
        build()
