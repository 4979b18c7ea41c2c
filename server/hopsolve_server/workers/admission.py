"""Check a request against the server's limits, before its problem is decoded."""

import math

from hopsolve.common.errors import InputError
from hopsolve.core.options import Options
from hopsolve.v1.codec.problems import get_problem_kind, measure_problem
from hopsolve.v1.problem_pb2 import Problem
from hopsolve.v1.recall_pb2 import RecallRequest
from hopsolve_server.config import MIB, RECALL, Limits
from hopsolve_server.workers.memory_estimate import (
    BASE_BYTES,
    BYTES_PER_REQUEST_BYTE,
    estimate_recall_bytes,
    estimate_solve_bytes,
    get_states_shape,
    select_network,
)

BYTES_PER_BATCH_ITEM = 2000  # its Problem and Result messages, without their repeated fields


def check_time_limit(options: Options, limits: Limits) -> None:
    if (options.time_limit or 0) > limits.max_seconds:
        reason = f"this server allows at most {limits.max_seconds:g} s (its --max-seconds)"
        raise InputError(reason, "options.time_limit")


def check_batch(problem_count: int, options: Options, request_bytes: int, limits: Limits) -> None:
    """Check what does not depend on any one problem."""
    check_time_limit(options, limits)
    estimate = BASE_BYTES + BYTES_PER_REQUEST_BYTE * request_bytes
    estimate += BYTES_PER_BATCH_ITEM * problem_count
    check_memory(estimate, "Fewer problems", "problems", limits)


def check_solve(
    problem: Problem, options: Options, request_bytes: int, limits: Limits, retained_bytes: int = 0
) -> int:
    """Return the solve's estimated bytes. A batch holds `retained_bytes` for other Results."""
    check_time_limit(options, limits)
    kind = get_problem_kind(problem)
    message_size = measure_problem(problem)
    field = f"problem.{kind}"
    network = select_network(kind, options).name
    for name in (kind, network, f"{kind}/{network}"):
        check_size(message_size.size, name, field, limits)
    estimate = estimate_solve_bytes(kind, message_size, options, request_bytes)
    hint = "A smaller problem, or fewer threads or samples,"
    check_memory(retained_bytes + estimate, hint, field, limits)
    return estimate


def check_recall(request: RecallRequest, request_bytes: int, limits: Limits) -> None:
    _, width = get_states_shape(request.patterns)
    check_size(width // 2 if request.complex else width, RECALL, "patterns", limits)
    estimate = estimate_recall_bytes(request, request_bytes)
    check_memory(estimate, "Fewer patterns or probes", "probes", limits)


def check_size(size: int, name: str, field: str, limits: Limits) -> None:
    if size > (maximum := limits.max_size.get(name, size)):
        limit = f"this server allows at most {maximum:,} (its --max-size {name})"
        raise InputError(f"has a size of {size:,}, and {limit}", field)


def check_memory(estimated_bytes: int, hint: str, field: str, limits: Limits) -> None:
    if estimated_bytes > limits.max_memory_mib * MIB:
        limit = f"this server allows {limits.max_memory_mib:,} (its --max-memory-mib)"
        reason = f"the request needs about {math.ceil(estimated_bytes / MIB):,} MiB, and {limit}"
        raise InputError(f"{reason}. {hint} would need less", field)
