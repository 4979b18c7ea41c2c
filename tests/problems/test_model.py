import math
import pickle
from itertools import combinations

import numpy as np
import pandas as pd
import pytest

import hopsolve as hs
from hopsolve import Constraint
from hopsolve.problems.weights import derive_constraint_weights


def make_packing_model():
    return hs.QuadraticModel(
        {"tent": 5, "stove": 4, "book": 3},
        {("tent", "stove"): 2},
        {
            "load": Constraint({"tent": 4, "stove": 3, "book": 2}, "<=", 6),
            "one luxury": Constraint.one_hot(["book", "radio"]),
        },
        sense="maximize",
        name="camping",
    )


def test_result_reports_each_constraint():
    result = hs.solve(make_packing_model(), seed=1)
    assert result.labels == {"tent": 1, "stove": 0, "book": 1, "radio": 0}
    assert result.energy == {"objective": -8, "load": 0, "one luxury": 0}
    assert result.violations == {"load": 0, "one luxury": 0}
    assert result.network.weights.keys() == {"load", "one luxury"}


@pytest.mark.parametrize("network_class", [hs.SpinNetwork, hs.BoltzmannMachine])
def test_user_weight_is_kept_and_infeasible_state_is_rejected(network_class):
    network = network_class(weights={"load": 0.5})
    result = hs.solve(make_packing_model(), network=network, restarts=16, seed=1)
    assert result.status == "no_solution"
    assert result.solution is None
    assert result.valid_restarts == 0
    assert result.network.weights["load"] == 0.5
    assert result.violations == {"load": 1, "one luxury": 0}
    assert result.energy == {"objective": -11, "load": 0.5, "one luxury": 0}
    assert "'load'" in result.message


def test_derived_weights_increase_while_violated():
    odd_cycle = {f"{a}{b}": Constraint.one_hot([a, b]) for a, b in combinations("abc", 2)}
    model = hs.QuadraticModel({"a": 1}, None, odd_cycle | {"slack": Constraint(["d"], "<=", 1)})
    result = hs.solve(model, network="spin", seed=1)
    assert result.status == "infeasible"
    assert sum(result.violations.values()) == 1
    initial = dict(zip(model.constraint_names, derive_constraint_weights(model, {}), strict=True))
    assert max(result.network.weights[name] / initial[name] for name in odd_cycle) > 1
    assert result.network.weights["slack"] == initial["slack"]
    assert hs.solve(model, prove=True).status == "infeasible"


def test_unsatisfiable_constraint_is_named():
    constraints = {"both": Constraint(["a", "b"], ">=", 2)}
    model = hs.QuadraticModel(constraints=constraints, clamped={"a": 0})
    reason = model.find_infeasibility_reason()
    assert "'both' has the limit 2, but its sum lies from 0 to 1" in reason


@pytest.mark.parametrize(
    ("coefficients", "relation", "limit", "state", "expected"),
    [
        ([0.1, 0.2], "<=", 0.3, [1, 1], True),
        ([0.1, 0.2], "<=", 0.2999999, [1, 1], False),
        ([0.1, 0.2], "==", 0.3000000001, [1, 1], False),
        ([0.166666666667] * 6, "==", 1, [1] * 6, True),
        ([0.333333333333] * 3, ">=", 1, [1] * 3, True),
        ([1e9 / 6] * 5 + [166666666.667], "==", 1e9, [1] * 6, True),
        (np.full(6, 1 / 6, np.float32), "==", 1, [1] * 6, True),
        ([0.1, 0.6], "<=", np.float32(0.7), [1, 1], True),
        ([10**14, 1], "<=", 10**14, [1, 1], False),
        ([1, 1, -1e12], "<=", 1.5, [1, 1, 0], False),
        ([0.5, 0.5001, -1e12 - 0.5], "<=", 1, [1, 1, 0], False),
        ([1, 1, 1e12], "<=", 1e12 + 1.5, [1, 1, 1], False),
        ([0.01, 1e15, -1e15], "<=", 0, [1, 1, 1], False),
        ([0.01, 1e15, -1e15], "==", 0.01, [1, 1, 1], True),
    ],
)
def test_feasibility_tolerance(coefficients, relation, limit, state, expected):
    constraints = {"c": Constraint(dict(enumerate(coefficients)), relation, limit)}
    model = hs.QuadraticModel(constraints=constraints, clamped=dict(enumerate(state)))
    assert (model.objective(state) < math.inf) == expected
    assert (model.violations(state)["c"] == 0) == expected
    if expected:
        assert model.find_infeasibility_reason() is None


