"""MPS files, in free or fixed layout. docs/lp-files.md lists the sections and conventions."""

import math
import re
from array import array
from collections.abc import Callable, Iterator

import numpy as np

from hopsolve.common.errors import InputError, quote_value
from hopsolve.formats.algebraic_model import (
    INFINITE_BOUND,
    AlgebraicModel,
    Constraints,
    LinearTerms,
    Objective,
    QuadraticTerms,
    Variables,
    select_terms,
)
from hopsolve.formats.source import Source
from hopsolve.problems.base import Sense

type Fields = list[str]

COMMENT = r"(?m)^\*.*"
PULP_MAXIMIZE = re.compile(r"\*SENSE: ?Max", re.IGNORECASE)
OBJECTIVE_ROW = -1
IGNORED_ROW = -2  # a further N row, or a user cut
SECTIONS_WITH_ARGUMENT = {"NAME", "OBJSENSE", "OBJSENS", "OBJNAME", "QSECTION", "QCMATRIX"}
UNSUPPORTED_SECTIONS = {"SOS", "SETS", "INDICATORS", "CSECTION", "GENCONS", "PWLOBJ", "SCENARIOS"}
VALUELESS_BOUNDS = {"FR": (-math.inf, math.inf), "MI": (-math.inf, None), "PL": (None, math.inf)}
FIXED_LAYOUT = re.compile(r" (..) (.{8})  (.{8})  (.{12})   (.{8})  (.{12}).*")
FIXED_LINE_LENGTH = 61


class LayoutError(InputError):
    """A line has the wrong number of fields, as when a name in fixed layout contains a space."""


def parse_model(source: Source) -> AlgebraicModel:
    """Return the model in an MPS file.

    Raises:
        InputError: The file is invalid or has an unsupported section. The location is the line.
    """
    text = source.decode_text(comment=COMMENT).replace("\N{NO-BREAK SPACE}", " ")
    try:
        return Parser(str.split).parse_text(text)
    except LayoutError as free_error:
        try:
            return Parser(split_fixed_fields).parse_text(text)
        except LayoutError:
            raise free_error from None


def split_fixed_fields(line: str) -> Fields:
    if "'MARKER'" in line:
        return ["", *line[line.index("'MARKER'") :].split()]
    if not (match := FIXED_LAYOUT.fullmatch(line.ljust(FIXED_LINE_LENGTH))):
        raise LayoutError("the line is not in fixed layout")
    return [field for group in match.groups() if (field := group.strip())]


def parse_number(text: str) -> float:
    try:
        value = float(text)
    except ValueError:
        try:
            value = float(text.lower().replace("d", "e"))  # Fortran's exponent
        except ValueError:
            value = math.nan
    if value != value or "_" in text:
        raise LayoutError(f"{quote_value(text)} is not a number")
    return value


def parse_coefficient(text: str) -> float:
    if math.isinf(value := parse_number(text)):
        raise InputError(f"the coefficient {quote_value(text)} is not finite")
    return value


def check_field_count(fields: Fields, counts: tuple[int, ...], expected: str) -> None:
    if len(fields) not in counts:
        raise LayoutError(f"expected {expected}, not {quote_value(' '.join(fields))}")


