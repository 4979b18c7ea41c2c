"""Cells that hold both coordinates: `45.8, 4.8`, `(3, 4)`, `48°51′N 2°21′E` or WKT's POINT."""

import re
from typing import NamedTuple

from hopsolve.formats.spreadsheet.cells import normalize_typography
from hopsolve.problems.headings import Cell, Row

NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?"
DECIMAL = r"[-+]?\d+\.\d+°?"
ANGLE = r"\d[\d.,°'′’\"”\s]*"
WKT_POINT = re.compile(
    rf"(?:SRID=\d+;\s*)?POINT\s*(?:ZM?|M)?\s*\(\s*({NUMBER})\s+({NUMBER})(?:\s+{NUMBER})*\s*\)",
    re.IGNORECASE,
)
# Each form must differ from one number with a decimal comma or a thousands separator.
PAIRS = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        rf"({DECIMAL})\s*[,;\s]\s*({DECIMAL})",
        rf"({NUMBER})\s*(?:,\s|;)\s*({NUMBER})",
        rf"[(\[]\s*({NUMBER})\s*[,;\s]\s*({NUMBER})\s*[)\]]",
        r"([-+]?\d+,\d+)\s*(?:[;\s]|,\s)\s*([-+]?\d+,\d+)",
        rf"({ANGLE}[NS])[,;\s]*({ANGLE}[EW])",
    )
]
MAX_CELL_LENGTH = 200


class PointColumn(NamedTuple):
    column: int
    is_wkt: bool


def split_point(cell: Cell) -> tuple[str, str] | None:
    """Return the two coordinates in the order written, or None if the cell is no point."""
    if not isinstance(cell, str) or len(cell) > MAX_CELL_LENGTH:
        return None
    text = cell.strip() if cell.isascii() else normalize_typography(cell)
    for pattern in (*PAIRS, WKT_POINT):
        if match := pattern.fullmatch(text):
            return match[1], match[2]
    return None


def find_point_columns(rows: list[Row]) -> list[PointColumn]:
    """Return the columns in which more than half of the cells of `rows` are points."""
    columns = []
    for index in range(max(map(len, rows), default=0)):
        points = [row[index] for row in rows if index < len(row) and split_point(row[index])]
        if 2 * len(points) > len(rows):
            columns.append(PointColumn(index, bool(WKT_POINT.fullmatch(points[0].strip()))))
    return columns
