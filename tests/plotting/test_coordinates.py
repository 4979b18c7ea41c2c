import numpy as np
import pytest
from scipy.spatial.distance import cdist

import hopsolve as hs
from hopsolve.plotting.coordinates import embed_cities, embed_distances
from hopsolve.plotting.maps import wrap_line


def test_geographic_embedding_scales_by_latitude_and_crosses_the_antimeridian():
    embedding = embed_cities(hs.TSP.from_latlon([(59, 179), (61, -179), (60, 178)]))
    assert embedding.points == pytest.approx(np.array([(179, 59), (181, 61), (178, 60)]))
    assert embedding.aspect == pytest.approx(2)
    line = wrap_line(np.array([(170.0, 0), (-170, 10)]), embedding)
    np.testing.assert_equal(line, [(170, 0), (190, 10), (np.nan, np.nan), (-190, 0), (-170, 10)])


def test_embedding_of_a_matrix_preserves_its_distances():
    points = np.random.default_rng(0).random((210, 2))
    embedded = embed_distances(distances := cdist(points, points)).points
    estimate = cdist(embedded, embedded)
    assert estimate / estimate.max() == pytest.approx(distances / distances.max(), abs=1e-6)
