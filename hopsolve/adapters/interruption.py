"""Ctrl-C in an adapter, whose return value cannot say that the solve was cancelled."""

from threading import Event

from hopsolve.core.result import Result


def raise_if_interrupted(result: Result, cancel: Event | None = None) -> None:
    """Raise KeyboardInterrupt if the solve was cancelled, unless by the caller's `cancel`."""
    if result.stopped_by == "cancelled" and not (cancel and cancel.is_set()):
        raise KeyboardInterrupt
