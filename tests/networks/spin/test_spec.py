"""The option `device` where it cannot be met. These tests need neither a GPU nor the extra."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import hopsolve as hs

QUBO = hs.QUBO([[-1, 2], [0, -1]])
SOLVE_ON_CUDA = """
import hopsolve as hs
try:
    hs.solve(hs.QUBO([[1]]), device="cuda")
except hs.InputError as error:
    print(error)
"""


def run_script(script):
    environment = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    command = [sys.executable, "-c", script]
    return subprocess.run(command, env=environment, capture_output=True, text=True, check=True)


def test_default_device_is_the_cpu():
    result = hs.solve(QUBO, restarts=1)
    assert result.device == result.to_dict()["device"] == "cpu"


@pytest.mark.parametrize(
    ("problem", "options", "message"),
    [
        (QUBO, {"device": "gpu"}, "'gpu' is not one of cpu, cuda"),
        (QUBO, {"network": "boltzmann"}, "boltzmann runs only on cpu"),
        (hs.TSP.from_points(np.eye(4)[:, :2]), {}, "a QUBO, Ising or MaxCut, not a TSP"),
        (hs.QuadraticModel({"a": 1}), {}, "not a QuadraticModel"),
    ],
)
def test_unsupported_request_is_rejected(problem, options, message):
    with pytest.raises(hs.InputError, match=message) as caught:
        hs.solve(problem, **{"device": "cuda"} | options)
    assert caught.value.parameter == "device"


@pytest.mark.parametrize("module", ["cupy", "numba_cuda_mlir"])
def test_missing_extra_is_named(module):
    output = run_script(f"import sys; sys.modules[{module!r}] = None\n{SOLVE_ON_CUDA}").stdout
    assert output.startswith('device: cuda requires its extra: pip install ".[cuda]"')


def test_missing_gpu_is_named():
    pytest.importorskip("cupy")
    assert run_script(SOLVE_ON_CUDA).stdout.startswith("device: cuda requires an NVIDIA GPU")


def test_worker_without_the_device_reports_the_cause(monkeypatch):
    def fail_to_import():
        raise ImportError("no cupy")

    monkeypatch.setattr("hopsolve.networks.spin.spec.warm_up_gpu", fail_to_import)
    with ThreadPoolExecutor(1) as executor, pytest.raises(hs.InputError, match="no cupy"):
        hs.solve(QUBO, device="cuda", executor=executor)
