"""Read a route or a table of variables and values, as `--output` saves them, for a warm start."""

from functools import singledispatch

from hopsolve.common.errors import InputError, quote_value
from hopsolve.core.warm_start import complete_values
from hopsolve.formats.saved_routes import parse_route
from hopsolve.formats.spreadsheet.delimited import escape_formula
from hopsolve.formats.spreadsheet.grid import Grid
from hopsolve.problems.base import Problem
from hopsolve.problems.binary import BinaryProblem
from hopsolve.problems.headings import format_cell
from hopsolve.problems.labels import Label
from hopsolve.problems.tsp import TSP


@singledispatch
def parse_values(problem: Problem, grid: Grid) -> list[int]:
    """Return the solution in `grid`, by index in `problem`."""
    raise InputError(f"a table of values cannot start a {type(problem).__name__}; use a .json file")


@parse_values.register
def parse_stop_order(problem: TSP, grid: Grid) -> list[int]:
    return parse_route(grid, problem)


@parse_values.register
def parse_variable_values(problem: BinaryProblem, grid: Grid) -> list[int]:
    """The header is optional, and a row with an empty value is omitted."""
    label_by_text: dict[str, Label] = {}
    for convert in (lambda text: escape_formula(text, grid.delimiter or ","), str.strip, str):
        label_by_text |= {convert(str(label)): label for label in problem.labels}
    values: dict[Label, int] = {}
    texts = ((number, [*map(format_cell, row)]) for number, row in grid.enumerate_rows())
    rows = ((number, row) for number, row in texts if any(row))
    for index, (number, (name, *cells)) in enumerate(rows):
        location = f"{'line' if grid.delimiter else 'row'} {number}"
        if not cells or any(cells[1:]):
            raise InputError("expected two columns: a variable and its value", location=location)
        label = label_by_text.get(name, label_by_text.get(name.strip(), name))
        value = parse_integer(cells[0])
        if not cells[0].strip() or (value is None and index == 0 and name not in label_by_text):
            continue
        if value is None:
            raise InputError(f"{quote_value(cells[0])} is not an integer", location=location)
        if values.setdefault(label, value) != value:
            raise InputError(f"{quote_value(name)} has two values", location=location)
    if not values:
        raise InputError("the table holds no values")
    return complete_values(problem, values)


def parse_integer(cell: str) -> int | None:
    try:
        value = float(cell)
    except ValueError:
        return None
    return int(value) if value.is_integer() else None
