"""TSPLIB95 problems (.tsp, .atsp, and OPLib's .oplib) and tours (.tour)."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hopsolve.common.arrays import to_int_if_exact
from hopsolve.common.errors import InputError, quote_value
from hopsolve.formats.source import Source, describe_sentinel
from hopsolve.formats.text_block import TextBlock, get_truncation_hint, split_header
from hopsolve.problems import tables
from hopsolve.problems.labels import Label
from hopsolve.problems.metrics import METRICS
from hopsolve.problems.tsp import TSP
lazy from hopsolve.formats import oplib
lazy from hopsolve.formats.spreadsheet import sheets

# A line that starts with a word; nan and inf are left in the data, which rejects them.
KEYWORD_LINE = re.compile(r"\n[^\S\n]*+(?!(?i:nan|inf|infinity)\b)([A-Za-z_]\w*)[^\S\n]*:?(.*)")
NUMBERS_ONLY = re.compile(r"[\d\s.,;eE+-]++")  # bare points or distances, as some courses publish
SECTIONS = {
    "NODE_COORD_SECTION",
    "EDGE_WEIGHT_SECTION",
    "FIXED_EDGES_SECTION",
    "DISPLAY_DATA_SECTION",
    "TOUR_SECTION",
}
OPLIB_SECTIONS = {"NODE_SCORE_SECTION", "DEPOT_SECTION", "NODE_SEQUENCE_SECTION"}
OPLIB_KEYWORDS = {"NODE_SCORE_SECTION", "DEPOT_SECTION", "COST_LIMIT", "TSPSOL"}
WEIGHT_TYPES = {name.upper(): name for name in METRICS}  # EUCLIDEAN and LATLON are our own
TEXT_KEYWORDS = {"NAME", "COMMENT"}
COMMENT = r"(?im)^[^\S\n]*COMMENT\b.*"
SUPPORTED_KEYWORDS = SECTIONS | TEXT_KEYWORDS | {
    "TYPE", "DIMENSION", "EDGE_WEIGHT_TYPE", "EDGE_WEIGHT_FORMAT", "NODE_COORD_TYPE",
    "DISPLAY_DATA_TYPE",
}  # fmt: skip
# The values at which a keyword of a related problem leaves a plain TSP.
NEUTRAL_VALUES = {
    "SALESMEN": "1",
    "VEHICLES": "1",
    "SCALE": "1",
    "CAPACITY": "0",
    "SERVICE_TIME": "0",
}
METADATA_KEYWORD = re.compile(
    "OPTIM|^OPT|BEST|BOUND|SOLUTION|SEED|DATE|YEAR|VERSION|CREATED|COMMENT"
)
MATRIX_LAYOUTS = {
    # layout: (whether its numbers fill the upper triangle row by row, whether with the diagonal)
    "UPPER_ROW": (True, False),
    "LOWER_COL": (True, False),
    "UPPER_DIAG_ROW": (True, True),
    "LOWER_DIAG_COL": (True, True),
    "LOWER_ROW": (False, False),
    "UPPER_COL": (False, False),
    "LOWER_DIAG_ROW": (False, True),
    "UPPER_DIAG_COL": (False, True),
}


@dataclass(frozen=True)
class Entry(TextBlock):
    """A keyword with its value, or a section with its data."""

    keyword: str

    @property
    def first_word(self) -> str:
        """The value, without the comment that some files put after it."""
        return next(iter(self.text.upper().split()), "")


class Entries(dict[str, Entry]):
    """A file's keywords, which may come in any order."""

    def __init__(self, text: str) -> None:
        self.orphaned_data: Entry | None = None  # numbers after a keyword that is no section
        text = "\n" + text.replace("\N{NO-BREAK SPACE}", " ")
        matches = list(KEYWORD_LINE.finditer(text))
        line_number = 0
        offset = 0
        for index, match in enumerate(matches):
            line_number += text.count("\n", offset, match.start(1))
            offset = match.start(1)
            keyword = match[1].upper()
            if keyword == "EOF":
                break
            end = matches[index + 1].start() if index + 1 < len(matches) else len(text)
            entry = Entry(text[match.start(2) : end], line_number, keyword)
            if keyword in self and keyword not in TEXT_KEYWORDS:
                raise entry.create_error(
                    f"{keyword} was already given on line {self[keyword].first_line}"
                )
            may_have_data = keyword in SECTIONS | OPLIB_SECTIONS | TEXT_KEYWORDS
            if not may_have_data and text[match.end() : end].strip():
                self.orphaned_data = entry
            self[keyword] = entry

    def __missing__(self, keyword: str) -> Entry:
        raise InputError(f"{keyword} is missing. Is this a complete TSPLIB file?")

    @property
    def is_orienteering(self) -> bool:
        return self["TYPE"].first_word == "OP" if "TYPE" in self else "NODE_SCORE_SECTION" in self

    def check_type(self, *expected: str) -> None:
        if (entry := self.get("TYPE")) and entry.first_word not in expected:
            raise entry.create_error(
                f"TYPE is {quote_value(entry.first_word)}, but only {' or '.join(expected)} can "
                "be read"
            )
        if entry := self.orphaned_data:
            raise entry.create_error(
                f"numbers follow {quote_value(entry.keyword)}, which is no supported section"
            )

    def check_keywords(self) -> None:
        """Reject any other section or numeric keyword, since it may change the problem.

        Examples are SALESMEN and CAPACITY. Free text and metadata are ignored.
        """
        supported = SUPPORTED_KEYWORDS | (OPLIB_KEYWORDS if self.is_orienteering else set())
        for keyword, entry in self.items():
            if keyword in supported or METADATA_KEYWORD.search(keyword):
                continue
            is_numeric = re.fullmatch(r"[\s=]*[+-]?\.?\d[\d\s.eE+-]*(\(.*\)\s*)?", entry.text)
            is_structural = keyword.endswith(("_SECTION", "_FORMAT", "_TYPE"))
            if (is_numeric or is_structural) and entry.first_word != NEUTRAL_VALUES.get(keyword):
                raise entry.create_error(
                    f"{keyword} is not supported, and may change the problem. Delete it to solve "
                    "a plain TSP"
                )


