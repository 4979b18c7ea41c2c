"""Check and evaluate the sums in the objective and in the constraints of an LP file."""

import re
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hopsolve.formats.algebraic_model import LinearTerms, QuadraticTerms, Values
from hopsolve.formats.lp.tokens import (
    BOUNDARY,
    CLOSE,
    DIVIDE,
    EQUAL,
    GREATER,
    LESS,
    NUMBER,
    OPEN,
    POWER,
    SQUARE,
    TIMES,
    VARIABLE,
    Tokenizer,
    Tokens,
    has_kind,
)

# The grammar, over the letters of the token kinds. Every term but the first needs a sign.
SECOND_FACTOR = "(?:tv|pn|s)"
PRODUCTS = f"(?:(?:[nN]v|[vV]){SECOND_FACTOR}(?:(?:Nv|V){SECOND_FACTOR})*+)?+"
BRACKET_REST = f"{PRODUCTS}c(?:dn)?+"
FIRST_TERM = f"[nN]v|[vV]|(?:[nN]o|[oO]){BRACKET_REST}|[nN]"
NEXT_TERM = f"Nv|V|(?:No|O){BRACKET_REST}|N"
SUM = f"(?:(?:{FIRST_TERM})(?:{NEXT_TERM})*+)?+"
OBJECTIVE_GRAMMAR = re.compile(f"(?:bk?+{SUM})*+".encode())
CONSTRAINT_GRAMMAR = re.compile(f"(?:(?:bk?+|[lge]){SUM})*+".encode())
BRACKET_PREFIX = re.compile(f"[oO]{PRODUCTS}(?:c|[nN]?(?:[vV][tp]?)?)".encode())

SUM_HINT = "Terms such as `3 x` are joined by + or -, and products are written as `[ 3 x * y ]`"
BRACKET_HINT = "Between [ and ], terms such as `3 x * y` or `3 x ^ 2` are joined by + or -"


class Sums(NamedTuple):
    """The sums between boundaries and relations. The terms' `rows` are indices of sums."""

    starts: NDArray[np.intp]  # the index of the boundary or relation before each sum
    constants: Values
    linear: LinearTerms
    quadratic: QuadraticTerms


def check_grammar(tokenizer: Tokenizer, tokens: Tokens, grammar: re.Pattern[bytes]) -> None:
    letters = tokens.kinds.tobytes()
    match = grammar.match(letters)
    index = match.end() if match else 0
    if index == len(letters):
        return
    bracket = BRACKET_PREFIX.match(letters, index)
    if bracket and not bracket[0].endswith(b"c"):
        raise tokenizer.create_syntax_error(tokens, bracket.end(), BRACKET_HINT)
    raise tokenizer.create_syntax_error(tokens, index, SUM_HINT)


def evaluate_sums(tokens: Tokens) -> Sums:
    """Return the terms of `tokens`, which `check_grammar` has accepted."""
    kinds = tokens.kinds
    is_start = has_kind(kinds, BOUNDARY, LESS, GREATER, EQUAL)
    starts = np.flatnonzero(is_start)[:-1]
    sum_indices = np.cumsum(is_start, dtype=np.int32) - 1

    is_number = has_kind(kinds, NUMBER)
    is_factor = is_number[:-1] & ((kinds[1:] == VARIABLE) | (kinds[1:] == OPEN))
    values = tokens.values.copy()
    np.copyto(values[1:], tokens.values[:-1], where=is_factor)
    is_number[:-1] &= ~is_factor
    numbers = np.flatnonzero(is_number)
    exponents = numbers[kinds[numbers - 1] == POWER]
    tokens.reject_any(exponents[values[exponents] != 2], "an exponent must be 2")
    constants = numbers[~has_kind(kinds[numbers - 1], POWER, DIVIDE)]

    names = tokens.find_kinds(VARIABLE)
    is_first_factor = has_kind(kinds[names + 1], TIMES, POWER, SQUARE)
    is_linear = ~is_first_factor & (kinds[names - 1] != TIMES)
    ranks = np.flatnonzero(is_first_factor)
    products = names[ranks]
    values[products] *= compute_bracket_factors(tokens, values, products)
    tokens.reject_any(names[~np.isfinite(values[names])], "a coefficient is not finite")
    singles = names[is_linear]
    return Sums(
        starts=starts,
        constants=np.bincount(sum_indices[constants], values[constants], len(starts)).astype(float),
        linear=LinearTerms(sum_indices[singles], tokens.variables[is_linear], values[singles]),
        quadratic=QuadraticTerms(
            rows=sum_indices[products],
            first=tokens.variables[ranks],
            second=tokens.variables[ranks + (kinds[products + 1] == TIMES)],
            values=values[products],
        ),
    )


def compute_bracket_factors(tokens: Tokens, values: Values, products: NDArray[np.intp]) -> Values:
    """Return, for each token index in `products`, the `a / b` of the `a [ ... ] / b` around it."""
    opens = tokens.find_kinds(OPEN)
    closes = tokens.find_kinds(CLOSE)
    is_divided = tokens.kinds[closes + 1] == DIVIDE
    divisors = closes[is_divided] + 2
    is_invalid = (values[divisors] == 0) | np.isinf(values[divisors])
    tokens.reject_any(divisors[is_invalid], "a divisor must be finite and not 0")
    factors = values[opens]
    factors[is_divided] /= values[divisors]
    return factors[np.searchsorted(opens, products) - 1]
