import numpy as np
import pytest

import hopsolve as hs
from hopsolve.core.frames import Recording, WeightedEdges
from hopsolve.plotting.final_state import describe_final_state


@pytest.mark.parametrize(
    ("edges", "expected"),
    [
        ([(1, 2), (2, 3), (1, 3)], "ends in a tour of prize 9"),
        ([(0, 1), (1, 2), (0, 2)], "ends in a state that is not a feasible tour"),
        ([(1, 2), (2, 3)], "ends in a state that is not a feasible tour"),
        ([], "ends with no active edge"),
    ],
)
def test_a_final_state_may_skip_cities(edges, expected):
    points = [(50, 0), (0, 0), (3, 0), (3, 4)]
    problem = hs.TSP.from_points(points, prizes=[1, 2, 3, 4], max_length=12)
    legs = WeightedEdges(np.array(edges, int).reshape(-1, 2), np.ones(len(edges)))
    recording = Recording(problem=problem, steps=[0], step_name="round", energy={}, legs=[legs])
    assert describe_final_state(recording) == expected
