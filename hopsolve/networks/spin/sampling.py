"""Draws from exp(−cost / temperature) over the feasible states.

Single flips cannot move between the feasible states of most constraints, so sampling also flips
several neurons at once: all of them in a small problem, and a chain of them in a larger one.
"""

from typing import Any, NamedTuple

import numpy as np

from hopsolve.core.context import SolveContext
from hopsolve.jit.decorators import kernel, kernel_function
from hopsolve.jit.random import create_random_state, draw_uniform
from hopsolve.jit.types import Doubles, Flags, Ints, Keys, i64
from hopsolve.networks.spin.annealer import Annealer, AnnealTask, Batch, Device
from hopsolve.networks.spin.graph import Couplings, State
from hopsolve.networks.spin.network import ScaledNetwork
from hopsolve.networks.spin.penalties import ConstraintBounds, NoPenalties

MAX_BLOCK_SIZE = 16  # neurons whose states are enumerated
BLOCK_BATCH_SIZE = 256
ENUMERATION_CHUNK = 1024  # states, to bound the memory for their violations
STEPS_PER_CHAIN_SWEEP = 4
MAX_CHAIN_LENGTH = 16
MAX_SCANNED_MEMBERS = 32
RANDOM_FLIP_PROBABILITY = 0.05


class BlockSampler:
    """A `Device` and its `Annealer`: one Gibbs update of all neurons as a block, which is exact."""

    replica_count = BLOCK_BATCH_SIZE
    annealer_count = 1
    sweep_seconds = 1e-9

    def __init__(self, penalties: NoPenalties, temperature: float, context: SolveContext) -> None:
        graph = penalties.graph
        self.penalties = penalties
        self.rng = context.rng
        indices = np.arange(2**graph.size)
        self.states = (indices[:, None] >> np.arange(graph.size) & 1).astype(np.uint8)
        chunks = np.split(self.states, range(ENUMERATION_CHUNK, len(indices), ENUMERATION_CHUNK))
        is_feasible = np.concatenate(
            [~penalties.compute_violations(chunk).any(axis=1) for chunk in chunks]
        )
        if is_feasible.any():
            self.states = self.states[is_feasible]
        starts, neighbours, values, fields = graph.couplings
        matrix = np.zeros((graph.size, graph.size))
        matrix[np.arange(graph.size).repeat(np.diff(starts)), neighbours] = values
        spins = 2.0 * self.states - 1
        costs = ((spins @ matrix / 2 + fields) * spins).sum(axis=1)
        odds = np.exp((costs.min() - costs) / temperature)
        self.probabilities = odds / odds.sum()
        self.costs = graph.offset + costs

    def create_annealer(self) -> BlockSampler:
        return self

    def run_anneal(self, task: AnnealTask) -> Batch:
        indices = self.rng.choice(len(self.states), task.replica_count, p=self.probabilities)
        states = self.states[indices]
        violations = self.penalties.compute_violations(states)
        return Batch(self.costs[indices], violations, task.steps, lambda i: states[i].copy())


class ChainWorkspace(NamedTuple):
    activities: Doubles  # (constraints,)
    violated_rows: Ints  # (constraints,): the first `violated_count` are the violated ones
    violated_count: Ints  # (1,)
    flipped: Ints  # (MAX_CHAIN_LENGTH,): the neurons of the current chain
    random_state: Keys  # (1,)


@kernel_function
def compute_violation(bounds: ConstraintBounds, row: Any, activity: float) -> float:
    return float(max(bounds.lower[row] - activity, activity - bounds.upper[row], 0.0))


