import json

import pytest
from typer.testing import CliRunner

from hopsolve_cli.main import app
from support import EXAMPLE

QUICK_ARGUMENTS = f"{EXAMPLE} --steps 300 --restarts 2 --seed 1"


def run_command(line):
    return CliRunner().invoke(app, line.split())


def test_printed_flags_reproduce_the_best_trial():
    lines = run_command(f"sweep {QUICK_ARGUMENTS} -A 333,1000 -B 400:900:2").stdout.splitlines()
    flags = lines[-1].removeprefix("best:")
    result = json.loads(run_command(f"solve {EXAMPLE} {flags} --json").stdout)
    best_index = next(index for index, line in enumerate(lines) if "%*" in line)
    assert "--steps 300" in flags
    assert str(result["objective"]) in lines[best_index + 1]


def test_a_server_gives_the_same_sweep(server):
    def run_trials(server_flag):
        sweep = json.loads(
            run_command(f"sweep {QUICK_ARGUMENTS} -A 5:500:3 --json {server_flag}").stdout
        )
        return [trial | {"seconds": 0} for trial in sweep["trials"]]

    assert (local := run_trials("")) == run_trials(f"--server {server[1]}")
    assert [trial["A"] for trial in local] == [5, 50, 500]


def test_with_no_valid_setting_it_fails_and_names_the_term(tmp_path):
    process = run_command(f"sweep {QUICK_ARGUMENTS} -A 1,2 --plot {tmp_path}/a.svg")
    assert process.exit_code == 1
    assert "raise A" in process.stderr
    assert "None valid" in (tmp_path / "a.svg").read_text()


@pytest.mark.parametrize("flags", ["-A x", "-A 5:1", "-A 1:5:1", "-A 1,,2", "-A nan", "-A 1:inf"])
def test_invalid_values_name_their_flag(flags):
    process = run_command(f"sweep {QUICK_ARGUMENTS} {flags}")
    assert process.exit_code == 2
    assert process.stderr.startswith("error: -A:")
