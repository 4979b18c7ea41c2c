import runpy
import sys

import matplotlib
import pytest

from support import ROOT

EXAMPLE_DIRECTORY = ROOT / "examples" / "memories"


@pytest.mark.parametrize(
    "name", sorted({path.stem for path in EXAMPLE_DIRECTORY.glob("*.py")} - {"helpers"})
)
def test_example_output_matches_docs(name, tmp_path, monkeypatch, capsys):
    matplotlib.use("agg")
    monkeypatch.syspath_prepend(EXAMPLE_DIRECTORY)
    monkeypatch.setattr(sys, "argv", [name, str(tmp_path / "figure.png")])
    runpy.run_path(EXAMPLE_DIRECTORY / f"{name}.py")
    page = (ROOT / "docs" / "memory-experiments.md").read_text()
    output = capsys.readouterr().out
    assert f"$ python examples/memories/{name}.py\n{output}```" in page
    assert f"(figures/{name}.png)" in page
    assert (tmp_path / "figure.png").stat().st_size