@kernel_function
def flip_neuron(
    couplings: Couplings, bounds: ConstraintBounds, state: State, workspace: ChainWorkspace, i: int
) -> float:
    """Flip neuron i, update the list of violated constraints, and return the cost delta."""
    change = 1.0 - 2.0 * state[i]
    state[i] ^= 1
    violated = workspace.violated_rows
    for k in range(bounds.starts[i], bounds.starts[i + 1]):
        row = bounds.constraints[k]
        was_violated = compute_violation(bounds, row, workspace.activities[row]) > 0
        workspace.activities[row] += change * bounds.coefficients[k]
        if (compute_violation(bounds, row, workspace.activities[row]) > 0) == was_violated:
            continue
        count = workspace.violated_count[0]
        if was_violated:
            for index in range(count - 1):
                if violated[index] == row:
                    violated[index] = violated[count - 1]
            workspace.violated_count[0] = count - 1
        else:
            violated[count] = row
            workspace.violated_count[0] = count + 1
    field = couplings.fields[i]
    for k in range(couplings.starts[i], couplings.starts[i + 1]):
        field += couplings.values[k] * (2.0 * state[couplings.neighbours[k]] - 1)
    return float(2 * change * field)


@kernel_function
def is_repair(
    bounds: ConstraintBounds, state: State, activity: float, row: int, i: int, coefficient: float
) -> bool:
    """Return whether flipping neuron i moves the violated constraint `row` towards its bounds."""
    return bool((activity > bounds.upper[row]) == ((1.0 - 2.0 * state[i]) * coefficient < 0))


@kernel_function
def count_choices(bounds: ConstraintBounds, state: State, activity: float, row: int) -> int:
    """Return the repairing members of a short constraint, or all members of a long one."""
    start, end = i64(bounds.member_starts[row]), i64(bounds.member_starts[row + 1])
    if end - start > MAX_SCANNED_MEMBERS:
        return int(end - start)
    count = 0
    for k in range(start, end):
        member = i64(bounds.members[k])
        count += is_repair(bounds, state, activity, row, member, bounds.member_coefficients[k])
    return count


@kernel_function
def draw_next_flip(bounds: ConstraintBounds, state: State, workspace: ChainWorkspace) -> int:
    """Return a neuron that repairs a violated constraint, or at times any; −1 ends the chain."""
    random_state = workspace.random_state
    if draw_uniform(random_state) < RANDOM_FLIP_PROBABILITY:
        return int(draw_uniform(random_state) * len(state))
    row = i64(
        workspace.violated_rows[i64(draw_uniform(random_state) * workspace.violated_count[0])]
    )
    activity = workspace.activities[row]
    choice = i64(draw_uniform(random_state) * count_choices(bounds, state, activity, row))
    start, end = i64(bounds.member_starts[row]), i64(bounds.member_starts[row + 1])
    if end - start > MAX_SCANNED_MEMBERS:
        start, end = start + choice, start + choice + 1
        choice = 0
    for k in range(start, end):
        member = i64(bounds.members[k])
        choice -= is_repair(bounds, state, activity, row, member, bounds.member_coefficients[k])
        if choice < 0:
            return int(member)
    return -1


@kernel_function
def compute_flip_probability(
    bounds: ConstraintBounds, state: State, workspace: ChainWorkspace, i: int
) -> float:
    """Return the probability that `draw_next_flip` returns i."""
    total = 0.0
    for k in range(bounds.starts[i], bounds.starts[i + 1]):
        row = i64(bounds.constraints[k])
        activity = workspace.activities[row]
        if compute_violation(bounds, row, activity) > 0 and is_repair(
            bounds, state, activity, row, i, bounds.coefficients[k]
        ):
            total += 1 / count_choices(bounds, state, activity, row)
    repair_probability = (1 - RANDOM_FLIP_PROBABILITY) * total / workspace.violated_count[0]
    return float(RANDOM_FLIP_PROBABILITY / len(state) + repair_probability)


