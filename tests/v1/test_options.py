from dataclasses import fields

import pytest

from hopsolve.core.network_settings import NETWORKS
from hopsolve.core.options import Options, validate_options
from hopsolve.v1 import options_pb2, problem_pb2
from hopsolve.v1.codec.options import decode_options, encode_options
from hopsolve.v1.codec.problems import PROBLEM_CODECS


def round_trip_options(options):
    payload = encode_options(options).SerializeToString()
    return decode_options(options_pb2.SolveOptions.FromString(payload))


def test_proto_has_exactly_the_options():
    expected = {field.name for field in fields(Options)} | {"warm_start_values"}
    assert set(options_pb2.SolveOptions.DESCRIPTOR.fields_by_name) == expected


@pytest.mark.parametrize("name", NETWORKS)
def test_proto_has_exactly_the_settings_of_each_network(name):
    message = options_pb2.Network.DESCRIPTOR.fields_by_name[name.replace("-", "_")].message_type
    assert set(message.fields_by_name) == {field.name.lower() for field in fields(NETWORKS[name])}
    options = validate_options({"network": name})
    assert round_trip_options(options) == options


def test_each_problem_kind_of_the_proto_has_a_codec():
    kinds = problem_pb2.Problem.DESCRIPTOR.oneofs_by_name["kind"].fields
    assert set(PROBLEM_CODECS) == {field.name for field in kinds}


@pytest.mark.parametrize(
    "values",
    [
        {},
        {"seed": 0, "target": 0.0, "polish": False},
        {"time_limit": 1.5, "restarts": 3, "threads": 2, "seed": 2**64 - 1, "samples": 4},
        {"warm_start": [-1, 1], "prove": True, "compare": True, "baselines": ["cpsat", "lkh"]},
    ],
)
def test_options_round_trip(values):
    options = validate_options(values)
    assert round_trip_options(options) == options
