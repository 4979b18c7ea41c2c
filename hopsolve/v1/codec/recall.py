"""Recall requests and responses to and from their messages."""

import math
import warnings
from typing import Unpack

import numpy as np
from numpy.typing import ArrayLike

from hopsolve.common.arrays import reject_entries
from hopsolve.common.errors import InputError
from hopsolve.common.validation import check_choice
from hopsolve.memory.encodings import Encoding, Spins, get_pattern_shape, to_number_array
from hopsolve.memory.outcomes import CapacityWarning, Recall
from hopsolve.memory.rules import RULES
from hopsolve.memory.schedules import RemoteOptions, validate_schedule
from hopsolve.v1.codec.fields import decode_table
from hopsolve.v1.recall_pb2 import RecallRequest, RecallResponse, States

MAX_ROWS = 2**15
MAX_VALUES = 2**24


def encode_recall(
    patterns: ArrayLike, probes: ArrayLike, rule: str = "hebbian", **options: Unpack[RemoteOptions]
) -> RecallRequest:
    """Validate the arguments of `hopsolve.memory.recall`, and return their request."""
    pattern_array = to_number_array(patterns, "patterns")
    shape = get_pattern_shape(pattern_array)
    check_choice("rule", rule, RULES)
    schedule = validate_schedule(math.prod(shape), **options)
    encoding = Encoding.from_patterns(pattern_array, shape)
    order = options.get("order")
    is_named_order = order is None or isinstance(order, str)
    request = RecallRequest(
        complex=encoding.form == "complex",
        rule=rule,
        mode=options.get("mode", ""),
        order=order if isinstance(order, str) else "",
        permutation=None if is_named_order else schedule.order.tolist(),
        max_steps=options.get("max_steps"),
        seed=options.get("seed"),
        threads=options.get("threads"),
    )
    encode_states(encoding.to_spins(pattern_array, "patterns"), request.patterns)
    encode_states(
        encoding.to_spins(to_number_array(probes, "probes"), "probes", is_probe=True),
        request.probes,
    )
    return request


def decode_recall(response: RecallResponse, patterns: ArrayLike, probes: ArrayLike) -> Recall:
    """Return the result, and issue the warning, that a local recall of the arguments would."""
    pattern_array = to_number_array(patterns, "patterns")
    encoding = Encoding.from_patterns(pattern_array, pattern_array.shape[1:] or pattern_array.shape)
    result = Recall(
        state=encoding.to_states(decode_states(response.states, "probes")),
        converged=np.array(response.converged[:], bool),
        cycle=np.array(response.cycle[:], np.int64),
        steps=np.array(response.steps[:], np.int64),
        energy=decode_table(response.energy, "energy").copy(),
        unstable=tuple(response.unstable),
        seed=response.seed if response.HasField("seed") else None,
    )
    if result.unstable:
        warnings.warn(CapacityWarning(result.unstable), stacklevel=3)
    return result.remove_batch_axis() if np.shape(probes) == encoding.shape else result


def encode_states(spins: Spins, message: States) -> None:
    message.columns = spins.shape[1]
    message.int8 = spins.tobytes()


def decode_states(message: States, parameter: str) -> Spins:
    data = message.int8
    rows = message.rows
    if rows and data:
        raise InputError("has both rows and int8", parameter)
    width = len(rows[0].values) if rows else message.columns
    if not width or len(data) % width:
        raise InputError("needs rows of values, or columns and complete rows of int8", parameter)
    row_count = len(rows) or len(data) // width
    if row_count > MAX_ROWS or row_count * width > MAX_VALUES:
        limits = f"{MAX_ROWS:,} rows and {MAX_VALUES:,} values"
        raise InputError(
            f"{row_count:,} rows of {width:,} values are over the limits of {limits}", parameter
        )
    if not rows:
        return np.frombuffer(data, np.int8).reshape(row_count, width)
    for index, row in enumerate(rows):
        if len(row.values) != width:
            raise InputError(
                f"row {index} has {len(row.values)} values, but row 0 {width}", parameter
            )
    values = np.array([row.values[:] for row in rows], np.int32)
    reject_entries((values < -1) | (values > 1), values, parameter, "it must be −1, 0 or 1")
    return values.astype(np.int8)
