"""Requests that a worker handles while the client waits."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing

from grpc import StatusCode

from hopsolve_server.errors import StatusError
from hopsolve_server.middleware import Request
from hopsolve_server.workers.pool import WorkerPool
from hopsolve_server.workers.process import StopSignal, request_stop
from hopsolve_server.workers.protocol import Frame, FrameKind
from hopsolve_server.workers.request_classification import is_short_request

MAX_BACKLOG_BYTES = 2**26  # a reader that falls further behind skips the oldest improvements
STATUS_CODES = {
    FrameKind.INVALID: StatusCode.INVALID_ARGUMENT,
    FrameKind.STOPPED: StatusCode.UNAVAILABLE,
    FrameKind.FAILED: StatusCode.INTERNAL,
}


class CallRunner:
    def __init__(self, pool: WorkerPool) -> None:
        self.pool = pool
        self.running: dict[asyncio.Task[Frame], StopSignal] = {}

    async def run_stream(self, kind: FrameKind, request: Request) -> AsyncGenerator[bytes]:
        """Yield the improvements, then the response. Closing the generator stops the work."""
        backlog = asyncio.Queue[bytes | None]()
        stop = StopSignal()

        def add_improvement(improvement: bytes) -> None:
            if backlog.qsize() * len(improvement) > MAX_BACKLOG_BYTES:
                backlog.get_nowait()
            backlog.put_nowait(improvement)

        def end_stream(task: asyncio.Task[Frame]) -> None:
            del self.running[task]
            backlog.put_nowait(None)
            if not task.cancelled():
                task.exception()  # marks it as retrieved, in case the client has disconnected

        # A separate task, as the worker's frames must be read even after the client disconnects.
        is_short = is_short_request(kind, request.payload)
        frame = Frame(kind, request.payload)
        call = asyncio.create_task(
            self.pool.run_call(frame, add_improvement, stop, is_short=is_short)
        )
        self.running[call] = stop
        call.add_done_callback(end_stream)
        try:
            while (improvement := await backlog.get()) is not None:
                yield improvement
        finally:
            request_stop(stop)
        response = call.result()
        if response.kind in STATUS_CODES:
            raise StatusError(STATUS_CODES[response.kind], response.payload.decode())
        yield response.payload

    async def run_unary(self, kind: FrameKind, request: Request) -> bytes:
        async with aclosing(self.run_stream(kind, request)) as responses:
            return await anext(responses)

    async def wait_for_calls(self, timeout: float) -> None:
        if self.running:
            await asyncio.wait(self.running, timeout=timeout)

    def stop_all(self) -> None:
        """Make running solves return their best result, and waiting ones fail."""
        for stop in self.running.values():
            request_stop(stop)
