"""Parse a spreadsheet's cells as numbers and angles."""

import datetime
import math
import re
import unicodedata
from contextlib import suppress
from functools import partial

import numpy as np
from numpy.typing import NDArray

from hopsolve.problems.headings import Cell, Row, normalize_names

POSTAL_DISTRICT = re.compile(r"[NSEW] ?\d+")  # N1 is a name more often than a latitude
HOMOGLYPHS = str.maketrans("−–º˚", "--°°")
DECIMAL_MARKS = {"point": ".", "comma": ","}
# With decimal commas, a point must fail the fast path: it separates thousands.
COMMA_TO_POINT = str.maketrans(",.", ".?")
BATCH_SIZE = 1000
PLAIN_NUMBER = re.compile(r"-?[0-9]+(?:[.,][0-9]+)?")  # for a fast path
NUMBER_PATTERNS = {
    decimal_mark: re.compile(
        rf"([+-]?(?:[1-9]\d{{0,2}}(?:[{thousands_separator} '’]\d{{3}})+|\d*))"
        rf"(?:[{decimal_mark}](\d*))?(e[+-]?\d+)?",
        re.IGNORECASE,
    )
    for decimal_mark, thousands_separator in (".,", ",.")
}
ANGLE_PATTERN = re.compile(
    r"([NSEW+-]?) ?(\d+(?:\.\d+)?) ?(?:° ?(?:([0-5]?\d(?:\.\d+)?) ?['′’] ?"
    r"(?:([0-5]?\d(?:\.\d+)?) ?(?:[\"”]|['′’]{2}))?)?)? ?([NSEW]?)"
)
DURATION_PATTERN = re.compile(r"(?:(\d+) days?,? )?(\d+):([0-5]\d)(?::([0-5]\d(?:[.,]\d+)?))?")


def is_counter(cells: Row, starts: tuple[int, ...] = (0, 1)) -> bool:
    """Return whether the cells are consecutive integers from one of `starts`."""
    names = normalize_names(cells)
    return any(all(name == str(k) for k, name in enumerate(names, start)) for start in starts)


def is_column_number(column: str | int) -> bool:
    return bool(re.fullmatch("[0-9]{1,9}", str(column)))


def normalize_typography(cell: Cell) -> str:
    """Replace full-width digits, no-break spaces and the Unicode minus sign by ASCII."""
    return unicodedata.normalize("NFKC", str(cell).translate(HOMOGLYPHS)).strip()


def parse_number(cell: Cell, decimal_mark: str) -> float:
    """Return the cell's value, or NaN if it is no number with this `decimal_mark`."""
    if isinstance(cell, float):
        return cell
    text = normalize_typography(cell)
    if text.lower() in ("inf", "infinity", "∞"):
        return math.inf
    if not (match := NUMBER_PATTERNS[decimal_mark].fullmatch(text)):
        return math.nan
    try:
        return float(re.sub(r"[^\d+-]", "", match[1]) + f".{match[2] or ''}{match[3] or ''}")
    except ValueError:
        return math.nan


def parse_angle(cell: Cell, hemispheres: str) -> float:
    """Return degrees from 59.9, 59,9° N or 59°54′N, else NaN. `hemispheres` is NS or EW."""
    text = normalize_typography(cell).replace(",", ".").upper()
    if not (match := ANGLE_PATTERN.fullmatch(text)):
        return parse_number(text, ".")
    sign = match[1] + match[5]
    if sign not in ("", "+", "-", *hemispheres):
        return math.nan
    degrees = sum(float(part or 0) / 60**k for k, part in enumerate(match.groups()[1:4]))
    return -degrees if sign in ("-", hemispheres[1]) else degrees


def is_number(cell: Cell) -> bool:
    """Return whether the cell is an angle, or a number with either decimal mark."""
    if isinstance(cell, str) and PLAIN_NUMBER.fullmatch(cell):
        return True
    if any(not math.isnan(parse_number(cell, decimal_mark)) for decimal_mark in ".,"):
        return True
    text = normalize_typography(cell).replace(",", ".").upper()
    return bool(ANGLE_PATTERN.fullmatch(text)) and not POSTAL_DISTRICT.fullmatch(text)


def parse_duration(cell: Cell) -> float:
    """Return the seconds in h:mm:ss, in h:mm or in a workbook's time, else NaN."""
    if isinstance(cell, datetime.timedelta):
        return cell.total_seconds()
    text = str(cell)
    if ":" not in text or not (match := DURATION_PATTERN.fullmatch(text.strip())):
        return math.nan
    days, hours, minutes, seconds = (float(part.replace(",", ".")) for part in match.groups("0"))
    return ((days * 24 + hours) * 60 + minutes) * 60 + seconds


def is_cost(cell: Cell) -> bool:
    return is_number(cell) or not math.isnan(parse_duration(cell))


def parse_numbers(cells: Row, decimal_mark: str, hemispheres: str = "") -> NDArray[np.float64]:
    """Apply `parse_number`, or `parse_angle` if `hemispheres` is set, with a fast path."""
    if bool not in set(map(type, cells)):
        with suppress(ValueError, TypeError):
            literals = cells
            if decimal_mark == ",":
                literals = "\0".join(cells).translate(COMMA_TO_POINT).split("\0")
            return np.fromiter(map(float, literals), np.float64, len(cells))
    if len(cells) > BATCH_SIZE:  # so that one irregular cell does not slow down a million
        batches = (cells[start : start + BATCH_SIZE] for start in range(0, len(cells), BATCH_SIZE))
        return np.concatenate(
            [parse_numbers(batch, decimal_mark, hemispheres) for batch in batches]
        )
    parse_cell = (
        partial(parse_angle, hemispheres=hemispheres)
        if hemispheres
        else partial(parse_number, decimal_mark=decimal_mark)
    )
    return np.fromiter(map(parse_cell, cells), np.float64, len(cells))
