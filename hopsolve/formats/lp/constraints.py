"""Parse the constraint sections of an LP file."""

import numpy as np
from numpy.typing import NDArray

from hopsolve.formats.algebraic_model import Constraints
from hopsolve.formats.lp.expressions import CONSTRAINT_GRAMMAR, Sums, check_grammar, evaluate_sums
from hopsolve.formats.lp.tokens import (
    BOUNDARY,
    EQUAL,
    GREATER,
    LABEL,
    LESS,
    LOWERCASE_BIT,
    Tokenizer,
    Tokens,
    has_kind,
)

RELATION_KINDS = LESS, GREATER, EQUAL


def parse_constraints(tokenizer: Tokenizer, tokens: Tokens) -> Constraints:
    """Return the rows `sum relation sum` and `number relation sum relation number`."""
    tokens = tokens.insert_boundaries(find_row_starts(tokens))
    check_grammar(tokenizer, tokens, CONSTRAINT_GRAMMAR)
    sums = evaluate_sums(tokens)
    is_first_sum = tokens.kinds[sums.starts] == BOUNDARY
    first_sums = np.flatnonzero(is_first_sum)
    sum_counts = np.diff(first_sums, append=len(sums.starts))
    check_rows(tokens, sums, first_sums, sum_counts)

    # The body is the sum whose terms keep their signs; the terms after it move to its side.
    is_range = sum_counts == 3
    bodies = first_sums + is_range
    relations = tokens.kinds[sums.starts[bodies + 1]]
    right_limits = sums.constants[bodies + 1] - sums.constants[bodies]
    left_limits = np.where(
        is_range,
        sums.constants[first_sums] - sums.constants[bodies],
        np.where(relations == LESS, -np.inf, np.inf),
    )
    lower = np.where(relations == LESS, left_limits, right_limits)
    upper = np.where(relations == GREATER, left_limits, right_limits)
    row_starts = sums.starts[first_sums] + 1
    is_valid = (lower < np.inf) & (upper > -np.inf)
    tokens.reject_any(row_starts[~is_valid], "no finite sum satisfies this infinite limit")

    rows = np.cumsum(is_first_sum, dtype=np.int32) - 1
    signs = np.full(len(rows), -1, np.int8)
    signs[bodies] = 1
    linear = sums.linear
    quadratic = sums.quadratic
    return Constraints(
        names=list_row_names(tokens, row_starts),
        lower=lower,
        upper=upper,
        linear=linear._replace(rows=rows[linear.rows], values=linear.values * signs[linear.rows]),
        quadratic=quadratic._replace(
            rows=rows[quadratic.rows], values=quadratic.values * signs[quadratic.rows]
        ),
        line_numbers=tokens.line_numbers[row_starts],
    )


def find_row_starts(tokens: Tokens) -> NDArray[np.intp]:
    """Return the indices of the tokens that start a row and have no boundary before them.

    A row starts at a label, or on the line after the start of the previous right-hand side.
    """
    kinds = tokens.kinds
    lines = tokens.line_numbers
    line_starts = np.r_[np.flatnonzero(lines[1:] != lines[:-1]) + 1, len(kinds) - 1]
    right_sides = tokens.find_kinds(*RELATION_KINDS) + 1
    next_lines = np.searchsorted(line_starts, right_sides, side="right")
    is_start = kinds == LABEL
    candidates = line_starts[next_lines.clip(max=len(line_starts) - 1)]
    is_start[candidates[~has_kind(kinds[candidates], BOUNDARY, *RELATION_KINDS)]] = True
    is_start[1:] &= kinds[:-1] != BOUNDARY
    return np.flatnonzero(is_start)


def check_rows(
    tokens: Tokens, sums: Sums, first_sums: NDArray[np.intp], sum_counts: NDArray[np.intp]
) -> None:
    kinds = tokens.kinds
    row_starts = sums.starts[first_sums] + 1
    relations = sums.starts[kinds[sums.starts] != BOUNDARY]
    tokens.reject_any(
        relations[has_kind(kinds[relations + 1], BOUNDARY, *RELATION_KINDS)],
        "the constraint has no right-hand side",
    )
    tokens.reject_any(row_starts[sum_counts == 1], "the constraint has no <=, >= or =")

    has_variables = np.zeros(len(sums.starts), np.bool_)
    has_variables[sums.linear.rows] = True
    has_variables[sums.quadratic.rows] = True
    ranges = first_sums[sum_counts > 2]
    left_relations = kinds[sums.starts[ranges + 1]]
    is_invalid = (sum_counts[sum_counts > 2] > 3) | (left_relations == EQUAL)
    is_invalid |= left_relations != kinds[sums.starts[ranges + 2]]
    is_invalid |= has_variables[ranges] | has_variables[ranges + 2]
    is_invalid |= has_kind(kinds[sums.starts[ranges + 1] - 1], BOUNDARY, LABEL)
    tokens.reject_any(
        sums.starts[ranges[is_invalid]] + 1,
        "the constraint has several relations, but is not a range such as `1 <= x + y <= 2`. "
        "Start each constraint on a new line",
    )

    is_signed = (kinds[row_starts[1:]] & LOWERCASE_BIT) == 0
    tokens.reject_any(
        row_starts[1:][is_signed & has_variables[first_sums[1:] - 1]],
        "this line could continue the previous right-hand side or start a constraint. Keep a "
        "right-hand side on one line, and give each constraint a name",
    )


def list_row_names(tokens: Tokens, row_starts: NDArray[np.intp]) -> list[str]:
    """Return each row's label, or `#k` for the k-th row if it has none."""
    has_label = tokens.kinds[row_starts] == LABEL
    if has_label.all():
        return tokens.labels
    names = np.empty(len(row_starts), object)
    names[has_label] = tokens.labels
    names[~has_label] = [f"#{index + 1}" for index in np.flatnonzero(~has_label).tolist()]
    return names.tolist()
