"""The table of file formats. Suffixes, `--format` choices and help text all derive from it.

Parsers and writers are imported on first use, so that the command line can build its help text
without numpy. That is why the entries wrap them in lambdas.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from hopsolve.common.atomic_io import FilePath
from hopsolve.formats.files import get_suffix
lazy from hopsolve.core.result import Result
lazy from hopsolve.formats import (
    arrays,
    coordinate_lists,
    dimod_files,
    edge_list,
    json_problems,
    lp,
    map_points,
    maps,
    mps,
    qaplib,
    qplib,
    result_json,
    saved_routes,
    triples,
    tsplib,
)
lazy from hopsolve.formats.algebraic_conversion import to_quadratic_model
lazy from hopsolve.formats.source import Source
lazy from hopsolve.formats.spreadsheet import result_sheets, sheets
lazy from hopsolve.formats.spreadsheet.grid import Grid
lazy from hopsolve.formats.spreadsheet.value_table import parse_values
lazy from hopsolve.problems.base import Problem

# A dataclass evaluates its annotations, but not the aliases in them, so the imports stay lazy.
type ProblemParser = Callable[[Source], Problem]
type GridParser = Callable[[Source], Grid]
type PointReader = Callable[[Source], Any]
type SolutionParser = Callable[[Source, Any], list[int]]
type ResultFormatter = Callable[[Any, Result], str | bytes]

SHEET_OPTIONS = ("columns", "matrix", "missing", "decimal", "skip", "cost")
MAP_OPTIONS = ("columns", "skip")


@dataclass(frozen=True, kw_only=True)
class Format:
    """A file format. It has a function for each thing that it can hold.

    Attributes:
        name: The value of `format=` and `--format`.
        suffixes: The file name suffixes that select it.
        parse_problem: Reads a problem.
        holds_tours: Whether that problem is a TSP.
        parse_grid: Reads the cells of a sheet, which may be stops or their costs.
        options: The format-specific `ReadOptions` that `parse_problem` accepts.
        parse_solution: Reads a solution of a problem, for a warm start.
        format_result: Returns the file content for a problem and its result.
        needs_solution: Whether `format_result` requires a result with a solution.
        problem_kind: The only `Problem.kind` whose solutions it holds, or None for all.
        find_write_error: Returns why it cannot hold this problem's solution, or None.
    """

    name: str
    suffixes: tuple[str, ...]
    parse_problem: ProblemParser | None = None
    holds_tours: bool = False
    parse_grid: GridParser | None = None
    options: tuple[str, ...] = ()
    parse_solution: SolutionParser | None = None
    format_result: ResultFormatter | None = None
    needs_solution: bool = True
    problem_kind: str | None = None
    find_write_error: Callable[[Any], str | None] = lambda problem: None

    def accepts_kind(self, kind: str) -> bool:
        return self.problem_kind in (None, kind)


def create_sheet_format(
    parse_grid: GridParser, options: tuple[str, ...] = SHEET_OPTIONS, **fields: Any
) -> Format:
    """Return a format of cells. If results can be saved in it, they can be read back."""

    def parse_solution(source: Source, problem: Problem) -> list[int]:
        return parse_values(problem, parse_grid(source))

    return Format(
        parse_problem=lambda source: sheets.parse_sheet(parse_grid(source), source),
        holds_tours=True,
        parse_grid=parse_grid,
        options=options,
        parse_solution=parse_solution if "format_result" in fields else None,
        **fields,
    )


def create_map_format(
    read_points: PointReader, read_route: PointReader | None = None, **fields: Any
) -> Format:
    """Return a format of points. If routes can be saved in it, they can be read back."""

    def parse_solution(source: Source, problem: Any) -> list[int]:
        return saved_routes.parse_route((read_route or read_points)(source).grid, problem)

    return Format(
        parse_problem=lambda source: map_points.build_problem(read_points(source), source),
        holds_tours=True,
        options=MAP_OPTIONS,
        parse_solution=parse_solution if "format_result" in fields else None,
        problem_kind="tsp",
        **fields,
    )


FORMATS = (
    Format(
        name="tour",
        suffixes=(".tour",),
        parse_solution=lambda source, problem: tsplib.parse_tour(source, problem),
        format_result=lambda problem, result: tsplib.format_tour(problem, get_solution(result)),
        problem_kind="tsp",
    ),
    Format(
        name="concorde",
        suffixes=(".sol",),
        parse_solution=lambda source, problem: tsplib.parse_concorde_tour(source, problem),
        problem_kind="tsp",
    ),
    Format(
        name="sln",
        suffixes=(".sln",),
        parse_solution=lambda source, problem: qaplib.parse_assignment(source, problem),
        format_result=lambda problem, result: qaplib.format_assignment(
            problem, get_solution(result)
        ),
        problem_kind="qap",
    ),
    Format(
        name="json",
        suffixes=(".json",),
        parse_problem=lambda source: json_problems.parse_problem(source),
        holds_tours=True,
        options=SHEET_OPTIONS,
        parse_solution=lambda source, problem: result_json.parse_solution(source, problem),
        format_result=lambda problem, result: result_json.format_json(result.to_dict()) + "\n",
        needs_solution=False,
    ),
    create_sheet_format(
        name="csv",
        suffixes=(".csv",),
        parse_grid=lambda source: sheets.parse_delimited_grid(source),
        format_result=lambda problem, result: result_sheets.format_csv(
            problem, get_solution(result)
        ),
    ),
    create_sheet_format(
        name="tsv",
        suffixes=(".tsv",),
        parse_grid=lambda source: sheets.parse_delimited_grid(source),
        format_result=lambda problem, result: result_sheets.format_csv(
            problem, get_solution(result), "\t"
        ),
    ),
    create_sheet_format(
        name="xlsx",
        suffixes=(".xlsx",),
        parse_grid=lambda source: sheets.parse_workbook_grid(source),
        options=(*SHEET_OPTIONS, "sheet"),
        format_result=lambda problem, result: result_sheets.format_xlsx(
            problem, get_solution(result)
        ),
        find_write_error=lambda problem: result_sheets.find_xlsx_error(problem),
    ),
    create_sheet_format(
        name="xlsm",
        suffixes=(".xlsm",),
        parse_grid=lambda source: sheets.parse_workbook_grid(source),
        options=(*SHEET_OPTIONS, "sheet"),
    ),
    create_sheet_format(
        name="text", suffixes=(".xy",), parse_grid=lambda source: sheets.parse_text_grid(source)
    ),
    create_map_format(
        name="kml",
        suffixes=(".kml", ".kmz"),
        read_points=lambda source: map_points.read_kml(source),
    ),
    create_map_format(
        name="geojson",
        suffixes=(".geojson",),
        read_points=lambda source: map_points.read_geojson(source.decode_json()),
        format_result=lambda problem, result: maps.format_geojson(problem, get_solution(result)),
        find_write_error=lambda problem: maps.find_geojson_error(problem),
    ),
    create_map_format(
        name="gpx",
        suffixes=(".gpx",),
        read_points=lambda source: map_points.read_gpx(source),
        read_route=lambda source: map_points.read_gpx(source, prefers_route=True),
        format_result=lambda problem, result: maps.format_gpx(problem, get_solution(result)),
        find_write_error=lambda problem: maps.find_gpx_error(problem),
    ),
    Format(
        name="tsplib",
        suffixes=(".tsp", ".atsp"),
        parse_problem=lambda source: tsplib.parse_problem(source),
        holds_tours=True,
        options=SHEET_OPTIONS,  # for a file of bare numbers
    ),
    Format(
        name="oplib",
        suffixes=(".oplib",),
        parse_problem=lambda source: tsplib.parse_problem(source),
        holds_tours=True,
        options=("missing",),
    ),
    Format(
        name="npy",
        suffixes=(".npy",),
        parse_problem=lambda source: arrays.parse_npy(source),
        holds_tours=True,
        options=("columns", "matrix", "missing", "skip"),
    ),
    Format(
        name="edges",
        suffixes=(".edges",),
        parse_problem=lambda source: edge_list.parse_problem(source, directed=False),
        holds_tours=True,
    ),
    Format(
        name="arcs",
        suffixes=(".arcs",),
        parse_problem=lambda source: edge_list.parse_problem(source, directed=True),
        holds_tours=True,
    ),
    Format(
        name="gset", suffixes=(".txt",), parse_problem=lambda source: triples.parse_gset(source)
    ),
    Format(
        name="biqmac",
        suffixes=(".sparse",),
        parse_problem=lambda source: triples.parse_biq_mac(source),
    ),
    Format(
        name="qaplib", suffixes=(".dat",), parse_problem=lambda source: qaplib.parse_problem(source)
    ),
    Format(name="lp", suffixes=(".lp",), parse_problem=lambda source: parse_lp(source)),
    Format(
        name="mps",
        suffixes=(".mps", ".qps"),
        parse_problem=lambda source: to_quadratic_model(mps.parse_model(source), source.name),
    ),
    Format(
        name="qplib",
        suffixes=(".qplib",),
        parse_problem=lambda source: to_quadratic_model(qplib.parse_model(source), source.name),
    ),
    Format(
        name="dimod",
        suffixes=(".bqm", ".cqm", ".qm", ".dqm"),
        parse_problem=lambda source: dimod_files.parse_problem(source),
    ),
    Format(
        name="qbsolv",
        suffixes=(".qubo",),
        parse_problem=lambda source: coordinate_lists.parse_qbsolv(source),
    ),
    Format(
        name="coo",
        suffixes=(".coo",),
        parse_problem=lambda source: coordinate_lists.parse_coo(source),
    ),
    Format(
        name="coo-binary",
        suffixes=(),
        parse_problem=lambda source: coordinate_lists.parse_coo(source, "BINARY"),
    ),
    Format(
        name="coo-spin",
        suffixes=(),
        parse_problem=lambda source: coordinate_lists.parse_coo(source, "SPIN"),
    ),
    Format(
        name="dense",
        suffixes=(),
        parse_problem=lambda source: arrays.parse_dense_qubo(source),
        options=("decimal", "skip", "sheet"),
    ),
    Format(
        name="dimacs",
        suffixes=(".col", ".clq", ".dimacs"),
        parse_problem=lambda source: coordinate_lists.parse_dimacs(source),
    ),
)

PROBLEM_FORMATS = {entry.name: entry for entry in FORMATS if entry.parse_problem}
PROBLEM_SUFFIXES = {s: entry for entry in FORMATS if entry.parse_problem for s in entry.suffixes}
SOLUTION_SUFFIXES = {s: entry for entry in FORMATS if entry.parse_solution for s in entry.suffixes}
RESULT_SUFFIXES = {s: entry for entry in FORMATS if entry.format_result for s in entry.suffixes}


def get_format(path: FilePath) -> str | None:
    """Return the name of the problem format that the suffix of `path` selects, if any."""
    entry = PROBLEM_SUFFIXES.get(get_suffix(path))
    return entry.name if entry else None


def get_solution(result: Result) -> list[int]:
    assert result.solution is not None  # `write` checks `needs_solution`
    return result.solution


def parse_lp(source: Source) -> Problem:
    text = source.decode_text(comment=r"\\.*", encoding=lp.get_declared_encoding(source.data))
    return lp.parse_problem(text, source.name)
