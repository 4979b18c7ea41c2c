"""The inertial rule with outputs of −1 or 1, for dense couplings.

Only a few percent of such outputs change in a sweep, so each replica keeps its fields and adds the
rows of the neurons that flip. Vectors run along the neurons here, not along the replicas.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hopsolve.jit.decorators import inline_function, kernel, kernel_function
from hopsolve.jit.simd import LANES, find_lowest_bit, load_vector, simd_select, store_vector
from hopsolve.jit.types import Flags, Floats, f32, i64
from hopsolve.networks.spin import update_rule
from hopsolve.networks.spin.dense_matrix import DenseMatrix, load_matrix_vector
from hopsolve.networks.spin.dynamics import interpolate_range, update_inertial
from hopsolve.networks.spin.schedules import AnnealSchedule, Ramp

FLIP_GROUP_SIZE = 4  # rows that are added in one pass over the sums

update_leak_factor = inline_function(update_rule.update_leak_factor)


class DiscreteReplicas(NamedTuple):
    """The mutable state of one annealer. Its planes are flattened (replicas, padded size)."""

    potentials: Floats  # in [−1, 1]
    momenta: Floats  # per sweep
    leak_factors: Floats  # each neuron's own annealing parameter, from 1 to about 0
    outputs: Floats  # −1 or 1; 0 before the first sweep
    sums: Floats  # the matrix times the outputs
    biases: Floats  # (padded size,)
    field_scales: Floats  # (replicas,)
    feedbacks: Floats  # (replicas,): see `update_leak_factor`
    flip_offsets: NDArray[np.int64]  # (FLIP_GROUP_SIZE,): the rows that are yet to be added
    flip_changes: Floats  # (FLIP_GROUP_SIZE,): their factors; 0 where unused


@kernel_function
def add_flipped_rows(matrix: DenseMatrix, replicas: DiscreteReplicas, start: int) -> None:
    offsets = replicas.flip_offsets
    changes = replicas.flip_changes
    offset0, offset1, offset2, offset3 = offsets[0], offsets[1], offsets[2], offsets[3]
    change0, change1, change2, change3 = changes[0], changes[1], changes[2], changes[3]
    for j in range(0, len(matrix.row_factors), LANES):
        total = load_vector(replicas.sums, start + j)
        total += change0 * load_matrix_vector(matrix, offset0 + j)
        total += change1 * load_matrix_vector(matrix, offset1 + j)
        total += change2 * load_matrix_vector(matrix, offset2 + j)
        total += change3 * load_matrix_vector(matrix, offset3 + j)
        store_vector(replicas.sums, start + j, total)
    for index in range(FLIP_GROUP_SIZE):
        changes[index] = 0


@kernel
def run_discrete_sweeps(
    matrix: DenseMatrix,
    replicas: DiscreteReplicas,
    schedule: AnnealSchedule,
    progress_range: Ramp,
    sweep_count: int,
    stop_flag: Flags,
) -> None:
    """Run `progress_range` of `schedule`, on one replica after the other."""
    size = len(matrix.row_factors)
    restitution = f32(schedule.restitution)
    final_leak = f32(schedule.leak[1])
    leak_range = f32(schedule.leak[0] - schedule.leak[1])
    for replica in range(len(replicas.feedbacks)):
        start = replica * size
        feedback = replicas.feedbacks[replica]
        progress = progress_range[0] ** schedule.progress_exponent
        for step in range(sweep_count):
            if stop_flag[0]:
                return
            previous_progress = progress
            progress = interpolate_range(progress_range, (step + 1) / sweep_count)
            progress **= schedule.progress_exponent
            rate = f32((progress - previous_progress) / max(1 - previous_progress, 1e-9))
            inertia = f32(interpolate_range(schedule.inertia, progress))
            drive = (
                f32(interpolate_range(schedule.drive, progress)) * replicas.field_scales[replica]
            )
            flip_count = 0
            for i in range(0, size, LANES):
                offset = start + i
                potential = load_vector(replicas.potentials, offset)
                leak_factor = load_vector(replicas.leak_factors, offset)
                leak_factor = update_leak_factor(leak_factor, potential, feedback, rate)
                field = load_vector(matrix.row_factors, i) * load_vector(replicas.sums, offset)
                potential, momentum = update_inertial(
                    potential,
                    load_vector(replicas.momenta, offset),
                    drive * (field + load_vector(replicas.biases, i)),
                    inertia,
                    final_leak + leak_range * leak_factor,
                    restitution,
                )
                store_vector(replicas.leak_factors, offset, leak_factor)
                store_vector(replicas.potentials, offset, potential)
                store_vector(replicas.momenta, offset, momentum)
                output = simd_select(potential > f32(0), f32(1), f32(-1))
                flipped_lanes = output * load_vector(replicas.outputs, offset) < f32(1)
                while flipped_lanes:
                    lane = i64(find_lowest_bit(flipped_lanes))
                    flipped_lanes &= flipped_lanes - 1
                    spin = f32(1) if replicas.potentials[offset + lane] > 0 else f32(-1)
                    replicas.flip_offsets[flip_count] = (i + lane) * size
                    replicas.flip_changes[flip_count] = spin - replicas.outputs[offset + lane]
                    replicas.outputs[offset + lane] = spin
                    flip_count += 1
                    if flip_count == FLIP_GROUP_SIZE:
                        add_flipped_rows(matrix, replicas, start)
                        flip_count = 0
            if flip_count:
                add_flipped_rows(matrix, replicas, start)
