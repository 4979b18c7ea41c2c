from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

import hopsolve as hs
from hopsolve.core.options import validate_options
from hopsolve.core.warm_start import convert_warm_start
from hopsolve.v1 import options_pb2
from hopsolve.v1.codec.options import decode_options
from support import make_random_tsp

MODEL = hs.QuadraticModel(
    dict.fromkeys(["bit", "count", "debt", "spin", "fixed"], 1),
    bounds={"count": (2, 9), "debt": (-5, 5)},
    spins=["spin"],
    clamped={"fixed": 1},
)


def convert_values(problem, warm_start):
    options = validate_options({"warm_start": warm_start})
    return convert_warm_start(problem, options.warm_start).tolist()


@pytest.mark.parametrize("container", [dict, pd.Series])
def test_partial_values_are_completed(container):
    values = container({"dropped": 1, "bit": 1, "fixed": 0})
    assert convert_values(MODEL, values) == [1, 2, 0, -1, 1]


def test_request_may_name_its_values():
    message = options_pb2.SolveOptions(warm_start_values={"debt": -3})
    assert convert_values(MODEL, decode_options(message).warm_start) == [0, 2, -3, -1, 1]
    message.warm_start.append(1)
    with pytest.raises(hs.InputError, match="cannot be combined"):
        decode_options(message)


@pytest.mark.parametrize(
    ("problem", "warm_start", "message"),
    [
        (MODEL, {"bits": 1}, "none of these variables, such as 'bits'. Did you mean 'bit'"),
        (MODEL, {"bit": 2}, "'bit' must be 0 or 1"),
        (MODEL, {"count": 2.5}, "'count' must be an integer from 2 to 9"),
        (MODEL, {"bit": np.nan}, "'bit' must be 0 or 1"),
        (MODEL, {"bit": "yes"}, ""),
        (MODEL, [0, 2], "has 2 values for 5 variables"),
        (make_random_tsp(4), {0: 1}, "must be a list"),
    ],
)
def test_invalid_warm_start_is_rejected(problem, warm_start, message):
    with pytest.raises(hs.InputError, match=f"warm_start: .*{message}"):
        convert_values(problem, warm_start)


def create_roster(size, absent=()):
    """Return an assignment of people to days in which every permutation is equally good."""
    shifts = [(p, d) for p in range(size) for d in range(size) if (p, d) not in absent]
    constraints = {
        f"{name}_{index}": hs.Constraint.one_hot([one for one in shifts if one[axis] == index])
        for axis, name in enumerate(("person", "day"))
        for index in range(size)
    }
    return hs.QuadraticModel(constraints=constraints)


@pytest.mark.parametrize("network", [None, "spin", "boltzmann"])
@pytest.mark.parametrize("interface", ["local", "cluster", "server"])
def test_infeasible_start_is_repaired(request, network, interface):
    size = 20
    yesterday = {(person, person): 1 for person in range(size)}
    today = create_roster(size, absent=[(0, 0)])
    options = {"warm_start": yesterday, "network": network, "seed": 1, "threads": 1}
    if interface == "server":
        result = request.getfixturevalue("client").solve(today, **options)
    else:
        with ThreadPoolExecutor(1) as executor:
            executor = executor if interface == "cluster" else None
            result = hs.solve(today, executor=executor, **options)
    assert result.found_by in ("network", "polish")
    assert today.objective(result.labels) == 0
    assert sum(result.labels.get(shift, 0) for shift in yesterday) >= size / 2