def parse_problem(source: Source) -> TSP:
    """Parse a .tsp, .atsp or .oplib file."""
    text = source.decode_text(comment=COMMENT)
    if NUMBERS_ONLY.fullmatch(text):
        return sheets.parse_sheet(sheets.parse_text_grid(source), source)
    for option in source.options.list_specified():
        if option != "missing":
            raise InputError(f"--{option} does not apply to the tsplib format")
    entries = Entries(text)
    entries.check_type("TSP", "ATSP", "OP")
    weight_type = entries["EDGE_WEIGHT_TYPE"]
    entries.check_keywords()
    name = entries["NAME"].text.partition("\n")[0].strip() if "NAME" in entries else source.name
    if weight_type.first_word == "EXPLICIT":
        problem = parse_matrix_problem(entries, name, source)
    elif metric := WEIGHT_TYPES.get(weight_type.first_word):
        if section := entries.get("EDGE_WEIGHT_SECTION"):
            raise section.create_error(
                f"EDGE_WEIGHT_SECTION requires EDGE_WEIGHT_TYPE: EXPLICIT, not {metric.upper()}"
            )
        if source.options.missing is not None:
            raise InputError("applies to a distance matrix, not to coordinates", "--missing")
        problem = parse_point_problem(entries, name, metric)
    else:
        choices = ", ".join(["EXPLICIT", *WEIGHT_TYPES])
        raise weight_type.create_error(
            f"EDGE_WEIGHT_TYPE {quote_value(weight_type.first_word)} is not one of {choices}"
        )
    if entries.is_orienteering:
        problem = oplib.add_prizes(problem, entries)
    return problem.with_route(fixed_edges=parse_fixed_edges(entries, problem.labels))


