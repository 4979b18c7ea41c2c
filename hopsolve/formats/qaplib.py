"""QAPLIB problems (.dat) and solutions (.sln)."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from hopsolve.common.arrays import to_int_if_exact
from hopsolve.common.errors import InputError, add_location_to_errors
from hopsolve.formats.source import Source
from hopsolve.formats.text_block import get_truncation_hint, split_header
from hopsolve.problems.qap import QAP, check_location_count

MAX_HEADER_NUMBERS = 3  # some files put the best known cost, or the size again, after the size


def parse_problem(source: Source) -> QAP:
    """Parse the size, the flows, the distances and, in a few files, linear costs."""
    header, body = split_header(source)
    header_values = header.parse_numbers()
    if (size := int(header_values[0])) != header_values[0]:
        raise header.create_error(f"the size {header_values[0]} is not an integer")
    with add_location_to_errors(f"line {header.first_line}"):
        check_location_count(size)
    values = body.parse_numbers()
    if len(header_values) > MAX_HEADER_NUMBERS or not len(values):
        values = np.concatenate((header_values[1:], values))
    if len(values) not in (2 * size**2, 3 * size**2):
        raise header.create_error(
            f"two matrices of size {size} have {2 * size**2:,} numbers, not {len(values):,}"
            + get_truncation_hint(len(values), 2 * size**2)
        )
    ids = range(1, size + 1)
    flow, distance, *optional = to_int_if_exact(values).reshape(-1, size, size)
    linear = optional[0] if optional else None
    return QAP(flow, distance, linear, labels=ids, locations=ids, name=source.name)


def parse_assignment(source: Source, problem: QAP) -> list[int]:
    """Parse the size and the cost, then a location per facility."""
    blocks = (replace(block, text=block.text.replace(",", " ")) for block in split_header(source))
    numbers = np.concatenate([block.parse_numbers() for block in blocks])
    if len(numbers) != problem.size + 2 or numbers[0] != problem.size:
        raise InputError(f"expected the size {problem.size}, a cost and {problem.size} locations")
    stated_cost = numbers[1]
    locations = numbers[2:] if numbers[2:].min() == 0 else numbers[2:] - 1  # some files are 0-based
    if problem.objective(locations) != stated_cost and len(problem.locations) == problem.size:
        inverse = np.argsort(locations)  # some files list a facility per location
        if problem.objective(inverse) == stated_cost:
            locations = inverse
    return locations.astype(int).tolist()


def format_assignment(problem: QAP, solution: Iterable[int]) -> str:
    locations = list(solution)
    ids = " ".join(str(location + 1) for location in locations)
    return f"{problem.size} {problem.objective(locations)}\n{ids}\n"
