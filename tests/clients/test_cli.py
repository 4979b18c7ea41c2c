import json
import os
import pty
import re
import signal
import socket
import subprocess

import pytest
from typer.testing import CliRunner

import hopsolve as hs
from hopsolve_cli.main import app
from support import EXAMPLE, build_command, run_cli, run_server, strip_timings


def invoke_cli(*arguments):
    return CliRunner().invoke(app, ["solve", *map(str, arguments)], catch_exceptions=False)


def test_solve_with_baselines():
    process = run_cli("solve", EXAMPLE, "--compare", "--seed", 1)
    assert process.returncode == 0
    assert process.stderr == ""
    assert re.search(r"solver +length +gap +bound +time +status", process.stdout)
    best = re.search(r"OR-Tools cpsat +(\d+) +0.00% +\1 .* optimal", process.stdout)[1]
    assert re.search(rf"edge network +{best} +0.00%", process.stdout)
    assert re.search(r"OR-Tools routing +\d+", process.stdout)


def test_library_cli_and_server_agree(server):
    local = json.loads(json.dumps(hs.solve(hs.read(EXAMPLE), seed=3).to_dict()))
    for server_flags in ([], ["--server", server[1]]):
        assert strip_timings(
            json.loads(invoke_cli(EXAMPLE, "--seed", 3, "--json", *server_flags).stdout)
        ) == strip_timings(local)


@pytest.mark.parametrize("name", ["best.tour", "best.json", "best.tour.gz"])
def test_output_file_is_a_valid_warm_start(tmp_path, name):
    first = json.loads(invoke_cli(EXAMPLE, "--json", "--output", tmp_path / name).stdout)
    second = json.loads(
        invoke_cli(EXAMPLE, "--json", "--warm-start", tmp_path / name, "--time-limit", 1e-6).stdout
    )
    assert second["solution"] == first["solution"]
    assert second["found_by"] == "warm_start"


def test_route_flags_name_cities_as_the_file_does():
    process = invoke_cli(
        EXAMPLE, "--json", "--start", 7, "--end", 20, "--fix", "7, 33", "--forbid", "1,2", "--prove"
    )
    result = json.loads(process.stdout)
    assert result["labels"][:2] == [7, 33]
    assert result["labels"][-1] == 20
    assert result["status"] == "optimal"
    assert abs(result["labels"].index(1) - result["labels"].index(2)) > 1


def test_bad_penalties_print_the_result_and_fail():
    process = invoke_cli(EXAMPLE, "-A", 1, "--restarts", 2, "--json")
    result = json.loads(process.stdout)
    assert process.exit_code == 1
    assert result["status"] == "no_solution"
    assert result["network"]["name"] == "hopfield-tank"
    assert "raise A" in process.stderr
    assert "no_solution" in invoke_cli(EXAMPLE, "-A", 1, "--restarts", 2).stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["absent.tsp"], "absent.tsp: No such file"),
        ([EXAMPLE, "--time-limit", -1], "--time-limit: must be greater than 0"),
        ([EXAMPLE, "--time-limit", "nan"], "--time-limit: must be a finite number"),
        ([EXAMPLE, "--speed", 9], "No such option"),
        ([EXAMPLE, "-B", -5], "-B: must be at least 0"),
        ([EXAMPLE, "--network", "edge", "-A", 5], "-A: the edge network has no such setting"),
        ([EXAMPLE, "--baseline", "magic"], "--baseline: 'magic' is not one of"),
        ([EXAMPLE, "--format", "doc"], "--format: 'doc' is not one of"),
        ([EXAMPLE, "--start", "Oslo"], "--start: there is no city 'Oslo'"),
        ([EXAMPLE, "--fix", "3"], "--fix: "),
        ([EXAMPLE, "--warm-start", EXAMPLE], "only TOUR can be read"),
        ([EXAMPLE, "--output", EXAMPLE], "must end in .tour or .json"),
        ([EXAMPLE, "--output", "absent/best.tour"], "absent is not a writable directory"),
        ([EXAMPLE, "--server", "nowhere"], "--server: 'nowhere' is not HOST:PORT"),
        ([EXAMPLE, "--missing", -1], "--missing: applies to a distance matrix"),
    ],
)
def test_invalid_flag_prints_one_error(arguments, message):
    process = invoke_cli(*arguments)
    assert process.exit_code > 0
    assert process.stdout == ""
    assert message in process.stderr


def test_unreachable_server_prints_one_error():
    with socket.socket() as bound:  # a port of our own on which nothing listens
        bound.bind(("127.0.0.1", 0))
        process = invoke_cli(EXAMPLE, "--server", f"127.0.0.1:{bound.getsockname()[1]}")
    assert process.exit_code == 1
    assert "Is hopsolve-server running there?" in process.stderr


def test_names_stay_text_in_the_terminal(tmp_path):
    (tmp_path / "map.edges").write_text("[/red] \x1b[2J 1\n")
    assert "[/red] ?[2J" in invoke_cli(tmp_path / "map.edges").stdout


def test_a_terminal_shows_progress_and_ctrl_c_keeps_the_best():
    controller, terminal = pty.openpty()
    solve = build_command("hopsolve", "solve", EXAMPLE, "--restarts", 10**9, "--json")
    with subprocess.Popen(
        solve, stdout=subprocess.PIPE, stderr=terminal, env=os.environ | {"TERM": "xterm"}
    ) as process:
        screen = b""
        while b"best " not in screen:
            screen += os.read(controller, 4096)
        process.send_signal(signal.SIGINT)
        result = json.loads(process.communicate()[0])
    assert process.returncode == 0
    assert result["stopped_by"] == "cancelled"
    assert result["solution"]


def test_first_run_prints_a_compilation_notice(tmp_path):
    solve = build_command("hopsolve", "solve", EXAMPLE)
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    with subprocess.Popen(solve, stderr=subprocess.PIPE, text=True, env=environment) as process:
        notice = process.stderr.readline()
        process.kill()
    assert "Compiling" in notice


@pytest.mark.usefixtures("compiled_kernels")
def test_server_rejection_names_the_file():
    with run_server("--workers", 1, "--max-size", "tsp=5") as (_, address):
        process = invoke_cli(EXAMPLE, "--server", address)
    assert process.exit_code == 2
    assert process.stderr.startswith(f"error: {EXAMPLE}: ")
