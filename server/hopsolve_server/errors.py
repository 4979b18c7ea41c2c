"""Errors that end a call with a gRPC status."""

from google.protobuf.message import DecodeError, Message
from grpc import StatusCode

from hopsolve.common.errors import HopsolveError, InputError

MAX_DESCRIPTION_LENGTH = 300
SHUTDOWN_MESSAGE = "the server is shutting down"


class StatusError(HopsolveError):
    """Ends a call with the status `code`. `retry_seconds` says when a retry may succeed."""

    def __init__(self, code: StatusCode, message: str, retry_seconds: float | None = None) -> None:
        super().__init__(message)
        self.code = code
        self.retry_seconds = retry_seconds


class StorageError(StatusError):
    """The disk is full or cannot be written. Nothing was changed, and a retry may succeed."""

    def __init__(self, cause: str) -> None:
        message = f"the server's disk is full or cannot be written ({cause})"
        super().__init__(StatusCode.RESOURCE_EXHAUSTED, message)


class CorruptionError(StatusError):
    """Stored data cannot be read. A retry cannot succeed."""

    def __init__(self, cause: str) -> None:
        super().__init__(StatusCode.DATA_LOSS, f"the job store is damaged ({cause})")


def parse_request[M: Message](message_class: type[M], payload: bytes) -> M:
    try:
        return message_class.FromString(payload)
    except DecodeError:
        raise InputError("is not a valid protobuf message of its type", "request") from None


def describe_error(error: Exception) -> str:
    """Return a message for the client, as valid UTF-8. An unexpected error gets its type."""
    description = str(error)
    if not isinstance(error, HopsolveError):
        description = f"unexpected {type(error).__name__}: {description[:MAX_DESCRIPTION_LENGTH]}"
    return description.encode(errors="replace").decode()
