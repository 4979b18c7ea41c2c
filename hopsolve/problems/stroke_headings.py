"""Find the columns of strokes' start and end points, in spreadsheets and DataFrames."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hopsolve.common.errors import InputError, quote_value
from hopsolve.problems import headings
from hopsolve.problems.data_frames import build_frame_sheet, find_frame_labels, stack_columns
from hopsolve.problems.headings import STROKE_ROLES, Row, normalize_names, split_heading
from hopsolve.problems.labels import Label
from hopsolve.problems.sheet import Sheet

END_MARKERS = (("start", "end"), ("begin", "end"), ("from", "to"), ("0", "1"), ("1", "2"))
PLANAR_ROLES = ("x1", "y1", "x2", "y2")


def find_stroke_roles(header: Row, requested: Mapping[str, int]) -> dict[str, int] | None:
    """Return the column of each coordinate and of the name, or None if the header has no strokes.

    The columns in `requested` override those that the headings imply.
    """
    keys = ["".join(split_heading(cell)) for cell in header]
    if not requested and sum("x" in key for key in keys) < 2:  # a fast path for a row of data
        return None
    candidates = []
    for markers in END_MARKERS:
        roles = {
            axis + end: index
            for end, marker in zip("12", markers, strict=True)
            for axis in "xyz"
            for index, key in enumerate(keys)
            if key in (axis + marker, marker + axis)
        }
        if roles.keys() | requested.keys() >= {*PLANAR_ROLES}:
            candidates.append(roles | dict(requested))
    # With x0, x1 and x2, or with x1, x2 and x3, a row has more than two points.
    is_ambiguous = "x3" in keys or any(roles != candidates[0] for roles in candidates)
    if requested.keys() >= {*PLANAR_ROLES}:
        roles = dict(requested)
    elif not candidates or is_ambiguous:
        return None
    else:
        roles = candidates[0]
    axes = STROKE_ROLES if roles.keys() >= {"z1", "z2"} else PLANAR_ROLES
    axis_columns = {axis: roles[axis] for axis in axes}
    role_columns = headings.find_role_columns(header)
    names = [roles["name"]] if "name" in roles else role_columns["name"]
    names += [index for index, key in enumerate(keys) if key in ("stroke", "segment")]
    names = [index for index in names if index not in axis_columns.values()]
    return {"name": names[0]} | axis_columns if names else axis_columns


def read_stroke_frame(frame: Any) -> tuple[NDArray[np.float64], list[Label] | None, Sheet]:
    """Return the rows of coordinates, the labels and the cells of a DataFrame of strokes."""
    header = normalize_names(list(frame.columns))
    if (roles := find_stroke_roles(header, {})) is None:
        raise InputError(
            f"{quote_value(header)} has no start and end columns. Name them x1, y1, x2 and y2, or "
            "pass frame.to_numpy() to read them by position",
            "segments",
        )
    sheet = build_frame_sheet(frame, header, roles)
    labels = find_frame_labels(frame, sheet)
    rows = stack_columns(frame, sheet.coordinate_columns, "segments")
    return rows, None if labels is None else list(labels), sheet
