"""The samplers of dwave-samplers, on the exported QUBO. Each uses one thread."""

import math
from itertools import count
from typing import Any

import numpy as np
import scipy.sparse.csgraph  # noqa: F401  The export would import it after the clock has started.
from dwave.samplers import SimulatedAnnealingSampler, TabuSampler

from hopsolve.baselines.protocol import BaselineIncumbent, BaselineOutput, Limits
from hopsolve.export import to_qubo
from hopsolve.problems.binary import BinaryProblem

# Relative to the root mean square field.
START_TEMPERATURE = 0.8
END_TEMPERATURE = 0.1
FIRST_SWEEPS = 32
SWEEP_GROWTH = 3
MAX_SWEEPS = 10**7
MAX_READS = 1024


def build_tuned_schedule(scale: float, sweeps: int) -> dict[str, Any]:
    return {
        "beta_schedule_type": "custom",
        "beta_schedule": 1 / np.linspace(START_TEMPERATURE, END_TEMPERATURE, sweeps) / scale,
    }


def compute_field_scale(model: Any) -> float:
    """Return the root mean square field of a dimod spin model."""
    linear, (_, _, couplings), _ = model.to_numpy_vectors()
    squares = 2 * (couplings**2).sum() or (linear**2).sum()
    return float(np.sqrt(squares / max(len(linear), 1))) or 1.0


class SamplerRunner:
    """Samples a problem's exported energy, and keeps the best feasible solution."""

    def __init__(self, problem: BinaryProblem, limits: Limits) -> None:
        self.export = to_qubo(problem)
        self.limits = limits
        self.incumbent = BaselineIncumbent(problem)
        self.model = self.export.to_dimod().change_vartype("SPIN")
        self.seeds = (seed % 2**31 for seed in count(limits.seed))

    def run_sampler(self, sampler: Any, **settings: Any) -> float:
        """Run the sampler once, and return the seconds that it took."""
        seconds_before = self.limits.remaining_seconds
        for sample in sampler.sample(self.model, seed=next(self.seeds), **settings).samples():
            bits = {label: value > 0 for label, value in sample.items()}
            if (solution := self.export.decode(bits)) is not None:
                self.incumbent.update_incumbent(solution)
                break
        return seconds_before - self.limits.remaining_seconds


def solve_annealing(problem: BinaryProblem, limits: Limits) -> BaselineOutput:
    """Anneal with the sampler's own temperatures and 1,000 sweeps, for as many reads as fit."""
    runner = SamplerRunner(problem, limits)
    read_count = 1
    while not limits.is_expired:
        runner.run_sampler(
            SimulatedAnnealingSampler(),
            num_reads=read_count,
            interrupt_function=lambda: limits.is_expired,
        )
        read_count = min(4 * read_count, MAX_READS)
    return runner.incumbent.build_output()


def solve_tuned_annealing(problem: BinaryProblem, limits: Limits) -> BaselineOutput:
    """Anneal with temperatures fitted to the couplings, each run longer than the last."""
    runner = SamplerRunner(problem, limits)
    scale = compute_field_scale(runner.model)
    sweeps = FIRST_SWEEPS
    first_run_seconds = -math.inf
    while sweeps >= 1 and not limits.is_expired and limits.remaining_seconds > first_run_seconds:
        schedule = build_tuned_schedule(scale, min(sweeps, MAX_SWEEPS))
        seconds = runner.run_sampler(SimulatedAnnealingSampler(), **schedule)
        first_run_seconds = seconds if first_run_seconds < 0 else first_run_seconds
        # If the next two runs would not both fit, one run takes all the remaining time.
        affordable = int(0.9 * sweeps * limits.remaining_seconds / max(seconds, 1e-4))
        is_last = affordable < SWEEP_GROWTH * (SWEEP_GROWTH + 1) * sweeps
        sweeps = affordable if is_last else SWEEP_GROWTH * sweeps
    return runner.incumbent.build_output()


def solve_tabu(problem: BinaryProblem, limits: Limits) -> BaselineOutput:
    runner = SamplerRunner(problem, limits)
    runner.run_sampler(TabuSampler(), timeout=max(int(1000 * limits.remaining_seconds), 1))
    return runner.incumbent.build_output()