def parse_matrix_problem(entries: Entries, name: str, source: Source) -> TSP:
    matrix = parse_matrix(entries, parse_dimension(entries, tables.MAX_MATRIX_CITIES))
    labels = range(1, len(matrix) + 1)
    np.fill_diagonal(matrix, 0)
    if source.options.missing_text is not None:
        raise InputError("must be a number for a TSPLIB file", "--missing")
    if source.options.missing_number is not None:
        matrix = tables.replace_missing(matrix, source.options.missing_number)
    elif entry := tables.find_negative_sentinel(matrix):  # zeros are real arcs in TSPLIB
        raise entries["EDGE_WEIGHT_SECTION"].create_error(
            f"{tables.describe_distance(labels, *entry)} {describe_sentinel(matrix[entry])}"
        )
    problem_type = entries["TYPE"].first_word if "TYPE" in entries else None
    if problem_type == "TSP" and (entry := tables.find_first_asymmetry(matrix)):
        a, b = entry
        raise entries["TYPE"].create_error(
            f"TYPE is TSP, but {tables.describe_distance(labels, a, b)} is {matrix[a, b]} and the "
            f"reverse is {matrix[b, a]}. If that is meant, write TYPE: ATSP"
        )
    return TSP.from_matrix(
        matrix, labels=labels, name=name, directed=problem_type == "ATSP", missing=math.inf
    )


def parse_point_problem(entries: Entries, name: str, metric: str) -> TSP:
    size = parse_dimension(entries, tables.MAX_CITIES)
    dimensions = METRICS[metric][1]
    coordinate_type = entries.get("NODE_COORD_TYPE")
    is_3d = coordinate_type is not None and coordinate_type.first_word == "THREED_COORDS"
    dimension = 3 if is_3d and 3 in dimensions else dimensions[0]
    labels, points = parse_points(entries["NODE_COORD_SECTION"], size, dimension)
    return TSP.from_points(points, metric=metric, labels=labels, name=name)


def parse_dimension(entries: Entries, limit: int) -> int:
    entry = entries["DIMENSION"]
    if (
        not re.fullmatch(r"[0-9]{1,18}", entry.first_word)
        or not 1 <= int(entry.first_word) <= limit
    ):
        raise entry.create_error(
            f"DIMENSION must be from 1 to {limit:,}, not {quote_value(entry.first_word)}"
        )
    return int(entry.first_word)


def parse_points(section: Entry, size: int, width: int) -> tuple[Sequence[Label], NDArray[Any]]:
    values = section.parse_numbers()
    if len(values) == size * (width + 1):
        rows = values.reshape(size, width + 1)
        if (rows[:, 0] == np.arange(1, size + 1)).all():
            return range(1, size + 1), rows[:, 1:]
    # Unusual ids may be coordinates shifted out of their column, so check the file line by line.
    line_by_id: dict[Label, int] = {}
    for line_number, line in enumerate(section.text.split("\n"), section.first_line):
        if not (fields := line.split()):
            continue
        location = f"line {line_number}"
        if len(fields) != width + 1:
            raise InputError(
                f"expected an id and {width} coordinates, not {quote_value(line)}",
                location=location,
            )
        city = values[len(line_by_id) * (width + 1)]
        if city != int(city):
            raise InputError(f"the city id {fields[0]} is not an integer", location=location)
        if (first_line := line_by_id.setdefault(int(city), line_number)) != line_number:
            raise InputError(
                f"city {int(city)} was already given on line {first_line}", location=location
            )
    if len(line_by_id) != size:
        raise section.create_error(
            f"{section.keyword} has {len(line_by_id):,} cities, but DIMENSION is {size:,}"
            + get_truncation_hint(len(line_by_id), size)
        )
    return list(line_by_id), values.reshape(size, width + 1)[:, 1:]


def parse_matrix(entries: Entries, size: int) -> NDArray[Any]:
    layout = entries["EDGE_WEIGHT_FORMAT"]
    section = entries["EDGE_WEIGHT_SECTION"]
    if layout.first_word == "FULL_MATRIX":
        expected_count = size * size
    elif layout.first_word in MATRIX_LAYOUTS:
        is_upper, has_diagonal = MATRIX_LAYOUTS[layout.first_word]
        expected_count = size * (size - 1) // 2 + (size if has_diagonal else 0)
    else:
        choices = ", ".join(["FULL_MATRIX", *MATRIX_LAYOUTS])
        raise layout.create_error(
            f"EDGE_WEIGHT_FORMAT {quote_value(layout.first_word)} is not one of {choices}"
        )
    values = section.parse_numbers(allow_infinity=True)
    if len(values) != expected_count:
        raise section.create_error(
            f"{section.keyword} has {len(values):,} numbers, but {layout.first_word} of {size:,} "
            f"cities has {expected_count:,}{get_truncation_hint(len(values), expected_count)}"
        )
    values = to_int_if_exact(values)
    if layout.first_word == "FULL_MATRIX":
        return values.reshape(size, size)
    lower = np.tri(size, k=0 if has_diagonal else -1, dtype=bool)
    triangle = lower.T if is_upper else lower
    matrix = np.zeros((size, size), values.dtype)
    matrix[triangle] = matrix.T[triangle] = values
    return matrix


