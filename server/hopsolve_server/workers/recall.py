"""Execute a stateless recall request."""

from threading import Event
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hopsolve.common.errors import InputError
from hopsolve.common.system import get_cpu_count
from hopsolve.common.validation import check_count
from hopsolve.memory.discrete import DiscreteHopfield, create_memory
from hopsolve.memory.encodings import Spins
from hopsolve.memory.schedules import DEFAULT_STEPS, RemoteOptions, validate_schedule
from hopsolve.v1.codec.fields import encode_table
from hopsolve.v1.codec.recall import decode_states, encode_states
from hopsolve.v1.recall_pb2 import RecallRequest, RecallResponse, State

# In multiplications. The limit on storing is lower, since its matrix products cannot be cancelled.
MAX_STORE_WORK = 2**31
MAX_STEP_WORK = 2**36
PERCEPTRON_PASSES = 20  # the typical epoch count for patterns within its capacity


def execute_recall(request: RecallRequest, cancel: Event | None = None) -> RecallResponse:
    """Execute `request`, and return its response.

    Raises:
        InputError: `request` is invalid or exceeds a limit.
        Cancelled: `cancel` was set.
    """
    patterns = decode_states(request.patterns, "patterns")
    probes = decode_states(request.probes, "probes")
    check_sizes(request, patterns, probes)
    if request.complex:
        patterns = to_complex(patterns)
        probes = to_complex(probes)
    memory = create_memory(patterns, request.rule or "hebbian")
    options = decode_options(request, memory)
    result = memory.store(patterns, warn=False, cancel=cancel).recall(
        probes, cancel=cancel, **options
    )
    response = RecallResponse(
        converged=result.converged.tolist(),
        cycle=result.cycle.tolist(),
        steps=result.steps.tolist(),
        unstable=result.unstable,
        seed=result.seed,
    )
    states = result.state.view(np.float32).astype(np.int8) if request.complex else result.state
    if request.probes.rows:
        response.states.rows.extend(State(values=row) for row in states.tolist())
        for row in result.energy.tolist():
            response.energy.rows.add(values=row)
    else:
        encode_states(states, response.states)
        encode_table(result.energy, response.energy)
    return response


def decode_options(request: RecallRequest, memory: DiscreteHopfield) -> dict[str, Any]:
    set_fields = {field.name: value for field, value in request.ListFields()}
    options = {
        name: set_fields[name] for name in RemoteOptions.__annotations__ if name in set_fields
    }
    check_count("max_steps", options.get("max_steps"), maximum=DEFAULT_STEPS)
    if request.permutation:
        if request.order:
            raise InputError("give either order or permutation", "permutation")
        if len(request.permutation) != memory.n:
            raise InputError(f"must list each of the {memory.n:,} neurons once", "permutation")
        options["order"] = request.permutation[:]
    try:
        threads = validate_schedule(memory.n, **options).threads
    except InputError as error:
        is_permutation_error = error.parameter == "order" and request.permutation
        raise InputError(
            error.reason, "permutation" if is_permutation_error else error.parameter
        ) from None
    return options | {"threads": min(threads, get_cpu_count())}


def check_sizes(request: RecallRequest, patterns: Spins, probes: Spins) -> None:
    row_count, size = patterns.shape
    if probes.shape[1] != size:
        raise InputError(f"a row has {probes.shape[1]:,} values, but a pattern {size:,}", "probes")
    if request.complex and size % 2:
        raise InputError(f"{size:,} values are not pairs of real and imaginary parts", "patterns")
    rank = row_count * (2 if request.complex or request.rule in ("storkey", "perceptron") else 1)
    passes = PERCEPTRON_PASSES if request.rule == "perceptron" else 1
    for parameter, work, max_work in (
        ("patterns", passes * rank * size * min(rank, size), MAX_STORE_WORK),
        ("probes", len(probes) * size * rank, MAX_STEP_WORK),
    ):
        if work > max_work:
            excess = f"{work / max_work:.3g} times the work that the service allows"
            raise InputError(
                f"the request needs {excess}. Send fewer {parameter}, or recall locally", parameter
            )


def to_complex(parts: Spins) -> NDArray[Any]:
    return parts.astype(np.float32).view(np.complex64)
