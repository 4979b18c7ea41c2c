"""Turn the sections of an LP file into arrays of tokens.

Writers put whitespace between tokens, so a chunk of text is first split at whitespace and
classified in bulk. Only a chunk with words such as `3x+y` goes through a regular expression.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import compress, count, filterfalse, product, repeat
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hopsolve.common.errors import InputError, quote_value
from hopsolve.formats.algebraic_model import Indices, Values
from hopsolve.formats.lp.sections import Section, count_line_breaks, create_line_error
from hopsolve.formats.lp.words import WordCache, Words

type Kinds = NDArray[np.uint8]

# A token's kind is a letter, so that a regular expression can check the grammar. A sign is merged
# into the token after it, whose letter becomes uppercase.
NUMBER, VARIABLE, LABEL = b"nvk"
OPEN, CLOSE, TIMES, POWER, SQUARE, DIVIDE = b"octpsd"
LESS, GREATER, EQUAL, IMPLIES = b"lgei"
BOUNDARY = ord("b")  # before each statement, and after the last one
PLUS, MINUS, INFINITY, UNKNOWN = b"+-8?"  # only inside the tokenizer
LOWERCASE_BIT = np.uint8(0x20)

BOUNDARY_SYMBOL = b"\xff"  # cannot occur in UTF-8
SYMBOLS = {
    BOUNDARY_SYMBOL: BOUNDARY,
    b"[": OPEN, b"]": CLOSE, b"*": TIMES, b"^": POWER, b"^2": SQUARE, b"/": DIVIDE,
    b"<=": LESS, b"=<": LESS, b"<": LESS, b">=": GREATER, b"=>": GREATER, b">": GREATER,
    b"=": EQUAL, b"==": EQUAL, b"->": IMPLIES, b"<->": IMPLIES, b"+": PLUS, b"-": MINUS,
}  # fmt: skip
INFINITY_SPELLINGS = [
    bytes(letters)
    for word in (b"inf", b"infinity")
    for letters in product(*zip(word, word.upper(), strict=True))
]
CHUNK_BYTES = 2**17  # small enough for the temporary arrays to stay in the CPU cache
CHUNK_END = re.compile(rb"[^\s+-]\s")  # never between a sign and its operand

NUMBER_PATTERN = rb"(?:\d++\.?+\d*+|\.\d++)(?:[eE][-+]?+\d++)?+"
NAME_START = rb"[^\x00-\x20\x7f\d.,/:<>=*^\[\]+-]"
NAME_CHARACTER = rb"[^\x00-\x20\x7f:<>=*^\[\]+-]"
SUBSCRIPT_CHARACTER = rb"[^\x00-\x20\x7f:\[\]]"
SUBSCRIPT = rb"\[(?:%b++|\[%b*+\])*+\]" % (SUBSCRIPT_CHARACTER, SUBSCRIPT_CHARACTER)


class Syntax(NamedTuple):
    """The lexical rules of one kind of section."""

    name: re.Pattern[bytes]
    name_list: re.Pattern[bytes]
    token: re.Pattern[bytes]


def create_syntax(name_tail: bytes) -> Syntax:
    name = NAME_START + name_tail
    return Syntax(
        name=re.compile(name),
        name_list=re.compile(rb"(?:%b )*+" % name),
        token=re.compile(rb"%b|%b|<?->|[<>=]=|=[<>]|\S" % (name, NUMBER_PATTERN)),
    )


# Where no operator can follow a name, it may contain more characters, as in `my-var`.
EXPRESSION_SYNTAX = create_syntax(rb"(?:%b++|%b)*+" % (NAME_CHARACTER, SUBSCRIPT))
BOUNDS_SYNTAX = create_syntax(rb"[^\x00-\x20\x7f:<>=]*+")
DECLARATION_SYNTAX = create_syntax(rb"[^\x00-\x20\x7f:]*+")


@dataclass(frozen=True, kw_only=True)
class Tokens:
    """A sequence of tokens. The first three arrays have one entry per token."""

    kinds: Kinds
    values: Values  # the token's sign, times its value if it is a number
    line_numbers: Indices
    variables: Indices  # one per VARIABLE token: its index in the tokenizer's names
    labels: list[str]  # one per LABEL token

    def find_kinds(self, *kinds: int) -> NDArray[np.intp]:
        """Return the indices of the tokens, signed or not, that have one of `kinds`."""
        return np.flatnonzero(has_kind(self.kinds, *kinds))

    def insert_boundaries(self, indices: NDArray[np.intp]) -> Tokens:
        return replace(
            self,
            kinds=np.insert(self.kinds, indices, BOUNDARY),
            values=np.insert(self.values, indices, 1),
            line_numbers=np.insert(self.line_numbers, indices, self.line_numbers[indices]),
        )

    def create_error(self, index: Any, reason: str) -> InputError:
        return create_line_error(reason, int(self.line_numbers[index]))

    def reject_any(self, indices: NDArray[Any], reason: str) -> None:
        """Raise InputError at the first of the token `indices`, if there is one."""
        if len(indices):
            raise self.create_error(indices[0], reason)


def has_kind(kinds: Kinds, *accepted: int) -> NDArray[np.bool_]:
    unsigned = kinds | LOWERCASE_BIT
    matches = unsigned == accepted[0]
    for kind in accepted[1:]:
        matches |= unsigned == kind
    return matches


def join_sections(sections: Iterable[Section]) -> bytes:
    """Return the bodies between boundary symbols, padded so that they keep their line numbers."""
    parts = []
    line_number = 1
    for section in sections:
        parts += [b"\n" * (section.first_line_number - line_number), BOUNDARY_SYMBOL, section.body]
        line_number = section.first_line_number + count_line_breaks(section.body)
    return b" ".join([*parts, BOUNDARY_SYMBOL])


def concatenate_tokens(parts: list[Tokens]) -> Tokens:
    return Tokens(
        kinds=np.concatenate([part.kinds for part in parts]),
        values=np.concatenate([part.values for part in parts]),
        line_numbers=np.concatenate([part.line_numbers for part in parts]),
        variables=np.concatenate([part.variables for part in parts]),
        labels=[label for part in parts for label in part.labels],
    )


def split_chunks(body: bytes) -> Iterator[bytes]:
    start = 0
    while start < len(body):
        match = CHUNK_END.search(body, start + CHUNK_BYTES)
        end = match.end() if match else len(body)
        yield body[start:end]
        start = end


def is_digit(codes: Kinds) -> NDArray[np.bool_]:
    return (codes >= ord("0")) & (codes <= ord("9"))


class Tokenizer:
    """Tokenizes the sections of one file, and numbers the variable names as they occur.

    A name from an earlier section is never split, whatever characters it contains.
    """

    def __init__(self, text_length: int) -> None:
        self.cache = WordCache(text_length)
        self.names: list[str] = []
        # Maps a name to its index, and a symbol to the negative of its kind.
        self.codes = {symbol: -kind for symbol, kind in SYMBOLS.items()}
        self.codes.update(dict.fromkeys(INFINITY_SPELLINGS, -INFINITY))

    def tokenize_sections(self, sections: Iterable[Section], syntax: Syntax) -> Tokens:
        """Return the tokens of `sections`, with a BOUNDARY before each and one at the end."""
        parts = []
        line_number = 1
        for chunk in split_chunks(join_sections(sections)):
            try:
                tokens = self.tokenize_words(chunk, line_number, syntax)
            except ValueError:
                spaced_chunk = self.separate_tokens(chunk, syntax)
                tokens = self.tokenize_words(spaced_chunk, line_number, syntax)
            parts.append(tokens)
            line_number += count_line_breaks(chunk)
        return concatenate_tokens(parts)

    def separate_tokens(self, chunk: bytes, syntax: Syntax) -> bytes:
        """Return `chunk` with whitespace between all tokens, and the same line breaks."""
        words = chunk.replace(b"\n", b" \0 ").split()
        replacements = {b"\0": b"\n"}
        for word in filterfalse(self.codes.__contains__, set(words) - {b"\0"}):
            label, colon, rest = word.rpartition(b":")
            tokens = [rest] if rest in self.codes else syntax.token.findall(rest)
            replacements[word] = b" ".join([label + colon, *tokens])
        return b" ".join(map(replacements.get, words, words, strict=True))

    def tokenize_words(self, chunk: bytes, line_number: int, syntax: Syntax) -> Tokens:
        """Return the tokens of `chunk`. Raises ValueError unless each word is one token."""
        words = Words.from_bytes(chunk)
        line_numbers = line_number + words.count_line_breaks()
        first = words.text[words.starts]
        second = words.text[words.starts + 1]
        is_single = words.ends - words.starts == 1
        has_sign = (first == PLUS) | (first == MINUS)
        is_sign = has_sign & is_single
        is_label = (words.text[words.ends - 1] == ord(":")) & ~is_single
        is_number = is_digit(first) | ((first == ord(".")) & is_digit(second))
        is_number |= has_sign & (is_digit(second) | (second == ord(".")))
        is_number &= ~is_label
        labels = np.flatnonzero(is_label)
        numbers = np.flatnonzero(is_number)
        others = np.flatnonzero(~(is_label | is_number | is_sign))

        values = np.ones(len(first))
        values[numbers] = words.select_words(numbers).parse_numbers()
        other_words = words.select_words(others)
        codes, misses = self.cache.get_values(other_words)
        if len(misses):
            missed_words = other_words.select_words(misses)
            codes[misses] = self.get_codes(missed_words, line_numbers[others[misses]], syntax)
            self.cache.store_values(missed_words, codes[misses])

        kinds = first  # already right for the signs
        kinds[labels] = LABEL
        kinds[numbers] = NUMBER & ~(has_sign[numbers] * LOWERCASE_BIT)
        kinds[others] = np.where(codes >= 0, VARIABLE, -codes)
        is_infinity = kinds == INFINITY
        values[is_infinity] = np.inf
        kinds[is_infinity] = NUMBER
        tokens = Tokens(
            kinds=kinds,
            values=values,
            line_numbers=line_numbers,
            variables=codes[codes >= 0],
            labels=words.select_words(labels).join_words().decode().split(": ")[:-1],
        )
        return merge_signs(tokens, is_sign)

    def get_codes(self, words: Words, line_numbers: Indices, syntax: Syntax) -> Indices:
        """Return the code of each name or symbol in `words`, after registering the new names."""
        word_list = words.join_words().split()
        lookups = map(self.codes.get, word_list, repeat(-UNKNOWN))
        codes = np.fromiter(lookups, np.int32, len(word_list))
        is_new = codes == -UNKNOWN
        if not is_new.any():
            return codes
        new_words = list(compress(word_list, is_new.tolist()))
        new_codes = dict(zip(dict.fromkeys(new_words), count(len(self.names))))
        name_list = b" ".join([*new_codes, b""])
        if not syntax.name_list.fullmatch(name_list):
            index = next(i for i, word in enumerate(new_words) if not syntax.name.fullmatch(word))
            raise create_line_error(
                f"unexpected {quote_value(new_words[index].decode())}. A number has a decimal "
                "point and no separators, and a name starts with a letter",
                int(line_numbers[is_new][index]),
            )
        self.codes.update(new_codes)
        self.names += name_list.decode().split(" ")[:-1]
        codes[is_new] = list(map(new_codes.__getitem__, new_words))
        return codes

    def create_syntax_error(self, tokens: Tokens, index: int, hint: str) -> InputError:
        """Return the error for the token at `index`, which the grammar does not allow."""
        kind = int(tokens.kinds[index] | LOWERCASE_BIT)
        if kind == IMPLIES:
            reason = "indicator constraints are not supported; write them as linear constraints"
            return tokens.create_error(index, reason)
        if kind == BOUNDARY:
            return tokens.create_error(index - 1, f"the statement is incomplete. {hint}")
        rank = np.count_nonzero(has_kind(tokens.kinds[:index], kind))
        if kind == VARIABLE:
            text = self.names[tokens.variables[rank]]
        elif kind == LABEL:
            text = f"{tokens.labels[rank]}:"
        elif kind == NUMBER:
            text = f"{tokens.values[index]:.15g}"
        else:
            text = next(symbol.decode() for symbol, other in SYMBOLS.items() if other == kind)
        return tokens.create_error(index, f"unexpected {quote_value(text)}. {hint}")


def merge_signs(tokens: Tokens, is_sign: NDArray[np.bool_]) -> Tokens:
    """Remove each run of signs, and apply it to the token after it."""
    if not is_sign.any():
        return tokens
    signs = np.flatnonzero(is_sign)
    has_operand = np.r_[has_kind(tokens.kinds, NUMBER, VARIABLE, OPEN, PLUS, MINUS)[1:], False]
    tokens.reject_any(signs[~has_operand[signs]], "a sign is not followed by a term")
    kept = np.flatnonzero(~is_sign)
    parities = np.logical_xor.accumulate(tokens.kinds == MINUS)[kept]
    is_negative = np.diff(parities, prepend=False)
    is_signed = np.r_[False, is_sign][kept]
    values = tokens.values[kept]
    return replace(
        tokens,
        kinds=tokens.kinds[kept] & ~(is_signed * LOWERCASE_BIT),
        values=np.where(is_negative, -values, values),
        line_numbers=tokens.line_numbers[kept],
    )
