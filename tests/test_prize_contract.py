"""Tours with optional stops through every interface, and against brute force."""

import asyncio
import csv
import json
import math

import grpc
import networkx as nx
import numpy as np
import pytest

import hopsolve as hs
from hopsolve.core.options import validate_options
from hopsolve.v1 import result_pb2, solver_pb2, solver_pb2_grpc
from hopsolve_client import AsyncClient
from hopsolve_server.workers.resume import get_remaining_options, merge_results
from prize_helpers import create_prize_case
from support import run_cli, strip_timings

RNG = np.random.default_rng(0)
POINTS = RNG.random((30, 2)) * 100
PRIZES = RNG.integers(0, 30, 30)
NAMES = [f"stop {index}" for index in range(30)]
PROBLEMS = {
    "prizes": hs.TSP.from_points(POINTS, labels=NAMES, prizes=PRIZES),
    "limit": hs.TSP.from_points(POINTS, prizes=PRIZES / 4, max_length=200, start=3),
    "strokes": hs.TSP.from_segments(POINTS.reshape(-1, 4), max_length=60, open=True),
    "graph": hs.TSP.from_graph(nx.grid_2d_graph(4, 4), max_length=7, start=(0, 0), end=(3, 0)),
}
OPTIONS = {"restarts": 3, "seed": 1, "threads": 1}
STOPS = (
    "name,lat,lon,Value\nDepot,59.9,10.7,\nMill,59.95,10.7,40\nFarm,60,11,90\nQuay,59.9,10.6,30\n"
)
TIMES = ",Depot,Mill,Farm,Quay\nDepot,0,5,50,9\nMill,9,0,50,5\nFarm,50,50,0,50\nQuay,5,9,50,0\n"


@pytest.mark.parametrize("seed", range(120))
def test_claims_hold_against_brute_force(seed):
    case = create_prize_case(seed)
    problem = case.problem
    result = hs.solve(problem, restarts=2, seed=seed, threads=1)
    if case.optimum is None:
        assert result.solution is None
        return
    assert result.solution is not None
    assert result.objective == pytest.approx(case.objectives[tuple(result.solution)], rel=1e-14)
    assert result.length == case.lengths[tuple(result.solution)]
    assert problem.start in (None, result.solution[0])
    if result.bound is not None:
        assert problem.sign * (result.bound - case.optimum) <= 1e-8 * abs(case.optimum)


@pytest.mark.parametrize("seed", range(120, 200))
def test_a_proof_finds_the_brute_force_optimum(seed):
    case = create_prize_case(seed)
    result = hs.solve(case.problem, prove=True, restarts=1, seed=seed, threads=1)
    assert result.status == ("infeasible" if case.optimum is None else "optimal")
    assert result.objective == (case.optimum and pytest.approx(case.optimum, rel=1e-8))


def test_a_required_route_beyond_the_limit_is_infeasible():
    result = hs.solve(hs.TSP.from_points([(0, 0), (1, 1), (9, 0)], start=0, end=2, max_length=8))
    assert result.status == "infeasible"
    assert "a length of at least 9, but max_length is 8" in result.message


def test_a_warm_start_beyond_the_limit_is_repaired():
    result = hs.solve(PROBLEMS["limit"], warm_start=range(30), **OPTIONS)
    assert result.length <= 200
    assert len(result.solution) > 5


@pytest.mark.parametrize("name", PROBLEMS)
def test_servers_jobs_and_batches_give_the_local_result(name, client, server):
    async def solve_async():
        async with AsyncClient(server[1]) as other:
            return await other.solve(problem, **OPTIONS)

    problem = PROBLEMS[name]
    expected = strip_timings(hs.solve(problem, **OPTIONS))
    assert 0 < len(expected["skipped"]) < problem.size
    results = [
        client.solve(problem, **OPTIONS),
        asyncio.run(solve_async()),
        client.wait_job(client.submit_job(problem, **OPTIONS).id),
        *hs.solve_batch([problem], **OPTIONS),
        *client.solve_batch([problem], **OPTIONS),
    ]
    assert list(map(strip_timings, results)) == [expected] * 5


