import os
import subprocess
import sys
import threading

import pytest

import hopsolve as hs
from hopsolve.core.options import Options
from hopsolve_server.config import Limits
from hopsolve_server.workers.devices import reserve_gpu, select_device

QUBO = hs.QUBO([[-1, 2], [0, -1]])
TOUR = hs.TSP.from_points([[0, 0], [0, 1], [1, 0]])


def create_limits(lock_path=""):
    return Limits(60, 1024, {}, device="cuda", gpu_lock_path=str(lock_path))


@pytest.mark.parametrize(
    ("problem", "options", "expected"),
    [
        (QUBO, Options(), "cuda"),
        (QUBO, Options(network=hs.SpinNetwork()), "cuda"),
        (QUBO, Options(device="cpu"), "cpu"),
        (QUBO, Options(network=hs.BoltzmannMachine()), "cpu"),
        (TOUR, Options(), "cpu"),
        (TOUR, Options(device="cuda"), "cuda"),  # which the solve then rejects
    ],
)
def test_server_device_is_the_default_where_it_applies(problem, options, expected):
    assert select_device(problem, options, create_limits()) == expected


def test_server_without_the_flag_rejects_cuda(client):
    assert client.solve(QUBO, device="cpu", restarts=1).device == "cpu"
    with pytest.raises(hs.HopsolveError, match="must be started with --device cuda"):
        client.solve(QUBO, device="cuda")


def test_server_does_not_start_without_a_gpu():
    script = "from hopsolve_server.main import app; app()"
    command = [sys.executable, "-c", script, "--listen", "127.0.0.1:0", "--device", "cuda"]
    environment = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    process = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120)
    assert process.returncode == 1
    assert "--device: cuda requires" in process.stderr


@pytest.mark.parametrize("is_cancelled", [False, True])
def test_second_solve_waits_for_the_gpu_or_its_cancellation(tmp_path, is_cancelled):
    pytest.importorskip("cupy")
    limits = create_limits(tmp_path / "gpu.lock")
    cancel = threading.Event()
    has_entered = threading.Event()

    def enter_device():
        with reserve_gpu(limits, cancel):
            has_entered.set()

    thread = threading.Thread(target=enter_device)
    with reserve_gpu(limits, threading.Event()):
        thread.start()
        assert not has_entered.wait(0.2)
        if is_cancelled:
            cancel.set()
            assert has_entered.wait(30)
    assert has_entered.wait(30)
    thread.join()
