"""Most tests here run twice: on the emulator, and on a real GPU if this machine has one."""

import pytest

pytest.importorskip("numba_cuda_mlir", reason="the cuda extra is not installed")
pytest.importorskip("cupy", reason="the cuda extra is not installed")

from gpu_emulator import EmulatedGpu
from hopsolve import InputError
from hopsolve.networks.spin.cuda import annealer, runtime


@pytest.fixture
def real_gpu():
    try:
        return runtime.get_gpu()
    except InputError as error:
        pytest.skip(error.reason)


@pytest.fixture
def emulated_gpu(monkeypatch):
    gpu = EmulatedGpu()
    monkeypatch.setattr(annealer, "get_gpu", lambda: gpu)
    monkeypatch.setattr("hopsolve.networks.spin.spec.warm_up_gpu", lambda: None)
    monkeypatch.setattr(annealer, "CHUNK_SECONDS", 2e-4)  # the first chunk assumes a real GPU
    return gpu


@pytest.fixture(params=["emulated_gpu", "real_gpu"])
def gpu(request):
    return request.getfixturevalue(request.param)
