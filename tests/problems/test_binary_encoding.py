import math
from itertools import product

import numpy as np
import pytest

import hopsolve as hs
from hopsolve.problems.binary_encoding import BinaryEncoding
from random_models import generate_case

MAX_ENUMERATED_BITS = 16


def compute_all_energies(form):
    size = len(form.linear)
    states = np.arange(2**size)[:, None] >> np.arange(size) & 1
    return states, form.offset + ((states @ form.couplings + form.linear) * states).sum(axis=1)


@pytest.mark.parametrize("is_unique", [False, True])
@pytest.mark.parametrize("seed", range(40))
def test_code_of_each_state_has_its_cost(seed, is_unique):
    case = generate_case(seed, size=3)
    encoding = BinaryEncoding(case.model, is_unique=is_unique)
    assert encoding.model.is_plain_binary
    assert len(set(encoding.labels)) == encoding.model.size
    for state, expected in case.costs.items():
        code = encoding.encode_solution(np.array(state))
        assert encoding.decode_solution(code).tolist() == list(state)
        assert encoding.model.objective(code) == pytest.approx(expected, abs=1e-8)


def test_ground_state_of_export_is_optimal():
    checked_count = 0
    for seed in range(200):
        case = generate_case(seed, size=2)
        export = hs.to_qubo(case.model)
        if export.qubo.size <= MAX_ENUMERATED_BITS and case.min_cost < math.inf:
            states, energies = compute_all_energies(export.qubo.form)
            solution = export.decode(states[energies.argmin()])
            assert energies.min() == pytest.approx(case.min_cost, abs=1e-3), seed
            assert case.costs[tuple(solution)] == pytest.approx(case.min_cost), seed
            checked_count += 1
    assert checked_count > 100


def test_export_labels_bits_by_variable():
    model = hs.QuadraticModel({"lots": 1, "open": 2}, bounds={"lots": (-2, 3)})
    export = hs.to_qubo(model)
    assert export.qubo.labels == (*(("bit", "lots", bit) for bit in range(3)), "open")
    decoded = {export.decode([*bits, 0])[0] for bits in product((0, 1), repeat=3)}
    assert decoded == set(range(-2, 4))


@pytest.mark.parametrize("relation", ["==", "<=", ">="])
def test_violation_without_unit_is_rounded_but_not_exported(relation):
    constraints = {"c": hs.Constraint({0: math.pi, 1: -math.e}, relation, 0.5, penalty=2)}
    model = hs.QuadraticModel([1, 1], None, constraints, bounds=(-2, 3))
    encoding = BinaryEncoding(model)
    for state in np.array(list(product(range(-2, 4), repeat=2))):
        cost = encoding.model.objective(encoding.encode_solution(state))
        assert cost == pytest.approx(model.objective(state), abs=1e-3)
    with pytest.raises(hs.InputError, match="soft constraint 'c' has no exact QUBO"):
        hs.to_qubo(model)


def test_size_is_checked_before_encoding():
    model = hs.QuadraticModel(None, np.ones((400, 400)), bounds=(0, 10**6))
    with pytest.raises(hs.InputError, match="needs 32,080,000 terms, past the limit"):
        hs.to_qubo(model)
