"""The simulated-bifurcation package at its best, for benchmarks/gpu.py.

It gets what its defaults lack: a sparse matrix, TF32 products, a pressure ramp that spans the run,
and for each graph the best time step of each mode. It is charged neither for that tuning, nor for
the shorter runs that miss the target, nor for building its matrix.
"""

import time
from typing import Any, NamedTuple

import simulated_bifurcation
import torch
from simulated_bifurcation.optimizer import (
    SimulatedBifurcationEngine,
    SimulatedBifurcationOptimizer,
)

MODES = ("ballistic", "discrete")
TIME_STEPS = (1.1, 0.85, 0.6, 0.35)  # a tie goes to the first
TUNING_STEPS = 1000
INITIAL_STEPS = 100
GROWTH = 2.5
MAX_SPINS = 2**22  # agents × variables; up to this, launch overhead hides most of a step
MIN_DENSE_FRACTION = 0.05
ELIMINATION_SECONDS = 0.5  # after a run this long, only the better mode continues


class Settings(NamedTuple):
    mode: str
    time_step: float


class Run(NamedTuple):
    cut: float
    seconds: float


class SparseMatrix(torch.Tensor):  # type: ignore[misc]
    """Adds the one operation of the package that CSR tensors lack: it sums `matrix**2`."""

    __torch_function__ = torch._C._disabled_torch_function_impl

    def __pow__(self, exponent: int) -> Any:
        return self.values() ** exponent


class BifurcationRunner:
    def __init__(self, weights: Any, device: str = "cuda") -> None:
        """`weights` is the graph's symmetric scipy CSR matrix."""
        torch.backends.cuda.matmul.allow_tf32 = True
        size = weights.shape[0]
        self.total_weight = weights.sum() / 2
        self.agent_count = MAX_SPINS // size // 32 * 32
        matrix = torch.sparse_csr_tensor(
            weights.indptr, weights.indices, -weights.data, weights.shape, dtype=torch.float32
        ).to(device)
        self.matrix = matrix.to_dense() if weights.nnz > MIN_DENSE_FRACTION * size**2 else matrix
        if self.matrix is matrix:
            matrix.__class__ = SparseMatrix
        self.tuned_settings = [
            max(
                (Settings(mode, time_step) for time_step in TIME_STEPS),
                key=lambda settings: self.run_once(settings, TUNING_STEPS).cut,
            )
            for mode in MODES
        ]

    def run_once(self, settings: Settings, steps: int) -> Run:
        simulated_bifurcation.set_env(
            time_step=settings.time_step, pressure_slope=1 / (settings.time_step * steps)
        )
        start_time = time.perf_counter()
        optimizer = SimulatedBifurcationOptimizer(
            agents=self.agent_count,
            max_steps=steps,
            timeout=None,
            engine=SimulatedBifurcationEngine.get_engine(settings.mode),
            heated=False,
            verbose=False,
            sampling_period=steps,
            convergence_threshold=1,
        )
        spins = optimizer.run_integrator(self.matrix, early_stopping=False)
        alignment = (self.matrix @ spins * spins).sum(dim=0).max().item() / 2
        if optimizer.step != steps:  # the package discards exceptions from its loop
            raise RuntimeError(f"simulated-bifurcation failed at step {optimizer.step}")
        return Run((self.total_weight + alignment) / 2, time.perf_counter() - start_time)

    def run_to_target(self, target: float, timeout: float, seed: int) -> Run:
        """Return the shortest run that reaches `target`, or the best cut with `timeout`."""
        torch.manual_seed(seed)
        candidates = self.tuned_settings
        steps = INITIAL_STEPS
        best_cut = -float("inf")
        is_last = False
        while True:
            runs = {settings: self.run_once(settings, steps) for settings in candidates}
            leader = max(runs, key=lambda settings: runs[settings].cut)
            cut, seconds = runs[leader]
            best_cut = max(best_cut, cut)
            if cut >= target:
                return Run(cut, min(seconds, timeout))
            if is_last:
                return Run(best_cut, timeout)
            if seconds > ELIMINATION_SECONDS:
                candidates = [leader]
            is_last = seconds * GROWTH * 1.5 > timeout
            steps = int(steps * (timeout / seconds if is_last else GROWTH))
