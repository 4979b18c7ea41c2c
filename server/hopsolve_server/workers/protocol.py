"""The frames between the server and a worker: a kind, a length, and a payload of that length."""

import struct
from enum import IntEnum, auto
from typing import NamedTuple

HEADER = struct.Struct("<BQ")


class FrameKind(IntEnum):
    # To a worker: a request, exactly as the client sent it.
    SOLVE = auto()
    STREAM_SOLVE = auto()
    SOLVE_BATCH = auto()
    CHECK_JOB = auto()
    RUN_JOB = auto()
    RECALL = auto()
    # To a worker: the Result that the next job resumes from, and the order to stop.
    CHECKPOINT = auto()
    CANCEL = auto()
    # From a worker. Each of the last four ends a request.
    READY = auto()
    PROGRESS = auto()
    RESPONSE = auto()
    INVALID = auto()
    STOPPED = auto()  # without a result
    FAILED = auto()


class Frame(NamedTuple):
    kind: FrameKind
    payload: bytes = b""
