import numpy as np
import pytest

from hopsolve.networks.big_m import split_big_m


@pytest.mark.parametrize(
    "values",
    [
        [],
        [1, -1, 1],
        [1e-17, -3e-17, 2e-16, 0.7, 1.9],
        [10**9, 2 * 10**9],
        [0.1 + 0.2, 0.3, 0.6, 0.3],
        np.random.default_rng(0).normal(size=20_000),
        np.random.default_rng(0).integers(-100, 100, 20_000),
    ],
)
def test_values_of_one_scale_are_not_split(values):
    assert split_big_m(np.array(values)) is None


def test_expanded_penalty_is_split_exactly():
    multiples = np.array([0, 0, 2, 2, -1, -1])
    values = 10**15 * multiples + np.array([3, -5, 0, 7, 1, 4])
    split = split_big_m(values)
    assert split.multiples.tolist() == multiples.tolist()
    assert (int(split.unit) * multiples + split.residuals.astype(int) == values).all()


def test_unrelated_big_values_keep_their_order():
    values = np.array([1, 2, 3, 1.3e6, 4.7e9, 2.9e14])
    rescaled = split_big_m(values).rescale_roughly(10)
    assert rescaled[:4].tolist() == [1, 2, 3, 10]
    assert 10 < rescaled[4] < rescaled[5] < 100


def test_big_values_of_many_magnitudes_are_split():
    rng = np.random.default_rng(0)
    ordinary = rng.integers(-100, 100, 20_000)
    split = split_big_m(np.concatenate((ordinary, 10 ** rng.uniform(6, 15, 200))))
    assert (split.residuals[:20_000] == ordinary).all()
    assert (split.multiples[20_000:] >= 1).all()
