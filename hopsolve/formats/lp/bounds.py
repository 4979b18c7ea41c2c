"""Parse the Bounds sections of an LP file."""

import re
from dataclasses import replace

import numpy as np

from hopsolve.formats.algebraic_model import INFINITE_BOUND, Values
from hopsolve.formats.lp.tokens import EQUAL, GREATER, LESS, VARIABLE, Tokenizer, Tokens, has_kind

FREE = ord("f")
BOUNDS_GRAMMAR = re.compile(rb"(?:b|[nN]lvl[nN]|[nN]gvg[nN]|[nN][lge]v|v[lge][nN]|vf)*+")
BOUND_PREFIX = re.compile(rb"[nN][lge]?|v[lge]?|")
BOUNDS_HINT = "A bound is `0 <= x <= 1`, `x <= 1`, `x >= 0`, `x = 1` or `x free`"


def mark_free_keywords(tokenizer: Tokenizer, tokens: Tokens) -> Tokens:
    """Give the kind FREE to the word `free` where it is not the variable of a bound."""
    names = tokens.find_kinds(VARIABLE)
    is_free = (tokens.kinds[names - 1] == VARIABLE) & (tokens.kinds[names] == VARIABLE)
    is_free &= ~has_kind(tokens.kinds[names + 1], LESS, GREATER, EQUAL)
    candidates = tokens.variables[is_free].tolist()
    is_free[is_free.copy()] = [tokenizer.names[index].lower() == "free" for index in candidates]
    kinds = tokens.kinds.copy()
    kinds[names[is_free]] = FREE
    return replace(tokens, kinds=kinds, variables=tokens.variables[~is_free])


def parse_bounds(tokenizer: Tokenizer, tokens: Tokens) -> tuple[Values, Values]:
    """Return the lower and upper bound of each of the tokenizer's names; by default 0 and inf.

    `tokens` come from `mark_free_keywords`. A later bound replaces an earlier one.
    """
    letters = tokens.kinds.tobytes()
    match = BOUNDS_GRAMMAR.match(letters)
    if match and match.end() < len(letters):
        index = (BOUND_PREFIX.match(letters, match.end()) or match).end()
        if letters[index] == FREE:
            raise tokens.create_error(index, f"unexpected 'free'. {BOUNDS_HINT}")
        raise tokenizer.create_syntax_error(tokens, index, BOUNDS_HINT)

    operators = tokens.find_kinds(LESS, GREATER, EQUAL, FREE)
    kinds = tokens.kinds[operators]
    is_variable_first = tokens.kinds[operators - 1] == VARIABLE
    variable_offsets = np.where(is_variable_first, -1, 1)
    ranks = np.searchsorted(tokens.find_kinds(VARIABLE), operators + variable_offsets)
    variables = tokens.variables[ranks]
    values = tokens.values[operators - variable_offsets]

    lower = np.zeros(len(tokenizer.names))
    sets_lower = kinds != np.where(is_variable_first, LESS, GREATER)
    is_unbounded = (kinds == FREE) | (values <= -INFINITE_BOUND)
    lower[variables[sets_lower]] = np.where(is_unbounded, -np.inf, values)[sets_lower]
    upper = np.full(len(tokenizer.names), np.inf)
    sets_upper = kinds != np.where(is_variable_first, GREATER, LESS)
    is_unbounded = (kinds == FREE) | (values >= INFINITE_BOUND)
    upper[variables[sets_upper]] = np.where(is_unbounded, np.inf, values)[sets_upper]
    return lower, upper
