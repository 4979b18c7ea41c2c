import math

import numpy as np
import pytest

import hopsolve as hs
from hopsolve.core.status import Assessment, assess_solution, compute_reference_gap

INTEGER_PROBLEM = hs.QUBO(np.diag([3, -5, 7]))
COSTS = np.array([[0, 3.5, 1.2, 7.1], [3.5, 0, 2.7, 4.4], [1.2, 2.7, 0, 9.3], [7.1, 4.4, 9.3, 0]])
SOLUTION = [0, 1, 0]


@pytest.mark.parametrize(
    ("solution", "cost", "cost_bound", "expected"),
    [
        (None, math.inf, -math.inf, ("no_solution", None, None, None)),
        (None, math.inf, 4, ("no_solution", None, 4, None)),
        (None, math.inf, math.inf, ("infeasible", None, None, None)),
        (SOLUTION, 10, -math.inf, ("feasible", 10, None, None)),
        (SOLUTION, 10, 9, ("feasible", 10, 9, 0.1)),
        (SOLUTION, 10, 9.2, ("optimal", 10, 10, 0)),
        (SOLUTION, 0, -1, ("feasible", 0, -1, None)),
        (SOLUTION, 10**17, 10**17 - 1, ("feasible", 10**17, 10**17 - 1, 1e-17)),
        (SOLUTION, 10, 11, ("feasible", 10, None, None)),
        (SOLUTION, 10, math.inf, ("feasible", 10, None, None)),
    ],
)
def test_assessment_of_integer_costs(solution, cost, cost_bound, expected):
    assert assess_solution(INTEGER_PROBLEM, solution, cost, cost_bound) == Assessment(*expected)


def test_assessment_follows_sense():
    assessment = assess_solution(hs.MaxCut({(0, 1): 8, (1, 2): 2}), SOLUTION, -8, -10)
    assert assessment == Assessment("feasible", objective=8, bound=10, gap=0.25)


@pytest.mark.parametrize(
    "build", [hs.QUBO, hs.TSP.from_matrix, lambda matrix: hs.QAP(COSTS, matrix)]
)
@pytest.mark.parametrize(
    ("shift", "cost", "difference", "expected"),
    [
        (0, 15.4, 1e-9, "optimal"),
        (0, 15.4, 1e-5, "feasible"),
        (0, 0.0, 1e-15, "optimal"),
        (0, 0.0, 1e-5, "feasible"),
        (0, 4e15, 1, "feasible"),
        (1e12, 4e12, 0.01, "feasible"),
        (1e12, 4e12, 0, "optimal"),
    ],
)
def test_shift_does_not_widen_tolerance(build, shift, cost, difference, expected):
    assessment = assess_solution(build(COSTS + shift), SOLUTION, cost, cost - difference)
    assert assessment.status == expected


@pytest.mark.parametrize(
    ("objective", "reference", "sign", "expected"),
    [
        (110, 100, 1, 0.1),
        (90, 100, 1, -0.1),
        (90, 100, -1, 0.1),
        (-90, -100, 1, 0.1),
        (0, 0, 1, 0),
        (1, 0, 1, None),
        (None, 5, 1, None),
    ],
)
def test_reference_gap_is_positive_when_worse(objective, reference, sign, expected):
    assert compute_reference_gap(objective, reference, sign) == expected
