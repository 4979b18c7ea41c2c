"""Gset graphs and Biq Mac QUBOs: a line `SIZE COUNT`, then that many lines `I J VALUE`."""

import numpy as np
from numpy.typing import NDArray

from hopsolve.common.arrays import to_int_if_exact
from hopsolve.common.errors import InputError, add_location_to_errors, quote_value
from hopsolve.formats.source import Source
from hopsolve.formats.text_block import TextBlock, get_truncation_hint, split_header
from hopsolve.problems.binary import QUBO, MaxCut
from hopsolve.problems.terms import (
    Terms,
    check_integer_total,
    check_term_count,
    check_variable_count,
)


def parse_gset(source: Source) -> MaxCut:
    header, body = split_header(source)
    edges, nodes = parse_triples(header, body, "edges")
    is_loop = edges.rows == edges.columns
    if source.options.format is None and is_loop.any():
        raise body.create_error(
            "this entry is on the diagonal, so the file may be a QUBO and not a Max-Cut graph. "
            "Give --format biqmac to minimise it as a QUBO, or --format gset to ignore self-loops",
            3 * int(is_loop.argmax()),
        )
    return MaxCut(edges, labels=nodes, name=source.name)


def parse_biq_mac(source: Source) -> QUBO:
    """The file holds one triangle of a symmetric Q, so an entry off the diagonal counts twice."""
    (rows, columns, values), variables = parse_triples(*split_header(source), "entries")
    check_integer_total(values, "q")
    terms = Terms(rows, columns, np.where(rows == columns, values, 2 * values))
    return QUBO(terms, labels=variables, name=source.name)


def parse_triples(header: TextBlock, body: TextBlock, noun: str) -> tuple[Terms, range]:
    fields = header.text.split()
    if len(fields) != 2 or not all(field.isdecimal() and len(field) < 19 for field in fields):
        raise header.create_error(
            f"expected the size and the number of {noun}, not {quote_value(header.text)}. "
            "Give --format if the file has another format"
        )
    size, declared_count = map(int, fields)
    with add_location_to_errors(f"line {header.first_line}"):
        check_variable_count(size)
        check_term_count(declared_count)
    numbers = to_int_if_exact(body.parse_numbers())
    if len(numbers) != 3 * declared_count:
        check_field_counts(body)
        count = len(numbers) // 3
        raise header.create_error(
            f"the header declares {declared_count:,} {noun}, but {count:,} follow"
            + get_truncation_hint(count, declared_count)
        )
    indices = numbers.reshape(-1, 3)[:, :2]
    is_zero_based = indices.min(initial=1) == 0 and indices.max() < size
    base = 0 if is_zero_based else 1
    is_invalid = (indices < base) | (indices >= size + base) | (indices != indices.round())
    if is_invalid.any():
        check_field_counts(body)
        row, column = divmod(int(is_invalid.argmax()), 2)
        raise body.create_error(
            f"{indices[row, column]:g} is not a number from 1 to {size:,}", 3 * row + column
        )
    rows, columns = (indices.T - base).astype(np.int32)
    check_no_transposed_pairs(body, rows, columns)
    return Terms(rows, columns, to_int_if_exact(numbers[2::3])), range(base, size + base)


def check_field_counts(body: TextBlock) -> None:
    for line_number, line in enumerate(body.text.split("\n"), body.first_line):
        if len(line.split()) not in (0, 3):
            raise InputError(
                f"expected I J VALUE, not {quote_value(line)}", location=f"line {line_number}"
            )


def check_no_transposed_pairs(
    body: TextBlock, rows: NDArray[np.int32], columns: NDArray[np.int32]
) -> None:
    """A pair that is listed as both I J and J I may be one coupling or two."""
    upper = np.flatnonzero(rows < columns)
    lower = np.flatnonzero(rows > columns)
    if len(upper) and len(lower):
        keys = (np.minimum(rows, columns).astype(np.int64) << 32) + np.maximum(rows, columns)
        repeated = lower[np.isin(keys[lower], keys[upper])]
        if len(repeated):
            raise body.create_error(
                "this pair is also listed in the opposite order. List each pair once",
                3 * int(repeated[0]),
            )
