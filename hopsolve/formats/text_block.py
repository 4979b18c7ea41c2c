"""Parse the numbers in a block of text, and name the line of an invalid one."""

import re
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hopsolve.common.errors import InputError, quote_value
from hopsolve.formats.source import Source

COMMENT = r"(?m)^[^\S\n]*[#%].*"
NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", re.ASCII)
DETACHED_SIGN = re.compile(r"[+-](?![\w.])")  # numpy would join it to the next number


@dataclass(frozen=True)
class TextBlock:
    text: str
    first_line: int

    def create_error(self, reason: str, token_index: int | None = None) -> InputError:
        """Return an error at the first line, or at the line of the token `token_index`."""
        line_number = self.first_line
        if token_index is not None:
            token = next(islice(re.finditer(r"\S+", self.text), token_index, None))
            line_number += self.text.count("\n", 0, token.start())
        return InputError(reason, location=f"line {line_number}")

    def parse_numbers(self, *, allow_infinity: bool = False) -> NDArray[Any]:
        """Return every token: as int64 if all are written as integers, else as float64."""
        text = self.text.strip()
        if not DETACHED_SIGN.search(text):
            with suppress(ValueError):
                if not any(character in text for character in ".eEnN"):
                    integers = np.fromstring(text, np.int64, sep=" ")
                    if np.abs(integers).max(initial=0) < 2**63 - 1:  # larger ones were clipped
                        return integers
                values = np.fromstring(text, np.float64, sep=" ")
                if (np.isfinite(values) | (allow_infinity & (values == np.inf))).all():
                    return values
        for index, match in enumerate(re.finditer(r"\S+", text)):
            token = match[0]
            if allow_infinity and token.lower().removeprefix("+") in ("inf", "infinity"):
                continue
            if not NUMBER.fullmatch(token) or np.isinf(float(token)):
                reason = f"{quote_value(token)} is not a finite number"
                if "," in token:
                    reason += ". Write decimals with a point, and spaces between numbers"
                raise self.create_error(reason, index)
        raise self.create_error("expected ASCII spaces, tabs or line breaks between numbers")


def split_header(source: Source) -> tuple[TextBlock, TextBlock]:
    """Return a file's first line and the rest, without the comment lines that start with # or %."""
    text = source.decode_text(comment=COMMENT).replace("\N{NO-BREAK SPACE}", " ")
    if "#" in text or "%" in text:
        text = re.sub(COMMENT, "", text)
    content = text.lstrip()
    if not content:
        raise InputError("the file is empty")
    line_number = 1 + text.count("\n", 0, len(text) - len(content))
    header, _, body = content.partition("\n")
    return TextBlock(header, line_number), TextBlock(body, line_number + 1)


def get_truncation_hint(actual_count: int, expected_count: int) -> str:
    return ". Is the file cut short?" if actual_count < expected_count else ""
