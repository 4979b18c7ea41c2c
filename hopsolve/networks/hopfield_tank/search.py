"""The search of the Hopfield-Tank network: independent restarts, one per thread at a time."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from hopsolve.common.arrays import allocate_aligned
from hopsolve.core.context import WORK_PER_SECOND, SolveContext
from hopsolve.core.network_settings import HopfieldTank
from hopsolve.core.neurons import NeuronState
from hopsolve.core.result import MAX_RECORDED_RESTARTS
from hopsolve.core.search import FinalState, FoundSolutions, Search, SearchStatistics
from hopsolve.jit.random import create_random_state
from hopsolve.jit.simd import pad_to_vectors
from hopsolve.jit.types import Floats
from hopsolve.networks.hopfield_tank import penalties
from hopsolve.networks.hopfield_tank.dynamics import (
    NOISE_TABLE_SIZE,
    QUENCH_SWEEPS,
    Neurons,
    Weights,
    run_annealed_sweeps,
    run_euler_steps,
)
from hopsolve.networks.hopfield_tank.layouts import Layout, create_layout
from hopsolve.networks.permutation.tabu import TabuSearch
from hopsolve.problems.base import Problem, Solution

MIN_VALID_FRACTION = 0.9  # of the restarts; below this, the Result gives advice
MAX_WEIGHT = 1e12  # in units of A + B + C
TABU_MOVES_PER_FACILITY = 100


def build_weights(layout: Layout, settings: Any) -> Weights:
    """Return the kernels' weights, for `settings` in which no field is None."""
    size = layout.size
    width = pad_to_vectors(size)
    unit = settings.A + settings.B + settings.C or 1.0
    d = min(settings.D / unit, MAX_WEIGHT)
    # A neuron's field comes from the pairs in which it is second, and those in which it is first.
    if layout.is_ring:
        ((_, matrix),) = layout.get_layers()
        matrices = [matrix, matrix.T]
        flows = np.zeros((0, size, size), np.float32)
    else:  # the two parts are equal
        layers = layout.get_layers()
        matrices = [matrix for _, matrix in layers]
        flows = np.zeros((len(layers), size, size), np.float32)
        for index, (layer_flows, _) in enumerate(layers):
            flows[index] = 2 * layer_flows.T
    distances = allocate_aligned(len(matrices), size, width)
    for index, matrix in enumerate(matrices):
        distances[index, :, :size] = d * matrix
    if layout.is_ring and (distances[0] == distances[1]).all():
        distances = distances[:1]  # halves the cache footprint
    linear = allocate_aligned(size, width)
    linear[:, :size] = d * layout.linear
    return Weights(
        is_ring=layout.is_ring,
        distances=distances,
        flows=flows,
        linear=linear,
        a=settings.A / unit,
        b=settings.B / unit,
        c=settings.C / unit,
        excitation=min(settings.C / unit * (settings.n_prime - size), MAX_WEIGHT),
        field_scale=max(d * layout.field_scale, 1e-6),
        critical_inhibition=d * layout.estimate_critical_inhibition(),
        gain=settings.gain,
        noise=settings.noise,
        unit=unit,
    )


