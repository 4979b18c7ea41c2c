"""Interrupt a long sequence of numpy calls between two lines, much as Ctrl-C does.

The set-up of a large problem takes seconds, in dozens of functions that know nothing of the solve.
"""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any

GRACE_SECONDS = 0.02  # a block that takes less is never interrupted
MAX_TRACED_LINES = 200_000  # bounds the overhead for a block with long Python loops
# These hold threads or a compilation in progress.
UNTRACED_MODULES = (__name__, "hopsolve.core.context", "hopsolve.jit")


class Interrupted(BaseException):
    """Ends a block of `interrupt_when`. Handlers of errors must not catch it."""


@contextmanager
def interrupt_when(is_cancelled: Callable[[], bool]) -> Iterator[None]:
    """Raise Interrupted once `is_cancelled()`, in a function of hopsolve that the block calls.

    The block must change nothing that outlives it. It is not interrupted under another trace
    function, such as a debugger's.
    """
    start_time = time.perf_counter()
    line_count = 0

    def trace_call(frame: FrameType, event: str, _: object) -> Any:
        module = frame.f_globals.get("__name__", "")
        is_traced = module.startswith("hopsolve.") and not module.startswith(UNTRACED_MODULES)
        return trace_line if is_traced else None

    def trace_line(frame: FrameType, event: str, _: object) -> Any:
        nonlocal line_count
        line_count += 1
        if line_count > MAX_TRACED_LINES:
            sys.settrace(None)
        elif is_cancelled() and time.perf_counter() - start_time > GRACE_SECONDS:
            raise Interrupted
        return trace_line

    if sys.gettrace() is not None:
        yield
        return
    sys.settrace(trace_call)
    try:
        yield
    finally:
        sys.settrace(None)
