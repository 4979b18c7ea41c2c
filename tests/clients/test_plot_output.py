import json
import subprocess
import sys

import pytest
from PIL import Image
from typer.testing import CliRunner

from hopsolve.common.errors import InputError
from hopsolve.plotting import figure
from hopsolve_cli import output
from hopsolve_cli.main import app
from support import EXAMPLE


@pytest.fixture
def run_command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "cut.txt").write_text("3 2\n1 2 1\n2 3 1\n")
    (tmp_path / "tour.tsp").write_text(EXAMPLE.read_text())
    return lambda line: CliRunner().invoke(app, line.split())


def test_server_result_is_plotted_and_animated(run_command, server, tmp_path):
    process = run_command(
        f"solve tour.tsp --server {server[1]} --plot a.svg --plot a.gif --view energy"
    )
    assert process.exit_code == 0
    assert "excitation" in (tmp_path / "a.svg").read_text()
    assert Image.open(tmp_path / "a.gif").n_frames > 2


def test_a_job_is_reported(run_command, server, tmp_path):
    job_id = run_command(f"jobs submit cut.txt --server {server[1]}").stdout.strip()
    assert run_command(f"jobs wait {job_id} --server {server[1]} --report a.html").exit_code == 0
    assert "2 of 2 edges cross" in (tmp_path / "a.html").read_text()


def test_a_benchmark_without_best_known_values_is_reported(run_command, tmp_path):
    assert run_command("bench cut.txt --seeds 1 --fresh --report a.html").exit_code == 0
    assert "Mean gap to the best run" in (tmp_path / "a.html").read_text()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("solve tour.tsp --plot a.jpg", "--plot: a.jpg must end in .png"),
        ("solve tour.tsp --plot a.png.gz", "--plot: a.png.gz must end in .png"),
        ("solve tour.tsp --report no/a.html", "--report: no is not a"),
        ("solve tour.tsp --plot a.png --view map", "--view: 'map' is not one of"),
        ("solve tour.tsp --view energy", "--view: needs a --plot"),
        ("solve cut.txt --plot a.gif", "--plot: only the edge and hopfield-tank"),
        ("jobs wait 1 --report a.txt", "--report: a.txt must end in .html"),
        ("bench cut.txt --report a.png", "--report: a.png must end in .html"),
    ],
)
def test_invalid_flags_are_rejected_before_the_solve(run_command, line, message):
    process = run_command(line)
    assert process.exit_code == 2
    assert process.stdout == ""
    assert process.stderr.startswith(f"error: {message}")


def test_failed_plot_does_not_prevent_other_outputs(run_command, monkeypatch, tmp_path):
    def raise_disk_full(path, _):
        raise InputError(f"{path}: No space left on device")

    monkeypatch.setattr(figure, "write_atomically", raise_disk_full)
    process = run_command("solve cut.txt --json --output a.json --plot a.svg --report a.html")
    assert process.exit_code == 1
    assert json.loads(process.stdout)["objective"] == 2
    assert process.stderr == "error: a.svg was not saved: No space left on device\n"
    assert {path.name for path in tmp_path.glob("a.*")} == {"a.json", "a.html"}


def test_plot_is_saved_after_a_broken_pipe(run_command, monkeypatch, tmp_path):
    def raise_broken_pipe(*_):
        raise BrokenPipeError

    monkeypatch.setattr(output, "print_table", raise_broken_pipe)
    assert run_command("solve cut.txt --plot a.svg --view solution").exit_code == 1
    assert "2 of 2 edges cross" in (tmp_path / "a.svg").read_text()


def test_slow_imports_are_deferred_until_a_figure_is_drawn():
    code = (
        "import sys, hopsolve.tuning.result, hopsolve_cli.plot_output;"
        "print({'numba', 'matplotlib', 'jinja2'} & sys.modules.keys())"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
