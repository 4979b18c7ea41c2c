"""QPLIB's .qplib files: blocks without headings, whose presence depends on the problem type.

A quadratic entry `i j v` stands for v/2 · xᵢ · xⱼ, on and off the diagonal. That is the convention
of the published instances, whose matrices are triangular and not symmetric.
"""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hopsolve.common.errors import InputError, quote_value
from hopsolve.formats.algebraic_model import (
    INFINITE_BOUND,
    AlgebraicModel,
    Constraints,
    Indices,
    LinearTerms,
    Objective,
    QuadraticTerms,
    Values,
    Variables,
)
from hopsolve.formats.source import Source
from hopsolve.formats.text_block import NUMBER
from hopsolve.problems.terms import MAX_TERMS, MAX_VARIABLES

COMMENT = r"(?m)^[^\S\n]*[!%].*|#.*"
PROBLEM_TYPE = re.compile("[LDCQ][CBMIG][NBLDCQ]")
BINARY_TYPE = 2  # in the list of variable types, where 0 is continuous and 1 is integer


class LineReader:
    """Reads the non-empty lines in order. Text after a line's values is a comment."""

    def __init__(self, text: str) -> None:
        lines = re.sub(COMMENT, "", text).split("\n")
        self.line_numbers = [number for number, line in enumerate(lines, 1) if line.strip()]
        self.lines = [lines[number - 1] for number in self.line_numbers]
        self.position = 0

    @property
    def line_number(self) -> int:
        """The number of the line that was read last."""
        return self.line_numbers[self.position - 1]

    def create_error(self, expected: str) -> InputError:
        actual = quote_value(self.lines[self.position - 1].strip())
        return InputError(f"expected {expected}, not {actual}", location=f"line {self.line_number}")

    def read_lines(self, count: int, description: str) -> list[str]:
        if self.position + count > len(self.lines):
            raise InputError(f"the file ends before {description}. Is it cut short?")
        self.position += count
        return self.lines[self.position - count : self.position]

    def read_word(self, description: str) -> str:
        return self.read_lines(1, description)[0].split()[0]

    def read_number(self, description: str) -> float:
        word = self.read_word(description).lower().replace("d", "e")
        if not (NUMBER.fullmatch(word) or word.lstrip("+-") in ("inf", "infinity")):
            raise self.create_error(description)
        return float(word)

    def read_count(self, noun: str, maximum: int = MAX_TERMS) -> int:
        count = self.read_number(f"the number of {noun}")
        if not (0 <= count <= maximum and count.is_integer()):
            raise self.create_error(f"the number of {noun}, from 0 to {maximum:,}")
        return int(count)

    def read_entries(self, noun: str, *sizes: int) -> tuple[NDArray[np.int32], Values]:
        """Read a count, then lines of a 1-based index per size and a value.

        Returns:
            The 0-based indices, of shape (len(sizes), count), and the values.
        """
        count = self.read_count(noun)
        lines = self.read_lines(count, f"the end of the {noun}")
        width = len(sizes) + 1
        try:
            table = np.loadtxt(lines, usecols=range(width), ndmin=2) if count else None
        except ValueError:
            table = np.array([parse_entry(line, width) for line in lines])
        table = np.empty((0, width)) if table is None else table
        indices = table[:, :-1]
        is_valid = ((indices >= 1) & (indices <= sizes) & (indices == indices.round())).all(axis=1)
        is_valid &= ~np.isnan(table[:, -1])
        if not is_valid.all():
            self.position += int(is_valid.argmin()) + 1 - count
            ranges = ", ".join(f"an index from 1 to {size:,}" for size in sizes)
            raise self.create_error(f"one of the {noun}: {ranges} and a value")
        return indices.T.astype(np.int32) - 1, table[:, -1]

    def read_vector(self, noun: str, size: int) -> Values:
        vector = np.full(size, self.read_number(f"the default of the {noun}"))
        [indices], values = self.read_entries(f"non-default {noun}", size)
        vector[indices] = values
        return vector

    def read_names(self, noun: str, prefix: str, size: int) -> Sequence[str]:
        names = [f"{prefix}{index}" for index in range(1, size + 1)]
        if self.position < len(self.lines):
            for _ in range(self.read_count(f"{noun} names", size)):
                fields = self.read_lines(1, f"the end of the {noun} names")[0].split()
                if len(fields) < 2 or not re.fullmatch("[0-9]{1,9}", fields[0]):
                    raise self.create_error("an index and a name")
                if not 1 <= int(fields[0]) <= size:
                    raise self.create_error(f"an index from 1 to {size:,} and a name")
                names[int(fields[0]) - 1] = fields[1]
        return names


