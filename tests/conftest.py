import os
from uuid import uuid4

import pytest
from hypothesis import HealthCheck, settings

from hopsolve_client import Client
from support import run_server
lazy from hopsolve.engine.warmup import warm_up_all_kernels

settings.register_profile(
    "quick", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def compiled_kernels():
    """Fill the kernel cache, so that server and Dask workers start without compiling."""
    warm_up_all_kernels()


@pytest.fixture(scope="session", autouse=True)
def isolated_environment(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("HOPSOLVE_")]:
            patch.delenv(name)
        patch.setenv("HOPSOLVE_SERVER_DATA_DIR", str(tmp_path_factory.mktemp("jobs")))
        yield


@pytest.fixture(autouse=True)
def data_dir(tmp_path_factory, monkeypatch):
    """The data directory of the servers that a test starts, instead of the user's own."""
    directory = tmp_path_factory.getbasetemp() / "jobs" / uuid4().hex
    monkeypatch.setenv("HOPSOLVE_SERVER_DATA_DIR", str(directory))
    return directory


@pytest.fixture(autouse=True)
def checkpoint_directory(tmp_path_factory, monkeypatch):
    directory = tmp_path_factory.getbasetemp() / "journals" / uuid4().hex
    monkeypatch.setattr("hopsolve.benchmarking.checkpoint.user_cache_path", lambda _: directory)
    return directory


@pytest.fixture(scope="session")
def server(tmp_path_factory, compiled_kernels):
    """A server's process and address. It has one worker, so a stuck solve blocks a long one."""
    with run_server("--workers", 1, "--data-dir", tmp_path_factory.mktemp("jobs")) as running:
        yield running


@pytest.fixture
def client(server):
    with Client(server[1]) as connection:
        yield connection
