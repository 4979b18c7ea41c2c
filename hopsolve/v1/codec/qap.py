"""Quadratic assignment problems to and from their messages."""

from collections.abc import Mapping
from typing import Any

from numpy.typing import NDArray

from hopsolve.common.arrays import to_int_if_exact
from hopsolve.problems.labels import Label
from hopsolve.problems.qap import FREE, QAP
from hopsolve.v1 import jobs_pb2, problem_pb2
from hopsolve.v1.codec.base import Labels, MessageSize, ProblemCodec
from hopsolve.v1.codec.fields import count_table_rows, decode_table, encode_table
from hopsolve.v1.codec.names import encode_names


def encode_qap(problem: QAP, message: problem_pb2.Qap) -> None:
    encode_table(problem.flow, message.flow)
    encode_table(problem.distance, message.distance)
    if problem.linear.any():
        encode_table(problem.linear, message.linear)
    for facility, location in enumerate(problem.fixed.tolist()):
        if location != FREE:
            message.fixed[facility] = location
    message.maximize = problem.sense == "maximize"


def decode_qap(message: problem_pb2.Qap, labels: Labels) -> QAP:
    def decode_matrix(field: str) -> NDArray[Any]:
        table = getattr(message, field)
        matrix = decode_table(table, field)
        return to_int_if_exact(matrix) if table.rows else matrix

    return QAP(
        decode_matrix("flow"),
        decode_matrix("distance"),
        decode_matrix("linear") if message.HasField("linear") else None,
        fixed=dict(message.fixed),
        sense="maximize" if message.maximize else "minimize",
        labels=labels,
        locations=message.locations or None,
    )


def measure_qap(message: problem_pb2.Qap) -> MessageSize:
    return MessageSize(max(count_table_rows(message.flow), count_table_rows(message.distance)))


def encode_assignment_labels(locations: Mapping[Label, Label]) -> dict[str, Any]:
    return {"locations": {str(facility): str(location) for facility, location in locations.items()}}


def encode_location_names(problem: QAP, naming: jobs_pb2.Naming) -> None:
    naming.locations_json = encode_names(problem.locations)


QAP_CODEC = ProblemCodec(
    encode=encode_qap,
    decode=decode_qap,
    measure=measure_qap,
    encode_solution_labels=encode_assignment_labels,
    encode_naming=encode_location_names,
)
