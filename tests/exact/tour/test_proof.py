import math
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction
from unittest.mock import create_autospec

import highspy
import numpy as np
import pytest

from hopsolve.core.status import assess_solution
from hopsolve.exact.tour.branching import BranchSelector
from hopsolve.exact.tour.graph import build_graph
from hopsolve.exact.tour.proof import TourGraph, TourProof, compute_cutoff
from hopsolve.exact.tour.relaxation import Relaxation
from hopsolve.exact.tour.safe_bound import EdgeSet
from hopsolve.exact.tour.separation import Separator
from hopsolve.tours.cuts import Cut
from proof_helpers import list_all_pairs
from support import solve_held_karp
from tour_helpers import make_matrix_tsp, make_random_matrix, make_sparse_mask


def create_proof(matrix):
    pairs = list_all_pairs(len(matrix))
    pairs = pairs[matrix[*pairs.T] < math.inf]
    graph = TourGraph(np.arange(len(matrix), dtype=np.int32), pairs, matrix[*pairs.T], 0)
    return TourProof(graph, lambda length: length, np.zeros(1, np.bool_))


def assert_proof_matches_held_karp(matrix, cuts=()):
    optimum = solve_held_karp(matrix)
    proof = create_proof(matrix)
    length = math.inf
    for orders in proof.run_steps(cuts):
        assert proof.bound <= optimum
        for order in orders:
            assert sorted(order) == list(range(len(matrix)))
            length = matrix[order, np.roll(order, 1)].sum()
    assert proof.bound == length == optimum
    return optimum


def test_proof_without_an_incumbent_matches_held_karp():
    optima = []
    for seed in range(30):
        is_present = np.triu(np.random.default_rng(seed).random((11, 11)) < 0.3 + seed / 60)
        matrix = np.where(is_present | is_present.T, make_random_matrix(11, seed), np.inf)
        optima.append(assert_proof_matches_held_karp(matrix))
    assert min(optima) < max(optima) == math.inf


def test_relaxation_solves_after_the_caller_ran_highs_on_several_threads():
    def solve_both():
        other = highspy.Highs()
        other.silent()
        other.setOptionValue("threads", 3)
        other.addVar(0, 1)
        assert other.run() == highspy.HighsStatus.kOk
        pairs = list_all_pairs(5)
        edges = EdgeSet(pairs, build_graph(pairs, 5), np.arange(len(pairs)))
        relaxation = Relaxation(edges, np.zeros(1, np.bool_))
        relaxation.add_edges(np.arange(len(pairs)))
        return relaxation.solve()

    with ThreadPoolExecutor(1) as executor:  # HiGHS keeps one scheduler per thread
        assert executor.submit(solve_both).result() == "optimal"


def test_branching_reaches_the_optimum_without_comb_cuts(monkeypatch):
    find_violated = Separator.find_violated

    def find_subtours(*arguments):
        return [cut for cut in find_violated(*arguments) if cut.rhs == 2]

    select_branch = create_autospec(
        BranchSelector.select_branch, side_effect=BranchSelector.select_branch
    )
    monkeypatch.setattr(BranchSelector, "select_branch", select_branch)
    monkeypatch.setattr(Separator, "find_violated", find_subtours)
    for seed in range(10):
        # Cheap edges within four triangles and between them make the LP fractional.
        matrix = make_random_matrix(12, seed) + 3000
        matrix -= 3000 * np.kron(np.eye(4, dtype=int), np.ones((3, 3), int))
        matrix -= 4000 * np.kron(np.eye(4, dtype=int)[::-1], np.eye(3, dtype=int))
        assert_proof_matches_held_karp(matrix)
    assert select_branch.called


@pytest.mark.parametrize("fault", ["infeasible", "unsolved", "duals"])
def test_faulty_lp_solver_causes_no_false_claim(monkeypatch, fault):
    rng = np.random.default_rng(0)
    solve = Relaxation.solve
    convert_duals = Relaxation.convert_duals
    if fault == "duals":
        monkeypatch.setattr(
            Relaxation,
            "convert_duals",
            lambda self, duals: convert_duals(self, duals * rng.uniform(0.8, 1.2, len(duals))),
        )
    else:
        monkeypatch.setattr(
            Relaxation, "solve", lambda self: fault if rng.random() < 0.6 else solve(self)
        )
    for seed in range(6):
        is_present = make_sparse_mask(8, 0.4, seed, directed=False)
        assert_proof_matches_held_karp(np.where(is_present, make_random_matrix(8, seed), np.inf))


def test_invalid_seed_cuts_are_ignored():
    no_teeth = np.empty((0, 2), np.int32)
    cuts = [
        Cut(np.ones(9, np.bool_), no_teeth, 2),
        Cut(np.arange(9) < 4, no_teeth, 8),
        Cut(np.arange(9) < 4, np.array([[0, 5], [1, 6]]), 6),
    ]
    assert assert_proof_matches_held_karp(make_random_matrix(9, 0), cuts) < math.inf


def test_stopped_proof_keeps_a_valid_bound():
    matrix = make_random_matrix(60, 0)
    complete = create_proof(matrix)
    assert len(list(complete.run_steps([]))) > 3
    proof = create_proof(matrix)
    for step_index, _ in enumerate(proof.run_steps([])):
        proof.stop_flag[0] = step_index >= 1
    assert step_index == 1
    assert 0 < proof.bound < complete.bound


@pytest.mark.parametrize("shift", [0, -7, 1e6, 1e15])
def test_float_cutoff_is_close_enough_for_the_status_optimal(shift):
    matrix = make_random_matrix(6, 0) / 7 + shift
    problem = make_matrix_tsp(matrix)
    rng = np.random.default_rng(0)
    for order in (rng.permutation(6) for _ in range(30)):
        length = sum(map(Fraction, matrix[order, np.roll(order, 1)]))
        cutoff = compute_cutoff(problem, length)
        assert cutoff <= length
        claims = assess_solution(problem, order, problem.objective(order), float(cutoff))
        assert claims.status == "optimal"


LOADING_SCRIPT = """
import sys
import numba, numpy as np, hopsolve as hs
problem = hs.TSP.from_points(np.random.default_rng(0).random((120, 2)))
options = dict(network=hs.EdgeNetwork(rounds=1), restarts=1, polish=False, seed=1)
def count_signatures():
    modules = [one for name, one in sys.modules.items() if name.startswith("hopsolve.exact.tour")]
    kernels = [one for module in modules for one in vars(module).values()]
    return sum(len(one.signatures) for one in kernels if numba.extending.is_jitted(one))
hs.solve(problem, **options)
assert "highspy" not in sys.modules and count_signatures() == 0
counts = []
options["progress"] = lambda _: counts.append(count_signatures())
assert hs.solve(problem, prove=True, **options).status == "optimal"
assert counts[0] == count_signatures() > 0
"""


def test_kernels_load_only_for_a_proof_and_before_the_search():
    subprocess.run([sys.executable, "-c", LOADING_SCRIPT], check=True)


@pytest.mark.parametrize("step", [1, -1])
def test_highs_and_or_tools_share_a_process(step):
    statements = [
        "import highspy; lp = highspy.Highs(); lp.minimize(lp.addVariable(1, 2)); "
        "assert lp.getObjectiveValue() == 1",
        "from ortools.sat.python import cp_model as cp; "
        "assert cp.CpSolver().solve(cp.CpModel()) == cp.OPTIMAL",
    ]
    subprocess.run([sys.executable, "-c", "\n".join(statements[::step])], check=True)
