"""Range and type checks for scalar parameters."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

from hopsolve.common.errors import InputError, quote_value


def check_number(
    parameter: str,
    value: Any,
    *,
    above: float = -math.inf,
    minimum: float = -math.inf,
    maximum: float,
) -> None:
    """Raise InputError unless `value` is None or a finite number in range."""
    if value is None:
        return
    is_numeric = isinstance(value, Real) and not isinstance(value, bool)
    if not (is_numeric and abs(value) < math.inf):
        raise InputError(f"must be a finite number, not {quote_value(value)}", parameter)
    if value <= above:
        raise InputError(f"must be greater than {above:g}, not {value}", parameter)
    if value < minimum:
        raise InputError(f"must be at least {minimum:g}, not {value}", parameter)
    if value > maximum:
        raise InputError(f"must be at most {maximum:g}, not {value}", parameter)


def check_count(parameter: str, value: object, *, minimum: int = 1, maximum: int) -> None:
    """Raise InputError unless `value` is None or an integer in range."""
    if value is None:
        return
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise InputError(f"must be an integer, not {quote_value(value)}", parameter)
    if not minimum <= int(value) <= maximum:
        raise InputError(f"must be from {minimum:,} to {maximum:,}, not {value}", parameter)


def check_choice(parameter: str, value: object, choices: Collection[str]) -> None:
    """Raise InputError unless `value` is one of `choices`."""
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{quote_value(value)} is not one of {', '.join(choices)}", parameter)