class Parser:
    """Accumulates a model line by line. Each section has a method that takes a line's fields."""

    def __init__(self, split_fields: Callable[[str], Fields]) -> None:
        self.split_fields = split_fields
        self.line_number = 0
        self.section = ""
        self.sense: Sense = "minimize"
        self.objective_name: str | None = None
        self.offset = 0.0
        self.set_names: dict[str, str] = {}  # by section

        self.row_by_name: dict[str, int] = {}
        self.row_names: list[str] = []
        self.row_types: list[str] = []
        self.row_line_numbers = array("i")
        self.limits: dict[int, float] = {}
        self.ranges: dict[int, float] = {}

        self.column_by_name: dict[str, int] = {}
        self.column_line_numbers = array("i")
        self.is_integer: list[bool] = []
        self.is_in_integer_block = False
        self.lower: dict[int, float] = {}
        self.upper: dict[int, float] = {}

        self.linear_indices = array("i")  # row, column
        self.linear_values = array("d")
        self.quadratic_row = OBJECTIVE_ROW
        self.quadratic_indices = array("i")  # row, first, second
        self.quadratic_values = array("d")
        self.triangle_entries: set[tuple[int, int]] = set()

    def parse_text(self, text: str) -> AlgebraicModel:
        if PULP_MAXIMIZE.match(text):
            self.sense = "maximize"
        handlers: dict[str, Callable[[Fields], None]] = {
            **dict.fromkeys(["", "NAME"], self.reject_orphaned_line),
            **dict.fromkeys(["OBJSENSE", "OBJSENS"], self.parse_sense),
            "OBJNAME": self.parse_objective_name,
            **dict.fromkeys(["ROWS", "LAZYCONS", "USERCUTS"], self.parse_row),
            "COLUMNS": self.parse_column,
            **dict.fromkeys(["RHS", "RANGES"], self.parse_limits),
            "BOUNDS": self.parse_bound,
            **dict.fromkeys(["QUADOBJ", "QMATRIX", "QSECTION", "QCMATRIX"], self.parse_product),
            **dict.fromkeys(UNSUPPORTED_SECTIONS, self.reject_section),
            "ENDATA": self.reject_orphaned_line,
        }
        try:
            for self.line_number, line in enumerate(text.rstrip().split("\n"), 1):
                if line.startswith("*") or not (words := line.split()):
                    continue
                if len(words) > 1 and line[0] in " \t":
                    is_free = self.split_fields is str.split
                    handlers[self.section](words if is_free else self.split_fields(line))
                elif (keyword := words[0].upper()) in handlers and (
                    len(words) == 1
                    or (keyword in SECTIONS_WITH_ARGUMENT and len(words) == 2)
                    or (keyword == "NAME" and "COLUMNS" not in self.set_names)
                    or keyword == "CSECTION"
                ):
                    self.start_section(keyword, line.strip()[len(keyword) :].strip())
                else:
                    handlers[self.section](words)
            if self.section != "ENDATA":
                raise InputError("the last line is not ENDATA. Is the file cut short?")
        except InputError as error:
            raise type(error)(error.reason, location=f"line {self.line_number}") from None
        return self.build_model()

    def start_section(self, keyword: str, argument: str) -> None:
        self.section = keyword
        self.triangle_entries.clear()
        self.quadratic_row = OBJECTIVE_ROW
        if keyword == "COLUMNS":
            self.set_names[keyword] = ""
            if self.objective_name and self.objective_name not in self.row_by_name:
                raise InputError(f"OBJNAME {quote_value(self.objective_name)} is not in ROWS")
        elif keyword == "QCMATRIX" or (keyword == "QSECTION" and argument):
            self.quadratic_row = self.get_row(argument)
        elif argument and keyword.startswith("OBJSENS"):
            self.parse_sense([argument])
        elif argument and keyword == "OBJNAME":
            self.parse_objective_name([argument])

    def reject_orphaned_line(self, fields: Fields) -> None:
        raise InputError(f"expected a section such as ROWS, not {quote_value(' '.join(fields))}")

    def reject_section(self, fields: Fields) -> None:
        raise InputError(
            f"{self.section} sections are not supported; write their content as constraints"
        )

    def parse_sense(self, fields: Fields) -> None:
        if not re.fullmatch("(MIN|MAX)(IMI[SZ]E)?", text := " ".join(fields).upper()):
            raise InputError(f"expected MIN or MAX, not {quote_value(text)}")
        self.sense = "maximize" if text.startswith("MAX") else "minimize"

    def parse_objective_name(self, fields: Fields) -> None:
        self.objective_name = " ".join(fields)

    def parse_row(self, fields: Fields) -> None:
        row_type = fields[0].upper()
        if row_type == "N" and len(fields) == 6:  # Gurobi's priority, weight and tolerances
            raise InputError("multiple objectives are not supported; combine them")
        if len(fields) > 2 and fields[2].startswith("$"):
            del fields[2:]
        check_field_count(fields, (2,), "a type and a row name")
        name = fields[1]
        if row_type not in ("N", "E", "L", "G"):
            raise InputError(f"the row type {quote_value(fields[0])} is not N, E, L or G")
        if name in self.row_by_name:
            raise InputError(f"the row {quote_value(name)} is declared twice")
        if row_type == "N" and self.objective_name in (None, name):
            self.objective_name = name
            self.row_by_name[name] = OBJECTIVE_ROW
        elif row_type == "N" or self.section == "USERCUTS":
            self.row_by_name[name] = IGNORED_ROW
        else:
            self.row_by_name[name] = len(self.row_names)
            self.row_names.append(name)
            self.row_types.append(row_type)
            self.row_line_numbers.append(self.line_number)

    def get_row(self, name: str) -> int:
        if (row := self.row_by_name.get(name)) is None:
            raise LayoutError(f"the row {quote_value(name)} is not declared in ROWS")
        return row

    def get_column(self, name: str) -> int:
        if (column := self.column_by_name.get(name)) is None:
            raise LayoutError(f"the variable {quote_value(name)} is not declared in COLUMNS")
        return column

    def declare_column(self, name: str) -> int:
        column = self.column_by_name.setdefault(name, len(self.is_integer))
        if column == len(self.is_integer):
            self.is_integer.append(self.is_in_integer_block)
            self.column_line_numbers.append(self.line_number)
        return column

    def remove_comment(self, fields: Fields) -> None:
        """Remove the fields from a `$` on, where a second row name may start."""
        if len(fields) > 3 and fields[3][0] == "$" and fields[3] not in self.row_by_name:
            del fields[3:]

    def parse_column(self, fields: Fields) -> None:
        self.remove_comment(fields)
        check_field_count(fields, (3, 5), "a variable, then one or two rows with their values")
        if fields[1] not in self.row_by_name and fields[1].strip("'\"").upper() == "MARKER":
            marker = fields[2].strip("'\"").upper()
            if marker not in ("INTORG", "INTEND"):
                raise InputError(f"the marker {quote_value(marker)} is not INTORG or INTEND")
            self.is_in_integer_block = marker == "INTORG"
            return
        column = self.declare_column(fields[0])
        for index in range(1, len(fields), 2):
            self.linear_indices.extend((self.get_row(fields[index]), column))
            self.linear_values.append(parse_coefficient(fields[index + 1]))

    def check_set_name(self, name: str) -> None:
        if self.set_names.setdefault(self.section, name) != name:
            raise InputError(
                f"{self.section} has the sets {quote_value(self.set_names[self.section])} and "
                f"{quote_value(name)}. Delete all but one"
            )

    def iterate_row_values(self, fields: Fields) -> Iterator[tuple[int, float]]:
        self.remove_comment(fields)
        check_field_count(fields, (2, 3, 4, 5), "a set name, then one or two rows with values")
        for index in range(len(fields) % 2, len(fields), 2):  # the set name is optional
            yield self.get_row(fields[index]), parse_number(fields[index + 1])
        if len(fields) % 2:
            self.check_set_name(fields[0])

    def parse_limits(self, fields: Fields) -> None:
        for row, value in self.iterate_row_values(fields):
            if row >= 0:
                (self.limits if self.section == "RHS" else self.ranges)[row] = value
            elif row == OBJECTIVE_ROW and self.section == "RHS":
                self.offset = -value

    def parse_bound(self, fields: Fields) -> None:
        bound_type = fields[0].upper()
        if bound_type in ("SC", "SI"):
            raise InputError("semi-continuous variables are not supported; add a binary variable")
        is_valueless = bound_type in VALUELESS_BOUNDS or bound_type == "BV"
        if not (is_valueless or bound_type in ("LO", "UP", "FX", "LI", "UI")):
            raise InputError(f"{quote_value(fields[0])} is not a bound type, such as LO, UP or BV")
        counts = (2, 3, 4) if is_valueless else (3, 4)
        check_field_count(fields, counts, "a bound type, a set name, a variable and a value")
        has_set_name = len(fields) == 4 or (
            is_valueless
            and len(fields) == 3
            and (fields[2] in self.column_by_name or fields[1] not in self.column_by_name)
        )
        column = self.get_column(fields[1 + has_set_name])
        if has_set_name:
            self.check_set_name(fields[1])
        if bound_type in ("BV", "LI", "UI"):
            self.is_integer[column] = True
        lower: float | None
        upper: float | None
        if is_valueless:
            lower, upper = VALUELESS_BOUNDS.get(bound_type, (0, 1))
        else:
            value = parse_number(fields[-1])
            value = value if abs(value) < INFINITE_BOUND else math.copysign(math.inf, value)
            lower = None if bound_type in ("UP", "UI") else value
            upper = None if bound_type in ("LO", "LI") else value
        if lower is not None:
            self.lower[column] = lower
        if upper is not None:
            self.upper[column] = upper

    def parse_product(self, fields: Fields) -> None:
        check_field_count(fields, (3, 5), "two variables and a value")
        first = self.get_column(fields[0])
        for index in range(1, len(fields), 2):
            second = self.get_column(fields[index])
            value = parse_coefficient(fields[index + 1])
            is_triangle = self.section in ("QUADOBJ", "QSECTION")
            if is_triangle and first != second:
                if (second, first) in self.triangle_entries:
                    raise InputError(
                        f"{self.section} holds one triangle, but this pair is also listed in the "
                        "opposite order. Name the section QMATRIX if it holds the full matrix"
                    )
                self.triangle_entries.add((first, second))
            elif self.section != "QCMATRIX":
                value /= 2
            self.quadratic_indices.extend((self.quadratic_row, first, second))
            self.quadratic_values.append(value)

    def build_variables(self) -> Variables:
        is_integer = np.array(self.is_integer, np.bool_)
        lower = np.zeros(len(is_integer))
        upper = np.where(is_integer, 1, np.inf)  # a marked integer without any bound is binary
        upper[list(self.lower)] = np.inf
        upper[list(self.upper)] = list(self.upper.values())
        lower[upper < 0] = -np.inf
        lower[list(self.lower)] = list(self.lower.values())
        return Variables(
            names=list(self.column_by_name),
            is_integer=is_integer,
            lower=lower,
            upper=upper,
            line_numbers=np.array(self.column_line_numbers, np.int32),
        )

    def build_row_limits(self) -> tuple[np.ndarray, np.ndarray]:
        row_types = np.array(self.row_types, "U1")
        limits = np.zeros(len(row_types))
        limits[list(self.limits)] = list(self.limits.values())
        lower = np.where(row_types == "L", -np.inf, limits)
        upper = np.where(row_types == "G", np.inf, limits)
        for row, width in self.ranges.items():
            if row_types[row] == "L" or (row_types[row] == "E" and width < 0):
                lower[row] = limits[row] - abs(width)
            else:
                upper[row] = limits[row] + abs(width)
        return lower, upper

    def build_model(self) -> AlgebraicModel:
        rows, columns = np.array(self.linear_indices, np.int32).reshape(-1, 2).T
        linear = LinearTerms(rows, columns, np.array(self.linear_values))
        rows, first, second = np.array(self.quadratic_indices, np.int32).reshape(-1, 3).T
        quadratic = QuadraticTerms(rows, first, second, np.array(self.quadratic_values))

        def select_objective[T: (LinearTerms, QuadraticTerms)](terms: T) -> T:
            terms = select_terms(terms, terms.rows == OBJECTIVE_ROW)
            return terms._replace(rows=np.zeros_like(terms.rows))

        lower, upper = self.build_row_limits()
        return AlgebraicModel(
            variables=self.build_variables(),
            objective=Objective(
                sense=self.sense,
                offset=self.offset,
                linear=select_objective(linear),
                quadratic=select_objective(quadratic),
            ),
            constraints=Constraints(
                names=self.row_names,
                lower=lower,
                upper=upper,
                linear=select_terms(linear, linear.rows >= 0),
                quadratic=select_terms(quadratic, quadratic.rows >= 0),
                line_numbers=np.array(self.row_line_numbers, np.int32),
            ),
        )
