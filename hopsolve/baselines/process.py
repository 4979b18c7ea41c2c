"""Supervise a baseline's worker process, and parse its output."""

import json
import re
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from threading import Event

from hopsolve.baselines.protocol import BaselineOutput
from hopsolve.common.processes import build_worker_command
from hopsolve.core.context import POLL_SECONDS

CANCELLED = "cancelled"


class WorkerLog:
    """A worker's parsed standard output, timed from the end of its start-up.

    Attributes:
        trace: (seconds, cost) at each improvement.
        last_line: The last line that is not part of the protocol, such as an error message.
    """

    def __init__(self) -> None:
        self.start_time: float | None = None
        self.seconds = 0.0
        self.cost_offset: int | None = None
        self.trace: list[tuple[float, float]] = []
        self.output: BaselineOutput | None = None
        self.last_line = ""

    def update_seconds(self) -> None:
        if self.start_time is not None and self.output is None:
            self.seconds = time.perf_counter() - self.start_time

    def record_cost(self, cost: float) -> None:
        if not self.trace or cost < self.trace[-1][1]:
            self.trace.append((self.seconds, cost))

    def parse_line(self, line: str) -> None:
        self.update_seconds()
        match line.split(maxsplit=2):
            case ["hopsolve", "started", _]:
                self.start_time = time.perf_counter()
            case ["hopsolve", "offset", offset]:
                self.cost_offset = int(offset)
            case ["hopsolve", "found", cost]:
                self.record_cost(json.loads(cost))
            case ["hopsolve", "output", output]:
                self.output = BaselineOutput(*json.loads(output))
            case _ if self.cost_offset is not None and (match := re.search(r"Cost = (\d+)", line)):
                self.record_cost(int(match[1]) + self.cost_offset)
            case [_, *_]:
                self.last_line = line.strip()


def run_worker(
    request: bytes, log: WorkerLog, timeout: float, cancel: Event, target_cost: float
) -> str | None:
    """Run a worker until it has written its output. Return why it was killed earlier, or None."""
    process = subprocess.Popen(
        build_worker_command("hopsolve.baselines.worker"),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    )
    deadline = time.perf_counter() + timeout

    def exchange_messages() -> None:
        assert process.stdin is not None
        assert process.stdout is not None
        with suppress(BrokenPipeError), process.stdin:
            process.stdin.write(request)
        for line in process.stdout:
            log.parse_line(line.decode(errors="replace"))
            if log.output:
                return

    with process, ThreadPoolExecutor(1) as pool:
        try:
            exchange = pool.submit(exchange_messages)
            while wait([exchange], POLL_SECONDS).not_done:
                log.update_seconds()
                if cancel.is_set():
                    return CANCELLED
                if log.trace and log.trace[-1][1] <= target_cost:
                    return "stopped at the target"
                if time.perf_counter() > deadline:
                    return "stopped: far past its time limit"
        except KeyboardInterrupt:
            return CANCELLED
        finally:
            process.kill()
    return None
