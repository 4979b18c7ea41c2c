import pytest
import typer

import hopsolve as hs
from hopsolve_cli.flags import report_errors


@pytest.mark.parametrize(
    ("parameter", "expected"),
    [
        ("problem", "stops.csv"),
        ("problem.tsp", "stops.csv"),
        ("problem.tsp.matrix", "stops.csv"),
        ("problem.tsp.fixed_edges", "--fix"),
        ("problem.qubo.clamped[2]", "--clamp"),
        ("network.hopfield_tank.a", "-A"),
        ("options.network.spin.weights", "--weight"),
        ("time_limit", "--time-limit"),
    ],
)
def test_server_error_names_the_file_or_flag(capsys, parameter, expected):
    with pytest.raises(typer.Exit), report_errors("stops.csv"), report_errors():
        raise hs.InputError("is too large", parameter)
    assert capsys.readouterr().err == f"error: {expected}: is too large\n"
