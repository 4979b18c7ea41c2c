import json
import shutil
import socket
import subprocess
from contextlib import nullcontext

import grpc
import psutil
import pytest
from google.protobuf.json_format import ParseDict
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import (
    ProtoReflectionDescriptorDatabase,
)

import hopsolve as hs
from hopsolve.v1 import solver_pb2, solver_pb2_grpc
from hopsolve_client import Client, ServerError
from support import build_command, make_random_tsp, run_server, wait_until

POINTS = [{"x": 0, "y": 0}, {"x": 4, "y": 3}, {"x": 4, "y": 0}, {"x": 0, "y": 3}]
BOX = {"tsp": {"points": POINTS}}
pytestmark = pytest.mark.usefixtures("compiled_kernels")


@pytest.fixture
def channel(server):
    with grpc.insecure_channel(server[1]) as connection:
        yield connection


def solve(channel, request):
    stub = solver_pb2_grpc.SolverServiceStub(channel)
    return stub.Solve(ParseDict(request, solver_pb2.SolveRequest()), timeout=60).result


def make_matrix_problem(*values):
    return {"tsp": {"matrix": {"rows": [{"values": row} for row in values]}}}


def test_plain_points_with_labels(channel):
    result = solve(channel, {"problem": BOX | {"labels": list("abcd")}})
    assert result.objective == 14
    assert result.solution == [0, 2, 1, 3]
    assert result.labels == list("acbd")


def test_missing_marks_forbidden_edges(channel):
    problem = make_matrix_problem([0, 1, -1, 4], [1, 0, 2, 9], [-1, 2, 0, 3], [4, 9, 3, 0])
    problem["tsp"]["missing"] = -1
    assert solve(channel, {"problem": problem}).objective == 10


def test_graph_result_has_its_walk(channel):
    edges = [{"a": 0, "b": 1, "weight": 2}, {"a": 0, "b": 2, "weight": 3}]
    result = solve(
        channel,
        {"problem": {"tsp": {"graph": {"size": 3, "roads": edges}, "start": 1, "open": True}}},
    )
    assert result.objective == 5
    assert result.walk == [1, 0, 2]


@pytest.mark.skipif(not shutil.which("grpcurl"), reason="grpcurl is not installed")
@pytest.mark.parametrize("method", ["Solve", "StreamSolve"])
def test_grpcurl(server, method):
    request = json.dumps({"problem": BOX, "options": {"time_limit": "1s"}})
    call = [
        "grpcurl",
        "-plaintext",
        "-d",
        request,
        server[1],
        f"hopsolve.v1.SolverService/{method}",
    ]
    assert '"objective": 14' in subprocess.check_output(call, text=True)


def test_reflection(channel):
    services = ProtoReflectionDescriptorDatabase(channel).get_services()
    assert {"hopsolve.v1.SolverService", "grpc.health.v1.Health"} <= set(services)


@pytest.mark.parametrize(
    ("problem", "options", "field"),
    [
        ({}, {}, "problem"),
        ({"tsp": {}}, {}, "problem.tsp"),
        ({"tsp": BOX["tsp"] | make_matrix_problem([0])["tsp"]}, {}, "problem.tsp"),
        ({"tsp": {"points": [{"x": "NaN"}]}}, {}, "problem.tsp.points"),
        ({"tsp": {"points": POINTS, "metric": "x" * 100_000}}, {}, "problem.tsp.metric"),
        ({"tsp": {"points": POINTS, "directed": True}}, {}, "problem.tsp.directed"),
        ({"tsp": {"points": POINTS, "start": 4}}, {}, "problem.tsp.start"),
        ({"tsp": {"points": POINTS, "fixed_edges": [{"a": 9}]}}, {}, "problem.tsp.fixed_edges"),
        (
            {"tsp": {"coordinates": {"columns": 2, "float64": "AAAA"}}},
            {},
            "problem.tsp.coordinates",
        ),
        ({"tsp": {"graph": {"size": 4_000_000_000}}}, {}, "problem.tsp.graph.size"),
        ({"tsp": {"graph": {"size": 2, "roads": [{"b": 2}]}}}, {}, "problem.tsp.graph.roads"),
        (make_matrix_problem([0, 1, 2], [1, 0, 3]), {}, "problem.tsp.matrix"),
        (make_matrix_problem([0, 1], [1]), {}, "problem.tsp.matrix"),
        (BOX | {"labels": ["a"]}, {}, "problem.labels"),
        (BOX, {"time_limit": "-1s"}, "options.time_limit"),
        (BOX, {"restarts": -1}, "options.restarts"),
        (BOX, {"baselines": ["magic"]}, "options.baselines"),
        (BOX, {"warm_start": [0, 1]}, "options.warm_start"),
        (BOX, {"network": {"hopfield_tank": {"a": -1}}}, "options.network.hopfield_tank.a"),
    ],
)
def test_invalid_request_names_its_field(channel, problem, options, field):
    with pytest.raises(grpc.RpcError) as failure:
        solve(channel, {"problem": problem, "options": options})
    assert failure.value.code() == grpc.StatusCode.INVALID_ARGUMENT
    assert failure.value.details().startswith(f"{field}: ")
    assert solve(channel, {"problem": BOX}).objective == 14


