"""Assemble the server, run it, and drain it."""

import asyncio
import gc
import os
import signal
from contextlib import AsyncExitStack, suppress
from functools import partial
from typing import Any

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from hopsolve.common.addresses import split_address
from hopsolve.common.errors import HopsolveError
from hopsolve.v1 import solver_pb2
from hopsolve_server import auth, telemetry
from hopsolve_server.calls import CallRunner
from hopsolve_server.config import MIB, Settings
from hopsolve_server.jobs.database import Database
from hopsolve_server.jobs.handlers import JobHandlers
from hopsolve_server.jobs.ownership import OwnershipPolicy
from hopsolve_server.jobs.scheduler import JobScheduler
from hopsolve_server.middleware import Middleware
from hopsolve_server.workers.pool import WorkerPool
from hopsolve_server.workers.process import CANCEL_TIMEOUT_SECONDS
from hopsolve_server.workers.protocol import FrameKind

SERVICE = solver_pb2.DESCRIPTOR.services_by_name["SolverService"].full_name
SHUTDOWN_GRACE_SECONDS = 1.0
SERVER_OPTIONS = (
    ("grpc.so_reuseport", 0),  # or a second server would silently share the port
    ("grpc.keepalive_permit_without_calls", 1),
    ("grpc.http2.min_ping_interval_without_data_ms", 500),
    ("grpc.http2.max_ping_strikes", 0),  # a client's keepalive must never end a long solve
    ("grpc.keepalive_time_ms", 60_000),  # detect lost clients
)


def build_rpc_handler(
    middleware: Middleware, calls: CallRunner, jobs: JobHandlers
) -> grpc.GenericRpcHandler:
    unary_handlers: dict[str, Any] = {
        "Solve": partial(calls.run_unary, FrameKind.SOLVE),
        "SubmitJob": jobs.submit_job,
        "GetJob": jobs.get_job,
        "ListJobs": jobs.list_jobs,
        "CancelJob": jobs.cancel_job,
        "DeleteJob": jobs.delete_job,
        "SolveBatch": partial(calls.run_unary, FrameKind.SOLVE_BATCH),
        "Recall": partial(calls.run_unary, FrameKind.RECALL),
    }
    stream_handlers: dict[str, Any] = {
        "StreamSolve": partial(calls.run_stream, FrameKind.STREAM_SOLVE),
        "WatchJob": jobs.watch_job,
    }
    return grpc.method_handlers_generic_handler(
        SERVICE,
        {name: middleware.wrap_unary(name, handler) for name, handler in unary_handlers.items()}
        | {
            name: middleware.wrap_stream(name, handler) for name, handler in stream_handlers.items()
        },
    )


def bind_server(
    settings: Settings, tls: grpc.ServerCredentials | None
) -> tuple[grpc.aio.Server, int]:
    """Return the server and the port that it is bound to."""
    size_limit = ("grpc.max_receive_message_length", settings.max_message_mib * MIB)
    server = grpc.aio.server(options=(*SERVER_OPTIONS, size_limit))
    try:
        address = settings.listen
        port = server.add_secure_port(address, tls) if tls else server.add_insecure_port(address)
    except RuntimeError:
        raise HopsolveError(
            f"cannot listen on {address}. Is the port in use, or the host not this machine?"
        ) from None
    return server, port


async def run_server(settings: Settings) -> None:
    """Serve until SIGINT or SIGTERM. Health turns to SERVING once every worker is warm."""
    # Removed from the environment, which workers and baselines inherit.
    tokens = auth.read_tokens(settings, os.environ.pop(auth.TOKENS_VARIABLE, None))
    tls = auth.read_tls(settings)
    auth.check_exposure(settings, tokens)
    server, port = bind_server(settings, tls)
    host, _ = split_address(settings.listen, "--listen")
    address = f"{host}:{port}"
    if settings.metrics:
        telemetry.serve_metrics(settings.metrics)
    database = Database(settings.data_dir)
    pool = WorkerPool(settings)
    calls = CallRunner(pool)
    scheduler = JobScheduler(settings, database, pool)
    ownership = OwnershipPolicy(
        has_tokens=bool(tokens.names_by_digest), is_insecure=settings.insecure, server_port=port
    )
    jobs = JobHandlers(scheduler, calls, ownership)
    server.add_generic_rpc_handlers([build_rpc_handler(Middleware(tokens), calls, jobs)])
    health_service = health.aio.HealthServicer()
    health_pb2_grpc.add_HealthServicer_to_server(health_service, server)
    reflection.enable_server_reflection(
        (SERVICE, health.SERVICE_NAME, reflection.SERVICE_NAME), server
    )

    async def set_health(serving: Any) -> None:
        for name in ("", SERVICE):
            await health_service.set(name, serving)

    async def drain_server() -> None:
        telemetry.log_event("draining")
        await health_service.enter_graceful_shutdown()
        closing = asyncio.create_task(
            server.stop(settings.drain_seconds + 2 * CANCEL_TIMEOUT_SECONDS)
        )
        await scheduler.drain_jobs()
        with suppress(asyncio.CancelledError):  # a second signal ends the wait
            await calls.wait_for_calls(settings.drain_seconds)
        calls.stop_all()
        await calls.wait_for_calls(2 * CANCEL_TIMEOUT_SECONDS)
        # Streams such as a watch on health would never end by themselves.
        await asyncio.gather(server.stop(SHUTDOWN_GRACE_SECONDS), closing)

    task = asyncio.current_task()
    assert task is not None
    for signal_number in (signal.SIGTERM, signal.SIGINT):
        with suppress(NotImplementedError):  # on Windows, where asyncio.run handles Ctrl-C
            asyncio.get_running_loop().add_signal_handler(signal_number, task.cancel)
    with suppress(asyncio.CancelledError):
        async with AsyncExitStack() as cleanup:
            cleanup.callback(database.close)
            cleanup.push_async_callback(pool.close)
            await scheduler.recover_jobs()
            await set_health(health_pb2.HealthCheckResponse.NOT_SERVING)
            await server.start()
            cleanup.push_async_callback(drain_server)
            gc.freeze()  # a full collection of all that is imported would delay every call
            await pool.start()
            await set_health(health_pb2.HealthCheckResponse.SERVING)
            telemetry.log_event("ready", address=address, data_dir=str(settings.data_dir))
            print(f"hopsolve-server is ready on {address}", flush=True)
            await asyncio.gather(scheduler.dispatch_jobs(), scheduler.expire_jobs())
