import asyncio
import json
from itertools import islice

import grpc
import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hopsolve as hs
from hopsolve.v1 import jobs_pb2, solver_pb2_grpc
from hopsolve.v1.codec.names import decode_names, encode_names
from hopsolve_cli.commands.jobs_outputs import check_not_job_input
from hopsolve_client import AsyncClient, JobError
from service_helpers import LONG_SECONDS, expect_status, occupy_worker, start_long_job
from support import EXAMPLE, make_random_tsp, run_cli, strip_timings

RNG = np.random.default_rng(0)
PROBLEMS = {
    "numbered": hs.read(EXAMPLE),
    "named": hs.TSP.from_points(RNG.random((4, 2)), labels=["1", 1, "Zoë\n", 2.5], start="1"),
    "huge": hs.TSP.from_matrix(RNG.integers(2**58, 2**59, (9, 9))),
    "graph": hs.TSP.from_graph(nx.grid_2d_graph(4, 4), stops=[(0, 0), (3, 1), (1, 3), (2, 2)]),
    "zeros": hs.TSP.from_matrix(nx.to_numpy_array(nx.cycle_graph(8)), missing=np.inf),
    "impossible": hs.TSP.from_graph(nx.empty_graph(4)),
    "qubo": hs.QUBO({(1, 1): -(2**55) - 1, (1, "b"): 3, ("b", "b"): -2}),
    "empty": hs.QUBO({}),
    "cut": hs.MaxCut.from_graph(nx.grid_2d_graph(3, 3)),
    "model": hs.QuadraticModel({"a": 2, 5: 1}, None, {"one": hs.Constraint.one_hot(["a", 5])}),
    "qap": hs.QAP(*RNG.integers(0, 9, (2, 3, 3)), labels=[*"abc"], locations=[7, 8, 9]),
}


@pytest.mark.parametrize("case", PROBLEMS)
def test_job_result_equals_local_result(client, case):
    problem = PROBLEMS[case]
    options = {"seed": 5, "threads": 2}
    remote = client.wait_job(client.submit_job(problem, **options).id)
    local = hs.solve(problem, **options)
    assert strip_timings(remote) == strip_timings(local)
    assert type(remote.objective) is type(local.objective)


@pytest.mark.parametrize("case", ["named", "graph", "qap"])
def test_restart_objectives_and_neurons_equal_local_ones(client, case):
    problem = PROBLEMS[case]
    options = {"network": hs.HopfieldTank(), "restarts": 4, "seed": 5, "threads": 1}
    local = hs.solve(problem, **options)
    job_result = client.wait_job(client.submit_job(problem, **options).id)
    for remote in (job_result, client.solve(problem, **options)):
        assert remote.restart_objectives == local.restart_objectives != []
        assert remote.neurons == local.neurons


ATOMS = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text()


@given(st.lists(st.recursive(ATOMS, lambda inner: st.lists(inner).map(tuple), max_leaves=4)))
def test_labels_round_trip_with_their_types(names):
    assert repr(decode_names(encode_names(names))) == repr(names)


def test_watch_resumes_after_a_sequence_number(client):
    id = client.submit_job(make_random_tsp(1500), restarts=2, seed=1).id
    first = [*islice(client.watch_job(id), 3)]
    events = [*first, *client.watch_job(id, after=first[-1].sequence)]
    assert [event.sequence for event in events] == [*range(1, len(events) + 1)]
    assert [e.state for e in events if e.objective is None] == ["queued", "running", "succeeded"]
    assert [(e.seconds, e.objective) for e in events[2:-1]] == client.wait_job(id).trace
    assert [*client.watch_job(id, after=2**64 - 1)] == []


