import os
import re
import shutil
import subprocess
import sysconfig

import pytest

from support import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def list_code_blocks(language):
    return [
        pytest.param(code, id=page.name)
        for page in PAGES
        for code in re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)
    ]


@pytest.mark.parametrize("code", list_code_blocks("python"))
def test_python_examples_run(code, server, monkeypatch, capsys):
    monkeypatch.chdir(ROOT)
    exec(code.replace("127.0.0.1:50051", server[1]), {})
    assert capsys.readouterr().out or "assert" in code


@pytest.mark.parametrize(
    "code", [b for b in list_code_blocks("sh") if b.values[0].startswith("hopsolve ")]
)
def test_command_lines_run(code, server, tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    path = os.pathsep.join((sysconfig.get_path("scripts"), os.environ["PATH"]))
    script = ["sh", "-ec", code.replace("127.0.0.1:50051", server[1])]
    assert subprocess.check_output(script, cwd=tmp_path, env=os.environ | {"PATH": path})
    for name in re.findall(r"--(?:output|plot|report) (\S+)", code):
        assert (tmp_path / name).stat().st_size


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists()
        headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE) if anchor else [""]
        assert anchor in [re.sub(r"[^\w -]", "", one).lower().replace(" ", "-") for one in headings]


@pytest.mark.skipif(not shutil.which("grpcurl"), reason="grpcurl is not installed")
@pytest.mark.parametrize(
    "code", [block for block in list_code_blocks("sh") if "grpcurl" in block.values[0]]
)
def test_grpcurl_examples_run(code, server):
    reply = subprocess.check_output(
        code.replace("127.0.0.1:50051", server[1]), shell=True, text=True
    )
    assert '"objective": 14' in reply
