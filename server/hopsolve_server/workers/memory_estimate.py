"""Estimate a request's peak memory without decoding it.

The factors exceed the peaks that benchmarks/service_memory.py measures.
"""

from functools import cache

from hopsolve.common.system import get_cpu_count
from hopsolve.core.network_settings import Network, get_networks_for_kind
from hopsolve.core.network_spec import ProblemShape
from hopsolve.core.options import Options
from hopsolve.engine.registry import get_spec
from hopsolve.memory.spins import MAX_DENSE_NEURONS
from hopsolve.v1 import recall_pb2
from hopsolve.v1.codec.base import MessageSize

BASE_BYTES = 2**26
BYTES_PER_THREAD = 2**22
BYTES_PER_REQUEST_BYTE = 3
BYTES_PER_OBJECT = 150
BYTES_PER_RECALLED_VALUE = 40
BYTES_PER_WEIGHT = 24


def select_network(kind: str, options: Options) -> Network:
    """Return the requested network if it supports the problem kind, or else the default."""
    if options.network and options.network.name in get_networks_for_kind(kind):
        return options.network
    return get_default_network(kind)


@cache
def get_default_network(kind: str) -> Network:
    return next(iter(get_networks_for_kind(kind).values()))()


def estimate_solve_bytes(
    kind: str, message_size: MessageSize, options: Options, request_bytes: int
) -> int:
    """Return the peak beyond an idle worker's memory, without proofs and baselines."""
    threads = options.threads or get_cpu_count()
    shape = ProblemShape(kind, message_size.size, message_size.entry_count)
    return (
        BASE_BYTES
        + BYTES_PER_THREAD * threads
        + BYTES_PER_REQUEST_BYTE * request_bytes
        + BYTES_PER_OBJECT * message_size.object_count
        + get_spec(select_network(kind, options)).estimate_memory(shape, options, threads)
    )


def get_states_shape(states: recall_pb2.States) -> tuple[int, int]:
    """Return the numbers of rows and of columns."""
    if states.rows:
        return len(states.rows), len(states.rows[0].values)
    value_count = len(states.int8)
    return value_count // (states.columns or 1), min(states.columns, value_count)


def estimate_recall_bytes(request: recall_pb2.RecallRequest, request_bytes: int) -> int:
    pattern_count, pattern_width = get_states_shape(request.patterns)
    probe_count, probe_width = get_states_shape(request.probes)
    return (
        BASE_BYTES
        + BYTES_PER_REQUEST_BYTE * request_bytes
        + BYTES_PER_RECALLED_VALUE * (pattern_count * pattern_width + probe_count * probe_width)
        + BYTES_PER_WEIGHT * min(pattern_width, MAX_DENSE_NEURONS) ** 2
    )