def parse_entry(line: str, width: int) -> list[float]:
    """Return the first `width` numbers, which may have Fortran's exponent; all NaN if invalid."""
    try:
        numbers = list(map(float, line.lower().replace("d", "e").split()[:width]))
    except ValueError:
        numbers = []
    return numbers if len(numbers) == width else [np.nan] * width


def create_zero_rows(values: NDArray[Any]) -> Indices:
    return np.zeros(len(values), np.int32)


def parse_model(source: Source) -> AlgebraicModel:
    """Return the model in a .qplib file. Unnamed variables are x1, x2, ...; constraints c1, ...

    Raises:
        InputError: The file is invalid. The location is the line.
    """
    reader = LineReader(source.decode_text(comment=COMMENT))
    reader.read_word("the name")
    if not PROBLEM_TYPE.fullmatch(problem_type := reader.read_word("the type").upper()):
        raise reader.create_error("a problem type such as QBL")
    objective_type, variable_type, constraint_type = tuple(problem_type)
    if (sense := reader.read_word("the sense").lower()[:3]) not in ("min", "max"):
        raise reader.create_error("minimize or maximize")
    size = reader.read_count("variables", MAX_VARIABLES)
    variable_line_number = reader.line_number
    has_rows = constraint_type not in "NB"
    row_count = reader.read_count("constraints", MAX_VARIABLES) if has_rows else 0
    row_line_number = reader.line_number

    pairs, pair_values = np.empty((2, 0), np.int32), np.empty(0)
    if objective_type != "L":
        pairs, pair_values = reader.read_entries("quadratic terms", size, size)
    costs = reader.read_vector("linear coefficients", size)
    objective = Objective(
        sense="maximize" if sense == "max" else "minimize",
        offset=reader.read_number("the objective's constant"),
        linear=LinearTerms(create_zero_rows(costs), np.arange(size, dtype=np.int32), costs),
        quadratic=QuadraticTerms(
            create_zero_rows(pair_values), pairs[0], pairs[1], pair_values / 2
        ),
    )

    products, product_values = np.empty((3, 0), np.int32), np.empty(0)
    if constraint_type in "DCQ":
        products, product_values = reader.read_entries(
            "quadratic constraint terms", row_count, size, size
        )
    entries, entry_values = np.empty((2, 0), np.int32), np.empty(0)
    if has_rows:
        entries, entry_values = reader.read_entries("linear constraint terms", row_count, size)
    infinity = min(reader.read_number("the value for infinity"), INFINITE_BOUND)

    def read_limits(noun: str, count: int) -> Values:
        limits = reader.read_vector(noun, count)
        return np.where(np.abs(limits) >= infinity, np.copysign(np.inf, limits), limits)

    row_lower = read_limits("left-hand sides", row_count) if has_rows else np.empty(0)
    row_upper = read_limits("right-hand sides", row_count) if has_rows else np.empty(0)
    is_binary = variable_type == "B"
    lower = np.zeros(size) if is_binary else read_limits("lower bounds", size)
    upper = np.ones(size) if is_binary else read_limits("upper bounds", size)
    types = np.full(size, float(variable_type != "C"))
    if variable_type in "MG":
        types = reader.read_vector("variable types", size)
    reader.read_vector("starting values", size)
    if has_rows:
        reader.read_vector("constraint duals", row_count)
    reader.read_vector("bound duals", size)

    return AlgebraicModel(
        variables=Variables(
            names=reader.read_names("variable", "x", size),
            is_integer=types != 0,
            lower=np.where(types == BINARY_TYPE, lower.clip(min=0), lower),
            upper=np.where(types == BINARY_TYPE, upper.clip(max=1), upper),
            line_numbers=np.full(size, variable_line_number, np.int32),
        ),
        objective=objective,
        constraints=Constraints(
            names=reader.read_names("constraint", "c", row_count),
            lower=row_lower,
            upper=row_upper,
            linear=LinearTerms(entries[0], entries[1], entry_values),
            quadratic=QuadraticTerms(products[0], products[1], products[2], product_values / 2),
            line_numbers=np.full(row_count, row_line_number, np.int32),
        ),
    )
