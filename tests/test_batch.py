"""Batches through the library, the server, every client and the command line."""

import asyncio
import json
import shutil
import subprocess
from threading import Event

import numpy as np
import pytest
from typer.testing import CliRunner

import hopsolve as hs
from hopsolve.v1 import solver_pb2
from hopsolve_cli.main import app
from hopsolve_client import AsyncClient, Client
from service_helpers import start_server
from support import EXAMPLE, ROOT, make_random_tsp, strip_timings

QUBO = hs.QUBO(np.array([[1, -3], [0, 1]]))
MIXED = [
    make_random_tsp(30),
    "stops.csv",
    QUBO,
    make_random_tsp(12, start=3, end=0),
    hs.TSP.from_matrix([[0, 1, 9], [9, 0, 1], [1, 9, 0]], labels=["a", "b", "c"]),
]


def to_comparable(results):
    return [strip_timings(result.to_dict()) for result in results]


@pytest.mark.parametrize("effort", ["fast", "default"])
def test_each_result_is_that_of_a_single_solve(effort):
    problems = [make_random_tsp(size, size) for size in (40, 9, 40, 25)] + [QUBO]
    results = hs.solve_batch(iter(problems), effort=effort, seed=5)
    singles = [hs.solve(problem, effort=effort, seed=5) for problem in reversed(problems)]
    assert to_comparable(results) == to_comparable(reversed(singles))


def test_an_invalid_item_gets_an_error_result():
    results = hs.solve_batch([QUBO, None, make_random_tsp(8), QUBO], samples=2)
    assert [result.stopped_by for result in results] == ["finished", "error", "error", "finished"]
    assert "must be a problem" in results[1].message
    assert "samples" in results[2].message
    assert results[2].status == "no_solution"
    assert results[3].objective == -1


@pytest.mark.parametrize(
    ("problems", "options", "parameter"),
    [([], {"effort": "slow"}, "effort"), (QUBO, {}, "problems"), ("a.tsp", {}, "problems")],
)
def test_invalid_arguments_raise(problems, options, parameter):
    with pytest.raises(hs.InputError) as failure:
        hs.solve_batch(problems, **options)
    assert failure.value.parameter == parameter


def test_a_cancelled_batch_has_a_result_per_problem():
    cancel = Event()
    cancel.set()
    results = hs.solve_batch([QUBO, QUBO], cancel=cancel)
    assert [result.stopped_by for result in results] == ["cancelled"] * 2
    assert results[1].solution is None


def test_both_clients_agree_with_the_library(server, client):
    async def solve_asynchronously():
        async with AsyncClient(server[1]) as connection:
            return await connection.solve_batch(MIXED, **options)

    options = {"effort": "fast", "seed": 2, "threads": 1}
    expected = to_comparable(hs.solve_batch(MIXED, **options))
    assert to_comparable(client.solve_batch(MIXED, **options)) == expected
    assert to_comparable(asyncio.run(solve_asynchronously())) == expected
    assert client.solve_batch([]) == []


def test_a_job_keeps_its_effort(client):
    job = client.submit_job(MIXED[0], effort="fast", seed=2)
    assert client.wait_job(job.id).bound is None  # the default effort computes one


def test_the_limits_of_a_server_cover_the_whole_batch(tmp_path, compiled_kernels):
    flags = ["--max-seconds", 1, "--max-size", "tsp=500", "--max-memory-mib", 200]
    with start_server(tmp_path, *flags) as server, Client(server.address) as client:
        problems = [make_random_tsp(501), *[make_random_tsp(500)] * 8]
        results = client.solve_batch(problems, time_limit=0.5, threads=1)
        assert results[0].stopped_by == "error"
        assert "--max-size tsp" in results[0].message
        assert results[1].solution is not None
        assert results[-1].solution is None
        assert results[-1].stopped_by == "time_limit"
        assert "--max-seconds" in results[-1].message
        with pytest.raises(hs.InputError, match="--max-memory-mib"):
            client._call_unary(
                client._stub.SolveBatch, solver_pb2.SolveBatchRequest(problems=[{}] * 100_000)
            )


@pytest.mark.skipif(
    not (shutil.which("node") and (ROOT / "clients/node/node_modules").is_dir()),
    reason="run `npm install` in clients/node",
)
def test_node_solves_a_batch(server):
    script = """
        import { Client } from "./client.js";
        const client = new Client(process.argv[1]);
        const points = [{ x: 0, y: 0 }, { x: 4, y: 3 }, { x: 4, y: 0 }, { x: 0, y: 3 }];
        const results = await client.solveBatch([{}, { tsp: { points } }], { effort: "fast" });
        console.log(JSON.stringify(results));
        client.close();
    """
    command = ["node", "--input-type=module", "-e", script, server[1]]
    invalid, tour = json.loads(subprocess.check_output(command, cwd=ROOT / "clients/node"))
    assert invalid["stopped_by"] == "STOPPED_BY_ERROR"
    assert tour["objective"] == 14


def invoke_solve(*arguments):
    return CliRunner().invoke(app, ["solve", *map(str, arguments)], catch_exceptions=False)


@pytest.mark.parametrize("is_remote", [False, True])
def test_the_command_solves_several_files(request, tmp_path, is_remote):
    flags = ["--server", request.getfixturevalue("server")[1]] if is_remote else []
    paths = [EXAMPLE, tmp_path / "absent.tsp", ROOT / "examples/shifts.lp"]
    process = invoke_solve(*paths, "--effort", "fast", "--seed", 1, "--json", *flags)
    rows = json.loads(process.stdout)
    assert process.exit_code == 2
    assert [row["file"] for row in rows] == list(map(str, paths))
    assert rows[0]["objective"] == hs.solve(hs.read(EXAMPLE), effort="fast", seed=1).objective
    assert rows[1]["stopped_by"] == "error"
    assert rows[2]["solution"] is not None
    assert "absent.tsp" in process.stderr


def test_the_command_prints_a_row_per_file():
    process = invoke_solve(EXAMPLE, EXAMPLE, "--effort", "fast")
    assert process.exit_code == 0
    assert process.stdout.count("feasible") == 2


def test_an_output_file_needs_a_single_problem(tmp_path):
    process = invoke_solve(EXAMPLE, EXAMPLE, "--output", tmp_path / "best.json")
    assert process.exit_code == 2
    assert "--output: applies to one file" in process.stderr


def test_a_server_keeps_tours_apart_that_share_a_size(client):
    rng = np.random.default_rng(0)
    routes = [{}, {"metric": "manhattan"}, {"start": 3}, {"open": True}, {"metric": "latlon"}]
    problems = [hs.TSP.from_points(80 * rng.random((8, 2)), **route) for route in 3 * routes]
    problems.append(hs.TSP.from_points(rng.random((4, 4))))  # as many coordinates
    options = {"effort": "fast", "seed": 0, "threads": 1}
    remote, local = (solver.solve_batch(problems, **options) for solver in (client, hs))
    assert list(map(strip_timings, remote)) == list(map(strip_timings, local))
