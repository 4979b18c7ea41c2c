import math

import pytest

import hopsolve as hs
from hopsolve.benchmarking.fingerprint import compute_fingerprint
from hopsolve.v1 import problem_pb2
from hopsolve.v1.codec.problems import decode_problem, encode_problem
from random_models import generate_case


@pytest.mark.parametrize("seed", range(30))
def test_model_survives_round_trip(seed):
    case = generate_case(seed)
    message = problem_pb2.Problem(labels=case.model.labels)
    encode_problem(case.model, message)
    decoded = decode_problem(problem_pb2.Problem.FromString(message.SerializeToString()))
    assert compute_fingerprint(decoded) == compute_fingerprint(case.model)
    assert decoded.is_integral == case.model.is_integral
    for state, expected in list(case.costs.items())[::7]:
        assert decoded.compute_cost(state) == pytest.approx(expected, abs=1e-9)


def build_message(**fields):
    objective = {"size": 2, "terms": {"rows": [0], "columns": [0], "values": [3]}}
    return problem_pb2.Problem(model={"objective": objective, **fields})


def test_plain_lists_state_squares_ranges_and_penalties():
    pair = {"rows": [0], "columns": [1], "values": [1]}
    row = {"name": "c", "relation": "between", "limit": 1, "upper_limit": 4, "quadratic": pair}
    model = decode_problem(
        build_message(
            upper_bounds=[9, 9],
            quadratic={"rows": [1], "columns": [1], "values": [10]},
            constraints=[row | {"penalty": 100}],
        )
    )
    assert model.objective([2, 3]) == 6 + 90 + 200


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"upper_bounds": [9]}, "model.upper_bounds: must be empty, or"),
        ({"lower_bounds": [2, 0]}, "model.lower_bounds: the variable 0 has the bounds 2 and 1"),
        ({"spins": [2]}, "model.spins: 2 is not a position"),
        ({"constraints": [{"name": "c", "upper_limit": 1}]}, "only to the relation 'between'"),
        ({"constraints": [{"name": "c", "penalty": math.nan}]}, "that of 'c' is nan"),
        (
            {"constraints": [{"name": "c", "quadratic": {"rows": [0]}}]},
            r"constraints\[0\].quadratic: has 1 rows, 0 columns",
        ),
    ],
)
def test_invalid_field_is_named(fields, message):
    with pytest.raises(hs.InputError, match=message):
        decode_problem(build_message(**fields))


def test_fingerprint_depends_on_every_part_of_a_model_but_its_order():
    def compute_value(labels="abc", upper=5, pair=("a", "b"), **penalties):
        constraints = {"c": hs.Constraint(["a"], "<=", 2, {pair: 1, ("c", "c"): 2}, **penalties)}
        bounds = {"a": (0, upper), "c": (0, 2)}
        model = hs.QuadraticModel({"a": 1}, None, constraints, bounds=bounds, labels=labels)
        return compute_fingerprint(model)

    variants = [{}, {"upper": 6}, {"pair": ("a", "c")}, {"penalty": 1}, {"square_penalty": 1}]
    assert len({compute_value(**variant) for variant in variants}) == len(variants)
    assert compute_value(labels="cab") == compute_value()
