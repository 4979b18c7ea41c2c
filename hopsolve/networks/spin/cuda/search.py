"""The spin network's search on the CUDA device, whose sweeps are cheap beside the host's work."""

from functools import partial

from hopsolve.core.context import SolveContext
from hopsolve.core.network_settings import BoltzmannMachine, SpinNetwork
from hopsolve.networks.spin import schedules
from hopsolve.networks.spin.annealer import AnnealTask
from hopsolve.networks.spin.cuda.annealer import CudaDevice, is_very_sparse
from hopsolve.networks.spin.evolution import INITIAL_EPOCH_STEPS, Evolution
from hopsolve.networks.spin.field_scales import FieldScaleTuner
from hopsolve.networks.spin.search import SpinSearch
from hopsolve.problems.binary import BinaryProblem

INITIAL_STEPS = 256
MIN_DEEP_STEPS = 1000
POPULATION_STEPS = 20_000  # up to here, resampling recombines replicas without the host


class CudaSpinSearch(SpinSearch):
    def __init__(
        self,
        problem: BinaryProblem,
        settings: SpinNetwork | BoltzmannMachine,
        context: SolveContext,
    ) -> None:
        super().__init__(problem, settings, context, create_device=CudaDevice)
        if self.step_schedule.is_adaptive:
            self.step_schedule.steps = INITIAL_STEPS
        if not is_very_sparse(self.graph):  # there, reduction and contraction pay at once
            self.min_population_steps = min(POPULATION_STEPS, self.step_schedule.max_steps)

    def create_task(self, tuner: FieldScaleTuner) -> AnnealTask:
        task = super().create_task(tuner)
        if task.schedule is schedules.LONG_ANNEAL and task.steps >= MIN_DEEP_STEPS:
            return task._replace(schedule=schedules.select_deep_schedule(self.graph.norms))
        return task

    def create_evolution(self) -> Evolution:
        self.device = CudaDevice(self.network, self.context)  # frees the old replicas' memory
        create_device = partial(CudaDevice, may_resample=False)
        evolution = Evolution(self.network, self.tuners, create_device, self.context)
        evolution.initial_epoch_steps = max(2 * int(self.min_population_steps), INITIAL_EPOCH_STEPS)
        return evolution
