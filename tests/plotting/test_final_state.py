import numpy as np
import pytest

import hopsolve as hs
from hopsolve.core.frames import Recording, WeightedEdges
from hopsolve.plotting.final_state import describe_final_state

RECTANGLE = hs.TSP.from_points([(0, 0), (1, 0), (2, 0), (2, 1), (1, 1), (0, 1)])
CYCLE = [(0, 1), (1, 2), (2, 3), (3, 4), (4, 5), (0, 5)]
TRIANGLES = [(0, 1), (1, 5), (0, 5), (2, 3), (3, 4), (2, 4)]
NO_TOUR = "ends in a state that is not a feasible tour"


@pytest.mark.parametrize(
    ("route", "edges", "expected"),
    [
        ({}, CYCLE, "ends in a tour of length 6"),
        ({}, CYCLE[1:], NO_TOUR),
        ({}, TRIANGLES, NO_TOUR),
        ({}, [], NO_TOUR),
        ({"forbidden_edges": [(0, 1)]}, CYCLE, NO_TOUR),
        ({"start": 1, "end": 0}, CYCLE[1:], "ends in a tour of length 5"),
        ({"start": 2, "end": 0}, CYCLE[1:], NO_TOUR),
    ],
)
def test_active_edges_are_described(route, edges, expected):
    frame = WeightedEdges(np.array(edges, np.int64).reshape(-1, 2), np.ones(len(edges)))
    problem = RECTANGLE.with_route(**route)
    recording = Recording(problem=problem, steps=[1], step_name="round", energy={}, legs=[frame])
    assert describe_final_state(recording) == expected
