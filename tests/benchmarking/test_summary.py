"""Runs without a solution in each output of a benchmark."""

import csv
import json
from dataclasses import replace

import pytest

from hopsolve.benchmarking.measurement import Measurement
from hopsolve.benchmarking.plan import create_plan
from hopsolve.benchmarking.summary import format_csv, format_json, summarise_runs
from hopsolve.benchmarking.table import build_benchmark_table
from hopsolve.plotting.pages import render_benchmark_page
from support import EXAMPLE

FAILED = Measurement(file="a.tsp", solver="edge", seed=2, best_known=100, seconds=4)
OPTIMAL = replace(FAILED, seed=1, objective=100, gap=0.0, seconds_to_target=1, status="optimal")


def get_table_rows(runs):
    table = build_benchmark_table(runs, 0.001)
    return [dict(zip(table.header, row, strict=False)) for row in (*table.rows, *table.totals)]


@pytest.mark.parametrize("failure", [FAILED, replace(FAILED, seconds=0, status="error")])
def test_run_without_a_solution_is_counted_in_every_output(failure):
    runs = [OPTIMAL, failure]
    summary = json.loads(format_json(runs))["summary"]["edge"]
    expected = {"runs": 2, "failures": 1, "gap": 0, "worst_gap": None, "reached": 1}
    assert expected.items() <= summary.items()
    for row in get_table_rows(runs):
        assert {"solved": "1/2", "worst": "no solution", "reached": "1/2"}.items() <= row.items()
    statuses = [row["status"] for row in csv.DictReader(format_csv(runs).splitlines())]
    assert statuses == ["optimal", failure.status]
    page = render_benchmark_page(runs, create_plan(EXAMPLE), [])
    assert "<dt>without a solution</dt><dd>1</dd>" in page
    assert "edge: no solution" in page


def test_skipped_baseline_is_not_a_failure():
    summary = summarise_runs([OPTIMAL, replace(FAILED, seconds=0)])
    assert summary.failures == 0
    assert summary.worst_gap == 0


def test_run_without_a_target_is_not_a_miss():
    other = Measurement(file="b.tsp", solver="edge", seed=1, objective=5, seconds=9)
    total = get_table_rows([OPTIMAL, other])[-1]
    assert total["reached"] == "1/1"
    assert total["to 0.1%"] == "1.000 s"


def test_repaired_optimum_is_not_labelled_invalid():
    row = get_table_rows([replace(OPTIMAL, valid_share=0.0)])[0]
    assert row["solved"] == "1/1"
    assert row["repair-free"] == "0%"
    assert "valid" not in row