def parse_fixed_edges(entries: Entries, labels: Sequence[Label]) -> list[tuple[Label, Label]]:
    if (section := entries.get("FIXED_EDGES_SECTION")) is None:
        return []
    endpoints = [labels[city] for city in parse_cities(section, labels)]
    if len(endpoints) % 2:
        raise section.create_error("a fixed edge has only one end", len(endpoints) - 1)
    return list(zip(endpoints[::2], endpoints[1::2], strict=True))


def parse_cities(section: Entry, labels: Sequence[Label]) -> list[int]:
    """Return the positions of the ids that a section lists before its closing -1."""
    ids = section.parse_numbers().tolist()
    while ids and ids[-1] == -1:
        ids.pop()
    index_by_id = {label: index for index, label in enumerate(labels)}
    for index, city in enumerate(ids):
        if city not in index_by_id:
            reason = "more follows the closing -1" if city == -1 else f"there is no city {city}"
            raise section.create_error(reason, index)
    return [index_by_id[city] for city in ids]


def get_tour_ids(problem: TSP) -> Sequence[Label]:
    """Return the ids of the cities in a tour file: their positive integer labels, else 1 to n."""
    if all(isinstance(label, int) and label > 0 for label in problem.labels):
        return problem.labels
    return range(1, problem.size + 1)


def parse_tour(source: Source, problem: TSP) -> list[int]:
    """Parse a .tour file, or a .sol file of OPLib, as 0-based positions."""
    entries = Entries(source.decode_text(comment=r"(?im)^[^\S\n]*(COMMENT|NAME)\b.*"))
    entries.check_type("OP" if entries.is_orienteering else "TOUR")
    section = entries["NODE_SEQUENCE_SECTION" if entries.is_orienteering else "TOUR_SECTION"]
    ids = get_tour_ids(problem)
    if (section.parse_numbers() == 0).any():  # some solvers count from 0
        ids = problem.labels if 0 in problem.labels else range(problem.size)
    tour = parse_cities(section, ids)
    if len(tour) > (1 if problem.has_prizes else problem.size) and tour[0] == tour[-1]:
        tour.pop()
    problem.objective(tour)  # raises if a city is repeated, or omitted without prizes
    return tour


def parse_concorde_tour(source: Source, problem: TSP) -> list[int]:
    """Parse a count and 0-based positions, or linkern's two counts and `FROM TO LENGTH` lines."""
    header, body = split_header(source)
    if header.text[0].isalpha():
        return parse_tour(source, problem)
    counts = header.parse_numbers()
    if counts[0] != problem.size:
        raise header.create_error(
            f"expected the number of cities, {problem.size:,}, not {counts[0]}"
        )
    positions = np.r_[counts[1:], body.parse_numbers()]
    if len(counts) == 2 and len(positions) == 1 + 3 * problem.size:
        positions = positions[1::3]
    if len(positions) and positions.min() == 1:
        positions = positions - 1
    problem.objective(positions)  # raises unless it is a permutation
    return positions.astype(int).tolist()


def format_tour(problem: TSP, tour: Iterable[int]) -> str:
    """Return the text of a .tour file."""
    order = list(tour)
    ids = get_tour_ids(problem)
    if problem.has_prizes:
        length, prize, _ = problem.summarize_visits(order)
        skipped = " ".join(str(ids[city]) for city in problem.find_skipped_cities(order).tolist())
        comments = [f"Length {length}", f"Prize {prize}", f"Skipped {skipped or 'none'}"]
    else:
        comments = [f"Length {problem.objective(order)}"]
    header = [
        f"NAME : {' '.join(problem.name.split()) or 'tour'}",
        *(f"COMMENT : {comment}" for comment in comments),
        "TYPE : TOUR",
        f"DIMENSION : {len(order)}",
        "TOUR_SECTION",
    ]
    return "\n".join([*header, *(str(ids[city]) for city in order), "-1", "EOF", ""])
