"""The length of each round's anneals, when the length that a problem needs is unknown."""

import math

from hopsolve.core.context import SolveContext
from hopsolve.core.options import ResolvedOptions

GROWTH = 2.5
OVERHEAD_MARGIN = 1.5
MIN_OVERHEAD_SECONDS = 0.002


def extend_to_time_limit(steps: int, available_steps: float, options: ResolvedOptions) -> float:
    """Return `available_steps` if too few are left for the longer rounds after one of `steps`.

    One anneal in all the remaining time is better than a shorter one and a truncated one. A solve
    that cannot end early at a target or a proof merges one more round into it.
    """
    can_end_early = options.target is not None or options.prove
    merged_length = 1 + GROWTH + (0 if can_end_early else GROWTH**2)
    return available_steps if available_steps < merged_length * steps else steps


class StepSchedule:
    """`steps` grows geometrically from `initial_steps` to `max_steps`, or stays at `fixed_steps`.

    An easy problem is thus solved early, and a hard one spends its time in a few long anneals.
    """

    def __init__(
        self, context: SolveContext, fixed_steps: int | None, initial_steps: int, max_steps: int
    ) -> None:
        self.context = context
        self.steps = fixed_steps or initial_steps
        self.max_steps = max_steps
        self.is_adaptive = fixed_steps is None
        self.round_start = context.elapsed_seconds
        self.overhead_seconds = 0.0

    @property
    def deadline(self) -> float:
        """When an anneal must end to leave time for the rest of its round, in elapsed seconds."""
        return self.context.deadline - self.overhead_seconds if self.is_adaptive else math.inf

    def skip_elapsed_time(self) -> None:
        """Start the next round now, so that other work since the last is not taken as overhead."""
        self.round_start = self.context.elapsed_seconds

    def update_step_count(self, steps: int, step_seconds: float) -> None:
        """Set the next length, after a round of `steps` steps that took `step_seconds` each."""
        now = self.context.elapsed_seconds
        remaining_seconds = self.context.remaining_seconds
        overhead = max(now - self.round_start - steps * step_seconds, 0)
        self.overhead_seconds = min(
            OVERHEAD_MARGIN * overhead + MIN_OVERHEAD_SECONDS, remaining_seconds / 2
        )
        self.round_start = now
        if not self.is_adaptive or steps < self.steps:
            return
        self.steps = min(round(GROWTH * self.steps), self.max_steps)
        available_steps = (remaining_seconds - self.overhead_seconds) / step_seconds
        extended_steps = extend_to_time_limit(self.steps, available_steps, self.context.options)
        self.steps = max(min(int(extended_steps), 2 * self.max_steps), self.steps)
