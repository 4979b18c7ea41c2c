import numpy as np

import hopsolve as hs
from hopsolve.common import interruption
from hopsolve.v1 import solver_pb2
from hopsolve.v1.codec.problems import encode_problem
from hopsolve_server.config import Limits
from hopsolve_server.workers.cancellation import Cancellation
from hopsolve_server.workers.handlers import MIN_INTERRUPTED_BYTES, Task
from hopsolve_server.workers.main import handle_task
from hopsolve_server.workers.protocol import FrameKind


def test_a_cancellation_interrupts_the_decoding_of_a_large_request(monkeypatch):
    monkeypatch.setattr(interruption, "GRACE_SECONDS", 0)
    request = solver_pb2.SolveRequest()
    points = np.random.default_rng(0).random((MIN_INTERRUPTED_BYTES // 16, 2))
    encode_problem(hs.TSP.from_points(points), request.problem)
    limits = Limits(max_seconds=10, max_memory_mib=4000, max_size={})
    cancel = Cancellation(limits)
    cancel.set()
    task = Task(
        kind=FrameKind.SOLVE,
        payload=request.SerializeToString(),
        limits=limits,
        cancel=cancel,
        send_progress=print,
    )
    assert handle_task(task).kind == FrameKind.STOPPED
