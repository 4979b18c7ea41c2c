"""Kernels that update one probe at a time, so that it stays in the CPU cache between steps."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hopsolve.jit.decorators import kernel, kernel_function
from hopsolve.jit.simd import add_scaled_row, dot_row
from hopsolve.jit.types import Doubles, Indices
from hopsolve.memory.encodings import Spins

RealArray = NDArray[Any]  # float32 where that is exact, else float64
# A probe is UNINITIALIZED until its sums are computed, and REPEATED once its state equals that of
# two steps ago. The last three statuses are final.
UNINITIALIZED, RUNNING, REPEATED, CONVERGED, CYCLING, STEP_LIMIT = range(6)


class WeightArrays(NamedTuple):
    """With sums = right x, the fields are leftᵀ sums − diagonal x.

    A dense network has no factors: `right_transposed` is W itself, and the sums are the fields.
    """

    left: RealArray  # (rank padded to a multiple of 4, spins)
    right: RealArray  # likewise
    left_transposed: RealArray  # (spins, rank padded to a multiple of LANES)
    right_transposed: RealArray  # likewise
    diagonal: RealArray  # (spins,)
    thresholds: Doubles  # (spins,)
    tolerance: float  # a field this close to its threshold is a tie


class Batch(NamedTuple):
    """The state of a recall, with one row per probe."""

    states: Spins  # (probes, spins)
    previous: Spins  # the states one synchronous step ago; (probes, 0) in asynchronous mode
    sums: RealArray  # (probes, columns of `right_transposed`)
    steps: NDArray[np.int64]  # (probes,)
    status: NDArray[np.int8]  # (probes,)


@kernel
def run_steps(
    weights: WeightArrays,
    batch: Batch,
    rows: Indices,
    orders: Indices,
    max_steps: int,
    trace: Doubles,
    scratch: RealArray,
) -> None:
    """Run one step per column of `trace` for each probe in `rows`, and record the energies."""
    is_dense = not len(weights.left)
    for row in rows:
        state = batch.states[row]
        previous = batch.previous[row]
        sums = batch.sums[row]
        status = batch.status[row]
        energy = 0.0
        if status == UNINITIALIZED and not is_dense:
            project_state(weights.right, state, scratch, sums)
        for column in range(trace.shape[1]):
            if status < CONVERGED:
                compute_fields(weights, state, sums, scratch)
                energy, is_stable = evaluate_state(weights, state, scratch)
                if is_stable or status == REPEATED or batch.steps[row] == max_steps:
                    status = (
                        CONVERGED if is_stable else CYCLING if status == REPEATED else STEP_LIMIT
                    )
                else:
                    status = RUNNING
                    batch.steps[row] += 1
                    if not len(previous):
                        update_asynchronously(weights, state, sums, orders[column % len(orders)])
                    elif update_synchronously(weights, state, sums, scratch, previous):
                        status = REPEATED
            trace[row, column] = energy
        batch.status[row] = status


@kernel_function
def project_state(right: RealArray, state: Spins, values: RealArray, sums: RealArray) -> None:
    """Compute sums = right x. `values` is scratch space."""
    for i in range(len(state)):
        values[i] = state[i]
    for k in range(0, len(right), 4):
        sum0 = sum1 = sum2 = sum3 = sums.dtype.type(0)
        for i in range(len(state)):
            sum0 = sum0 + right[k, i] * values[i]
            sum1 = sum1 + right[k + 1, i] * values[i]
            sum2 = sum2 + right[k + 2, i] * values[i]
            sum3 = sum3 + right[k + 3, i] * values[i]
        sums[k] = sum0
        sums[k + 1] = sum1
        sums[k + 2] = sum2
        sums[k + 3] = sum3


@kernel_function
def compute_fields(weights: WeightArrays, state: Spins, sums: RealArray, fields: RealArray) -> None:
    """Compute fields = W x."""
    if not len(weights.left):
        for i in range(len(state)):
            fields[i] = sums[i]
        return
    for i in range(len(state)):
        fields[i] = -weights.diagonal[i] * state[i]
    for k in range(0, len(weights.left), 4):  # unrolled, since the stores dominate
        sum0 = sums[k]
        sum1 = sums[k + 1]
        sum2 = sums[k + 2]
        sum3 = sums[k + 3]
        block = weights.left[k : k + 4]
        for i in range(len(state)):
            fields[i] += (
                sum0 * block[0, i] + sum1 * block[1, i] + sum2 * block[2, i] + sum3 * block[3, i]
            )


@kernel_function
def evaluate_state(weights: WeightArrays, state: Spins, fields: RealArray) -> tuple[float, bool]:
    """Return the energy, and whether `state` is a fixed point."""
    energy = 0.0
    unstable_count = 0
    for i in range(len(state)):
        energy += state[i] * (weights.thresholds[i] - 0.5 * fields[i])
        unstable_count += compute_spin(weights, i, fields[i]) != state[i]
    return energy, unstable_count == 0


@kernel_function
def compute_spin(weights: WeightArrays, i: Any, field: float) -> int:
    return 1 if field >= weights.thresholds[i] - weights.tolerance else -1


@kernel_function
def update_asynchronously(
    weights: WeightArrays, state: Spins, sums: RealArray, order: Indices
) -> None:
    is_dense = not len(weights.left)
    for i in order:
        old_spin = state[i]
        field = (
            sums[i]
            if is_dense
            else dot_row(weights.left_transposed, i, sums) - weights.diagonal[i] * old_spin
        )
        new_spin = compute_spin(weights, i, field)
        if new_spin != old_spin:
            state[i] = new_spin
            add_scaled_row(weights.right_transposed, i, sums, new_spin - old_spin)


@kernel_function
def update_synchronously(
    weights: WeightArrays, state: Spins, sums: RealArray, fields: RealArray, previous: Spins
) -> bool:
    """Return whether the new state equals that of two steps ago."""
    difference_count = 0
    for i in range(len(state)):
        new_spin = compute_spin(weights, i, fields[i])
        difference_count += new_spin != previous[i]
        previous[i] = state[i]
        state[i] = new_spin
    for i in range(len(state)):
        if state[i] != previous[i]:
            add_scaled_row(weights.right_transposed, i, sums, state[i] - previous[i])
    return difference_count == 0
