"""Parse the text of flag values. Invalid numbers stay text, for the library to reject."""

import csv
from collections.abc import Iterable

from hopsolve.common.errors import InputError, quote_value


def parse_assignments(texts: Iterable[str], parameter: str) -> dict[str, str]:
    """Parse NAME=VALUE texts."""
    assignments = {}
    for text in texts:
        name, separator, value = text.rpartition("=")
        if not separator:
            raise InputError(f"{quote_value(text)} is not NAME=VALUE", parameter)
        assignments[name.strip()] = value.strip()
    return assignments


def split_commas(text: str) -> list[str]:
    """Split at the commas that are outside double quotes."""
    return next(csv.reader([" ".join(text.splitlines())], skipinitialspace=True), [])


def parse_float(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text


def parse_integer(text: str) -> int | str:
    return int(text) if text.isdecimal() and len(text) < 20 else text
