"""Exports that span several blocks of penalty terms, and several tiles of couplings."""

import numpy as np
import pytest

import hopsolve as hs


def test_dense_model_has_the_penalised_energy_in_dimod():
    size = 700
    rng = np.random.default_rng(0)
    costs, first, second = rng.integers(1, 9, (3, size)).tolist()
    constraints = {
        "first": hs.Constraint(dict(enumerate(first)), "==", 900),
        "second": hs.Constraint(dict(enumerate(second[:400])), "==", 500),
    }
    model = hs.QuadraticModel(dict(enumerate(costs)), {}, constraints)
    exported = hs.to_qubo(model, hs.SpinNetwork(weights={"first": 2, "second": 3})).to_dimod()
    for bits in rng.integers(2, size=(3, size)):
        penalty = 2 * (bits @ first - 900) ** 2 + 3 * (bits[:400] @ second[:400] - 500) ** 2
        assert exported.energy(dict(enumerate(bits))) == pytest.approx(bits @ costs + penalty)
