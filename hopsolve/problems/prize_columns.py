"""Take prizes from a named column of a DataFrame or sheet, or from a graph's node attribute."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from hopsolve.common.errors import InputError, quote_value
from hopsolve.problems.data_frames import convert_cell, is_data_frame, list_cells, list_columns
from hopsolve.problems.headings import MAX_LISTED_HEADINGS, Cell, Row, normalize_name
from hopsolve.problems.labels import Label
from hopsolve.problems.sheet import Sheet

# With three decimals, the mark may also separate thousands.
UNAMBIGUOUS_NUMBER = re.compile(r"\s*[+-]?[0-9]+([.,](?![0-9]{3}\s*\Z)[0-9]+)?\s*")


def list_matching_columns(header: Row, heading: object) -> list[int]:
    """Return the columns with this heading. Letter case matters only if it tells them apart."""
    names = list(map(normalize_name, header))
    name = normalize_name(heading)
    indices = [index for index, other in enumerate(names) if other.casefold() == name.casefold()]
    return [index for index in indices if names[index] == name] or indices


def find_prize_column(header: Row, heading: object, parameter: str) -> int:
    match list_matching_columns(header, heading):
        case [index]:
            return index
        case []:
            listed = ", ".join(map(quote_value, header[:MAX_LISTED_HEADINGS]))
            reason = f"there is no column {quote_value(heading)}; the headings are {listed}"
        case indices:
            reason = f"{len(indices)} columns have the heading {quote_value(heading)}"
    raise InputError(reason, parameter)


def select_sheet_prizes(sheet: Sheet | None, heading: str) -> Sheet:
    """Return `sheet` with the column `heading` as its `prize_column`."""
    if sheet is None:
        raise InputError(
            f"{quote_value(heading)} is a heading, but the problem has no table of stops", "prizes"
        )
    index = find_prize_column(sheet.header, heading, "prizes")
    cells = [row[index] for row in sheet.rows]
    return replace(sheet, prize_column=index, prizes=list(map(convert_text, cells)))


def convert_text(cell: Cell) -> Cell:
    is_number = isinstance(cell, str) and UNAMBIGUOUS_NUMBER.fullmatch(cell)
    return float(cell.replace(",", ".")) if is_number else cell


class PrizeColumn(NamedTuple):
    """A column that was removed from a DataFrame, so that it is no coordinate, name or city."""

    position: int
    heading: str
    cells: Row

    def insert_into(self, sheet: Sheet | None) -> Sheet | None:
        if sheet is None:
            return None
        position = self.position
        rows = zip(sheet.rows, self.cells, strict=True)
        return replace(
            sheet,
            header=[*sheet.header[:position], self.heading, *sheet.header[position:]],
            rows=[(*row[:position], cell, *row[position:]) for row, cell in rows],
            roles={role: index + (index >= position) for role, index in sheet.roles.items()},
            prize_column=position,
        )


def split_prize_column(frame: Any, route: Any) -> tuple[Any, PrizeColumn | None]:
    """Remove the column that `route["prizes"]` names from `frame`, and put its cells in `route`."""
    prizes = route.get("prizes")
    if not is_data_frame(frame):
        return frame, None
    if not isinstance(prizes, str):
        is_own_column = hasattr(prizes, "iloc") and prizes.index.equals(getattr(frame, "index", ()))
        if is_own_column:  # its index need not hold the labels
            route["prizes"] = prizes.to_numpy()
        return frame, None
    header = list(frame.columns)
    position = find_prize_column(header, prizes, "prizes")
    cells = list(map(convert_cell, list_cells(list_columns(frame)[position])))
    route["prizes"] = list(map(convert_text, cells))
    others = [index for index in range(len(header)) if index != position]
    remainder = frame.iloc[:, others] if hasattr(frame, "iloc") else frame[:, others]
    return remainder, PrizeColumn(position, normalize_name(header[position]), cells)


def read_node_prizes(graph: Any, attribute: str, stops: Sequence[Label]) -> dict[Label, Any]:
    """Return the attribute of those `stops` of a networkx graph that have it."""
    nodes = getattr(graph, "nodes", None)
    prizes = {stop: nodes[stop][attribute] for stop in stops if nodes and attribute in nodes[stop]}
    if not prizes:
        raise InputError(f"no stop has the node attribute {quote_value(attribute)}", "prizes")
    return prizes