def test_float32_tolerance_reaches_server(client):
    weights = dict(enumerate(np.full(6, 1 / 6, np.float32)))
    model = hs.QuadraticModel([1] * 6, None, {"mean": Constraint(weights, "==", 1)})
    assert client.solve(model, prove=True).objective == 6


def test_series_is_read_as_mapping():
    assert Constraint(pd.Series({"a": 3, "b": 2}), "<=", 4).terms == {"a": 3, "b": 2}
    assert Constraint(pd.Series(["a", "b"]), "<=", 1).terms == {"a": 1, "b": 1}
    assert Constraint.one_hot(pd.Series([7, 9])).terms == {7: 1, 9: 1}


@pytest.mark.parametrize("linear", [{"a": 1, "b": 1}, {"a": 1}])
def test_pair_of_variables_is_rejected_as_key(linear):
    constraints = {"c": Constraint({("a", "b"): 1}, "<=", 0), "d": Constraint(["b"], "<=", 1)}
    with pytest.raises(hs.InputError, match=r"\('a', 'b'\) is a tuple of variables.*labels="):
        hs.QuadraticModel(linear, None, constraints)
    assert hs.QuadraticModel(linear, None, constraints, labels=["a", "b", ("a", "b")]).size == 3
    assert hs.QuadraticModel(linear | {("a", "b"): 0}, None, constraints).size == 3


def test_indexed_variables_are_not_products():
    bin_costs = {0: 1, 1: 1}
    constraints = {f"item {i}": Constraint.one_hot([(i, 0), (i, 1)]) for i in range(3)}
    assert hs.QuadraticModel(bin_costs, None, constraints).size == 8


def test_strip_metadata_removes_user_text():
    model = make_packing_model()
    stripped = model.strip_metadata()
    serialized = pickle.dumps(stripped)
    assert not [text for text in (b"tent", b"luxury", b"camping") if text in serialized]
    assert stripped.objective([1, 0, 1, 0]) == 8
    assert stripped.violations([1, 1, 1, 0]) == {"0": 3, "1": 0}
    assert model.constraint_names == ("load", "one luxury")


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Constraint(["a"], "<", 1), "relation: '<' is not one of"),
        (
            lambda: Constraint([3, 2, 1, 2], "<=", 4),
            "the variable 2 is listed 2 times.* pass a dict",
        ),
        (lambda: Constraint([0.5, 0.2], "<=", 4), "0.5 is not a variable.* pass a dict"),
        (lambda: Constraint([["a", 2]], "<=", 4), "is not a variable"),
        (lambda: Constraint(pd.Series([1, 2], index=["a", "a"]), "<=", 4), "'a' is listed 2 times"),
        (lambda: Constraint(pd.DataFrame({"a": [1]}), "<=", 4), "terms: must be a dict or a list"),
        (lambda: Constraint("ab", "<=", 1), "terms: must be a dict or a list"),
        (lambda: hs.QuadraticModel(constraints=[Constraint(["a"], "=", 1)]), "must be a dict from"),
        (lambda: hs.QuadraticModel(constraints={"c": (["a"], "=", 1)}), "'c' is not a hopsolve"),
        (
            lambda: hs.QuadraticModel(constraints={"c": Constraint({"a": math.nan}, "=", 1)}),
            "'c' holds nan",
        ),
        (lambda: hs.QuadraticModel(constraints={"objective": Constraint.one_hot([1])}), "is taken"),
        (lambda: hs.QuadraticModel([1], None, {"c": Constraint.one_hot([1])}), "no variable 1"),
        (
            lambda: hs.SpinNetwork(weights={"c": -1}),
            "weights: require a name and a number",
        ),
    ],
)
def test_invalid_input_names_parameter(build, message):
    with pytest.raises(hs.InputError, match=message):
        build()
