import subprocess
import sys
import warnings
from threading import Event

import numpy as np
import pytest
from google.protobuf import json_format

from hopsolve import InputError
from hopsolve.memory import Cancelled, recall
from hopsolve.v1.codec.recall import decode_recall, encode_recall
from hopsolve.v1.recall_pb2 import RecallRequest, RecallResponse
from hopsolve_server.workers.recall import execute_recall

SIGNS = np.random.default_rng(0).choice([-1, 1], (4, 9, 4, 6))
ONE_ROW = {"rows": [{"values": [1, -1, 1]}]}


def recall_through_messages(patterns, probes, **options):
    request = RecallRequest.FromString(
        encode_recall(patterns, probes, **options).SerializeToString()
    )
    response = RecallResponse.FromString(execute_recall(request).SerializeToString())
    return decode_recall(response, patterns, probes)


@pytest.mark.parametrize(
    ("patterns", "probes", "options"),
    [
        ([1, -1, 1], [0, 0, 1], {}),
        ([[1] * 4, [-1] * 4], [[1, 1, -1, -1]], {"mode": "sync"}),
        (SIGNS[0], SIGNS[1], {"order": "random", "seed": 0, "threads": 200}),
        (SIGNS[0] > 0, SIGNS[1, 0] > 0, {"rule": "storkey", "max_steps": 1}),
        (SIGNS[0].clip(0), SIGNS[1].clip(0), {"rule": "perceptron", "order": range(23, -1, -1)}),
        (SIGNS[0] + 1j * SIGNS[1], SIGNS[2] + 1j * SIGNS[3].clip(0), {"rule": "projection"}),
        (SIGNS[0], SIGNS[1, :0], {}),
    ],
)
def test_remote_recall_equals_local_recall(patterns, probes, options):
    outcomes = []
    for recall_function in recall, recall_through_messages:
        with warnings.catch_warnings(record=True, action="always") as caught:
            fields = vars(recall_function(patterns, probes, **options))
        described = {
            k: (type(v), np.asarray(v).dtype, np.asarray(v).tolist()) for k, v in fields.items()
        }
        outcomes.append((described, [str(warning.message) for warning in caught]))
    assert outcomes[0] == outcomes[1]


def send_json_request(**fields):
    request = json_format.ParseDict(
        {"patterns": ONE_ROW, "probes": ONE_ROW} | fields, RecallRequest()
    )
    return json_format.MessageToDict(execute_recall(request))


def test_json_rows_request_gets_rows_response():
    bits = {"rows": [{"values": [1, 1, 1, 0, 0]}]}
    assert send_json_request(patterns=bits, probes={"rows": [{"values": [1, 1, 0, 0, 0]}]}) == {
        "states": bits,
        "converged": [True],
        "cycle": [0],
        "steps": [1],
        "energy": {"rows": [{"values": [-2, -10]}]},
    }


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"patterns": {}}, "patterns: needs rows"),
        ({"probes": {"columns": 3, "int8": "AQE="}}, "probes: needs rows"),
        ({"probes": ONE_ROW | {"int8": "AQEB"}}, "probes: has both"),
        ({"probes": {"rows": [{"values": [1]}]}}, "probes: a row has 1 values"),
        ({"probes": {"rows": [{"values": [1, 1, 1]}, {}]}}, "probes: row 1 has 0"),
        ({"probes": {"rows": [{"values": [1, 257, 1]}]}}, r"probes: the value at \[0, 1\] is 257"),
        ({"patterns": {"columns": 3, "int8": "AQIB"}}, r"patterns: the value at \[0, 1\] is 2"),
        ({"patterns": {"columns": 3}}, "patterns: must hold at least one"),
        ({"complex": True}, "patterns: 3 values are not pairs"),
        ({"rule": "hebb"}, "rule: "),
        ({"mode": "both"}, "mode: "),
        ({"permutation": [0, 1, 1]}, "permutation: must list"),
        ({"permutation": [0, 1, 2], "order": "random"}, "permutation: give either"),
        ({"max_steps": 1001}, "max_steps: must be from 1 to 1,000"),
        ({"threads": 0}, "threads: "),
    ],
)
def test_bad_requests_name_the_field(fields, message):
    with pytest.raises(InputError, match=message):
        send_json_request(**fields)


@pytest.mark.parametrize(
    ("patterns", "probes", "message"),
    [
        ((2**15 + 1, 1), (1, 1), "patterns: .* over the limits"),
        ((2000, 2000), (1, 2000), "the work"),
    ],
)
def test_oversized_request_is_rejected(patterns, probes, message):
    with pytest.raises(InputError, match=message):
        execute_recall(encode_recall(np.ones(patterns, bool), np.ones(probes, bool)))


def test_cancel_event_stops_running_recall():
    class SetOnFourthPoll(Event):
        poll_count = 0

        def is_set(self):
            self.poll_count += 1
            return self.poll_count >= 4

    patterns = np.random.default_rng(0).choice([-1, 1], (250, 600))
    with pytest.raises(Cancelled):
        execute_recall(encode_recall(patterns[:150], patterns[150:]), SetOnFourthPoll())


def test_client_codec_imports_neither_numba_nor_ortools():
    script = """
import sys
from hopsolve.v1.codec.recall import *
encode_recall([1, -1], [1, 0])
reply = RecallResponse(states={"columns": 2, "int8": bytes([1, 255])}, converged=[True],
                       cycle=[0], steps=[0], energy={"rows": [{"values": [0]}]})
print(decode_recall(reply, [1, -1], [1, 0]).state, {"numba", "ortools"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[ 1 -1] set()\n"
