import gzip
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hopsolve as hs
from hopsolve.formats import files, tsplib
from hopsolve.formats.source import Source
from support import DATA, get_optimum, make_random_tsp, needs_data, read_tsplib

HEADER = "NAME: box\nTYPE: TSP\nDIMENSION: 4\nEDGE_WEIGHT_TYPE: EUC_2D\n"
SECTION = "NODE_COORD_SECTION\n1 0 0\n2 0 30\n3 40 30\n4 40 0\n"
BOX = HEADER + SECTION + "EOF\n"


def parse_problem(text):
    return tsplib.parse_problem(Source(text.encode()))


def format_explicit(layout, numbers, size=4, kind="TSP"):
    return (
        f"TYPE: {kind}\nDIMENSION: {size}\nEDGE_WEIGHT_TYPE: EXPLICIT\n"
        f"EDGE_WEIGHT_FORMAT: {layout}\nEDGE_WEIGHT_SECTION\n{numbers}\n"
    )


@pytest.fixture
def save(tmp_path):
    def save_content(content, name="box.tsp"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save_content


@needs_data
@pytest.mark.parametrize("path", sorted(DATA.glob("*tsp*/*.*tsp")), ids=lambda path: path.stem)
def test_tsplib_loads_and_its_optimal_tours_score_their_value(path):
    problem = hs.read(path)
    assert problem.size == int(re.search(r"DIMENSION\D+(\d+)", path.read_text())[1])
    assert problem.directed == (path.suffix == ".atsp")
    if (tour := path.with_suffix(".opt.tour")).exists():
        assert problem.objective(hs.read_tour(tour, problem)) == get_optimum(path.stem)


@needs_data
def test_a_fixed_edge_is_kept_and_counted():
    result = hs.solve(read_tsplib("linhp318"), seed=1, target=45214, restarts=2000)
    assert result.objective == 45214
    assert 214 in (result.labels[1], result.labels[-1])


@pytest.mark.parametrize(
    ("kind", "a", "b", "length"),
    [
        ("EUC_2D", "0 0", "2.5 0", 3),
        ("EUC_3D", "0 0 0", "2 3 6", 7),
        ("CEIL_2D", "0 0", "1 1", 2),
        ("ATT", "0 0", "10 0", 4),
        ("MAN_2D", "0 0", "1.3 -1.3", 3),
        ("MAN_3D", "0 0 0", "1 2 3", 6),
        ("MAX_2D", "0 0", "1.3 -2.6", 3),
        ("MAX_3D", "0 0 0", "1 2 5", 5),
        ("GEO", "0 0", "0.59 0", 110),  # 59 minutes
        ("GEO", "0 0", "-0.59 0", 110),
        ("GEOM", "0 0", "0 1", 111324),
        ("EUCLIDEAN", "0 0", "0.3 0.4", 0.5),
        ("LATLON", "0 0", "0 1", pytest.approx(111195.08)),
    ],
)
def test_distance_types(kind, a, b, length):
    text = f"DIMENSION: 2\nEDGE_WEIGHT_TYPE: {kind}\nNODE_COORD_SECTION\n1 {a}\n2 {b}"
    assert parse_problem(text).compute_distances(0, 1) == length


@pytest.mark.parametrize(
    ("layout", "numbers"),
    [
        ("FULL_MATRIX", "9 1 2 3 1 9 4\n5 2 4 9 6 3 5 6 9"),
        ("UPPER_ROW", "1 2 3 4 5 6"),
        ("LOWER_ROW", "1 2 4 3 5 6"),
        ("UPPER_COL", "1 2 4 3 5 6"),
        ("LOWER_COL", "1 2 3 4 5 6"),
        ("UPPER_DIAG_ROW", "0 1 2 3 0 4 5 0 6 0"),
        ("LOWER_DIAG_ROW", "0 1 0 2 4 0 3 5 6 0"),
        ("UPPER_DIAG_COL", "0 1 0 2 4 0 3 5 6 0"),
        ("LOWER_DIAG_COL", "0 1.0 2e0 3 0 4 5 0 6 0"),
    ],
)
def test_matrix_layouts(layout, numbers):
    problem = parse_problem(format_explicit(layout, numbers))
    assert problem.matrix.tolist() == [[0, 1, 2, 3], [1, 0, 4, 5], [2, 4, 0, 6], [3, 5, 6, 0]]
    assert problem.is_integral


def test_atsp_ignores_its_diagonal_and_keeps_free_and_forbidden_arcs():
    problem = parse_problem(
        format_explicit("FULL_MATRIX", "9999 0 inf 5 9999 0 0 7 9999", 3, "ATSP")
    )
    assert problem.objective([0, 1, 2]) == 0
    assert problem.objective([0, 2, 1]) == np.inf


@pytest.mark.parametrize(
    "content",
    [
        SECTION + HEADER,
        HEADER + SECTION.rstrip(),
        BOX.replace("\n", "\r\n"),
        BOX.replace("\n", "\r"),
        BOX.replace("\n", " \t\n\n "),
        BOX.replace(" ", "\t"),
        BOX.replace(" ", "\N{NO-BREAK SPACE}"),
        BOX.replace(":", " :"),
        BOX.replace(":", ""),
        BOX.lower(),
        "\ufeff" + BOX,
        BOX.replace("TSP", "TSP (by someone)"),
        "COMMENT: one\nCOMMENT: EOF, two\nEDGE_WEIGHT_FORMAT: FUNCTION\n" + BOX,
        b"COMMENT: Gr\xf6tschel\n" + BOX.encode(),
        BOX.replace("2 0 30", "0002 0.0e+00 3.0E1"),
        HEADER + "DISPLAY_DATA_SECTION\n1 5 5\n2 5 5\n3 5 5\n4 5 5\n" + SECTION,
        BOX + "anything after the end 1 2 3",
    ],
)
def test_tsplib_variants(save, content):
    problem = hs.read(save(content))
    assert list(problem.labels) == [1, 2, 3, 4]
    assert problem.objective([0, 1, 2, 3]) == 140


def test_gzip_any_case_and_named_formats(save):
    assert hs.read(save(gzip.compress(BOX.encode()), "BOX.TSP.GZ")).size == 4
    assert hs.read(save(BOX, "box.data"), format="tsplib").size == 4


def test_ids_are_labels_whatever_their_order(save):
    problem = hs.read(save(BOX.replace("1 0 0", "70 0 0").replace("3 40", "0 40")))
    assert hs.solve(problem).labels == [70, 2, 0, 4]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "the file is empty"),
        ("NAME: box", "EDGE_WEIGHT_TYPE is missing"),
        (BOX.replace("TSP", "CVRP"), "line 2: TYPE is 'CVRP'"),
        (BOX.replace("TSP", "SOP"), "line 2: TYPE is 'SOP'"),
        (BOX.replace("EUC_2D", "XRAY1"), "line 4: EDGE_WEIGHT_TYPE 'XRAY1'"),
        (BOX.replace(": 4", ": -4"), "line 3: DIMENSION must be"),
        (BOX.replace(": 4", ": 99999999999"), "line 3: DIMENSION must be"),
        (BOX.replace(": 4", ": 5"), "4 cities, but DIMENSION is 5. Is the file cut short?"),
        (BOX.replace(": 4", ": 3"), "4 cities, but DIMENSION is 3"),
        (BOX.replace("40 30", "40 nan"), "line 8: 'nan' is not a finite number"),
        (BOX.replace("40 30", "40 1e999"), "line 8: '1e999' is not a finite number"),
        (BOX.replace("40 30", "40 3O"), "line 8: '3O' is not a finite number"),
        (BOX.replace("40 30", "40 30,5"), "Write decimals with a point"),
        (BOX.replace("40 30", "40"), "line 8: expected an id and 2 coordinates"),
        (BOX.replace("3 40", "2 40"), "line 8: city 2 was already given on line 7"),
        (HEADER + BOX, "line 6: TYPE was already given on line 2"),
        (HEADER + SECTION + "EDGE_DATA_SECTION\n1 2\n-1", "line 10: numbers follow"),
        (HEADER + SECTION + "FIXED_EDGES_SECTION\n1 9\n-1", "line 11: there is no city 9"),
        (format_explicit("UPPER_ROW", "1 2 3 4 5"), "5 numbers, but UPPER_ROW of 4 cities has 6"),
        (format_explicit("UPPER_ROW", "1 2 3\nNaN 5 6"), "line 7: 'NaN'"),
        (format_explicit("UPPER_ROW", "1 2 3\n4 - 5 6"), "line 7: '-'"),
        (format_explicit("SPIRAL", "1"), "line 4: EDGE_WEIGHT_FORMAT 'SPIRAL'"),
        (format_explicit("FULL_MATRIX", "0 1 2 0", 2), "If that is meant, write TYPE: ATSP"),
        (BOX.encode("utf-16"), "not UTF-8"),
    ],
)
def test_invalid_file_error_has_location(save, content, message):
    with pytest.raises(hs.InputError, match=rf"box\.tsp.*{re.escape(message)}"):
        hs.read(save(content))