def test_stalled_watcher_blocks_no_other(server, client):
    id = client.submit_job(make_random_tsp(1500), restarts=2).id
    tiny_window = [("grpc.http2.lookahead_bytes", 16), ("grpc.http2.bdp_probe", 0)]
    with grpc.insecure_channel(server[1], tiny_window) as channel:
        idle = solver_pb2_grpc.SolverServiceStub(channel).WatchJob(jobs_pb2.WatchJobRequest(id=id))
        events = [*client.watch_job(id, timeout=60)]
        assert [reply.event.sequence for reply in idle] == [event.sequence for event in events]


def test_request_id_is_idempotent(client):
    first, again = (client.submit_job(make_random_tsp(5), request_id="'; --") for _ in range(2))
    assert first.id == again.id != client.submit_job(make_random_tsp(5)).id
    with expect_status("ALREADY_EXISTS"):
        client.submit_job(make_random_tsp(6), request_id="'; --")
    with pytest.raises(hs.InputError, match=r"^request_id: "):
        client.submit_job(make_random_tsp(5), request_id="x" * 201)


def test_pagination_is_stable_under_inserts_and_deletes(client):
    ids = [client.submit_job(make_random_tsp(4)).id for _ in range(5)]
    for id in ids:
        client.wait_job(id)
    pages = client.list_jobs(page_size=2)
    seen = [job.id for job in islice(pages, 2)]
    client.delete_job(seen[-1])
    client.wait_job(client.submit_job(make_random_tsp(4)).id)
    assert seen + [job.id for job in islice(pages, 3)] == ids[::-1]
    assert [*client.list_jobs("running")] == []


def test_cancel_keeps_the_best_result(client):
    running = start_long_job(client)
    queued = client.submit_job(make_random_tsp(5))
    with expect_status("FAILED_PRECONDITION", "cancel it first"):
        client.delete_job(running.id)
    assert client.cancel_job(queued.id).state == "cancelled"
    with pytest.raises(JobError, match="before it had a result"):
        client.wait_job(queued.id)
    job = client.cancel_job(running.id)
    assert job.state == "cancelled"
    assert job.result.stopped_by == "cancelled"
    assert job.objective == make_random_tsp(900).objective(job.result.solution) <= running.objective
    assert client.cancel_job(job.id) == job
    assert client.wait_job(job.id) == job.result
    client.delete_job(job.id)
    with expect_status("NOT_FOUND"):
        client.get_job(job.id)


@pytest.mark.parametrize(
    ("problem", "options", "reason"),
    [
        (make_random_tsp(5), {"warm_start": [0, 1]}, "^warm_start: "),
        (make_random_tsp(5), {"samples": 2}, "^samples: "),
        (make_random_tsp(1001), {"network": "hopfield-tank"}, "^network: .* at most 1,000 cities"),
        (PROBLEMS["qubo"], {"network": "edge"}, "^network: "),
        (PROBLEMS["model"], {"network": hs.SpinNetwork(weights={"two": 1})}, "no constraint 'two'"),
    ],
)
def test_invalid_options_create_no_job(client, problem, options, reason):
    before = [job.id for job in client.list_jobs()]
    with pytest.raises(hs.InputError, match=reason):
        client.submit_job(problem, **options)
    assert [job.id for job in client.list_jobs()] == before


def test_wait_timeout_leaves_the_job_running(client):
    with occupy_worker(client) as job:
        with expect_status("DEADLINE_EXCEEDED"):
            client.wait_job(job.id, timeout=0.1)
        assert client.get_job(job.id, with_result=False).state == "running"


def test_asyncio_has_every_job_call(server):
    async def main():
        async with AsyncClient(server[1]) as client:
            quick = await client.submit_job(make_random_tsp(20), seed=1)
            events = []
            result = await client.wait_job(quick.id, progress=events.append)
            assert events[-1].state == "succeeded"
            long = await client.submit_job(make_random_tsp(900), time_limit=LONG_SECONDS)
            assert (await client.cancel_job(long.id)).state == "cancelled"
            await client.delete_job(long.id)
            assert [job.id async for job in client.list_jobs(page_size=1)][:1] == [quick.id]
            return result

    assert strip_timings(asyncio.run(main())) == strip_timings(
        hs.solve(make_random_tsp(20), seed=1)
    )


