"""Interpret the headings of a table. Spreadsheets and DataFrames share this logic."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import count
from typing import Any

from hopsolve.common.errors import quote_value
from hopsolve.problems.labels import has_unique_hashes

Cell = Any  # text; in a workbook or DataFrame also a number, a bool, a date or a time
Row = Sequence[Cell]
RoleColumns = dict[str, list[int]]  # for each role, the indices of the columns that may have it

AXIS_PAIRS = (("lat", "lon"), ("x", "y"))
STROKE_ROLES = ("x1", "y1", "z1", "x2", "y2", "z2")  # the start, then the end
ROLE_SPELLINGS = {
    "lat": "lat latitude latitud latitudine breite breitengrad breedtegraad breddegrad szerokosc "
    "enlem широта 纬度 緯度 위도",
    "lon": "lon lng long longitude longitud longitudine lange laenge langengrad laengengrad "
    "lengtegraad lengdegrad dlugosc boylam долгота 经度 経度 經度 경도",
    "x": "x xcoord coordx xpos posx easting east rechtswert",
    "y": "y ycoord coordy ypos posy northing north hochwert",
    "z": "z zcoord coordz zpos posz",
    # In order of priority.
    "name": "name nom nombre nome naam navn namn nazwa название имя 名称 名前 이름 label stop city "
    "town place location site customer client store station title stadt ort kunde ville ciudad "
    "город 城市 address adresse id node code no nr",
}
ALL_SPELLINGS = frozenset(" ".join(ROLE_SPELLINGS.values()).split())
IGNORED_WORDS = re.compile(
    r"[ck]oord(?:s|[eio]n\w*)?|pos|position|deg|degrees?|decimal|dd|gps|geo|wgs|k?m|84"
)
INTEGER_IDS = re.compile(r"(?:(?:0|[1-9][0-9]{0,14})(?:\.0)? )++")  # pandas writes 7 as 7.0
MAX_LISTED_HEADINGS = 12


def format_cell(cell: Cell) -> str:
    """Return the text that a spreadsheet displays, in which 3.0 is 3."""
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)


def normalize_name(cell: Cell) -> str:
    return unicodedata.normalize("NFC", format_cell(cell).strip())


def normalize_names(cells: Row) -> list[str]:
    """Apply `normalize_name` to each cell, with a fast path for normalized strings."""
    with suppress(TypeError):
        names = list(map(str.strip, cells))
        if unicodedata.is_normalized("NFC", " ".join(names)):
            return names
    return list(map(normalize_name, cells))


def make_names_unique(names: Sequence[str]) -> Sequence[str]:
    """Number every occurrence of a repeated name, and name a blank one by its position."""
    if all(names) and has_unique_hashes(names):
        return names
    name_counts = Counter(names)
    ambiguous = {name for name, name_count in name_counts.items() if name_count > 1} | {""}
    suffixes = defaultdict[str, Iterator[int]](lambda: count(1))

    def add_suffix(position: int, name: str) -> str:
        stem = name = name or f"#{position}"
        while name in name_counts:
            name = f"{stem} ({next(suffixes[stem])})"
        return name

    return [
        add_suffix(position, name) if name in ambiguous else name
        for position, name in enumerate(names, 1)
    ]


def convert_names_to_labels(names: Sequence[str]) -> Sequence[str] | list[int]:
    """Return unique labels. Ids become ints, since among text labels an int is a position."""
    if INTEGER_IDS.fullmatch(text := " ".join(names) + " "):
        ids = list(map(int, text.replace(".0", "").split()))
        if len(ids) == len(names) and has_unique_hashes(ids):
            return ids
    return make_names_unique(names)


def split_heading(heading: Cell) -> tuple[str, ...]:
    """Return the words of a heading: stop and lat for stopLat, STOP_LAT or Stop lat (°)."""
    return split_words(format_cell(heading)[:100])


@lru_cache(maxsize=1024)  # each possible layout of a sheet tests the same rows as its header
def split_words(text: str) -> tuple[str, ...]:
    text = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", " ", text)
    text = unicodedata.normalize("NFKD", text.casefold().replace("ł", "l"))
    text = unicodedata.normalize("NFC", re.sub("[\u0300-\u036f]", "", text))
    words = re.findall(r"[^\W\d_]+|\d+", text)
    return tuple(word for word in words if not IGNORED_WORDS.fullmatch(word))


def find_role_columns(header: Row) -> RoleColumns:
    """For each role, find the headings that consist of its spellings, or else contain one."""
    headings = [split_heading(cell) for cell in header]
    if all(map(ALL_SPELLINGS.isdisjoint, headings)):  # a fast path for a row of data
        return {role: [] for role in ROLE_SPELLINGS}
    role_columns = {}
    for role, spellings in ROLE_SPELLINGS.items():
        matches = [
            index
            for spelling in spellings.split()
            for index, words in enumerate(headings)
            if spelling in words
        ]
        exact_matches = [index for index in matches if {*headings[index]} <= {*spellings.split()}]
        partial_matches = [] if role == "z" else matches
        role_columns[role] = list(dict.fromkeys(exact_matches or partial_matches))
    degree_columns = role_columns["lat"] + role_columns["lon"]
    for axis in "xy":  # as in "X (longitude)" or "Latitude north"
        role_columns[axis] = [index for index in role_columns[axis] if index not in degree_columns]
    return role_columns


def find_axis_pairs(role_columns: RoleColumns) -> list[tuple[str, str]]:
    """Return the pairs of axes with separate columns. A title may mention both in one cell."""
    return [
        (a, b)
        for a, b in AXIS_PAIRS
        if role_columns[a] and role_columns[b] and len({*role_columns[a], *role_columns[b]}) > 1
    ]


def describe_ambiguous_axes(header: Row, role_columns: RoleColumns, axes: Sequence[str]) -> str:
    """Return why the headings do not determine one column per axis, or "" if they do."""
    indices = [index for axis in axes for index in role_columns[axis]]
    if len(indices) == len(axes) and not {"lat", "x"} <= {*axes}:
        return ""
    listed = sorted({*indices})[:MAX_LISTED_HEADINGS]
    choices = ", ".join(f"{quote_value(header[index])} ({index + 1})" for index in listed)
    return f"the coordinates may be any of {choices}"


def assign_roles(role_columns: RoleColumns, axes: Sequence[str]) -> dict[str, int]:
    """Return the column of each axis, and of the name if another column has such a heading."""
    roles = {axis: role_columns[axis][0] for axis in axes}
    name_columns = [index for index in role_columns["name"] if index not in roles.values()]
    return roles | {"name": name_columns[0]} if name_columns else roles


class UnmatchedRowError(ValueError):
    """A row of a square table has no column of its own."""

    def __init__(self, reason: str, row_index: int) -> None:
        super().__init__(reason)
        self.row_index = row_index


def match_columns_to_rows(row_names: Sequence[str], headings: dict[int, str]) -> list[int]:
    """Return, for each row, the index of the column whose heading is the row's name.

    Letter case is ignored, unless it alone distinguishes two rows.
    """
    is_case_sensitive = len({name.casefold() for name in row_names}) < len({*row_names})
    to_key: Callable[[str], str] = str if is_case_sensitive else str.casefold
    column_by_key = {to_key(heading): index for index, heading in headings.items() if heading}
    seen_keys = set()
    for row_index, name in enumerate(row_names):
        if to_key(name) in seen_keys:
            raise UnmatchedRowError(f"{quote_value(name)} has two rows", row_index)
        if to_key(name) not in column_by_key:
            raise UnmatchedRowError(f"{quote_value(name)} has a row, but no column", row_index)
        seen_keys.add(to_key(name))
    return [column_by_key[to_key(name)] for name in row_names]