def test_unreadable_files(save, tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MAX_FILE_BYTES", 1000)
    for path, message in [
        (tmp_path / "absent.tsp", "No such file"),
        (save(BOX, "box.doc"), "suffix does not tell the format"),
        (save(gzip.compress(BOX.encode())[:-12], "cut.tsp.gz"), "ended before"),
        (save(gzip.compress(b" " * 2000), "bomb.tsp.gz"), "more than the limit"),
    ]:
        with pytest.raises(hs.InputError, match=message):
            hs.read(path)


@given(st.integers(0, len(BOX)), st.integers(0, 6), st.text("0123456789 \n.-:eExN", max_size=4))
def test_corrupted_file_parses_or_raises_input_error(index, deleted_count, inserted):
    try:
        problem = parse_problem(BOX[:index] + inserted + BOX[index + deleted_count :])
    except hs.InputError:
        return
    assert problem.points.shape == (4, 2)
    assert np.isfinite(problem.points).all()


@pytest.mark.parametrize("labels", [None, "abcde", [50, 40, 30, 20, 10]])
@pytest.mark.parametrize("name", ["out.tour", "out.tour.gz"])
def test_tour_file_round_trips(tmp_path, labels, name):
    problem = make_random_tsp(5, labels=labels)
    hs.write_tour(tmp_path / name, problem, [0, 3, 1, 4, 2])
    assert hs.read_tour(tmp_path / name, problem) == [0, 3, 1, 4, 2]
    assert [path.name for path in tmp_path.iterdir()] == [name]


@pytest.mark.parametrize(
    "cities", ["1 3 2 4", "1\n3\n2\n4\n-1\n-1\nEOF", "0 2 1 3 -1", "1 3 2 4 1"]
)
def test_tour_files_as_other_solvers_write_them(save, cities):
    tour = save(f"TOUR_SECTION\n{cities}", "box.tour")
    assert hs.read_tour(tour, parse_problem(BOX)) == [0, 2, 1, 3]


@pytest.mark.parametrize(
    ("cities", "message"),
    [("1 2 3", "has 3 cities"), ("1 2 2 4", "city 2 twice"), ("1 2 3 7", "no city 7")],
)
def test_invalid_tour_is_rejected(save, cities, message):
    with pytest.raises(hs.InputError, match=message):
        hs.read_tour(save(f"TOUR_SECTION\n{cities}", "box.tour"), parse_problem(BOX))


@pytest.mark.parametrize(
    "line",
    [
        "SALESMEN : 2",
        "CAPACITY: 30",
        "COST_LIMIT 90",
        "GTSP_SETS: 2",
        "EDGE_DATA_FORMAT: ADJ_LIST",
        "DEPOT_SECTION",
    ],
)
def test_keyword_that_changes_the_problem_is_rejected(line):
    with pytest.raises(
        hs.InputError, match=f"line 5: {re.match(r'\w+', line)[0]} is not supported"
    ):
        parse_problem(f"{HEADER}{line}\n{SECTION}")


@pytest.mark.parametrize("line", ["SALESMEN: 1", "BEST_KNOWN: 140", "AUTHOR: Kim", "made by hand"])
def test_metadata_keyword_is_ignored(line):
    assert parse_problem(f"{HEADER}{line}\n{SECTION}").size == 4


def test_negative_sentinel_requires_the_missing_option(save):
    path = save(format_explicit("UPPER_ROW", "1 -1 3 4 5 6"))
    with pytest.raises(hs.InputError, match=r"city 1 to 3 is -1.*--missing -1"):
        hs.read(path)
    assert hs.read(path, missing=-1).matrix[2, 0] == np.inf


def test_invalid_byte_in_the_name_is_not_replaced(save):
    path = save(BOX.replace("box", "Köln").encode("cp1252"))
    with pytest.raises(hs.InputError, match="line 1: this is not UTF-8"):
        hs.read(path)
    assert hs.read(path, encoding="cp1252").name == "Köln"
