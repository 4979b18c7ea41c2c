"""The `hopsolve-server` command."""

import os
from dataclasses import fields
from pathlib import Path
from typing import Annotated, Any
lazy import asyncio

import typer
from platformdirs import user_data_path

from hopsolve.common.errors import HopsolveError
from hopsolve.common.validation import check_choice, check_number
from hopsolve.core.options import DEVICES
from hopsolve_server.config import Limits, Settings, get_memory_mib, parse_size_limits
lazy from hopsolve.cluster.executors import open_cluster
lazy from hopsolve_server.app import run_server
lazy from hopsolve_server.telemetry import configure_json_logging

YEAR_SECONDS = 366 * 86_400

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)


def declare_option(metavar: str, text: str, **bounds: Any) -> Any:
    return typer.Option(metavar=metavar, help=text, **bounds)


def check_cluster(address: str) -> None:
    """Fail at start-up on a wrong address. The cluster's workers may join later."""
    with open_cluster(address, "--cluster") as cluster:
        cluster.get_thread_count()


@app.command(context_settings={"auto_envvar_prefix": "HOPSOLVE_SERVER"})
def main(
    listen: Annotated[
        str, declare_option("HOST:PORT", "Where to listen; port 0 picks a free one.")
    ] = "127.0.0.1:50051",
    data_dir: Annotated[
        Path | None,
        declare_option("DIR", "Where jobs are kept; by default in the user's data directory."),
    ] = None,
    workers: Annotated[int, declare_option("N", "Solves that run at once.", min=1, max=256)] = 2,
    cluster: Annotated[
        str | None, declare_option("ADDRESS", "Solve jobs and long calls on this Dask cluster.")
    ] = None,
    device: Annotated[
        str, declare_option("NAME", "cpu, or cuda to solve QUBO, Ising and Max-Cut on the GPU.")
    ] = "cpu",
    max_queue: Annotated[int, declare_option("N", "Calls that may wait for a worker.", min=0)] = 64,
    max_jobs: Annotated[int, declare_option("N", "Jobs that may be unfinished.", min=0)] = 10_000,
    max_message_mib: Annotated[
        int, declare_option("N", "The largest request.", min=1, max=2047)
    ] = 2047,
    max_seconds: Annotated[
        float, declare_option("S", "The time limit of a request, baselines included.")
    ] = 7 * 86_400,
    max_size: Annotated[
        list[str] | None,
        declare_option("NAME=N", "The largest problem of a kind, or for a network."),
    ] = None,
    max_memory_mib: Annotated[
        int | None,
        declare_option("N", "The memory limit of a request; by default all memory.", min=1),
    ] = None,
    min_free_mib: Annotated[
        int, declare_option("N", "Disk space that new jobs leave free.", min=0)
    ] = 64,
    retention_days: Annotated[float, declare_option("DAYS", "How long an ended job is kept.")] = 30,
    drain_seconds: Annotated[
        float, declare_option("S", "How long calls may continue after SIGTERM.")
    ] = 20,
    tls_cert: Annotated[
        Path | None, declare_option("FILE", "The certificate chain, as PEM.")
    ] = None,
    tls_key: Annotated[Path | None, declare_option("FILE", "Its private key, as PEM.")] = None,
    token_file: Annotated[
        Path | None, declare_option("FILE", "Bearer tokens, one on each line.")
    ] = None,
    insecure: Annotated[
        bool, typer.Option("--insecure", help="Listen beyond loopback without TLS and tokens.")
    ] = False,
    metrics: Annotated[
        str | None, declare_option("HOST:PORT", "Serve Prometheus metrics here.")
    ] = None,
) -> None:
    """Serve hopsolve.v1.SolverService over gRPC, with health checks and reflection.

    Tokens may also be listed in HOPSOLVE_SERVER_TOKENS, with commas between them.
    """
    data_dir = data_dir or user_data_path("hopsolve", appauthor=False) / "server"
    max_memory_mib = max_memory_mib or get_memory_mib()
    values = dict(locals())
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    configure_json_logging()
    try:
        check_number("--max-seconds", max_seconds, above=0, maximum=YEAR_SECONDS)
        check_number("--retention-days", retention_days, above=0, maximum=1e6)
        check_number("--drain-seconds", drain_seconds, minimum=0, maximum=YEAR_SECONDS)
        check_choice("--device", device, DEVICES)
        if cluster is not None:
            check_cluster(cluster)
        values |= {"max_size": parse_size_limits(max_size or []), "concurrent_solves": workers}
        values["gpu_lock_path"] = str(data_dir.resolve() / "gpu.lock")
        limits = Limits(**{field.name: values.pop(field.name) for field in fields(Limits)})
        asyncio.run(run_server(Settings(**values, limits=limits)))
    except HopsolveError as error:
        typer.echo(f"error: {error}", err=True)
        raise typer.Exit(1) from None
