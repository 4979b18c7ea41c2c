import io
import zipfile
from functools import partial

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import hopsolve as hs
from hopsolve.formats.spreadsheet import workbook_extent
from sheet_files import make_workbook, read_content

STOPS = [["Name", "Lat", "Lon"], ["Oslo", 59.9, 10.75], [7, "50,9", "7° E"]]
MATRIX = [[None, 10, 20], [10, 0, 3], [20, 4, 0]]
BOOK = make_workbook(Stops=STOPS)


@pytest.fixture
def read(tmp_path):
    return partial(read_content, tmp_path, name="book.xlsx")


def edit_sheet_xml(change):
    data = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(BOOK)) as old, zipfile.ZipFile(data, "w") as new:
        for name in old.namelist():
            text = old.read(name).decode()
            new.writestr(name, change(text) if name.endswith("sheet1.xml") else text)
    return data.getvalue()


def append_row_xml(xml):
    return edit_sheet_xml(lambda text: text.replace("</sheetData>", f"{xml}</sheetData>"))


@pytest.mark.parametrize(
    "content",
    [
        BOOK,
        make_workbook(Stops=[[], [None, "Monday"], [], *([None, *row] for row in STOPS)]),
        make_workbook(Empty=[], Notes=[["Read me"]], Stops=STOPS, More=[["x"]], hidden=MATRIX),
        append_row_xml('<row r="1048576"><c r="XFD1048576" s="0"/></row>'),
    ],
    ids=["plain", "title and margin", "other sheets", "a far cell with only a style"],
)
def test_workbook_variants(read, content):
    problem = read(content)
    assert list(problem.labels) == ["Oslo", "7"]
    assert problem.points.tolist() == [[59.9, 10.75], [50.9, 7]]


def test_several_tables_require_the_sheet_option(read):
    content = make_workbook(Stops=STOPS, Roads=MATRIX)
    for options in ({}, {"sheet": "Other"}):
        with pytest.raises(hs.InputError, match=r"--sheet.* one of 'Stops', 'Roads'"):
            read(content, **options)
    problem = read(content, sheet="roads")
    assert list(problem.labels) == [10, 20]
    assert problem.matrix.tolist() == [[0, 3], [4, 0]]


@pytest.mark.parametrize("cell", [None, True, "#DIV/0!", "=1+1"])
def test_a_cell_without_a_number_is_named_by_its_row(read, cell):
    content = make_workbook(Stops=[[], *STOPS, ["Bern", cell, 7.45]])
    with pytest.raises(hs.InputError, match=r"book.xlsx, row 5 of 'Stops': the latitude .*skip 5"):
        read(content)
    assert read(content, skip=[5]).size == 2


@pytest.mark.parametrize(
    "row",
    [
        '<row r="1048576"><c r="XFD1048576"><v>1</v></c></row>',
        '<row r="1048576">' + "<c><v>1</v></c>" * 100 + "</row>",
    ],
    ids=["by address", "by count"],
)
def test_distant_cell_exceeds_the_cell_limit(read, row):
    with pytest.raises(hs.InputError, match="cells, past the limit"):
        read(append_row_xml(row))


def test_invalid_or_oversized_workbook_is_rejected(read, monkeypatch):
    for content in (b"", b"name,x,y", BOOK[:-50], append_row_xml("<row><c r='??'>")):
        with pytest.raises(hs.InputError, match=r"not an \.xlsx workbook"):
            read(content)
    monkeypatch.setattr(workbook_extent, "MAX_UNPACKED_BYTES", 1000)
    with pytest.raises(hs.InputError, match="the workbook unpacks to more than"):
        read(BOOK)


@settings(max_examples=50)
@given(st.integers(400, 900), st.integers(0, 4), st.text('0A9"<>/ ', max_size=2))
def test_corrupted_workbook_parses_or_raises_input_error(tmp_path, index, deleted_count, inserted):
    content = edit_sheet_xml(lambda text: text[:index] + inserted + text[index + deleted_count :])
    try:
        problem = read_content(tmp_path, content, "book.xlsx")
    except hs.InputError:
        return
    assert 1 <= problem.size <= 2
