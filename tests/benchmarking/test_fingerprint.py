import numpy as np

import hopsolve as hs
from hopsolve.benchmarking.fingerprint import MAX_EXPANDED_CITIES, compute_fingerprint

POINTS = np.random.default_rng(0).integers(1000, size=(9, 2))
MATRIX = np.arange(9).reshape(3, 3)


def make_model(labels="ab", limit=1):
    constraints = {"capacity": hs.Constraint({"a": 1, "b": 2}, "<=", limit)}
    return hs.QuadraticModel({"a": 1, "b": 3}, {("a", "b"): 2}, constraints, labels=labels)


def test_representation_and_labels_do_not_change_the_fingerprint():
    from_points = hs.TSP.from_points(POINTS, metric="EUC_2D", name="a")
    from_matrix = hs.TSP.from_matrix(1.0 * from_points.distance_matrix(), labels="abcdefghi")
    assert compute_fingerprint(from_points) == compute_fingerprint(from_matrix)
    assert compute_fingerprint(hs.QUBO(MATRIX)) == compute_fingerprint(hs.QUBO(MATRIX.T))
    assert compute_fingerprint(make_model("ab")) == compute_fingerprint(make_model("ba"))


def test_each_change_of_content_changes_the_fingerprint():
    tour = hs.TSP.from_points(POINTS, metric="EUC_2D")
    changed_matrix = tour.distance_matrix()
    changed_matrix[7, 3] += 1
    many_points = np.random.default_rng(0).random((MAX_EXPANDED_CITIES + 1, 2))
    problems = [
        tour,
        tour.with_route(open=True),
        tour.with_route(open=True, start=1),
        tour.with_route(fixed_edges=[(0, 1)]),
        tour.with_route(forbidden_edges=[(0, 1)]),
        hs.TSP.from_matrix(changed_matrix),
        hs.TSP.from_points(many_points),
        hs.TSP.from_points(many_points, metric="EUC_2D"),
        hs.TSP.from_points(2 * many_points),
        hs.QUBO(MATRIX),
        hs.QUBO(MATRIX, 1),
        hs.QUBO(MATRIX, sense="maximize"),
        hs.QUBO(MATRIX, clamped={0: 1}),
        hs.QUBO(np.triu(MATRIX, 1)),
        hs.Ising(None, np.triu(MATRIX, 1)),
        hs.MaxCut(np.triu(MATRIX, 1)),
        hs.QAP(MATRIX, MATRIX),
        hs.QAP(MATRIX, MATRIX.T),
        hs.QAP(MATRIX, MATRIX, fixed={0: 1}),
        make_model(limit=1),
        make_model(limit=2),
    ]
    assert len({compute_fingerprint(problem) for problem in problems}) == len(problems)