class HopfieldTankSearch(Search):
    settings: HopfieldTank
    uses_warm_start = False
    has_independent_restarts = True

    def __init__(self, problem: Problem, settings: HopfieldTank, context: SolveContext) -> None:
        self.problem = problem
        self.context = context
        self.layout = create_layout(problem, settings.schedule).rescale_big_m()
        self.size = self.layout.size
        self.is_classic = settings.schedule == "classic"
        # With `restarts`, a time limit only ends the solve, and changes no setting.
        time_limit = None if context.options.restarts else context.options.time_limit
        self.settings = penalties.derive_missing_settings(settings, self.layout, time_limit)
        self.weights = build_weights(self.layout, self.settings)
        self.violation_counts: Counter[str] = Counter()
        self.restart_costs: list[float] = []
        self.best_restart: FinalState | None = None
        self.energy_terms: dict[str, float] = {}  # of the best state

    @property
    def restart_work(self) -> float:
        sweep_seconds = penalties.estimate_sweep_seconds(self.layout, self.settings.schedule)
        return (self.settings.steps or 1) * sweep_seconds * WORK_PER_SECOND

    @property
    def work(self) -> float:
        return self.restarts * self.restart_work

    @property
    def min_work(self) -> float:
        return float(np.clip(1500 / max(self.size, 1), 1, 50)) * self.restart_work

    def get_task_settings(self) -> HopfieldTank:
        return self.settings  # derived again, they would change with the remaining time

    def export_statistics(self) -> SearchStatistics:
        return replace(
            super().export_statistics(),
            violation_counts=self.violation_counts,
            restart_costs=self.restart_costs,
            best_restart=self.best_restart,
        )

    def merge_statistics(self, statistics: SearchStatistics) -> None:
        super().merge_statistics(statistics)
        self.violation_counts += statistics.violation_counts
        self.record_restart_costs(statistics.restart_costs)
        candidates = filter(None, (self.best_restart, statistics.best_restart))
        self.best_restart = min(candidates, key=lambda state: state.sort_key, default=None)

    def warm_up_kernels(self) -> None:
        self.polish_assignment(np.arange(self.problem.size))

    def run_chunks(self) -> Iterator[FoundSolutions]:
        context = self.context
        while (remaining := self.count_remaining_restarts()) is None or remaining > 0:
            generators = context.rng.spawn(min(remaining or context.threads, context.threads))
            best = None
            for outputs in context.map_tasks(self.run_restart, generators):
                if outputs is not None and (solution := self.merge_result(outputs)) is not None:
                    best = solution
            yield {} if best is None else {"network": best, **self.polish_assignment(best)}

    def polish_assignment(self, solution: Solution) -> FoundSolutions:
        """Run tabu search on a QAP's solution. The coordinator polishes tours."""
        context = self.context
        reduction = self.layout.reduction
        if reduction is None or not context.options.polish:
            return {}
        permutation = context.run_task(
            TabuSearch(reduction, context.stop_flag, context.rng).improve_permutation,
            reduction.to_permutation(solution),
            TABU_MOVES_PER_FACILITY * self.size,
        )
        return {"polish": reduction.to_solution(permutation)}

    def run_restart(self, rng: np.random.Generator) -> Floats | None:
        """Return the final outputs, or None if the restart was interrupted."""
        *_, (_, outputs) = self.iterate_stages(rng, 1)
        return None if self.context.stop_flag[0] else outputs

    def create_neurons(self, rng: np.random.Generator) -> Neurons:
        """Return a random state near the uniform one, whose outputs sum to n."""
        size = self.size
        width = pad_to_vectors(size)
        neurons = Neurons(
            outputs=allocate_aligned(size, width),
            momenta=allocate_aligned(0 if self.is_classic else size, width),
            potentials=allocate_aligned(size if self.is_classic else 0, width),
            active=np.tile(np.arange(size + 1, dtype=np.uint32), (size, 1)),
            active_counts=np.full(size, size, np.uint32),
            city_sums=allocate_aligned(width),
            inhibition=allocate_aligned(width),
            weighted_outputs=allocate_aligned(width),
            candidates=np.zeros(width, np.uint32),
            noise=rng.standard_normal(NOISE_TABLE_SIZE + width, np.float32),
            random_state=create_random_state(rng),
        )
        if self.is_classic:
            uniform_input = np.arctanh(2 / max(size, 2) - 1)
            inputs = uniform_input + self.weights.noise * rng.uniform(-1, 1, (size, size))
            neurons.potentials[:, :size] = inputs / self.weights.gain
            neurons.outputs[:, :size] = (1 + np.tanh(inputs)) / 2
        else:
            neurons.outputs[:, :size] = rng.uniform(0, 2 / max(size, 2), (size, size))
        return neurons

    def iterate_stages(
        self, rng: np.random.Generator, stage_count: int
    ) -> Iterator[tuple[int, Floats]]:
        """Run one restart. Yield the step count and a view of the outputs around each stage."""
        neurons = self.create_neurons(rng)
        outputs = neurons.outputs[:, : self.size]
        stop_flag = self.context.stop_flag
        steps = self.settings.steps or 1
        total_steps = steps if self.is_classic else steps + QUENCH_SWEEPS
        boundaries = {total_steps * index // stage_count for index in range(stage_count + 1)}
        surplus = 0.0
        yield 0, outputs
        for start, end in pairwise(sorted(boundaries)):
            if self.is_classic:
                run_euler_steps(self.weights, neurons, end - start, stop_flag)
            else:
                surplus = run_annealed_sweeps(
                    self.weights, neurons, steps, start, end, surplus, stop_flag
                )
            yield end, outputs

    def merge_result(self, outputs: Floats) -> Solution | None:
        """Count the restart that ended in `outputs`. Return its solution if it is the best yet."""
        state = outputs > 0.5
        violations = penalties.list_violations(state)
        solution = None if violations else self.layout.to_solution(state.nonzero()[1])
        cost = math.inf if solution is None else self.problem.compute_cost(solution)
        self.restarts += 1
        self.record_restart_costs([cost])
        if cost < math.inf:
            self.valid_restarts += 1
        else:
            self.violation_counts.update(violations or ["route"])
        if self.best_restart and cost >= self.best_restart.cost < math.inf:
            return None
        terms = penalties.compute_energy_terms(state, self.layout, self.settings)
        energy = sum(terms.values())
        if self.best_restart is None or (cost, energy) < self.best_restart.sort_key:
            neurons = NeuronState.from_array(self.layout.to_problem_matrix(outputs))
            self.best_restart = FinalState(cost, energy, neurons)
            self.energy_terms = terms
        return solution if cost < math.inf else None

    def record_restart_costs(self, costs: list[float]) -> None:
        self.restart_costs += costs[: MAX_RECORDED_RESTARTS - len(self.restart_costs)]

    def get_restart_costs(self) -> list[float]:
        return self.restart_costs

    def get_neuron_state(self) -> NeuronState | None:
        return self.best_restart.neurons if self.best_restart else None

    def get_energy_terms(self, cost: float | None) -> dict[str, float]:
        return self.energy_terms

    def get_message(self) -> str:
        if not self.restarts:
            return (
                "The solve ended before any restart had settled. Allow more time, or fewer steps."
            )
        if self.valid_restarts >= MIN_VALID_FRACTION * self.restarts:
            return ""
        return penalties.format_advice(
            self.violation_counts, self.restarts, self.valid_restarts, self.layout
        )
