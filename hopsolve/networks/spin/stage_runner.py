"""Runs a stage of a CPU anneal in chunks, between which it reads the clock and resamples."""

from collections.abc import Callable

from hopsolve.core.context import WORK_PER_SECOND, SolveContext
from hopsolve.networks.spin.schedules import Ramp

CHUNK_SECONDS = 0.004
TIMING_SMOOTHING = 0.3
RESAMPLING_WINDOW = (0.25, 0.9)  # of the progress
MAX_RESAMPLINGS = 150  # if the window were the whole anneal
MIN_RESAMPLING_INTERVAL = 40  # sweeps; one resampling takes as long as about three of them

ChunkFunction = Callable[[Ramp, int], None]  # takes a range of the progress and a sweep count


class StageRunner:
    """The chunks depend on `sweep_work` alone, so without a deadline the clock changes nothing.

    Attributes:
        sweep_seconds: The estimated duration of one sweep.
    """

    def __init__(self, context: SolveContext, sweep_work: float) -> None:
        self.context = context
        self.chunk_size = max(int(CHUNK_SECONDS * WORK_PER_SECOND / sweep_work), 1)
        self.sweep_seconds = sweep_work / WORK_PER_SECOND

    def run_stage(
        self,
        run_chunk: ChunkFunction,
        steps: int,
        deadline: float,
        *,
        progress: float = 0.0,
        reserved_steps: int = 0,
        resample: Callable[[], None] | None = None,
    ) -> int:
        """Run from `progress` to 1, and return the sweeps that it took.

        These are fewer than `steps` if `reserved_steps` further sweeps would miss `deadline`.
        `resample` is called at regular intervals within RESAMPLING_WINDOW.
        """
        completed = 0
        interval = max(steps // MAX_RESAMPLINGS, MIN_RESAMPLING_INTERVAL)
        while progress < 1 and not self.context.stop_flag[0]:
            start_seconds = self.context.elapsed_seconds
            available = (deadline - start_seconds) / self.sweep_seconds
            budget = max(available - reserved_steps, available / 2)
            remaining = int(max(min(steps - completed, budget), 1))
            sweep_count = min(remaining, self.chunk_size)
            if resample:
                sweep_count = min(sweep_count, interval - completed % interval)
            end_progress = 1.0
            if sweep_count < remaining:
                end_progress = progress + (1 - progress) * sweep_count / remaining
            run_chunk((progress, end_progress), sweep_count)
            progress = end_progress
            completed += sweep_count
            is_in_window = RESAMPLING_WINDOW[0] <= progress <= RESAMPLING_WINDOW[1]
            is_due = is_in_window and completed % interval == 0
            if resample and is_due and not self.context.stop_flag[0]:
                resample()
            seconds = max(self.context.elapsed_seconds - start_seconds, 1e-9) / sweep_count
            self.sweep_seconds += TIMING_SMOOTHING * (seconds - self.sweep_seconds)
        return completed
