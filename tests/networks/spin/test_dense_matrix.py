import numpy as np
import pytest

from hopsolve import Ising
from hopsolve.networks.spin.dense_matrix import build_matrix
from hopsolve.networks.spin.graph import SpinGraph


@pytest.mark.parametrize(
    ("values", "dtype"),
    [
        ([-1, 1], np.int8),
        ([-127 / 4, 127 / 4, 0.25], np.int8),
        ([-(2.0**70), 3 * 2.0**70], np.int8),
        ([128, 1], np.int16),
        ([-32767, 32767, 1], np.int16),
        ([32768, 1], np.float32),
        ([0.1, 1], np.float32),
    ],
)
def test_matrix_has_the_narrowest_exact_type(values, dtype):
    upper = np.triu(np.random.default_rng(0).choice(values, (70, 70)), 1)
    graph = SpinGraph(Ising(None, upper))
    matrix = build_matrix(graph.couplings, graph.norms)
    (stored,) = [array for array in matrix[:3] if len(array)]
    assert stored.dtype == dtype
    expected = np.pad(upper + upper.T, (0, 10))
    tolerance = 1e-7 if dtype is np.float32 else 0
    actual = stored.reshape(80, 80).astype(float) * matrix.unit
    np.testing.assert_allclose(actual, expected, rtol=tolerance)
