"""The entries of a batch's response, which include the problems that were not searched."""

from hopsolve.core.batch import create_unsolved_result
from hopsolve.core.network_settings import Network
from hopsolve.core.options import Options
from hopsolve.core.result import Result
from hopsolve.problems.base import Problem
from hopsolve.v1 import result_pb2
from hopsolve.v1.codec.fields import decode_enum, encode_enum
from hopsolve.v1.codec.results import ResultDecoder


def encode_unsolved_result(result: Result) -> result_pb2.Result:
    """Encode a Result of `create_unsolved_result`. It is recognised by its missing network."""
    return result_pb2.Result(
        status=encode_enum("status", result.status),
        stopped_by=encode_enum("stopped_by", result.stopped_by),
        message=result.message,
    )


def decode_batch_result(
    message: result_pb2.Result, problem: Problem, options: Options, networks: dict[bytes, Network]
) -> Result:
    if message.HasField("network"):
        return ResultDecoder(problem, networks).decode_result(message, message.trace)
    stopped_by = decode_enum(message, "stopped_by")
    return create_unsolved_result(problem, options, stopped_by, message.message)
