import numpy as np
import pytest
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score

from hopsolve.learning import CompetitiveLayer


@pytest.mark.parametrize("seed", range(5))
def test_units_converge_to_cluster_centres(seed):
    x, y = make_blobs(400, 5, centers=6, cluster_std=0.4, random_state=seed)
    layer = CompetitiveLayer(6, seed=seed).fit(x + 1e9)
    assert adjusted_rand_score(y, layer.predict(x + 1e9)) == 1
    centres = [x[layer.labels_ == unit].mean(axis=0) for unit in range(6)]
    assert np.abs(layer.weights_ - 1e9 - centres).max() < 0.05


def test_cosine_metric_ignores_norm():
    rng = np.random.default_rng(0)
    y = np.arange(90) % 3
    angles = 0.5 * y + rng.normal(0, 0.03, 90)
    x = np.c_[np.cos(angles), np.sin(angles)] * 10 ** rng.uniform(-2, 2, (90, 1))
    layer = CompetitiveLayer(3, metric="cosine")
    assert adjusted_rand_score(y, layer.fit_predict(x)) == 1
    assert np.linalg.norm(layer.weights_, axis=1) == pytest.approx([1] * 3)
    assert adjusted_rand_score(y, CompetitiveLayer(3).fit_predict(x)) < 0.5
    assert CompetitiveLayer(2).fit_predict([[1, 1]] * 3).tolist() == [0] * 3
