"""Problems to and from their messages: the one dispatch on the problem kind."""

from typing import Any

from hopsolve.common.errors import InputError
from hopsolve.problems.base import Problem
from hopsolve.v1 import problem_pb2
from hopsolve.v1.codec import binary, qap, tours
from hopsolve.v1.codec.base import MessageSize, ProblemCodec
from hopsolve.v1.codec.fields import prefix_error_parameter

# By `Problem.kind`, which is also the name of the field in the Problem message.
PROBLEM_CODECS: dict[str, ProblemCodec[Any, Any]] = {
    "tsp": tours.TSP_CODEC,
    "qubo": binary.QUBO_CODEC,
    "ising": binary.ISING_CODEC,
    "max_cut": binary.MAX_CUT_CODEC,
    "qap": qap.QAP_CODEC,
    "model": binary.MODEL_CODEC,
}


def get_problem_kind(message: problem_pb2.Problem) -> str:
    if (kind := message.WhichOneof("kind")) is None:
        raise InputError(f"is missing; set one of {', '.join(PROBLEM_CODECS)}", "problem")
    return kind


def encode_problem(problem: Problem, message: problem_pb2.Problem) -> None:
    """Fill `message` in place. Labels and a graph's edges are not sent."""
    PROBLEM_CODECS[problem.kind].encode(problem, getattr(message, problem.kind))


def decode_problem(message: problem_pb2.Problem) -> Problem:
    kind = get_problem_kind(message)
    with prefix_error_parameter(f"problem.{kind}", labels="problem.labels"):
        return PROBLEM_CODECS[kind].decode(getattr(message, kind), message.labels or None)


def measure_problem(message: problem_pb2.Problem) -> MessageSize:
    kind = get_problem_kind(message)
    size = PROBLEM_CODECS[kind].measure(getattr(message, kind))
    return size._replace(object_count=size.object_count + len(message.labels))
