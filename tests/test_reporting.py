from dataclasses import replace

import hopsolve as hs
from hopsolve.reporting import build_solution_table
from hopsolve_cli.output import print_result
from support import EXAMPLE, ROOT, TEN_CITIES


def test_solution_table_ends_at_the_tour_length_and_can_be_truncated():
    result = hs.solve(hs.read(EXAMPLE), restarts=1)
    assert build_solution_table(result, 1000).rows[-1][-1] == str(result.objective)
    assert len(build_solution_table(result, 7).rows) == 7


def test_repaired_solution_is_reported_as_feasible(capsys, tmp_path):
    result = replace(hs.solve(hs.TSP.from_points(TEN_CITIES), restarts=2), valid_restarts=0)
    print_result(result.problem, result)
    result.report(tmp_path / "a.html")
    for text in (capsys.readouterr().out, (tmp_path / "a.html").read_text()):
        assert "were repair-free; the reported solution is feasible" in text
        assert " valid" not in text


def test_unused_spreadsheet_columns_are_named(capsys, tmp_path):
    result = hs.solve(hs.read(ROOT / "examples" / "capitals.csv"), restarts=1)
    print_result(result.problem, result)
    result.report(tmp_path / "a.html")
    assert "not used: 'Country', 'Parcels'" in capsys.readouterr().out
    assert "not used: &#39;Country&#39;" in (tmp_path / "a.html").read_text()
