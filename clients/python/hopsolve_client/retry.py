"""Decide whether, and after what delay, a failed call is retried."""

import math
import random
import time
from collections.abc import Callable
from typing import Any

from grpc import RpcError, StatusCode

from hopsolve_client.connection import Connection
from hopsolve_client.errors import ServerError, get_requested_delay, translate_error

RECONNECT_SECONDS = 0.25
CONNECTED_SECONDS = 30  # an attempt this long was connected, as gRPC stops connecting after 20 s
# A server that is shutting down cancels the calls that it has not started.
RESTART_CODES = (StatusCode.UNAVAILABLE, StatusCode.CANCELLED)


class RetryState:
    """The attempts at one operation, which share its `timeout`.

    A busy server is always retried. An unreachable one is retried only with `reconnect`.
    """

    def __init__(
        self,
        connection: Connection,
        timeout: float | None = None,
        *,
        reconnect: bool = False,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self.connection = connection
        self.reconnect = reconnect
        self.clock = clock
        self.attempt_start = clock()
        self.deadline = math.inf if timeout is None else self.attempt_start + timeout
        self.retry_deadline: float | None = None

    def start_attempt(self) -> dict[str, Any]:
        """Return the keyword arguments for the stub's method."""
        self.attempt_start = self.clock()
        timeout = None if self.deadline == math.inf else self.deadline - self.attempt_start
        return {"timeout": timeout, "metadata": self.connection.metadata}

    def record_response(self) -> None:
        """Give the next outage the full `retry_seconds`."""
        self.retry_deadline = None

    def get_retry_delay_or_raise(self, error: RpcError) -> float:
        """Return the seconds until the next attempt, or raise `error` in the client's types."""
        # The jitter keeps many clients from retrying at once.
        delay = self.get_base_delay(error) * random.SystemRandom().uniform(1, 1.5)
        now = self.clock()
        if self.retry_deadline is None or now - self.attempt_start > CONNECTED_SECONDS:
            self.retry_deadline = now + self.connection.retry_seconds
        if now + delay < min(self.retry_deadline, self.deadline):
            return delay
        translated = translate_error(error, self.connection)
        raise translated from (error if isinstance(translated, ServerError) else None)

    def get_base_delay(self, error: RpcError) -> float:
        requested_delay = get_requested_delay(error)
        if error.code() == StatusCode.RESOURCE_EXHAUSTED and requested_delay is not None:
            return requested_delay
        if error.code() in RESTART_CODES and self.reconnect and not self.connection.is_closed:
            return RECONNECT_SECONDS
        return math.inf
