"""The errors that hopsolve raises on purpose."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self

MAX_QUOTED_LENGTH = 60


class HopsolveError(Exception):
    """Base class of every error whose message is meant for the user."""


class InputError(HopsolveError, ValueError):
    """A file, array or option is invalid.

    Attributes:
        reason: The cause and, where there is one, the fix.
        parameter: The keyword of the invalid argument, or None. Each interface spells it in its
            own way: as a keyword, a flag or a proto path.
        location: The position in the input, such as "line 14" or "stops.csv, line 14", or None.
    """

    def __init__(
        self, reason: str, parameter: str | None = None, *, location: str | None = None
    ) -> None:
        self.reason = reason
        self.parameter = parameter
        self.location = location
        super().__init__(self.format_message(parameter))

    def format_message(self, parameter_name: str | None) -> str:
        """Return the message with the parameter spelled as `parameter_name`."""
        return ": ".join(filter(None, (self.location, parameter_name, self.reason)))

    def __reduce__(self) -> tuple[type[Self], tuple[str], dict[str, Any]]:
        return type(self), (self.reason,), vars(self) | {"args": self.args}


@contextmanager
def add_location_to_errors(location: str) -> Iterator[None]:
    """Give `location` to any InputError that has none."""
    try:
        yield
    except InputError as error:
        raise InputError(
            error.reason, error.parameter, location=error.location or location
        ) from None


def quote_value(value: object) -> str:
    """Return a user's value, escaped and short enough for a one-line message."""
    text = repr(value)
    return text if len(text) <= MAX_QUOTED_LENGTH else f"{text[: MAX_QUOTED_LENGTH - 3]}..."
