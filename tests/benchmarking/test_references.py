from dataclasses import replace

import pytest

import hopsolve as hs
from hopsolve.benchmarking.measurement import Measurement
from hopsolve.benchmarking.plan import create_plan
from hopsolve.benchmarking.references import finalize_references, select_best_known
from hopsolve.benchmarking.summary import summarise_runs
from hopsolve.benchmarking.table import build_benchmark_table

RUN = Measurement(file="a.tsp", solver="edge", seed=1, seconds=4)
LISTED = replace(RUN, best_known=100, reference_source="shipped", objective=110, gap=0.1)
RECTANGLE = (
    "TYPE: TSP\nDIMENSION: 4\nEDGE_WEIGHT_TYPE: EUC_2D\nNODE_COORD_SECTION\n"
    "1 0 0\n2 3 0\n3 3 4\n4 0 4\n"
)


def select_for_files(directory, contents, **parameters):
    for name, text in contents.items():
        (directory / name).write_text(text)
    plan = create_plan(directory, **parameters)
    [path] = plan.files
    return select_best_known(hs.read(path), path, plan)


def test_tour_file_is_scored_and_the_table_overrides_it(tmp_path):
    contents = {"a.1.tsp": RECTANGLE, "a.1.opt.tour": "TOUR_SECTION\n1 2 3 4 -1\n"}
    assert select_for_files(tmp_path, contents)[:3] == (14, "solution_file", "")
    table = tmp_path / "values.csv"
    assert select_for_files(tmp_path, {table.name: "a.1,15"}, best_known=table).value == 15


def test_assignment_file_is_scored_instead_of_trusted(tmp_path):
    contents = {"a.dat": "2\n0 2\n3 0\n0 5\n7 0\n", "a.sln": "2 1\n2 1\n"}
    assert select_for_files(tmp_path, contents).value == 2 * 7 + 3 * 5


def test_invalid_solution_file_gives_a_warning(tmp_path):
    contents = {"a.tsp": RECTANGLE, "a.opt.tour": "TOUR_SECTION\n1 2 3 -1\n"}
    best_known = select_for_files(tmp_path, contents)
    assert best_known.value is None
    assert "a.opt.tour" in best_known.warning


@pytest.mark.parametrize(("sign", "objectives"), [(1, (300, 210, 200)), (-1, (100, 190, 200))])
def test_file_without_a_value_is_measured_to_its_best_run(sign, objectives):
    trace = list(zip((1, 2, 3), objectives, strict=True))
    worse = replace(RUN, sign=sign, objective=objectives[1], trace=trace[:2])
    best = replace(RUN, sign=sign, objective=200, trace=trace, seed=2)
    runs, [message] = finalize_references([worse, best], 0.01)
    assert [run.gap for run in runs] == pytest.approx([0.05, 0])
    assert [run.seconds_to_target for run in runs] == [None, 3]
    assert "no best known value for a.tsp" in message
    assert build_benchmark_table(runs, 0.01).rows[0][0] == "a *"


def test_gaps_to_the_best_run_do_not_lower_the_total():
    unlisted = replace(RUN, file="b.tsp", objective=5, trace=[(1, 5)])
    summary = summarise_runs(finalize_references([LISTED, unlisted], 0.01)[0])
    assert summary.gap == 0.1
    assert summary.reached == 0


@pytest.mark.parametrize(
    "contradiction",
    [{"objective": 90, "gap": -0.1}, {"bound": 105, "bound_gap": -0.05}, {"status": "infeasible"}],
)
def test_contradiction_discards_the_value_of_its_file_only(contradiction):
    other_file = replace(LISTED, file="b.tsp")
    runs, messages = finalize_references([LISTED, replace(LISTED, **contradiction), other_file], 0)
    assert [run.best_known for run in runs] == [None, None, 100]
    assert runs[0].reference_source == "best_run"
    assert messages[0].startswith("a.tsp: the best known value 100 does not hold")


def test_improvement_on_a_table_value_keeps_its_negative_gap():
    run = replace(LISTED, reference_source="table", objective=90, gap=-0.1)
    runs, [message] = finalize_references([run], 0)
    assert runs == [run]
    assert "beats the best known value 100" in message
