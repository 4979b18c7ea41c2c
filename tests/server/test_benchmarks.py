"""Quick forms of benchmarks/service_*.py. They check what must hold at any speed."""

import json
import subprocess
import sys

import pytest

from support import ROOT

pytestmark = pytest.mark.usefixtures("compiled_kernels")


def run_benchmark(name, *arguments):
    script = ROOT / "benchmarks" / f"service_{name}.py"
    return json.loads(subprocess.check_output([sys.executable, script, *map(str, arguments)]))


def test_kills_lose_no_job():
    report = run_benchmark("kills", 2)
    assert report["acknowledged"] > 0
    assert report["lost"] == 0
    assert report["duplicated"] == 0
    assert report["corrupted"] == 0


def test_malformed_requests_get_client_errors():
    report = run_benchmark("malformed", 500)
    assert report["faults"] == []
    assert report["still solves"] is True
    assert sum(report["rejected"].values()) == 500


def test_overload_gives_only_results_and_rejections():
    outcomes = run_benchmark("load", 1, 16, 200)["outcomes"]
    assert outcomes.keys() - {"RESOURCE_EXHAUSTED"} == {"result"}


def test_cancellation_stops_worker():
    """The script ends only once the workers are idle, and its solves would run for 1,000 s."""
    assert len(run_benchmark("cancel", 1, "tsp:1000")) == 4