def test_unparsable_request_is_rejected(channel):
    with pytest.raises(grpc.RpcError) as failure:
        channel.unary_unary("/hopsolve.v1.SolverService/Solve")(b"\xff\xff\xff")
    assert failure.value.code() == grpc.StatusCode.INVALID_ARGUMENT


@pytest.mark.parametrize(
    "options", [{"time_limit": 1000}, {"restarts": 1, "time_limit": 1000, "compare": True}]
)
def test_a_deadline_stops_the_work_and_keeps_the_worker(server, client, options):
    process = psutil.Process(server[0].pid)
    workers = process.children()
    with pytest.raises(ServerError) as failure:
        client.solve(make_random_tsp(900), timeout=1.5, **options)
    assert failure.value.code == grpc.StatusCode.DEADLINE_EXCEEDED
    assert client.solve(
        make_random_tsp(5), time_limit=60, timeout=60
    ).solution  # too long for the spare worker
    assert process.children(recursive=True) == workers


def test_a_hundred_megabyte_matrix(client):
    problem = hs.TSP.from_matrix(make_random_tsp(3600).distance_matrix())
    assert problem.matrix.nbytes > 10**8
    result = client.solve(problem, target=0.8 * 60, restarts=2)
    assert result.objective == problem.objective(result.solution) <= 0.8 * 60


def test_a_dead_worker_fails_one_request_and_is_replaced(server, client):
    def kill_workers(_):
        for worker in workers:
            worker.kill()
        workers.clear()

    workers = psutil.Process(server[0].pid).children()
    pids = [worker.pid for worker in workers]
    with pytest.raises(ServerError, match="worker process died"):
        client.solve(make_random_tsp(900), time_limit=1000, progress=kill_workers)
    # Until the server has reaped the killed spare, it can still assign a request to it.
    wait_until(lambda: not any(map(psutil.pid_exists, pids)))
    assert client.solve(make_random_tsp(5), timeout=120).solution


def test_used_or_malformed_port_is_rejected(server):
    for address, message in [(server[1], "Is the port in use"), ("127.0.0.1:99999", "HOST:PORT")]:
        second = subprocess.run(
            build_command("hopsolve-server", "--listen", address), capture_output=True, text=True
        )
        assert second.returncode == 1
        assert message in second.stderr
        assert "Traceback" not in second.stderr


def test_health_turns_serving_only_once_workers_are_warm():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    fast_reconnect = [
        ("grpc.initial_reconnect_backoff_ms", 20),
        ("grpc.max_reconnect_backoff_ms", 20),
    ]
    with (
        subprocess.Popen(build_command("hopsolve-server", "--listen", address)) as process,
        grpc.insecure_channel(address, fast_reconnect) as channel,
    ):
        try:
            updates = health_pb2_grpc.HealthStub(channel).Watch(
                health_pb2.HealthCheckRequest(), wait_for_ready=True
            )
            states = health_pb2.HealthCheckResponse
            assert [next(updates).status for _ in range(2)] == [states.NOT_SERVING, states.SERVING]
        finally:
            process.terminate()
    assert process.returncode == 0


@pytest.mark.parametrize("stop_method", ["terminate", "kill"])
def test_no_process_outlives_the_server(stop_method):
    def end_once_the_baseline_runs(_):
        if not descendants:
            parent = psutil.Process(process.pid)
            wait_until(lambda: len(parent.children(recursive=True)) == 3)
            descendants.extend(parent.children(recursive=True))
            getattr(process, stop_method)()

    descendants = []
    with (
        run_server("--workers", 1, "--drain-seconds", 0) as (process, address),
        Client(address) as client,
        pytest.raises(ServerError) if stop_method == "kill" else nullcontext(),
    ):
        client.solve(
            make_random_tsp(50),
            restarts=1,
            time_limit=1000,
            compare=True,
            progress=end_once_the_baseline_runs,
        )
    wait_until(
        lambda: not any(p.is_running() and p.status() != psutil.STATUS_ZOMBIE for p in descendants)
    )
    assert len(descendants) == 3
