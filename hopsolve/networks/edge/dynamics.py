"""One round of the edge network: build the active set, iterate on it, and unpack it.

The outputs descend, and the dual variables ascend, the energy

    E = Σ cost·x − Σ_city y (degree − 2) − Σ_cut λ (Σ sign·x − rhs) + γ/2 Σ scale·x (1 − x)

by the primal-dual hybrid gradient method (PDHG), with diagonal preconditioning.
"""

from hopsolve.jit.decorators import kernel_function
from hopsolve.jit.types import f32, u64
from hopsolve.networks.edge import constants
from hopsolve.networks.edge.state import ActiveSet, Counts, DualVariables, EdgeNeurons, WindowGraph

ZERO, HALF, ONE, TWO = f32(0), f32(0.5), f32(1), f32(2)


@kernel_function
def compute_fields(
    counts: Counts, window: WindowGraph, neurons: EdgeNeurons, duals: DualVariables
) -> None:
    """Compute each edge's negated reduced cost, its expected change, and the edge's fan-in."""
    field, drift, fan_in = neurons.field, neurons.drift, neurons.fan_in
    for e in range(u64(counts.edges)):
        a, b = window.tail[e], window.head[e]
        field[e] = duals.value[a] + duals.value[b] - neurons.bias[e]
        drift[e] = duals.drift[a] + duals.drift[b]
        fan_in[e] = TWO
    for row in range(u64(counts.cities), u64(counts.constraints)):
        value = duals.value[row]
        row_drift = duals.drift[row]
        for k in range(duals.row_start[row], duals.row_start[row + u64(1)]):
            e = duals.edge[k]
            field[e] += duals.sign[k] * value
            drift[e] += abs(duals.sign[k]) * row_drift
            fan_in[e] += abs(duals.sign[k])


@kernel_function
def build_active_set(
    counts: Counts,
    window: WindowGraph,
    neurons: EdgeNeurons,
    duals: DualVariables,
    active: ActiveSet,
    gamma: float,
) -> tuple[int, int]:
    """Pack the edges that may move, and set the step sizes. Return the edge and entry counts."""
    margin = f32(constants.ACTIVATION_MARGIN)
    for e in range(u64(counts.edges)):
        x = neurons.output[e]
        side = TWO * x - ONE
        stability = side * neurons.field[e] + (HALF * gamma - margin) * neurons.scale[e]
        is_active = (x * (ONE - x) > ZERO) | (stability < neurons.drift[e])
        active.slot[e] = (is_active & (neurons.weight[e] > ZERO)) - 1
    for e in range(u64(counts.edges)):
        neurons.mean_output[e] = neurons.output[e]
    # Masking here vectorises. In the loop over the cuts' entries it would be a mispredicted branch.
    for e in range(u64(counts.edges)):
        active.inactive_output[e] = neurons.output[e] * f32(-active.slot[e])
    for e in range(u64(counts.edges)):
        active.active_weight[e] = neurons.weight[e] * neurons.activity[e] * f32(active.slot[e] + 1)
    active_count = u64(0)
    for e in range(u64(counts.edges)):
        active.edge[active_count] = e
        active_count += u64(active.slot[e] + 1)
    for a in range(u64(counts.cities)):
        active.rhs[a] = duals.rhs[a]
        active.dual_step_size[a] = ZERO  # accumulates its reciprocal first
    for k in range(active_count):
        e = active.edge[k]
        a, b = window.tail[e], window.head[e]
        x = neurons.output[e]
        weight = neurons.weight[e]
        active.slot[e] = k
        active.tail[k], active.head[k] = a, b
        active.output[k] = x
        active.output_sum[k] = ZERO
        active.excitation[k] = gamma * neurons.scale[e]
        active.bias[k] = neurons.bias[e] + HALF * active.excitation[k]
        active.step_size[k] = weight / neurons.fan_in[e]
        active.rhs[a] += x
        active.rhs[b] += x
        active.dual_step_size[a] += weight * neurons.activity[e]
        active.dual_step_size[b] += weight * neurons.activity[e]
    entry_count = active.row_start[counts.cities] = u64(0)
    for row in range(u64(counts.cities), u64(counts.constraints)):
        rhs = duals.rhs[row]
        max_weight = ZERO
        active_weight = ZERO
        for j in range(duals.row_start[row], duals.row_start[row + u64(1)]):
            e = duals.edge[j]
            slot, sign = active.slot[e], duals.sign[j]
            active.entry_slot[entry_count] = slot
            active.entry_sign[entry_count] = sign
            entry_count += u64(slot >= 0)
            rhs -= sign * active.inactive_output[e]
            active_weight += abs(sign) * active.active_weight[e]
            max_weight = max(max_weight, neurons.weight[e])
        active.rhs[row] = rhs
        active.row_start[row + u64(1)] = entry_count
        active.dual_step_size[row] = f32(constants.CUT_STEP_FACTOR) / (
            active_weight + f32(constants.CUT_DAMPING) * max_weight + f32(1e-20)
        )
    for a in range(u64(counts.cities)):
        damping = f32(constants.DEGREE_DAMPING) * duals.city_weight[a]
        active.dual_step_size[a] = ONE / (active.dual_step_size[a] + damping)
    return active_count, entry_count


