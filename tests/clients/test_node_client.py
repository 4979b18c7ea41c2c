import json
import shutil
import subprocess

import pytest

from support import ROOT

NODE_DIRECTORY = ROOT / "clients" / "node"
pytestmark = pytest.mark.skipif(
    not (shutil.which("node") and (NODE_DIRECTORY / "node_modules").is_dir()),
    reason="run `npm install` in clients/node",
)


def test_node_solves_a_tour_and_a_qubo(server):
    printed = subprocess.check_output(["node", NODE_DIRECTORY / "example.js", server[1]], text=True)
    tour, qubo = map(json.loads, printed.splitlines())
    assert tour["objective"] == 14
    assert tour["labels"] == ["depot", "farm", "mill", "quay"]
    assert qubo["objective"] == -2
    assert qubo["solution"] == [0, 1]
