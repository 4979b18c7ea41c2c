"""What the wire contract needs of each problem kind."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from hopsolve.problems.base import Problem
from hopsolve.v1.jobs_pb2 import Naming

Labels = Sequence[str] | None


class MessageSize(NamedTuple):
    """The size of an encoded problem, read without decoding it."""

    size: int  # cities, variables or locations
    entry_count: int = 0  # distances in a tour's matrix, or terms and constraint coefficients
    object_count: int = 0  # small messages, each of which becomes Python objects


@dataclass(frozen=True, kw_only=True)
class ProblemCodec[P: Problem, M]:
    """The conversions between problems of class P and messages of class M.

    Attributes:
        encode: Fills the message in place, which avoids a copy of large tables.
        decode: Builds the problem, with the request's labels if it has any.
        measure: Returns the size of any message, even one that `decode` rejects.
        encode_solution_labels: Returns the Result message's fields for `Result.labels`.
        encode_naming: Adds the names that a job stores besides the problem's labels.
    """

    encode: Callable[[P, M], None]
    decode: Callable[[M, Labels], P]
    measure: Callable[[M], MessageSize]
    encode_solution_labels: Callable[[Any], dict[str, Any]]
    encode_naming: Callable[[P, Naming], None] | None = None


def zero_if_above(size: int, maximum: int) -> int:
    """Ignore a declared size above the library's limit: decoding rejects it with a better hint."""
    return size if size <= maximum else 0
