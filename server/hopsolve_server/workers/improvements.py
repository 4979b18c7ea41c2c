"""Send a solve's improvements: each at once, or the latest at intervals."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from threading import Event

from hopsolve.core.result import Progress, Result

MIN_INTERVAL_SECONDS = 0.001


@contextmanager
def repeat_in_background(
    action: Callable[[], object], get_interval: Callable[[], float]
) -> Iterator[None]:
    """Call `action` on a thread until the block ends, and then raise any error that it raised."""
    is_done = Event()

    def repeat_action() -> None:
        while not is_done.wait(get_interval()):
            action()

    with ThreadPoolExecutor(1) as thread:
        repeating = thread.submit(repeat_action)
        try:
            yield
        finally:
            is_done.set()
    repeating.result()


@contextmanager
def report_improvements(interval: float, send: Callable[[Result], None]) -> Iterator[Progress]:
    """Yield a progress callback. `send` gets Results whose trace holds only the new points."""
    latest: Result | None = None
    sent_point_count = 0

    def send_new_points(result: Result | None) -> None:
        nonlocal sent_point_count
        if result and len(result.trace) > sent_point_count:
            send(replace(result, trace=result.trace[sent_point_count:]))
            sent_point_count = len(result.trace)

    def set_latest(result: Result) -> None:
        nonlocal latest
        latest = result

    if not interval:
        yield send_new_points
        return
    interval = max(interval, MIN_INTERVAL_SECONDS)
    with repeat_in_background(lambda: send_new_points(latest), lambda: interval):
        yield set_latest
