"""One anneal of LANES replicas of a layout."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hopsolve.common.arrays import allocate_aligned
from hopsolve.jit.random import create_random_state
from hopsolve.jit.simd import LANES
from hopsolve.jit.types import Flags, Floats
from hopsolve.networks.noise import get_noise_table
from hopsolve.networks.potts import dynamics
from hopsolve.networks.potts.layout import Layout
from hopsolve.problems.program import Values

# In order: the mean temperature, in units of the cost scale; the penalty and the weight step, in
# units of that temperature; the duals' learning rate; the weights' decay; and the ratio of the
# first temperature to the last, less 1.
DEFAULT_PARAMETERS = np.array([0.35, 2.0, 0.8, 0.05, 0.02, 3.0])
MAX_DUAL_RATE = 0.7
MAX_WEIGHT_DECAY = 0.5


@dataclass(frozen=True, kw_only=True)
class AnnealPlan:
    """One anneal.

    Attributes:
        exponents: (LANES, parameters) each lane's base-2 offsets from DEFAULT_PARAMETERS.
        lane_count: The replicas that count, which is fewer than LANES for the last restarts.
        start: The state that all replicas begin from, or None for random states.
        start_progress: Where in the schedule, from 0 to 1, they begin.
    """

    exponents: Values
    sweep_count: int
    lane_count: int = LANES
    start: Values | None = None
    start_progress: float = 0.0


class AnnealOutput(NamedTuple):
    """Values are in the program's order.

    Attributes:
        solution: The best feasible state that any replica passed, or None.
        final_values: where the replica with the fewest violated rows ended.
        lane_costs: (LANES,) each replica's best feasible cost, in kernel units; inf if it had none.
        lane_violations: (LANES,) the fewest violated rows that each replica had.
        duals: (rows,) the replicas' mean dual variables at the end of the anneal.
    """

    solution: Values | None
    final_values: Values
    lane_costs: Floats
    lane_violations: Floats
    duals: Values
    sweep_count: int


def initialize_values(network: dynamics.Network, values: Floats, rng: np.random.Generator) -> None:
    """Give each exactly-one group a random active variable. The other variables stay at 0."""
    firsts = network.neuron_starts[:-1].astype(int)
    is_exact = network.neuron_kinds == dynamics.EXACTLY_ONE
    lengths = np.diff(network.neuron_starts)[is_exact, None]
    choices = rng.integers(lengths, size=(len(lengths), LANES))
    values[firsts[is_exact, None] + choices, np.arange(LANES)] = 1
    if len(network.product_values):  # but products have no gradient at 0
        singles = firsts[network.neuron_kinds == dynamics.SINGLE]
        is_high = rng.random((len(singles), LANES)) < rng.random(LANES)
        values[singles] = is_high * network.upper[singles, None]


def create_replicas(
    layout: Layout, plan: AnnealPlan, rng: np.random.Generator
) -> dynamics.Replicas:
    network, rows, start = layout.network, layout.program.rows, plan.start
    size, row_count = len(network.costs), len(layout.row_order)
    lane_parameters = DEFAULT_PARAMETERS * np.exp2(plan.exponents)
    temperature, penalty, weight_step, dual_rate, decay, cooling = lane_parameters.T
    parameters = np.concatenate(
        (
            temperature * np.sqrt(1 + cooling),
            1 - (1 + cooling) ** -0.25,
            temperature * weight_step,
            dual_rate.clip(max=MAX_DUAL_RATE),
            decay.clip(max=MAX_WEIGHT_DECAY),
        )
    )
    blocks = allocate_aligned(row_count, dynamics.ROW_STRIDE // LANES, LANES)
    penalties = temperature * penalty / layout.row_scales[:, None] ** 2
    blocks[:, dynamics.PENALTY // LANES] = penalties
    blocks[:, dynamics.SHIFT // LANES] = layout.duals[:, None] / 2 / penalties
    fixed = slice(network.adaptive_count, None)
    units = layout.row_units[fixed, None]
    origins = layout.row_order[fixed, None]
    blocks[fixed, dynamics.SHIFT // LANES] = 0
    blocks[fixed, dynamics.WEIGHT // LANES] = (
        rows.linear_penalties[origins] * units / layout.cost_scale
    )
    blocks[fixed, dynamics.PENALTY // LANES] = (
        rows.square_penalties[origins] * units**2 / layout.cost_scale
    )
    values = allocate_aligned(size, LANES)
    if start is not None:
        values[:] = start[layout.variable_order, None]
    totals = allocate_aligned(dynamics.TOTALS_SIZE)
    totals[dynamics.BEST_COST :] = np.inf
    if start is None:
        initialize_values(network, values, rng)
    return dynamics.Replicas(
        values=values.ravel(),
        fields=allocate_aligned(size * LANES),
        rows=blocks.ravel(),
        totals=totals,
        parameters=parameters.astype(np.float32),
        saved_values=np.zeros(size, np.float32),
        noise=get_noise_table("gumbel", dynamics.NOISE_SIZE),
        random_state=create_random_state(rng),
        lane_mask=(1 << plan.lane_count) - 1,
    )


def run_anneal(
    layout: Layout, plan: AnnealPlan, rng: np.random.Generator, stop_flag: Flags
) -> AnnealOutput:
    replicas = create_replicas(layout, plan, rng)
    progress_range = (plan.start_progress, 1.0)
    sweep_count = dynamics.run_sweeps(
        layout.network, replicas, progress_range, plan.sweep_count, stop_flag
    )
    totals = replicas.totals.reshape(-1, LANES)[:, : plan.lane_count]
    blocks = replicas.rows.reshape(len(layout.row_order), dynamics.ROW_STRIDE // LANES, LANES)
    lane_duals = 2 * blocks[:, dynamics.SHIFT // LANES] * blocks[:, dynamics.PENALTY // LANES]
    best_lane = totals[dynamics.VIOLATED // LANES].argmin()
    is_solved = replicas.totals[dynamics.SAVED_COST] < np.inf
    return AnnealOutput(
        solution=layout.to_program_order(replicas.saved_values) if is_solved else None,
        final_values=layout.to_program_order(replicas.values[best_lane::LANES]),
        lane_costs=totals[dynamics.BEST_COST // LANES],
        lane_violations=totals[dynamics.MIN_VIOLATED // LANES],
        duals=layout.to_program_duals(lane_duals.mean(axis=1)),
        sweep_count=sweep_count,
    )
