"""The server's handle to one worker process."""

import asyncio
import json
import os
import signal
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import asdict
from typing import Self

from hopsolve.common.errors import HopsolveError
from hopsolve.common.processes import build_worker_command
from hopsolve_server.config import Limits
from hopsolve_server.workers.protocol import HEADER, Frame, FrameKind

CANCEL_TIMEOUT_SECONDS = 2.0  # a worker that has not stopped by then is killed
PIPE_BYTES = 2**20

StopSignal = asyncio.Future[None]  # completed to stop a request
ProgressCallback = Callable[[bytes], object]


def request_stop(stop: StopSignal) -> None:
    if not stop.done():
        stop.set_result(None)


class Worker:
    def __init__(self, process: asyncio.subprocess.Process) -> None:
        assert process.stdin
        assert process.stdout
        self.process = process
        self.pid = process.pid
        self.requests = process.stdin
        self.replies = process.stdout
        self.was_killed = False

    @classmethod
    async def start(cls, limits: Limits) -> Self:
        """Return once the worker is warm."""
        command = [
            *build_worker_command("hopsolve_server.workers.main"),
            json.dumps(asdict(limits)),
        ]
        pipe = asyncio.subprocess.PIPE
        # A new session, so that killing the process group includes a running baseline.
        process = await asyncio.create_subprocess_exec(
            *command,
            stdin=pipe,
            stdout=pipe,
            limit=PIPE_BYTES,
            pipesize=PIPE_BYTES,
            start_new_session=True,
        )
        worker = cls(process)
        try:
            kind, cause = await worker.receive_frame()
        except asyncio.CancelledError:
            await worker.close()
            raise
        if kind != FrameKind.READY:
            raise HopsolveError(f"a worker failed to start: {cause.decode()}")
        return worker

    @property
    def is_alive(self) -> bool:
        return not self.was_killed and self.process.returncode is None

    async def send_frame(self, kind: FrameKind, payload: bytes = b"") -> None:
        """Write in chunks, as copying a large payload would block the event loop."""
        with suppress(ConnectionError):  # `receive_frame` reports the death
            self.requests.write(HEADER.pack(kind, len(payload)))
            for start in range(0, len(payload), PIPE_BYTES):
                self.requests.write(memoryview(payload)[start : start + PIPE_BYTES])
                await self.requests.drain()

    async def receive_frame(self) -> Frame:
        try:
            kind, length = HEADER.unpack(await self.replies.readexactly(HEADER.size))
            return Frame(FrameKind(kind), await self.replies.readexactly(length))
        except asyncio.IncompleteReadError:
            message = f"the worker process died {await self.describe_exit()}"
            return Frame(FrameKind.FAILED, message.encode())

    async def wait_for_exit(self) -> int:
        return await self.process.wait()

    async def describe_exit(self) -> str:
        if self.was_killed:
            return "when it was killed for not stopping"
        if (status := await self.process.wait()) >= 0:
            return f"with status {status}"
        hint = ", perhaps for lack of memory" if -status == signal.SIGKILL else ""
        return f"of signal {-status} ({signal.strsignal(-status)}){hint}"

    async def run_request(
        self, request: Iterable[Frame], on_progress: ProgressCallback, stop: StopSignal
    ) -> Frame:
        """Send a request, pass on its progress, and return the frame that ends it."""

        async def send_request() -> None:
            for frame in request:
                await self.send_frame(*frame)
            await asyncio.wait([stop])
            await self.send_frame(FrameKind.CANCEL)

        async def kill_after_timeout() -> None:
            await asyncio.wait([stop])
            await asyncio.sleep(CANCEL_TIMEOUT_SECONDS)
            self.kill_group()

        tasks = [asyncio.create_task(send_request()), asyncio.create_task(kill_after_timeout())]
        try:
            while (frame := await self.receive_frame()).kind == FrameKind.PROGRESS:
                on_progress(frame.payload)
        except Exception:
            self.kill_group()  # its unread frames would reach the next request
            raise
        finally:
            for task in tasks:
                task.cancel()
        return frame

    def kill_group(self) -> None:
        self.was_killed = self.was_killed or self.process.returncode is None
        with suppress(ProcessLookupError):
            if sys.platform == "win32":
                self.process.kill()
            else:
                os.killpg(self.process.pid, signal.SIGKILL)

    async def close(self) -> None:
        self.kill_group()
        await self.process.wait()
