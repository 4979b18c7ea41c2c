"""What a parser receives: a file's bytes, and the options of `hopsolve.read`."""

import io
import json
import math
import os
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

from hopsolve.common.atomic_io import FilePath
from hopsolve.common.errors import InputError, quote_value
from hopsolve.common.validation import check_choice, check_count
from hopsolve.formats.spreadsheet.cells import DECIMAL_MARKS
from hopsolve.problems.headings import ROLE_SPELLINGS, STROKE_ROLES
from hopsolve.problems.metrics import VECTOR_METRICS

Columns = Mapping[str, str | int]  # for each role, a heading or a 1-based column number

UNDECODED_BYTE = re.compile("[\udc80-\udcff]")  # as the surrogateescape handler represents it


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """The keywords of `hopsolve.read`, which documents them."""

    format: str | None = None
    encoding: str | None = None
    columns: Columns = field(default_factory=dict)
    matrix: bool = False
    missing: float | str | None = None
    decimal: str | None = None
    sheet: str | None = None
    skip: Collection[int] = ()
    cost: str | int | None = None
    distances: FilePath | None = None
    distances_sheet: str | None = None
    metric: str | None = None
    reversible: bool = True
    prize_column: str | int | None = None

    def __post_init__(self) -> None:
        for role in self.columns:
            check_choice("columns", role, (*ROLE_SPELLINGS, *STROKE_ROLES))
        if self.columns.keys() & STROKE_ROLES and (
            self.distances is not None or self.columns.keys() - {"name", *STROKE_ROLES}
        ):
            raise InputError("x1, y1, x2 and y2 are for strokes, not for stops", "columns")
        if self.metric is not None:
            check_choice("metric", self.metric, VECTOR_METRICS)
            if self.matrix or self.cost is not None or self.distances is not None:
                raise InputError("applies to coordinates, not to a table of distances", "metric")
        if not self.reversible and self.distances is not None:
            raise InputError("applies to strokes, not to a table of distances", "no_reversible")
        if self.columns.keys() & {"lat", "lon"} and self.columns.keys() & {"x", "y", "z"}:
            raise InputError("give lat and lon, or x and y, but not both", "columns")
        if not isinstance(self.distances, str | os.PathLike | None):
            raise InputError(f"must be a path, not a {type(self.distances).__name__}", "distances")
        if self.distances is None and self.distances_sheet is not None:
            raise InputError("applies only with a table of distances", "distances_sheet")
        if self.columns and self.distances is None and (self.matrix or self.cost is not None):
            raise InputError("a distance matrix has no columns to name", "columns")
        if not isinstance(self.missing, Real | str | None):
            raise InputError(
                f"must be a number or text, not {quote_value(self.missing)}", "missing"
            )
        for row_number in self.skip:
            check_count("skip", row_number, maximum=2**31)
        if self.decimal is not None:
            check_choice("decimal", self.decimal, DECIMAL_MARKS)

    @property
    def missing_number(self) -> float | None:
        """`missing`, if it is a number other than NaN."""
        try:
            number = math.nan if self.missing is None else float(self.missing)
        except ValueError:
            return None
        return None if math.isnan(number) else number

    @property
    def missing_text(self) -> str | None:
        """`missing` as the text of a cell, if it is no number."""
        if self.missing is None or self.missing_number is not None:
            return None
        return str(self.missing).strip()

    def list_specified(self) -> list[str]:
        """Return the names of the format-specific options that are set."""
        names = [name for name in ("columns", "matrix", "decimal", "sheet") if getattr(self, name)]
        if len(self.skip):
            names.append("skip")
        return names + [name for name in ("missing", "cost") if getattr(self, name) is not None]


@dataclass(frozen=True)
class Source:
    data: bytes
    name: str = ""  # the file's stem, which names a problem unless its format has a name field
    options: ReadOptions = field(default_factory=ReadOptions)

    def decode_text(self, *, comment: str | None = None, encoding: str | None = None) -> str:
        """Return the text, with universal newlines and no byte-order mark.

        Args:
            comment: A pattern for the comments of this format, which alone may hold invalid bytes.
            encoding: The encoding that the file declares. `options.encoding` overrides it.
        """
        encoding = self.options.encoding or encoding
        reason = (
            f"this is not {encoding or 'UTF-8'} text. Save it as UTF-8, or give --encoding, such "
            "as cp1252 or utf-16."
        )
        try:
            stream = io.TextIOWrapper(io.BytesIO(self.data), encoding or "utf-8", "surrogateescape")
            text = stream.read().removeprefix("\N{BYTE ORDER MARK}")
        except LookupError:
            raise InputError(
                f"{quote_value(encoding)} is not a text encoding", "--encoding"
            ) from None
        except UnicodeError:
            raise InputError(reason) from None
        if not text.isascii() and UNDECODED_BYTE.search(text):
            content = re.sub(comment, "", text) if comment else text
            if match := UNDECODED_BYTE.search(content):
                raise InputError(reason, location=locate_offset(content, match.start()))
        if (offset := text.find("\0")) >= 0:
            raise InputError(
                f"there is a NUL character, so {reason}", location=locate_offset(text, offset)
            )
        if not text or text.isspace():
            raise InputError("the file is empty")
        return text

    def decode_json(self) -> Any:
        text = self.decode_text()
        try:
            return json.loads(text)
        except json.JSONDecodeError as error:
            raise InputError(
                f"this is not JSON: {error.msg}", location=f"line {error.lineno}"
            ) from None
        except ValueError, RecursionError:
            raise InputError("the JSON is nested too deeply, or has too long a number") from None


def locate_offset(text: str, offset: int) -> str:
    return f"line {text.count('\n', 0, offset) + 1}"


def describe_sentinel(value: float) -> str:
    """Return the end of a message about a distance that may mark a missing edge."""
    return (
        f"is {value:.15g}, which may mark a missing edge. Give --missing {value:.15g} if it does, "
        "or --missing inf if it is a distance"
    )
