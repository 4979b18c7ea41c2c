"""Read DataFrames by heading, as spreadsheets are read. pandas itself is never imported."""

import datetime
import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hopsolve.common.arrays import to_numeric_array
from hopsolve.common.errors import InputError, quote_value
from hopsolve.problems import headings
from hopsolve.problems.headings import Cell, normalize_names
from hopsolve.problems.labels import Label
from hopsolve.problems.metrics import METRICS, SPHERICAL, VECTOR_METRICS
from hopsolve.problems.sheet import Sheet
from hopsolve.problems.tables import resembles_gps_positions

CELL_TYPES = (str, int, bool, datetime.datetime, datetime.date, datetime.time)
UNNAMED_INDEX = "Unnamed: 0"  # the heading of an index that read_csv kept


class PointTable(NamedTuple):
    points: NDArray[Any]
    metric: str
    labels: Sequence[Label] | None
    sheet: Sheet | None


def is_data_frame(value: object) -> bool:
    """Return whether `value` has named columns, as a pandas or polars DataFrame does."""
    return hasattr(value, "columns") and hasattr(value, "to_numpy")


def list_columns(frame: Any) -> list[NDArray[Any]]:
    """Return one array per column, so that a text column does not change the type of the others."""
    if hasattr(frame, "iloc"):  # pandas, whose headings may repeat
        return [
            column.astype(object).to_numpy(na_value=math.nan)
            if column.hasnans
            else column.to_numpy()
            for _, column in frame.items()
        ]
    return [frame[heading].to_numpy() for heading in frame.columns]


def stack_columns(frame: Any, indices: Sequence[int], parameter: str) -> NDArray[Any]:
    """Return the columns at `indices` as one numeric array."""
    columns = list_columns(frame)
    numeric_columns = []
    for index in indices:
        try:
            numeric_columns.append(to_numeric_array(columns[index], parameter))
        except InputError as error:
            heading = quote_value(list(frame.columns)[index])
            raise InputError(f"the column {heading} {error.reason}", parameter) from None
    return np.column_stack(numeric_columns) if numeric_columns else np.empty((len(frame), 0))


def is_default_range(names: Sequence[Label]) -> bool:
    return all(type(name) is int and name == index for index, name in enumerate(names))


def read_square_frame(
    frame: Any, parameter: str, labels: Iterable[Label] | None = None
) -> tuple[NDArray[Any], Sequence[Label] | None]:
    """Return a square DataFrame's values, with the columns in the order of the rows, and labels.

    The rows are named by the index, or by a first column that makes the frame one column too wide.
    `labels` that are the frame's own names reorder it; other `labels` rename its rows.
    """
    column_names = dict(enumerate(frame.columns))
    row_names = list(getattr(frame, "index", range(len(frame))))
    if len(column_names) == len(row_names) + 1:
        first_column = list_columns(frame)[0].tolist()
        if {*normalize_names(first_column)} & {*normalize_names(list(frame.columns)[1:])} or all(
            isinstance(cell, str) for cell in first_column
        ):
            row_names = first_column
            del column_names[0]
    if len(column_names) != len(row_names):
        raise InputError(f"must be square, not of shape {frame.shape}", parameter)
    column_indices = list(column_names)
    column_headings = normalize_names(list(column_names.values()))
    try:
        column_indices = headings.match_columns_to_rows(
            normalize_names(row_names), dict(zip(column_names, column_headings, strict=True))
        )
    except headings.UnmatchedRowError as error:
        if is_default_range(row_names):
            row_names = list(column_names.values())
        elif column_headings != [str(index) for index in range(len(row_names))]:
            raise InputError(
                f"{error}. Give the rows and the columns the same names, or pass frame.to_numpy() "
                "to read them by position",
                parameter,
            ) from None
    values = stack_columns(frame, column_indices, parameter)
    if labels is None:
        return values, None if is_default_range(row_names) else row_names
    labels = list(labels)
    row_by_name = {name: index for index, name in enumerate(normalize_names(row_names))}
    if not is_default_range(row_names) and sorted(normalize_names(labels)) == sorted(row_by_name):
        order = [row_by_name[name] for name in normalize_names(labels)]
        values = values[np.ix_(order, order)]
    return values, labels


