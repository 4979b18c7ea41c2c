import gzip
from itertools import product

import pytest

import hopsolve as hs
from support import DATA, get_optimum, needs_data

GRAPH = "4 3\n1 2 1\n2 3 -2\n1 3 5\n"
QAP = "2\n\n0 3\n1 0\n\n0 5\n7 0\n"


@pytest.fixture
def read(tmp_path):
    def read(name, text):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return hs.read(tmp_path / name)

    return read


def list_objectives(problem):
    states = [(0, 1), (1, 0)] if problem.kind == "qap" else product((0, 1), repeat=problem.size)
    return [problem.objective(state) for state in states]


@pytest.mark.parametrize(("name", "text"), [("g.txt", GRAPH), ("q.sparse", GRAPH), ("a.dat", QAP)])
@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: "\ufeff\n\n" + text.replace("\n", " \n\n"),
        lambda text: text.replace(" ", "\t").rstrip(),
        lambda text: text.replace(" ", "\N{NO-BREAK SPACE}").upper(),
        lambda text: text.replace(" 5", " 5.0"),
    ],
)
def test_whitespace_and_case_variants(read, name, text, save):
    clean = read(name, text)
    for problem in (
        read(name.upper(), save(text)),
        read(f"{name}.gz", gzip.compress(text.encode())),
    ):
        assert list_objectives(problem) == list_objectives(clean)
        assert problem.is_integral


def test_gset_keeps_isolated_nodes_and_its_own_numbers(read):
    assert hs.solve(read("g.txt", "# made up\n" + GRAPH)).labels.keys() == {1, 2, 3, 4}
    assert list(read("g.txt", "3 1\n0 2 1\n").labels) == [0, 1, 2]


def test_biq_mac_counts_an_entry_off_the_diagonal_twice(read):
    assert list_objectives(read("q.sparse", "2 2\n1 1 3\n1 2 -5\n")) == [0, 0, 3, -7]


def test_qaplib_may_have_a_longer_header_linear_costs_or_one_line(read):
    assert (
        list_objectives(read("a.dat", QAP))
        == list_objectives(read("a.dat", "2 22" + QAP[1:]))
        == [22, 26]
    )
    assert list_objectives(read("a.dat", QAP.replace("\n", " "))) == [22, 26]
    assert list_objectives(read("a.dat", QAP + "10 0\n0 0\n")) == [32, 26]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("g.txt", "", "the file is empty"),
        ("g.txt", "Dear reader,\n", "line 1: expected the size and the number of edges"),
        (
            "g.txt",
            GRAPH[:-6],
            "line 1: the header declares 3 edges, but 2 follow. Is the file cut short",
        ),
        ("g.txt", GRAPH[:-3], "line 4: expected I J VALUE"),
        ("g.txt", GRAPH.replace("2 3", "2 5"), "line 3: 5 is not a number from 1 to 4"),
        ("g.txt", GRAPH.replace("-2", "nan"), "line 3: 'nan' is not a finite number"),
        ("g.txt", GRAPH.replace("-2", "2,5"), "line 3: '2,5' .* decimals with a point"),
        ("g.txt", "99999999999 0", "line 1: 99,999,999,999 variables are past the limit"),
        (
            "q.sparse",
            "2 2\n1 2 3\n2 1 3\n",
            "line 3: this pair is also listed in the opposite order",
        ),
        ("a.dat", QAP[:-4], "have 8 numbers, not 6. Is the file cut short"),
        ("a.dat", "1000000\n", "line 1: the size must be from 1 to"),
        ("a.dat", QAP.replace("7", "x"), "line 7: 'x' is not a finite number"),
    ],
)
def test_invalid_file_error_has_location(read, name, text, message):
    with pytest.raises(hs.InputError, match=rf"{name}.*{message}"):
        read(name, text)


@needs_data
def test_every_qaplib_solution_scores_its_cost(tmp_path):
    paths = sorted((DATA / "qaplib").glob("*.sln"))
    assert paths
    for path in paths:
        problem = hs.read(path.with_suffix(".dat"))
        solution = hs.read_assignment(path, problem)
        assert problem.objective(solution) in (
            get_optimum(path.stem),
            int(path.read_text().split()[1]),
        ), path
        hs.write_assignment(tmp_path / "copy.sln", problem, solution)
        assert hs.read_assignment(tmp_path / "copy.sln", problem) == solution


@needs_data
def test_every_gset_file_loads_completely():
    paths = sorted((DATA / "gset").glob("*.txt"))
    assert paths
    for path in paths:
        problem = hs.read(path)
        assert [problem.size, problem.form.couplings.nnz] == [
            *map(int, path.read_text().split()[:2])
        ]


def test_txt_file_with_a_diagonal_requires_a_format(read, tmp_path):
    with pytest.raises(hs.InputError, match=r"line 3: .*diagonal.*--format biqmac"):
        read("q.txt", "# a QUBO\n2 2\n1 1 3\n1 2 -5\n")
    assert list_objectives(hs.read(tmp_path / "q.txt", "biqmac")) == [0, 0, 3, -7]
    assert list_objectives(hs.read(tmp_path / "q.txt", "gset")) == [0, -5, -5, 0]


def test_invalid_byte_is_accepted_only_in_a_comment(read):
    assert read("g.txt", b"# Gr\xf6tschel\n" + GRAPH.encode()).size == 4
    with pytest.raises(hs.InputError, match="line 2: this is not UTF-8"):
        read("g.txt", b"2 1\n1 2 1\xa0000\n")
