"""The clients' exceptions, and their translation from gRPC errors."""

from typing import Any, Self

from grpc import RpcError, StatusCode

from hopsolve.common.addresses import RETRY_TRAILER
from hopsolve.common.errors import HopsolveError, InputError
from hopsolve_client.connection import Connection

MESSAGE_TEMPLATES = {
    StatusCode.UNAVAILABLE: "no connection {tls} TLS. Is hopsolve-server running there? ({})",
    StatusCode.UNAUTHENTICATED: "{}. Set HOPSOLVE_TOKEN to one that the server knows",
}


class ServerError(HopsolveError):
    """The server was unreachable, or the call failed.

    Attributes:
        code: The gRPC status code.
        retry_seconds: The delay that a busy server requested before a retry, or None.
    """

    def __init__(self, message: str, code: StatusCode, retry_seconds: float | None = None) -> None:
        super().__init__(message)
        self.code = code
        self.retry_seconds = retry_seconds

    def __reduce__(self) -> tuple[type[Self], tuple[str, StatusCode], dict[str, Any]]:
        return type(self), (str(self), self.code), vars(self)


class JobError(HopsolveError):
    """The awaited job failed, or was cancelled before it had a result."""


def get_requested_delay(error: RpcError) -> float | None:
    """Return the seconds in the server's retry trailer, if it sent one."""
    trailers: Any = error.trailing_metadata() or ()
    milliseconds = dict(iter(trailers)).get(RETRY_TRAILER, "")
    return int(milliseconds) / 1000 if milliseconds.isdecimal() else None


def translate_error(error: RpcError, connection: Connection) -> InputError | ServerError:
    code = error.code()
    details = error.details() or ""
    if code == StatusCode.INVALID_ARGUMENT:
        field_path, _, reason = details.partition(": ")
        return InputError(reason, field_path.removeprefix("options."))
    template = MESSAGE_TEMPLATES.get(code, "{}")
    message = template.format(details, tls="with" if connection.tls else "without")
    return ServerError(f"{connection.address}: {message}", code, get_requested_delay(error))