def read_point_frame(frame: Any, metric: str | None) -> PointTable:
    """Return the coordinates and names of a DataFrame with one row per city.

    If `metric` is None the headings decide: lat and lon are degrees, x and y are planar.
    """
    header = normalize_names(list(frame.columns))
    if metric in VECTOR_METRICS and len(frame) and is_vector_header(header):
        return read_vector_frame(frame, header, metric)
    roles = find_frame_roles(header, metric)
    is_spherical = "lat" in roles if metric is None else METRICS[metric][0] in SPHERICAL
    # As in GIS software, x is the longitude.
    renamed = {"y": "lat", "x": "lon"} if is_spherical else {"lon": "x", "lat": "y"}
    roles = {renamed.get(role, role): index for role, index in roles.items()}
    axes = [axis for axis in (("lat", "lon") if is_spherical else "xyz") if axis in roles]
    points = stack_columns(frame, [roles[axis] for axis in axes], "points")
    if metric is None and not is_spherical and resembles_gps_positions(points):
        raise InputError(
            f"the values of {header[roles['x']]!r} and {header[roles['y']]!r} look like degrees. "
            "Name the columns lat and lon, or pass metric='euclidean' for points in a plane",
            "points",
        )
    sheet = None
    if len(header) > len(axes):
        used_roles = {role: roles[role] for role in ("name", *axes) if role in roles}
        sheet = build_frame_sheet(frame, header, used_roles)
    return PointTable(
        points=points,
        metric=metric or ("latlon" if is_spherical else "euclidean"),
        labels=find_frame_labels(frame, sheet),
        sheet=sheet,
    )


def build_frame_sheet(frame: Any, header: Sequence[str], roles: dict[str, int]) -> Sheet:
    columns = (map(convert_cell, list_cells(column)) for column in list_columns(frame))
    return Sheet(header=header, rows=list(zip(*columns, strict=True)), roles=roles)


def is_vector_header(header: Sequence[str]) -> bool:
    """Return whether the columns are too many or too few for a point, and name no axes."""
    role_columns = headings.find_role_columns(header)
    coordinate_count = len(header) - bool(role_columns["name"] or header[:1] == [UNNAMED_INDEX])
    return coordinate_count not in (2, 3) and not headings.find_axis_pairs(role_columns)


def read_vector_frame(frame: Any, header: Sequence[str], metric: str) -> PointTable:
    """Read every numeric column but the name's. No sheet is kept, as it would be 4 times larger."""
    columns = list_columns(frame)
    text_columns = [index for index, column in enumerate(columns) if isinstance(column[0], str)]
    names = headings.find_role_columns(header)["name"] or text_columns
    names += [0] if header[0] == UNNAMED_INDEX else []
    excluded = {*names[:1], *text_columns, *([0] if header[0] == UNNAMED_INDEX else [])}
    indices = [index for index in range(len(header)) if index not in excluded]
    labels = find_frame_labels(frame, None)
    if names:
        labels = headings.convert_names_to_labels(normalize_names(list_cells(columns[names[0]])))
    return PointTable(stack_columns(frame, indices, "points"), metric, labels, None)


def find_frame_roles(header: Sequence[str], metric: str | None) -> dict[str, int]:
    """Return the column of each coordinate and of the name."""
    role_columns = headings.find_role_columns(header)
    is_spherical = metric is not None and METRICS[metric][0] in SPHERICAL
    pairs = headings.find_axis_pairs(role_columns)
    if metric is not None and len(pairs) > 1:
        pairs = [("lat", "lon") if is_spherical else ("x", "y")]
    axes = [axis for pair in pairs for axis in pair]
    if "x" in axes and role_columns["z"] and (metric is None or 3 in METRICS[metric][1]):
        axes.append("z")
    hint = "Select the coordinate columns, and name them lat and lon, or x and y"
    if axes:
        if reason := headings.describe_ambiguous_axes(header, role_columns, axes):
            raise InputError(f"{reason}. {hint}", "points")
        return headings.assign_roles(role_columns, axes)
    # No heading names an axis pair, so the columns other than the name are read by position.
    roles = headings.assign_roles(role_columns, []) if len(header) > 2 else {}
    if len(header) > 2 and header[0].startswith("Unnamed: "):  # an index that read_csv kept
        roles.setdefault("name", 0)
    indices = [index for index in range(len(header)) if index not in roles.values()]
    if len(indices) not in ((2,) if is_spherical else (2, 3)):
        hint += "" if is_spherical else ", or pass metric= to read all numeric columns as vectors"
        raise InputError(f"{quote_value(header)} has no pair of coordinates. {hint}", "points")
    return roles | dict(zip(("lat", "lon") if is_spherical else "xyz", indices, strict=False))


def find_frame_labels(frame: Any, sheet: Sheet | None) -> Sequence[Label] | None:
    """Return the name column, or else an index that is more than row numbers."""
    if sheet and "name" in sheet.roles:
        names = normalize_names([row[sheet.roles["name"]] for row in sheet.rows])
        return headings.convert_names_to_labels(names)
    index = getattr(frame, "index", None)
    if index is None or (index.name is None and index.dtype.kind in "iu") or not index.is_unique:
        return None
    return list(index)


def list_cells(column: NDArray[Any]) -> list[Cell]:
    # At nanosecond resolution, tolist() would return dates as integers.
    return (column.astype("datetime64[us]") if column.dtype.kind == "M" else column).tolist()


def convert_cell(value: object) -> Cell:
    """Return `value` as one of the types that a workbook's cell has."""
    if isinstance(value, float):
        return "" if math.isnan(value) else value
    if value is None:
        return ""
    return value if type(value) in CELL_TYPES else str(value)
