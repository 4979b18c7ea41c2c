"""Collect a running job's checkpoints: its best solution, with consistent counts and samples."""

import time
from collections.abc import Callable
from dataclasses import replace

from hopsolve.core.result import Result

MIN_SEND_SECONDS = 0.2
MIN_SNAPSHOT_SECONDS = 0.5
MAX_SNAPSHOT_TIME_FRACTION = 0.05
# Bounds on the disk traffic, in solution values per second.
MAX_SENT_SAMPLE_RATE = 1e6
MAX_SNAPSHOT_RATE = 1e5


class Checkpointer:
    """Combines improvements, which are cheap and have no samples, with periodic snapshots."""

    def __init__(
        self,
        send: Callable[[Result], None],
        *,
        has_samples: bool,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self.send = send
        self.has_samples = has_samples
        self.clock = clock
        self.next_snapshot_time = clock()
        self.latest: Result | None = None
        self.sent: Result | None = None

    def record_improvement(self, result: Result) -> None:
        if self.has_samples:
            # Counting restarts whose samples are not saved would lose those samples on a resume.
            previous = self.latest
            result = replace(
                result,
                restarts=previous.restarts if previous else 0,
                valid_restarts=previous.valid_restarts if previous else 0,
                samples=previous.samples if previous else [],
            )
        self.latest = result

    def record_chunk(self, build_snapshot: Callable[[], Result]) -> None:
        if (start_time := self.clock()) < self.next_snapshot_time:
            return
        self.latest = snapshot = build_snapshot()
        self.next_snapshot_time = start_time + max(
            MIN_SNAPSHOT_SECONDS,
            (self.clock() - start_time) / MAX_SNAPSHOT_TIME_FRACTION,
            snapshot.problem.size * (1 + len(snapshot.samples)) / MAX_SNAPSHOT_RATE,
        )

    def send_latest(self) -> None:
        latest = self.latest
        if latest is not None and latest is not self.sent:
            self.send(latest)
            self.sent = latest

    def get_send_interval(self) -> float:
        value_count = self.sent.problem.size * len(self.sent.samples) if self.sent else 0
        return max(MIN_SEND_SECONDS, value_count / MAX_SENT_SAMPLE_RATE)
