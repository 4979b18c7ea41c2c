from itertools import product

import numpy as np

import hopsolve as hs
from hopsolve.problems.weights import cap_big_m_coefficients


def test_capping_big_m_coefficients_keeps_feasible_states():
    rng = np.random.default_rng(0)
    states = np.array(list(product((0, 1), repeat=5)))
    capped_count = 0
    for _ in range(400):
        coefficients = rng.integers(-3, 6, 5) / rng.choice([1, 4])
        big_m_count = rng.integers(1, 3)
        coefficients[:big_m_count] = rng.choice([1, -1], big_m_count) * 10.0 ** rng.integers(6, 15)
        limit = coefficients @ rng.integers(0, 2, 5) + rng.choice([0, 0, 0.5, -1])
        relation = str(rng.choice(["==", "<=", ">="]))
        constraint = hs.Constraint(dict(enumerate(coefficients)), relation, limit)
        rows = hs.QuadraticModel(constraints={"c": constraint}).rows
        capped = cap_big_m_coefficients(rows)
        is_feasible = rows.compute_violations(states) == 0
        assert ((capped.compute_violations(states) == 0) == is_feasible).all()
        capped_count += abs(capped.matrix).max() < 100
    assert capped_count > 200
