"""Choose a request's device, and let one worker at a time solve on the GPU."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from threading import Event

lazy from filelock import FileLock, Timeout

from hopsolve.common.errors import InputError
from hopsolve.core.options import CUDA_KINDS, Options
from hopsolve.engine.registry import get_spec
from hopsolve.problems.base import Problem
from hopsolve_server.config import Limits
lazy from hopsolve.networks.spin.cuda.runtime import release_unused_memory

LOCK_POLL_SECONDS = 0.02


def select_device(problem: Problem, options: Options, limits: Limits) -> str:
    """Return the requested device, or else the server's if the request can run there."""
    if options.device not in (None, "cpu", limits.device):
        reason = f"this server offers no GPU; it must be started with --device {options.device}"
        raise InputError(reason, "options.device")
    is_supported = problem.kind in CUDA_KINDS and (
        options.network is None or limits.device in get_spec(options.network).devices
    )
    return options.device or (limits.device if is_supported else "cpu")


@contextmanager
def reserve_gpu(limits: Limits, cancel: Event) -> Iterator[None]:
    """Wait for the GPU, or for `cancel`, after which a solve returns without using it.

    The operating system releases the lock of a worker that dies.
    """
    lock = FileLock(limits.gpu_lock_path)
    while not (lock.is_locked or cancel.is_set()):
        with suppress(Timeout):
            lock.acquire(LOCK_POLL_SECONDS, LOCK_POLL_SECONDS)
    try:
        yield
    finally:
        lock.release()
        release_unused_memory()
