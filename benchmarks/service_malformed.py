"""Send a server seeded malformed requests, and count the statuses that come back.

Usage: python benchmarks/service_malformed.py [COUNT [SEED]]

Valid requests are damaged in their bytes or in their fields. Some damage leaves a valid request;
those are counted apart, and more are sent until COUNT have been rejected. Bytes that do not parse
must never be accepted.
"""

import json
import math
import random
import struct
import sys
from collections import Counter
from typing import Any

import grpc
from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.json_format import ParseDict
from google.protobuf.message import DecodeError, Message
from google.protobuf.message_factory import GetMessageClass
from service_support import make_random_tsp, start_temporary_server

from hopsolve.v1 import solver_pb2
from hopsolve_client import Client

SERVICE = solver_pb2.DESCRIPTOR.services_by_name["SolverService"]
CLIENT_ERRORS = {"INVALID_ARGUMENT", "NOT_FOUND", "ALREADY_EXISTS"}
POINTS = [{"x": k * k % 7, "y": k} for k in range(5)]
ROWS = [{"values": [0, 1, 2]}, {"values": [1, 0, 3]}, {"values": [2, 3, 0]}]
EDGES = [{"a": k, "b": k + 1, "weight": k + 1} for k in range(3)]
QUADRATIC = {"size": 3, "terms": {"rows": [0, 0, 1], "columns": [0, 1, 2], "values": [-1, 3, -2]}}
ONE_HOT = {"name": "one", "variables": [0, 1, 2], "limit": 1}
PROBLEMS: list[dict[str, Any]] = [
    {"tsp": {"points": POINTS}, "labels": [*"abcde"]},
    {"tsp": {"points": POINTS, "metric": "GEO", "start": 1, "fixed_edges": [{"a": 0, "b": 2}]}},
    {"tsp": {"matrix": {"rows": ROWS}}},
    {"tsp": {"coordinates": {"columns": 2, "float64": "A" * 64}}},
    {"tsp": {"graph": {"size": 4, "roads": EDGES}}},
    {"qubo": QUADRATIC | {"clamped": {"0": 1}}, "labels": [*"abc"]},
    {"ising": QUADRATIC},
    {"max_cut": {"size": 3, "terms": {"rows": [0, 1], "columns": [1, 2], "values": [1, 2]}}},
    {"qap": {"flow": {"rows": ROWS}, "distance": {"rows": ROWS}, "fixed": {"0": 1}}},
    {"model": {"objective": QUADRATIC, "constraints": [ONE_HOT]}},
]
STATES = [
    {"rows": [{"values": [1, -1, 1, 1]}, {"values": [1, 1, -1, 1]}]},
    {"columns": 4, "int8": "Af8BAQ=="},
]
RECALLS: list[dict[str, Any]] = [
    {},
    {"rule": "storkey", "permutation": [3, 2, 1, 0]},
    {"complex": True},
]
NETWORKS = {"tsp": ["edge", "hopfield_tank"], "qap": ["permutation", "hopfield_tank"]}
DOUBLES = [math.nan, math.inf, -math.inf, -1.0, 0.0, 0.5, 1e-320, 1e99, 1e308, -1e308]
INTEGERS = [0, 1, 2, 3, 7, 300, 2**31 - 1, 2**32 - 1, 2**63 - 1, 2**64 - 1, -1, -(2**31), -(2**63)]
TEXTS = ["", "a", "\0", "\n\x1b[2J", "' OR 1=1 --", "../..", "%s{0}", "٣", "🙂" * 5000, "9" * 30]
TEXTS += ["EUC_3D", "latlon", "classic", "sync", "random", "projection", "perceptron", "<="]


def choose_extreme_value(rng: random.Random, field: FieldDescriptor) -> object:
    if field.type == field.TYPE_BYTES:
        numbers = rng.choices(DOUBLES, k=rng.randrange(10))
        return rng.choice(
            [rng.randbytes(rng.randrange(80)), struct.pack(f"{len(numbers)}d", *numbers)]
        )
    choices: Any = {field.TYPE_DOUBLE: DOUBLES, field.TYPE_STRING: TEXTS, field.TYPE_BOOL: [True]}
    return rng.choice(choices.get(field.type, INTEGERS))


