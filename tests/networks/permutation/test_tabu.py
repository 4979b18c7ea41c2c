import numpy as np
import pytest

from hopsolve.networks.permutation.reduction import Reduction
from hopsolve.networks.permutation.tabu import TabuSearch
from oracles import make_qap_case


def run_search(case, move_count, is_stopped=False):
    reduction = Reduction(case.problem)
    tabu = TabuSearch(reduction, np.array([is_stopped]), np.random.default_rng(0))
    return reduction.to_solution(tabu.improve_permutation(np.arange(reduction.size), move_count))


@pytest.mark.parametrize("seed", range(6))
def test_first_move_is_the_best_swap(seed):
    case = make_qap_case(seed, 6)
    neighbours = [state for state in case.scores if (np.arange(6) != state).sum() <= 2]
    expected = min(map(case.problem.compute_cost, neighbours))
    assert case.problem.compute_cost(run_search(case, 1)) == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(6))
def test_search_reaches_the_optimum(seed):
    case = make_qap_case(seed, 6, spare_count=1, fixed_count=1)
    assert case.problem.objective(run_search(case, 500)) == pytest.approx(case.ranked[0])


def test_stop_flag_returns_the_initial_permutation():
    assert run_search(make_qap_case(0, 6), 500, is_stopped=True).tolist() == list(range(6))
