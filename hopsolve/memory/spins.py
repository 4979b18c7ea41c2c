"""The network of ±1 spins that the discrete, complex and bidirectional memories all run on."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hopsolve.common.arrays import allocate_aligned
from hopsolve.memory.couplings import Couplings
from hopsolve.memory.encodings import Spins
from hopsolve.memory.outcomes import Recall, raise_if_cancelled
from hopsolve.memory.schedules import Schedule
lazy from hopsolve.jit.simd import LANES
lazy from hopsolve.memory.spin_kernels import CONVERGED, CYCLING, Batch, WeightArrays, run_steps

Indices = NDArray[np.uint32]

# Up to this ratio of size to rank, updating all fields is faster than a dot product per neuron.
DENSE_RATIO = 10
MAX_DENSE_NEURONS = 2**12
STEPS_PER_CALL = 8
# Work is measured in multiplications per step.
MIN_THREAD_WORK = 2 * 10**6
MAX_CALL_WORK = 10**8


class SpinNetwork:
    """E = −½ xᵀWx + θᵀx, and xᵢ ← sgn(Wx − θ)ᵢ with sgn(0) = +1."""

    def __init__(self, couplings: Couplings, thresholds: NDArray[np.float64]) -> None:
        self.couplings = couplings
        self.thresholds = thresholds
        self.is_dense = couplings.size <= min(DENSE_RATIO * couplings.rank, MAX_DENSE_NEURONS)

    def compute_energy(self, states: Spins) -> NDArray[np.float64]:
        return (states * (self.thresholds - self.couplings.compute_fields(states) / 2)).sum(axis=1)

    def is_stable(self, states: Spins) -> NDArray[np.bool_]:
        is_active = (
            self.couplings.compute_fields(states) >= self.thresholds - self.couplings.tolerance
        )
        return (is_active == (states > 0)).all(axis=1)

    def find_unstable(self, patterns: Spins) -> tuple[int, ...]:
        return tuple(np.flatnonzero(~self.is_stable(patterns)).tolist())

    @cached_property
    def weights(self) -> WeightArrays:
        couplings = self.couplings
        if self.is_dense:
            left = right = left_transposed = np.empty((0, 0), couplings.dtype)
            right_transposed = pad_matrix(couplings.matrix, 1, LANES)
        else:
            left = pad_matrix(couplings.left, 4, 1)
            left_transposed = pad_matrix(couplings.left.T, 1, LANES)
            right = left
            right_transposed = left_transposed
            if couplings.right is not couplings.left:
                right = pad_matrix(couplings.right, 4, 1)
                right_transposed = pad_matrix(couplings.right.T, 1, LANES)
        return WeightArrays(
            left=left,
            right=right,
            left_transposed=left_transposed,
            right_transposed=right_transposed,
            diagonal=couplings.diagonal,
            thresholds=self.thresholds,
            tolerance=couplings.tolerance,
        )

    def run_dynamics(self, states: Spins, schedule: Schedule) -> Recall:
        """Update each row of `states` in place until a fixed point, a cycle or the step limit."""
        probe_count, size = states.shape
        batch = Batch(
            states=states,
            previous=np.zeros((probe_count, size if schedule.synchronous else 0), np.int8),
            sums=allocate_aligned(
                probe_count, self.weights.right_transposed.shape[1], dtype=self.couplings.dtype
            ),
            steps=np.zeros(probe_count, np.int64),
            status=np.zeros(probe_count, np.int8),
        )
        if self.is_dense:
            for rows in partition_rows(
                np.arange(probe_count, dtype=np.uint32), self.couplings.left.size, 1
            ):
                raise_if_cancelled(schedule.cancel)
                batch.sums[rows, :size] = self.couplings.compute_fields(states[rows])
        traces = [np.empty((probe_count, STEPS_PER_CALL))]
        orders = schedule.generate_orders(size, STEPS_PER_CALL)
        active = np.arange(probe_count, dtype=np.uint32)
        while True:
            task = partial(self.advance_rows, batch, schedule, next(orders), traces[-1])
            run_in_threads(
                task,
                partition_rows(active, self.weights.right_transposed.size, schedule.threads),
                schedule.threads,
            )
            active = active[batch.status[active] < CONVERGED]
            if not len(active):
                break
            traces.append(traces[-1][:, -1:].repeat(STEPS_PER_CALL, axis=1))
        return Recall(
            state=states,
            converged=batch.status == CONVERGED,
            cycle=2 * (batch.status == CYCLING),  # symmetric weights allow no other period
            steps=batch.steps,
            energy=np.concatenate(traces, axis=1)[:, : batch.steps.max(initial=0) + 1],
            seed=schedule.seed,
        )

    def advance_rows(
        self, batch: Batch, schedule: Schedule, orders: Indices, trace: NDArray[Any], rows: Indices
    ) -> None:
        raise_if_cancelled(schedule.cancel)
        fields = allocate_aligned(self.couplings.size, dtype=self.couplings.dtype)
        run_steps(self.weights, batch, rows, orders, schedule.max_steps, trace, fields)


def partition_rows(rows: Indices, work_per_row: int, threads: int) -> list[Indices]:
    """Split `rows` into parts whose work is between MIN_THREAD_WORK and MAX_CALL_WORK."""
    work = len(rows) * work_per_row
    part_count = min(len(rows), max(work // MAX_CALL_WORK, min(threads, work // MIN_THREAD_WORK)))
    return np.array_split(rows, part_count) if part_count > 1 else [rows]


def run_in_threads(task: Callable[[Indices], None], parts: list[Indices], threads: int) -> None:
    if len(parts) == 1:
        return task(parts[0])
    with ThreadPoolExecutor(threads, "hopsolve") as pool:
        list(pool.map(task, parts))


def pad_matrix(matrix: NDArray[Any], row_multiple: int, column_multiple: int) -> NDArray[Any]:
    """Return a zero-padded copy whose shape is a multiple of the two arguments."""
    height, width = matrix.shape
    padded = allocate_aligned(
        height + -height % row_multiple, width + -width % column_multiple, dtype=matrix.dtype
    )
    padded[:height, :width] = matrix
    return padded