@kernel
def run_chain_sweeps(
    couplings: Couplings,
    bounds: ConstraintBounds,
    state: State,
    workspace: ChainWorkspace,
    temperatures: Doubles,
    stop_flag: Flags,
) -> float:
    """Run a Metropolis-Hastings sweep per temperature on a feasible `state`; return the cost delta.

    A proposal flips a random neuron, and then others until the state is feasible again. Its
    reverse is the same chain backwards, so detailed balance holds over the feasible states.
    """
    size = len(state)
    total_delta = 0.0
    for temperature in temperatures:
        for _ in range(size):
            if stop_flag[0]:
                return total_delta
            workspace.violated_count[0] = 0
            neuron = i64(draw_uniform(workspace.random_state) * size)
            length = 0
            delta = 0.0
            hastings_ratio = 1.0
            while neuron >= 0 and length < MAX_CHAIN_LENGTH:
                if length:
                    hastings_ratio /= compute_flip_probability(bounds, state, workspace, neuron)
                delta += flip_neuron(couplings, bounds, state, workspace, neuron)
                workspace.flipped[length] = neuron
                length += 1
                if not workspace.violated_count[0]:
                    break
                hastings_ratio *= compute_flip_probability(bounds, state, workspace, neuron)
                previous = neuron
                neuron = draw_next_flip(bounds, state, workspace)
                if neuron == previous:
                    break
            # Barker's rule: Metropolis' would make the chain periodic on equal costs.
            acceptance = 1 / (1 + np.exp(delta / temperature) / hastings_ratio)
            if (
                not workspace.violated_count[0]
                and draw_uniform(workspace.random_state) < acceptance
            ):
                total_delta += delta
                continue
            for index in range(length):
                flip_neuron(couplings, bounds, state, workspace, i64(workspace.flipped[index]))
    return total_delta


class ChainSampler:
    """An `Annealer` that anneals to feasible states, and then runs flip chains from each.

    The first half of the sweeps cools from the scale of the costs to `temperature`.
    """

    def __init__(
        self, annealer: Annealer, penalties: NoPenalties, temperature: float, context: SolveContext
    ) -> None:
        self.annealer = annealer
        self.penalties = penalties
        self.temperature = temperature
        self.stop_flag = context.stop_flag
        graph = penalties.graph
        max_field = (graph.norms + abs(graph.couplings.fields)).max(initial=0)
        self.initial_temperature = max(2 * max_field, temperature)
        self.workspace = ChainWorkspace(
            activities=np.empty(len(penalties.names)),
            violated_rows=np.empty(len(penalties.names), np.int32),
            violated_count=np.zeros(1, np.int32),
            flipped=np.empty(MAX_CHAIN_LENGTH, np.int32),
            random_state=create_random_state(context.rng),
        )

    @property
    def sweep_seconds(self) -> float:
        return self.annealer.sweep_seconds

    def run_chains(self, state: State, temperatures: Doubles) -> float:
        bounds = self.penalties.bounds
        activities = self.workspace.activities
        terms = bounds.coefficients * state.repeat(np.diff(bounds.starts))
        activities[:] = np.bincount(bounds.constraints, terms, len(activities))
        couplings = self.penalties.graph.couplings
        return run_chain_sweeps(
            couplings, bounds, state, self.workspace, temperatures, self.stop_flag
        )

    def run_anneal(self, task: AnnealTask) -> Batch:
        batch = self.annealer.run_anneal(task)
        states = np.array([batch.get_state(replica) for replica in range(task.replica_count)])
        costs = batch.costs.copy()
        half_count = max(task.steps // STEPS_PER_CHAIN_SWEEP // 2, 1)
        cooling = np.geomspace(self.initial_temperature, self.temperature, half_count)
        temperatures = np.append(cooling, np.full(half_count, self.temperature))
        for replica in np.flatnonzero(~batch.violations.any(axis=1)):
            costs[replica] += self.run_chains(states[replica], temperatures)
        violations = self.penalties.compute_violations(states)
        return Batch(costs, violations, batch.steps, lambda i: states[i].copy())


class ChainDevice:
    """A `Device` that wraps each annealer of another in a `ChainSampler`."""

    def __init__(
        self, device: Device, network: ScaledNetwork, temperature: float, context: SolveContext
    ) -> None:
        self.device = device
        self.penalties = network.penalties
        self.temperature = temperature
        self.context = context
        self.replica_count = device.replica_count
        self.annealer_count = device.annealer_count

    def create_annealer(self) -> ChainSampler:
        annealer = self.device.create_annealer()
        return ChainSampler(annealer, self.penalties, self.temperature, self.context)
