"""Strokes and vectors through the command line, gRPC and jobs."""

import json

import numpy as np
import pytest
from typer.testing import CliRunner

import hopsolve as hs
from hopsolve.v1 import result_pb2
from hopsolve.v1.codec.results import encode_result
from hopsolve_cli.main import app
from support import strip_timings

ROWS = np.random.default_rng(0).random((12, 6))
PROBLEMS = {
    "reversible": hs.TSP.from_segments(ROWS[:, :4], labels="abcdefghijkl", start="c", open=True),
    "irreversible": hs.TSP.from_segments(ROWS, False, metric="chebyshev", fixed_edges=[(3, 1)]),
    "vectors": hs.TSP.from_points(ROWS, metric="cosine"),
}


@pytest.mark.parametrize("case", PROBLEMS)
def test_calls_and_jobs_equal_a_local_solve(client, case):
    problem = PROBLEMS[case]
    options = {"seed": 5, "threads": 1, "prove": True}
    expected = hs.solve(problem, **options)
    assert strip_timings(client.solve(problem, **options)) == strip_timings(expected)
    result = client.wait_job(client.submit_job(problem, **options).id)
    assert result.objective == pytest.approx(expected.objective)
    assert result.labels == expected.labels
    assert result.reversed == expected.reversed


def test_result_message_has_directions_and_travel():
    result = hs.solve(PROBLEMS["reversible"], seed=0, threads=1)
    data = encode_result(result, result.problem).SerializeToString()
    message = result_pb2.Result.FromString(data)
    assert message.reversed[:] == result.reversed
    assert message.travel[:] == result.travel


def test_flags_select_metric_and_direction(tmp_path):
    path = tmp_path / "hatch.csv"
    path.write_text("name,x1,y1,x2,y2\na,0,0,9,0\nb,0,1,9,1\n")

    def run_solve(*flags):
        return CliRunner().invoke(app, ["solve", str(path), "--open", *flags]).stdout

    assert "reversed: b" in run_solve("--start", "a")
    saved = json.loads(run_solve("--no-reversible", "--metric", "manhattan", "--json"))
    assert saved["travel"] == [10, 0]
    assert saved["reversed"] == [False, False]
