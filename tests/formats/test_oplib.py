import gzip

import pytest

import hopsolve as hs
from hopsolve.formats.readers import read_solution

HEADER = "NAME : four\nTYPE : OP\nDIMENSION : 4\nTSPSOL : 14\nCOST_LIMIT : 12\n"
POINTS = "EDGE_WEIGHT_TYPE : EUC_2D\nNODE_COORD_SECTION\n1 0 0\n2 3 0\n3 3 4\n4 0 4\n"
MATRIX = (
    "EDGE_WEIGHT_TYPE: EXPLICIT\nEDGE_WEIGHT_FORMAT: UPPER_ROW \n"
    "EDGE_WEIGHT_SECTION\n3 5 4\n4 5\n3\n"
)
SCORES = "NODE_SCORE_SECTION\n1 1\n2 20\n4 40\n3 30\nDEPOT_SECTION\n2\n-1\nEOF\n"


@pytest.fixture
def read_text(tmp_path):
    def read(text):
        path = tmp_path / "four.oplib.gz"
        path.write_bytes(gzip.compress(text.encode()))
        return hs.read(path)

    return read


@pytest.mark.parametrize("distances", [POINTS, MATRIX])
def test_scores_limit_and_depot_are_read(read_text, distances):
    problem = read_text(HEADER + distances + SCORES)
    assert problem.prizes.tolist() == [1, 20, 30, 40]
    assert problem.max_length == 12
    assert problem.start == 1
    assert not problem.open
    assert problem.objective([1, 2, 3]) == 90
    assert problem.compute_length([1, 2, 3]) == 12


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("2 20", "2 -20", "line 14: the score of city 2 is -20"),
        ("2 20", "2 high", "line 14: 'high' is not a finite number"),
        ("2 20", "2", "line 14: expected an id and a score"),
        ("2 20", "1 20", "line 14: city 1 has two scores"),
        ("2 20", "9 20", "line 14: there is no city 9"),
        ("2 20\n", "", "NODE_SCORE_SECTION has 3 cities, but DIMENSION is 4"),
        ("COST_LIMIT : 12", "COST_LIMIT : -1", "line 5: COST_LIMIT must be a number of at least 0"),
        ("COST_LIMIT : 12\n", "", "COST_LIMIT is missing"),
        ("2\n-1", "2\n3\n-1", "DEPOT_SECTION must list one depot, not 2"),
        ("TYPE : OP", "TYPE : TSP", "is not supported, and may change the problem"),
    ],
)
def test_invalid_files_are_rejected(read_text, old, new, message):
    with pytest.raises(hs.InputError, match=message):
        read_text((HEADER + POINTS + SCORES).replace(old, new))


def test_a_published_solution_is_read(read_text, tmp_path):
    problem = read_text(HEADER + POINTS + SCORES)
    path = tmp_path / "four.sol"
    path.write_text(
        "NAME : four\nTYPE : OP\nDIMENSION : 4\nCOST_LIMIT : 12\nROUTE_NODES : 3\n"
        "ROUTE_SCORE : 90\nROUTE_COST : 12\nNODE_SEQUENCE_SECTION\n2\n3\n4\n-1\n"
        "DEPOT_SECTION\n2\n-1\nEOF\n"
    )
    assert read_solution(path, problem) == [1, 2, 3]