def run_jobs(server, *arguments):
    """Run `hopsolve jobs` in a new process."""
    return run_cli("jobs", *arguments, "--server", server[1])


def test_cli_names_the_flag_of_an_invalid_submission(server):
    rejected = run_jobs(server, "submit", EXAMPLE, "--samples", 2)
    assert rejected.returncode == 2
    assert rejected.stdout == ""
    assert rejected.stderr.startswith("error: --samples: ")


def test_the_command_line_submits_and_waits_in_another_process(server, tmp_path):
    [id] = run_jobs(server, "submit", EXAMPLE, "--seed", 1).stdout.splitlines()
    waited = run_jobs(server, "wait", id, "--json", "--output", tmp_path / "job.tour")
    solved = run_cli("solve", EXAMPLE, "--seed", 1, "--json", "--output", tmp_path / "here.tour")
    assert strip_timings(json.loads(waited.stdout)) == strip_timings(json.loads(solved.stdout))
    tours = [
        (tmp_path / name).read_text().split("TOUR_SECTION") for name in ("job.tour", "here.tour")
    ]
    assert tours[0][1] == tours[1][1]
    assert json.loads(run_jobs(server, "get", id, "--json").stdout)["state"] == "succeeded"
    assert run_jobs(server, "delete", id).returncode == 0
    deleted = run_jobs(server, "get", id)
    assert deleted.returncode == 1
    assert deleted.stderr == f"error: {server[1]}: there is no job '{id}'\n"


def test_the_command_line_shows_names_as_text(server, client):
    problem = hs.TSP.from_points(RNG.random((900, 2)), name="[red]\x1b[2J")
    id = start_long_job(client, problem).id
    assert "cancelled" in run_jobs(server, "cancel", id).stdout
    listed = run_jobs(server, "list", "--limit", 1).stdout
    assert listed.split()[-8:-4] == [id, "cancelled", "[red]?[2J", "tsp"]


SHEET = "name,x,y,note\na,0,0,keep\nb,4,3,these\nc,4,0,four\nd,0,3,notes\n"


def test_cli_wait_never_overwrites_the_submitted_file(server, tmp_path):
    def wait_with_output(path):
        return run_jobs(server, "wait", id, "--output", path)

    source = tmp_path / "mine.csv"
    source.write_text(SHEET)
    id = run_jobs(server, "submit", source).stdout.strip()
    rejected = wait_with_output(source)
    assert rejected.returncode == 2
    assert rejected.stderr.startswith(f"error: --output: {source} is an input file")
    assert source.read_text() == SHEET
    (tmp_path / "route.csv").write_text("an earlier result")
    assert wait_with_output(tmp_path / "route.csv").returncode == 0
    assert (tmp_path / "route.csv").read_text() != "an earlier result"


def test_job_input_is_recognised_after_an_edit_a_move_or_by_name(client, tmp_path):
    def expect_input(path, job):
        with pytest.raises(hs.InputError, match=r"^report: .* is an input file"):
            check_not_job_input(path, job, "report")

    source = tmp_path / "mine.csv"
    source.write_text(SHEET)
    problem = hs.read(source)
    job = client.submit_job(problem, request_id="sources", source_files=[source])
    assert client.submit_job(problem, request_id="sources").id == job.id
    expect_input(source, client.submit_job(problem))
    expect_input(source.rename(tmp_path / "moved.csv"), job)
    source.write_text(f"{SHEET}e,9,9,added\n")
    (tmp_path / "link.html").symlink_to(source)
    expect_input(tmp_path / "link.html", job)


def test_cli_prints_tuple_labels_as_json(server, client):
    id = client.submit_job(PROBLEMS["cut"]).id
    client.wait_job(id)
    assert json.loads(run_jobs(server, "get", id, "--json").stdout)["result"]["objective"] == 12
