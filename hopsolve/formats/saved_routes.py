"""Turn a saved route into a tour of a problem whose stops have changed since."""

import math
from collections import defaultdict, deque
from collections.abc import Hashable, Iterable, Sequence

import numpy as np
from numpy.typing import NDArray
lazy from scipy.spatial import KDTree

from hopsolve.common.errors import InputError, quote_value
from hopsolve.formats.result_table import VISIT_HEADING, build_city_columns, get_city_header
from hopsolve.formats.spreadsheet.cells import parse_number
from hopsolve.formats.spreadsheet.grid import MAX_HEADER_ROWS, Grid, pad_row
from hopsolve.problems.headings import Cell, Row, find_role_columns, normalize_name, normalize_names
from hopsolve.problems.tsp import TSP

MAX_INSERTION_EVALUATIONS = 20_000_000
KEY_DECIMALS = 7  # of a coordinate, which a map file may have rounded


def complete_tour(problem: TSP, known_cities: Iterable[int]) -> list[int]:
    """Keep the order of `known_cities`, and insert each other required city at the least cost."""
    tour = np.fromiter(dict.fromkeys(known_cities), np.int64)
    if not len(tour):
        raise InputError(
            "the saved route has none of the problem's stops, such as "
            f"{quote_value(problem.labels[0])}"
        )
    required_cities = problem.required_cities if problem.has_prizes else np.arange(problem.size)
    new_cities = np.setdiff1d(required_cities, tour)
    if not (len(new_cities) or problem.has_prizes):
        return tour.tolist()
    ends = [city for city in (problem.start, problem.end) if problem.open and city is not None]
    if problem.open and problem.start is not None:
        tour = np.r_[problem.start, tour[tour != problem.start]]
    if problem.open and problem.end is not None:
        tour = np.r_[tour[tour != problem.end], problem.end]
    new_cities = np.setdiff1d(new_cities, ends)
    if problem.points is not None and len(new_cities) * problem.size > MAX_INSERTION_EVALUATIONS:
        return insert_beside_neighbours(problem, tour, new_cities).tolist()
    for city in new_cities.tolist():
        tour = np.insert(tour, find_cheapest_position(problem, tour, city), city)
    return tour.tolist()


def find_cheapest_position(problem: TSP, tour: NDArray[np.int64], city: int) -> int:
    """Return the index in `tour` before which `city` adds the least length."""
    predecessors, successors = np.r_[tour[-1], tour], np.r_[tour, tour[0]]
    arrivals = problem.compute_distances(predecessors, city).astype(float)
    departures = problem.compute_distances(city, successors).astype(float)
    with np.errstate(invalid="ignore"):
        costs = arrivals + departures - problem.compute_distances(predecessors, successors)
    costs[0] = departures[0] if problem.open and problem.start is None else np.nan
    if problem.open:
        costs[-1] = arrivals[-1] if problem.end is None else np.nan
    for pair in problem.fixed_edges.tolist():
        costs[np.isin(predecessors, pair) & np.isin(successors, pair)] = np.nan
    for tail, head in problem.forbidden_edges.tolist():
        if city in (tail, head):
            other = tail + head - city
            costs[(predecessors == other) | (successors == other)] = np.nan
    return 1 if np.isnan(costs).all() else int(np.nanargmin(costs))


def insert_beside_neighbours(
    problem: TSP, tour: NDArray[np.int64], new_cities: NDArray[np.int64]
) -> NDArray[np.int64]:
    """Insert each city after its nearest one in `tour`, which takes n log n time in all."""
    assert problem.points is not None
    neighbours = KDTree(problem.points[tour]).query(problem.points[new_cities])[1]
    return np.insert(
        tour, np.minimum(neighbours + 1, len(tour) - (problem.end is not None)), new_cities
    )


def to_cell_key(cell: Cell, *, is_name: bool) -> Hashable:
    text = normalize_name(cell).replace("'", "")  # CSV output escapes a formula with an apostrophe
    number = math.nan if is_name else parse_number(text.replace(",", "."), ".")
    return text if math.isnan(number) else round(number, KEY_DECIMALS)


def parse_route(grid: Grid, problem: TSP) -> list[int]:
    """Match the rows of a route sheet to cities: by name and coordinates, then by either."""
    header = get_city_header(problem)
    columns = build_city_columns(problem, range(problem.size), typed=True)
    default_roles = {
        role: indices[0] for role, indices in find_role_columns(header).items() if indices
    }
    roles = problem.sheet.roles if problem.sheet else default_roles
    first_row, saved_roles = find_saved_roles(grid, {role: header[i] for role, i in roles.items()})
    saved_header = normalize_names(grid.rows[first_row - 1])
    rows = sort_by_visit(grid.extract_table(first_row, len(saved_header)), saved_header)

    city_keys = {
        role: [to_cell_key(cell, is_name=role == "name") for cell in columns[roles[role]]]
        for role in saved_roles
    }
    row_keys = {
        role: [to_cell_key(row[index], is_name=role == "name") for row in rows]
        for role, index in saved_roles.items()
    }
    name_roles = [role for role in saved_roles if role == "name"]
    axes = [role for role in saved_roles if role != "name"]
    city_by_row: dict[int, int] = {}
    for key_roles in filter(None, (name_roles + axes, name_roles, axes)):
        matched_cities = set(city_by_row.values())
        cities_by_key = defaultdict[tuple[Hashable, ...], deque[int]](deque)
        for city, key in enumerate(zip(*map(city_keys.__getitem__, key_roles), strict=True)):
            if city not in matched_cities:
                cities_by_key[key].append(city)
        for index, key in enumerate(zip(*map(row_keys.__getitem__, key_roles), strict=True)):
            if index not in city_by_row and (cities := cities_by_key.get(key)):
                city_by_row[index] = cities.popleft()
    return complete_tour(problem, (city_by_row[index] for index in sorted(city_by_row)))


def find_saved_roles(grid: Grid, heading_by_role: dict[str, str]) -> tuple[int, dict[str, int]]:
    """Return the first row after the header, and the column of each role that the header has."""
    for first_row, row in enumerate(grid.rows[:MAX_HEADER_ROWS], 1):
        header = [heading.casefold() for heading in normalize_names(row)]
        known_columns = find_role_columns(row)
        roles = {}
        for role, heading in heading_by_role.items():
            if heading and heading.casefold() in header:
                roles[role] = header.index(heading.casefold())
            elif known_columns.get(role):
                roles[role] = known_columns[role][0]
        is_title = len(header) - header.count("") == 1 and any(
            len(other) - other.count("") > 1 for other in grid.rows[first_row : first_row + 3]
        )
        if roles and not is_title:
            return first_row, roles
    expected = " or ".join(map(quote_value, heading_by_role.values()))
    raise InputError(f"this is not a route sheet: no column has the heading {expected}")


def sort_by_visit(rows: Sequence[Row], header: Sequence[str]) -> Sequence[Row]:
    """Restore the order of a sheet that was sorted. A row without a number is new or skipped."""
    headings = [heading.casefold() for heading in header]
    if VISIT_HEADING not in headings:
        return rows
    index = headings.index(VISIT_HEADING)
    visits = np.array([parse_number(pad_row(row, index + 1)[index], ".") for row in rows])
    return [rows[i] for i in np.argsort(visits, kind="stable") if not math.isnan(visits[i])] or rows
