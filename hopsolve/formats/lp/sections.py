"""Split the text of an LP file into its sections."""

import re
from enum import Enum
from typing import NamedTuple

import numpy as np

from hopsolve.common.errors import InputError, quote_value
from hopsolve.problems.base import Sense


class SectionKind(Enum):
    """Each value is the pattern of the section's keywords."""

    OBJECTIVE = r"(?:min|max)(?:imi[sz]e|imum)?"
    CONSTRAINTS = r"(?:subject[ \t]+to|such[ \t]+that|st\.?|s\.t\.?)(?::(?=\s))?"
    LAZY_CONSTRAINTS = r"lazy[ \t]+constraints(?:[ \t]+[123](?=[ \t\r]*+\n))?"
    USER_CUTS = r"user[ \t]+cuts"
    UNSUPPORTED = (
        r"sos[12]?|semi(?:s|-continuous)?|pwlobj|scenario|gen(?:eral)?[ \t]*constr(?:aint)?s?"
    )
    BOUNDS = r"bounds?"
    BINARIES = r"bin(?:ary|aries)?"
    GENERALS = r"gen(?:erals?)?|integers?"


class Section(NamedTuple):
    kind: SectionKind
    body: bytes  # UTF-8, without comments
    first_line_number: int


ENCODING_DECLARATION = re.compile(rb"\\ ?ENCODING=([\w.-]{1,40})", re.IGNORECASE)
COMMENT = re.compile(r"\\[^\n]*")
UNICODE_SPACES = "\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}\N{IDEOGRAPHIC SPACE}"
SPACE_BEFORE_COLON = re.compile(rb"(?<=\S)[ \t]++:")
OBJECTIVE_KEYWORD = re.compile(
    rf"\s*+({SectionKind.OBJECTIVE.value})(?::|(?!\S))([ \t]+multi-objectives)?".encode(),
    re.IGNORECASE,
)
KEYWORDS = "|".join(
    f"(?P<{kind.name}>{kind.value})" for kind in SectionKind if kind is not SectionKind.OBJECTIVE
)
# The first lookahead only saves time. A word before an operator is a variable, as in `bin + x`.
KEYWORD = rf"(?=[bgilpsu])(?:{KEYWORDS})(?!\S)(?![ \t]*+(?:[<>=*^]|[-+]\s))"
KEYWORD_AT_LINE_START = re.compile(rf"\n[ \t]*+{KEYWORD}".encode(), re.IGNORECASE)
KEYWORD_ANYWHERE = re.compile(rf"\s{KEYWORD}".encode(), re.IGNORECASE)


def create_line_error(reason: str, line_number: int) -> InputError:
    return InputError(reason, location=f"line {line_number}")


def count_line_breaks(data: bytes) -> int:
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n")))  # faster than count()


def get_declared_encoding(data: bytes) -> str | None:
    r"""Return the encoding that the first line names, as in CPLEX's `\ENCODING=ISO-8859-1`."""
    declaration = ENCODING_DECLARATION.match(data)
    return declaration[1].decode() if declaration else None


def normalize_text(text: str) -> bytes:
    """Return `text` as UTF-8, without comments and with each label's colon attached to it."""
    text = COMMENT.sub("", text)
    for space in UNICODE_SPACES:
        text = text.replace(space, " ")
    try:
        data = text.encode()
    except UnicodeEncodeError as error:  # a byte that decoding with "surrogateescape" preserved
        raise create_line_error(
            "a byte is invalid in the file's encoding. Save the file as UTF-8, or give "
            "--encoding, such as cp1252",
            text.count("\n", 0, error.start) + 1,
        ) from None
    if (index := data.find(b"\0")) >= 0:
        raise create_line_error("there is a NUL character", data.count(b"\n", 0, index) + 1)
    if b" :" in data or b"\t:" in data:
        data = SPACE_BEFORE_COLON.sub(b":", data)
    return data.rstrip()


def split_sections(text: str) -> tuple[Sense, list[Section]]:
    """Return the objective's sense and the non-empty sections."""
    data = normalize_text(text)
    opening = OBJECTIVE_KEYWORD.match(data)
    if not opening:
        raise create_line_error(
            "there is no objective. An LP file starts with Minimize or Maximize",
            data.count(b"\n", 0, len(data) - len(data.lstrip())) + 1,
        )
    start = opening.end()
    line_number = data.count(b"\n", 0, start) + 1
    if opening[2]:
        raise create_line_error("multiple objectives are not supported; combine them", line_number)
    if data[-4:].lstrip().lower() != b"end":
        raise create_line_error(
            "the last line is not End. Is the file cut short?", data.count(b"\n") + 1
        )
    end = len(data) - len(b"end")

    keywords = list(KEYWORD_AT_LINE_START.finditer(data, start, end))
    keywords = keywords or list(KEYWORD_ANYWHERE.finditer(data, start, end))  # a one-line model
    sections = []
    kind = SectionKind.OBJECTIVE
    keyword_text = opening[1]
    for keyword in [*keywords, None]:
        stop = keyword.start() if keyword else end
        body = data[start:stop]
        if body and not body.isspace():
            if kind is SectionKind.UNSUPPORTED:
                raise create_line_error(
                    f"{quote_value(keyword_text.decode())} sections are not supported; write "
                    "their content as linear constraints on binary variables",
                    line_number,
                )
            sections.append(Section(kind, body, line_number))
        if keyword:
            line_number += count_line_breaks(body) + count_line_breaks(keyword[0])
            start = keyword.end()
            kind = SectionKind[str(keyword.lastgroup)]
            keyword_text = keyword[kind.name]
    return "maximize" if opening[1].lower().startswith(b"max") else "minimize", sections