def damage_field(rng: random.Random, message: Any) -> None:
    """Descend to a field, usually one that is set, and clear it or set an extreme value."""
    if not (
        fields := [field for field, _ in message.ListFields()] * 4 + [*message.DESCRIPTOR.fields]
    ):
        return
    field = rng.choice(fields)
    value = getattr(message, field.name)
    try:
        if rng.random() < 0.05:
            message.ClearField(field.name)
        elif field.message_type and field.message_type.GetOptions().map_entry:
            key, item = (choose_extreme_value(rng, part) for part in field.message_type.fields)
            value[key] = item
        elif field.message_type and field.is_repeated:
            damage_field(rng, rng.choice(value) if value and rng.random() < 0.7 else value.add())
        elif field.message_type:
            damage_field(rng, value)
        elif field.is_repeated:
            index = rng.randint(0, len(value))
            value[index : index + rng.randrange(2)] = [choose_extreme_value(rng, field)]
        else:
            setattr(message, field.name, choose_extreme_value(rng, field))
    except ValueError:  # out of range for the field's type
        damage_field(rng, message)


def damage_request(rng: random.Random, request: Message) -> bytes:
    if rng.random() < 0.7:
        for _ in range(rng.randint(1, 4)):
            damage_field(rng, request)
        return request.SerializeToString()
    data = request.SerializeToString()
    index = rng.randint(0, len(data))
    noise = rng.randbytes(rng.randint(1, 8))
    return rng.choice(
        [data[:index], noise * 9, data[:index] + noise + data[index + rng.randrange(9) :]]
    )


def is_parsable(kind: type[Message], data: bytes) -> bool:
    try:
        kind.FromString(data)
    except DecodeError:
        return False
    return True


def make_valid_fields(rng: random.Random) -> dict[str, Any]:
    """Return valid fields for every request type at once."""
    problem = rng.choice(PROBLEMS)
    network = rng.choice(NETWORKS.get(next(iter(problem)), ["spin", "boltzmann"]))
    options = {"restarts": 1, "network": {network: {}}}
    recall = rng.choice(RECALLS) | {"patterns": rng.choice(STATES), "probes": rng.choice(STATES)}
    return {"problem": problem, "options": options, "id": "0" * 16} | recall


def main(rejection_count: int = 10_000, seed: int = 0) -> None:
    rng = random.Random(seed)
    statuses = Counter[str]()
    faults = []
    weights = [
        8 if {"problem", "probes"} & {*m.input_type.fields_by_name} else 1 for m in SERVICE.methods
    ]
    with (
        start_temporary_server("--workers", 1, "--max-seconds", 0.05) as (_, address),
        grpc.insecure_channel(address) as channel,
        Client(address) as client,
    ):
        while statuses.total() - statuses["OK"] < rejection_count:
            [method] = rng.choices(SERVICE.methods, weights)
            kind = GetMessageClass(method.input_type)
            data = damage_request(
                rng, ParseDict(make_valid_fields(rng), kind(), ignore_unknown_fields=True)
            )
            call: Any = channel.unary_stream(f"/{SERVICE.full_name}/{method.name}")
            try:
                [*call(data, timeout=60)]
                status, details = "OK", ""
            except grpc.RpcError as error:
                status, details = error.code().name, error.details() or ""
            statuses[status] += 1
            if not (status in CLIENT_ERRORS or (status == "OK" and is_parsable(kind, data))):
                faults.append([method.name, status, details, data.hex()[:2000]])
        still_solves = client.solve(make_random_tsp(5)).solution is not None
    report = {"still valid": statuses.pop("OK", 0), "rejected": statuses, "faults": faults}
    print(json.dumps(report | {"still solves": still_solves}, indent=1))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
