"""A table of travel costs, and its join to a sheet of stops."""

import math
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
lazy from scipy.optimize import linear_sum_assignment

from hopsolve.common.errors import InputError, quote_value
from hopsolve.formats.source import ReadOptions
from hopsolve.problems.headings import normalize_name, normalize_names
from hopsolve.problems.labels import Label
from hopsolve.problems.sheet import Sheet
from hopsolve.problems.tsp import TSP

MAX_LISTED_NAMES = 10
MAX_OFFSET_METRES = 2000  # from a stop to its waypoint, where the table does not state it
OFFSET_TOLERANCE_METRES = 25


@dataclass(frozen=True)
class CostTable:
    problem: TSP  # with the table's names as labels
    is_named: bool = True
    positions: NDArray[np.float64] | None = None  # (size, 2), latitude and longitude on the road
    offsets: NDArray[np.float64] | None = None  # (size,), metres from the stop, or NaN

    def to_problem(self, name: str) -> TSP:
        labels = self.problem.labels
        display = None if self.positions is None else TSP.from_latlon(self.positions, labels=labels)
        return replace(self.problem, name=name, display=display)


@dataclass(frozen=True, kw_only=True)
class Stops:
    """The stops that a table is joined to."""

    name: str
    labels: Sequence[Label]
    sheet: Sheet | None
    display: TSP | None  # None if they have no coordinates
    is_name_fixed: bool = False  # whether the user chose the column of names
    skipped_names: Collection[str] = ()  # the cells of the rows that `skip` excludes

    @classmethod
    def from_problem(cls, problem: TSP, options: ReadOptions) -> Stops:
        return cls(
            name=problem.name,
            labels=problem.labels,
            sheet=problem.sheet,
            display=problem,
            is_name_fixed="name" in options.columns,
        )


def to_key(name: object) -> str:
    """Ignore letter case, the kind and number of spaces, and a float's `.0`."""
    key = " ".join(normalize_name(name).split()).casefold()
    return key.removesuffix(".0") if key[:1].isdigit() else key


def join_table(stops: Stops, table: CostTable) -> TSP:
    """Return the stops, in their own order and with their own rows, under the table's costs."""
    if table.is_named:
        order = match_names(stops, table.problem.labels)
    else:
        order = match_positions(stops, table)
    problem = TSP.from_matrix(
        table.problem.distance_matrix()[np.ix_(order, order)],
        labels=stops.labels,
        name=stops.name,
        directed=table.problem.directed,
        missing=math.inf,
    )
    display = stops.display and replace(stops.display, sheet=None)
    if display is None and table.positions is not None:
        display = TSP.from_latlon(table.positions[order], labels=stops.labels)
    return replace(problem, sheet=stops.sheet, display=display)


def choose_names(stops: Stops, table_keys: Collection[str]) -> list[str]:
    """Return the stops' names, or another column if more of it is in the table, such as an id."""
    sheet = stops.sheet
    if sheet is None:
        return normalize_names(stops.labels)
    name_column = sheet.roles.get("name")
    indices = [] if name_column is None else [name_column]
    if not stops.is_name_fixed:
        used_indices = {*sheet.roles.values(), sheet.prize_column}
        indices += [i for i in range(len(sheet.header)) if i not in used_indices]
    columns = [normalize_names([row[index] for row in sheet.rows]) for index in indices]
    if name_column is None:
        columns.append(normalize_names(stops.labels))
    scores = [len({*map(to_key, column)}.intersection(table_keys)) for column in columns]
    best = columns[scores.index(max(scores))]
    for column, score in zip(columns, scores, strict=True):
        is_tied = score == max(scores) == len(best) and [*map(to_key, column)] != [
            *map(to_key, best)
        ]
        if is_tied and (name_column is None or best is not columns[0]):
            raise InputError(
                "several columns of the sheet hold the table's names. Choose one with "
                "--columns name=HEADING"
            )
    return best


def match_names(stops: Stops, table_labels: Sequence[Label]) -> list[int]:
    """Return the table's index for each stop."""
    table_names = normalize_names(table_labels)
    table_keys = list(map(to_key, table_names))
    names = choose_names(stops, set(table_keys))
    keys = list(map(to_key, names))
    if len(set(table_keys)) < len(table_keys):  # case distinguishes two names
        keys, table_keys = names, table_names
    if "" in keys:
        raise InputError(f"stop {keys.index('') + 1} of the sheet has no name to look up")
    [(key, count)] = Counter(keys).most_common(1)
    if count > 1:
        raise InputError(
            f"{count} stops of the sheet are named {quote_value(names[keys.index(key)])}. Make the "
            "names unique, or choose a column of ids with --columns name=HEADING"
        )
    index_by_key = {key: index for index, key in enumerate(table_keys)}
    absent = [name for name, key in zip(names, keys, strict=True) if key not in index_by_key]
    accounted_keys = {*keys, *map(to_key, stops.skipped_names)}
    surplus = [
        name for name, key in zip(table_names, table_keys, strict=True) if key not in accounted_keys
    ]
    reasons = []
    if absent:
        reasons.append(f"the table lacks the sheet's {format_names(absent)}")
    if surplus:
        reasons.append(f"the sheet lacks the table's {format_names(surplus)}")
    if reasons:
        raise InputError(", and ".join(reasons))
    return [index_by_key[key] for key in keys]


def format_names(names: Sequence[str]) -> str:
    listed = ", ".join(map(quote_value, names[:MAX_LISTED_NAMES]))
    unlisted_count = len(names) - MAX_LISTED_NAMES
    return f"{listed} and {unlisted_count:,} more" if unlisted_count > 0 else listed


def match_positions(stops: Stops, table: CostTable) -> list[int]:
    """Join a table without names: by coordinates if both sides have degrees, else by row order."""
    size = len(stops.labels)
    table_size = table.problem.size
    display = stops.display
    if table.positions is None or display is None or display.metric != "latlon":
        if size != table_size:
            raise InputError(
                f"the table has no names, so its rows must be the sheet's stops in order, but it "
                f"has {table_size:,} rows for {size:,} stops"
            )
        return list(range(size))
    assert display.points is not None
    assert table.offsets is not None
    both = TSP.from_latlon(np.vstack([display.points, table.positions]))
    gaps = np.array(
        [both.compute_distances(stop, size + np.arange(table_size)) for stop in range(size)]
    )
    max_gaps = 1.02 * table.offsets + OFFSET_TOLERANCE_METRES
    if size == table_size and (gaps.diagonal() <= max_gaps).all():
        return list(range(size))
    stop_indices, order = linear_sum_assignment(np.abs(gaps - np.nan_to_num(table.offsets)))
    is_matched = np.zeros(size, np.bool_)
    limits = np.where(np.isnan(max_gaps), MAX_OFFSET_METRES, max_gaps)
    is_matched[stop_indices] = gaps[stop_indices, order] <= limits[order]
    if not is_matched.all():
        names = [str(stops.labels[index]) for index in np.flatnonzero(~is_matched).tolist()]
        raise InputError(f"the table has no location near the sheet's {format_names(names)}")
    if size < table_size and not stops.skipped_names:
        index = min(set(range(table_size)).difference(order.tolist()))
        latitude, longitude = table.positions[index]
        raise InputError(
            f"the sheet lacks the table's location {index + 1}, at latitude {latitude:g} and "
            f"longitude {longitude:g}"
        )
    return order.tolist()
