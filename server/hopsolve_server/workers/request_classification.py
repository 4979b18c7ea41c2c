"""Classify requests as short. Those may use the spare worker, and never wait for a cluster."""

from hopsolve.v1 import options_pb2, solver_pb2
from hopsolve.v1.codec.fields import decode_duration
from hopsolve_server.errors import parse_request
from hopsolve_server.workers.protocol import FrameKind

MAX_SHORT_SECONDS = 4.0
MAX_SHORT_BYTES = 2**18
FAST_SOLVE_SECONDS = 0.01  # assumed per problem of a batch without a time limit
DEFAULT_SOLVE_SECONDS = 0.1


def is_short_request(kind: FrameKind, payload: bytes) -> bool:
    if kind == FrameKind.CHECK_JOB:
        return True
    if kind == FrameKind.RUN_JOB or len(payload) > MAX_SHORT_BYTES:
        return False
    if kind == FrameKind.RECALL:
        return True
    if kind == FrameKind.SOLVE_BATCH:
        batch = parse_request(solver_pb2.SolveBatchRequest, payload)
        return are_short_solves(batch.options, len(batch.problems))
    return are_short_solves(parse_request(solver_pb2.SolveRequest, payload).options, 1)


def are_short_solves(options: options_pb2.SolveOptions, solve_count: int) -> bool:
    has_baselines = options.compare or options.baselines
    seconds = decode_duration(options.time_limit)
    if not seconds and solve_count > 1:
        seconds = FAST_SOLVE_SECONDS if options.effort == "fast" else DEFAULT_SOLVE_SECONDS
    return seconds * solve_count < MAX_SHORT_SECONDS and not has_baselines