@kernel_function
def run_pdhg_iterations(
    counts: Counts, duals: DualVariables, active: ActiveSet, active_count: int
) -> None:
    """Alternate x ← clip(x + step · field) with a dual step along each constraint's residual."""
    value, signal, residual = duals.value, active.signal, active.residual
    city_count = u64(counts.cities)
    row_count = u64(counts.constraints)
    for row in range(row_count):
        active.previous_dual[row] = value[row]
    for row in range(row_count):
        residual[row] = active.rhs[row]
    for _ in range(constants.ITERATIONS_PER_ROUND):
        for k in range(active_count):
            signal[k] = value[active.tail[k]] + value[active.head[k]]
        for row in range(city_count, row_count):
            cut_dual = value[row]
            if cut_dual > ZERO:
                for j in range(active.row_start[row], active.row_start[row + u64(1)]):
                    signal[active.entry_slot[j]] += active.entry_sign[j] * cut_dual
        for k in range(active_count):
            x = active.output[k]
            new_x = x + active.step_size[k] * (
                signal[k] - active.bias[k] + active.excitation[k] * x
            )
            new_x = min(max(new_x, ZERO), ONE)
            active.output[k] = new_x
            active.output_sum[k] += new_x
            # The dual step uses the extrapolated output; with the plain one the loop oscillates.
            signal[k] = new_x + new_x - x
        for k in range(active_count):
            residual[active.tail[k]] -= signal[k]
            residual[active.head[k]] -= signal[k]
        for row in range(city_count, row_count):
            row_sum = ZERO
            for j in range(active.row_start[row], active.row_start[row + u64(1)]):
                row_sum += active.entry_sign[j] * signal[active.entry_slot[j]]
            residual[row] -= row_sum
        for row in range(row_count):
            new_value = value[row] + active.dual_step_size[row] * residual[row]
            value[row] = max(new_value, ZERO) if row >= city_count else new_value
            residual[row] = active.rhs[row]


@kernel_function
def unpack_active_set(
    counts: Counts, neurons: EdgeNeurons, duals: DualVariables, active: ActiveSet, active_count: int
) -> int:
    """Write the active outputs back to the neurons. Return how many are fractional."""
    fractional_count = 0
    for a in range(u64(counts.cities)):
        duals.rhs[a] = active.rhs[a]
    for k in range(active_count):
        e = active.edge[k]
        x = active.output[k]
        mean = active.output_sum[k] / f32(constants.ITERATIONS_PER_ROUND)
        neurons.output[e] = x
        neurons.mean_output[e] = mean
        duals.rhs[active.tail[k]] -= x
        duals.rhs[active.head[k]] -= x
        # At least 1 for a fractional output. Converting a bool here would compile to a branch.
        fractionality = mean * (ONE - mean) * f32(1e5)
        decayed = f32(constants.ACTIVITY_DECAY) * neurons.activity[e]
        neurons.activity[e] = min(
            max(fractionality, max(f32(constants.MIN_ACTIVITY), decayed)), ONE
        )
        fractional_count += fractionality > ONE
    for row in range(u64(counts.constraints)):
        change = abs(duals.value[row] - active.previous_dual[row])
        duals.drift[row] = f32(constants.DRIFT_FACTOR) * change
    return fractional_count
