"""A worker process, which handles one request at a time. Its one argument is Limits as JSON."""

import gc
import json
import os
import signal
import sys
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from queue import SimpleQueue
from threading import Thread

from google.protobuf.message import Message

from hopsolve.cluster.executors import ClusterUnavailableError
from hopsolve.common.errors import HopsolveError, InputError
from hopsolve.common.interruption import Interrupted
from hopsolve.common.processes import claim_stdout
from hopsolve.engine.warmup import warm_up_all_kernels
from hopsolve.memory import Cancelled
from hopsolve_server.config import Limits
from hopsolve_server.errors import SHUTDOWN_MESSAGE, describe_error
from hopsolve_server.telemetry import configure_json_logging, logger, redirect_loggers
from hopsolve_server.workers.cancellation import Cancellation
from hopsolve_server.workers.handlers import HANDLERS, Task
from hopsolve_server.workers.protocol import HEADER, Frame, FrameKind


class ServerConnection:
    """The worker's end of its pipes to the server."""

    def __init__(self, limits: Limits) -> None:
        self.limits = limits
        self.replies = claim_stdout()
        self.tasks = SimpleQueue[Task]()

    def send_frame(self, frame: Frame) -> None:
        self.replies.writelines((HEADER.pack(frame.kind, len(frame.payload)), frame.payload))
        self.replies.flush()

    def send_progress(self, message: Message) -> None:
        self.send_frame(Frame(FrameKind.PROGRESS, message.SerializeToString()))

    def read_requests(self) -> None:
        """Queue each request, and cancel the latest on demand. Exits when the server does."""
        read = sys.stdin.buffer.read
        cancel = Cancellation(self.limits)
        checkpoint = b""
        try:
            while len(header := read(HEADER.size)) == HEADER.size:
                kind, length = HEADER.unpack(header)
                if kind == FrameKind.CANCEL:
                    cancel.set()
                elif kind == FrameKind.CHECKPOINT:
                    checkpoint = read(length)
                else:
                    cancel = Cancellation(self.limits)
                    # No local variable keeps the task, or an idle worker would keep its payload.
                    self.tasks.put(
                        Task(
                            kind=FrameKind(kind),
                            payload=read(length),
                            checkpoint=checkpoint,
                            limits=self.limits,
                            cancel=cancel,
                            send_progress=self.send_progress,
                        )
                    )
                    checkpoint = b""
        finally:
            if sys.platform != "win32" and os.getpgrp() == os.getpid():
                os.killpg(0, signal.SIGKILL)  # includes a running baseline
            os._exit(0)


def handle_task(task: Task) -> Frame:
    try:
        return Frame(FrameKind.RESPONSE, HANDLERS[task.kind](task).SerializeToString())
    except InputError as error:
        return Frame(FrameKind.INVALID, describe_error(error).encode())
    except ClusterUnavailableError as error:
        return Frame(FrameKind.STOPPED, describe_error(error).encode())
    except Cancelled, Interrupted:  # after any other cancellation, no client reads this
        return Frame(FrameKind.STOPPED, SHUTDOWN_MESSAGE.encode())
    except MemoryError:
        return Frame(FrameKind.FAILED, b"the solve ran out of memory")
    except Exception as error:
        if not isinstance(error, HopsolveError):
            logger.exception("solve failed")
        return Frame(FrameKind.FAILED, describe_error(error).encode())


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the server handles Ctrl-C
    with suppress(OSError):  # when out of memory, Linux should kill a worker before the server
        Path("/proc/self/oom_score_adj").write_text("1000")
    configure_json_logging()
    connection = ServerConnection(Limits(**json.loads(sys.argv[1])))
    if connection.limits.cluster:
        import_module("hopsolve.cluster.dask_cluster")
        redirect_loggers("distributed")
    Thread(target=connection.read_requests, daemon=True).start()
    try:
        warm_up_all_kernels("cpu" if connection.limits.cluster else connection.limits.device)
    except InputError as error:
        connection.send_frame(Frame(FrameKind.FAILED, error.format_message("--device").encode()))
    else:
        gc.freeze()  # or each full collection would scan numba's objects
        connection.send_frame(Frame(FrameKind.READY))
    while True:
        connection.send_frame(handle_task(connection.tasks.get()))


if __name__ == "__main__":
    main()