@pytest.mark.parametrize("name", PROBLEMS)
def test_a_resumed_job_keeps_its_best_tour(name):
    problem = PROBLEMS[name]
    options = validate_options(OPTIONS)
    checkpoint = hs.solve(problem, **OPTIONS | {"restarts": 1})
    later = hs.solve(problem, **vars(get_remaining_options(options, checkpoint)))
    result = merge_results(options, checkpoint, later)
    assert problem.compute_cost(result.solution) <= problem.compute_cost(checkpoint.solution)
    assert result.objective == problem.objective(result.solution)
    assert len(result.labels) + len(result.skipped) == problem.size


def test_a_plain_grpc_request(server):
    tsp = {"points": [{"x": 0}, {"x": 2}, {"x": 9}], "prizes": [0, 3, 5], "max_length": 4}
    problem = {"tsp": tsp | {"start": 0}, "labels": ["a", "b", "c"]}
    with grpc.insecure_channel(server[1]) as channel:
        stub = solver_pb2_grpc.SolverServiceStub(channel)
        result = stub.Solve(solver_pb2.SolveRequest(problem=problem)).result
    assert result.sense == result_pb2.SENSE_MAXIMIZE
    assert result.labels == ["a", "b"]
    assert result.skipped_labels == ["c"]
    assert result.length == 4
    assert result.collected_prize == result.objective == 3


@pytest.fixture
def sheet_flags(tmp_path):
    (tmp_path / "stops.csv").write_text(STOPS)
    (tmp_path / "times.csv").write_text(TIMES)
    return ["stops.csv", "--distances", "times.csv", "--prize-column", "Value", "--start", "Depot"]


def test_the_command_line_prints_saves_and_draws_skipped_stops(
    tmp_path, sheet_flags, compiled_kernels
):
    outputs = ["--output", "route.csv", "--report", "report.html", "--plot", "plot.svg"]
    run = run_cli("solve", *sheet_flags, "--max-length", 20, *outputs, cwd=tmp_path)
    assert "tour:     Depot Mill Quay\n" in run.stdout, run.stderr
    assert "visited:  3 of 4 cities; prize 70 of 160; length 15 of at most 20\n" in run.stdout
    assert "skipped:  Farm\n" in run.stdout
    rows = list(csv.reader((tmp_path / "route.csv").read_text().splitlines()))
    assert rows[-1] == ["", "Farm", "60", "11", "90", "", "", "", "skipped"]
    assert "Visited 3 of 4 cities" in (tmp_path / "report.html").read_text()
    assert 'id="skipped"' in (tmp_path / "plot.svg").read_text()


def test_a_job_from_the_command_line_saves_every_row(tmp_path, sheet_flags, server):
    address = ["--server", server[1]]
    job_id = run_cli("jobs", "submit", *sheet_flags, *address, cwd=tmp_path).stdout.strip()
    outputs = ["--rows", "stops.csv", "--output", "route.geojson", "--json"]
    run = run_cli("jobs", "wait", job_id, *address, *outputs, cwd=tmp_path)
    result = json.loads(run.stdout)
    assert result["objective"] == 15 + 90
    assert result["skipped"] == ["Farm"]
    farm = json.loads((tmp_path / "route.geojson").read_text())["features"][-1]["properties"]
    assert (farm["Value"], farm["visit status"]) == (90, "skipped")


def test_the_command_line_names_the_flag_of_an_invalid_limit(tmp_path, sheet_flags):
    run = run_cli("solve", *sheet_flags, "--max-length", -1, cwd=tmp_path)
    assert run.returncode == 2
    assert run.stderr.startswith("error: --max-length: must be at least 0")


def test_bench_measures_prizes_to_a_best_known_value(tmp_path, compiled_kernels):
    (tmp_path / "line.oplib").write_text(
        "TYPE: OP\nDIMENSION: 4\nCOST_LIMIT: 8\nEDGE_WEIGHT_TYPE: EUC_2D\nNODE_COORD_SECTION\n"
        "1 0 0\n2 2 0\n3 4 0\n4 9 0\nNODE_SCORE_SECTION\n1 0\n2 4\n3 5\n4 9\n"
    )
    (tmp_path / "values.csv").write_text("name,best\nline,10\n")
    flags = ["--best-known", "values.csv", "--seeds", 1, "--time-limit", 0.2, "--json"]
    run = run_cli("bench", "line.oplib", *flags, cwd=tmp_path)
    [measurement] = json.loads(run.stdout)["runs"]
    assert measurement["objective"] == 9
    assert math.isclose(measurement["gap"], 0.1)
