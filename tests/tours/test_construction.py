import numpy as np

from hopsolve.tours.construction import sort_along_hilbert_curve


def test_far_outlier_does_not_collapse_hilbert_curve():
    points = np.vstack((np.random.default_rng(0).random((1000, 2)), [1e9, 0]))
    order = sort_along_hilbert_curve(points)
    assert sorted(order) == list(range(1001))
    steps = np.diff(points[order[order < 1000]], axis=0)
    assert np.linalg.norm(steps, axis=1).sum() < 35  # a random order has about 520
