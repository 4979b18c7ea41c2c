import asyncio
import pickle
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest

from hopsolve_client import AsyncClient, Client, ServerError
from hopsolve_client.connection import Connection
from hopsolve_client.retry import RetryState
from service_helpers import expect_status, start_server
from support import make_random_tsp


def make_rpc_error(code):
    return grpc.aio.AioRpcError(code, grpc.aio.Metadata(), grpc.aio.Metadata(), "details")


def test_server_error_pickles():
    error = pickle.loads(pickle.dumps(ServerError("busy", grpc.StatusCode.RESOURCE_EXHAUSTED, 1.5)))
    assert str(error) == "busy"
    assert error.code is grpc.StatusCode.RESOURCE_EXHAUSTED
    assert error.retry_seconds == 1.5


@pytest.mark.parametrize(("timeout", "expected_seconds"), [(None, 10), (3, 3)])
def test_reconnecting_ends_at_retry_seconds_or_the_timeout(timeout, expected_seconds):
    def retry_until_error():
        nonlocal now
        while True:
            retry.start_attempt()
            now += retry.get_retry_delay_or_raise(make_rpc_error(grpc.StatusCode.UNAVAILABLE))

    now = 0.0
    connection = Connection("localhost:1", retry_seconds=10)  # it opens no socket
    retry = RetryState(connection, timeout, reconnect=True, clock=lambda: now)
    with expect_status("UNAVAILABLE"):
        retry_until_error()
    assert expected_seconds - 0.5 < now < expected_seconds


def test_both_clients_wait_for_a_job_while_the_server_is_down(tmp_path, compiled_kernels):
    def wait_blocking():
        with Client(server.address) as client:
            return client.wait_job(id)

    async def wait_async():
        async with AsyncClient(server.address) as client:
            return await client.wait_job(id)

    with start_server(tmp_path) as server, Client(server.address) as client:
        id = client.submit_job(make_random_tsp(5)).id
    with ThreadPoolExecutor() as threads:
        waits = [threads.submit(wait_blocking), threads.submit(asyncio.run, wait_async())]
        with Client(server.address, retry_seconds=1) as client, expect_status("UNAVAILABLE"):
            client.wait_job(id)
        with start_server(tmp_path, listen=server.address):
            assert [wait.result().status for wait in waits] == ["optimal"] * 2
