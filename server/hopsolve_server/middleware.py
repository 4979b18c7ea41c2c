"""What every call passes through: authentication, status mapping, logging and metrics."""

import asyncio
import time
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable
from contextlib import aclosing, asynccontextmanager
from dataclasses import dataclass
from typing import Any

import grpc
from google.protobuf.message import Message
from grpc import StatusCode

from hopsolve.common.addresses import RETRY_TRAILER
from hopsolve.common.errors import InputError
from hopsolve_server import telemetry
from hopsolve_server.auth import Tokens
from hopsolve_server.errors import StatusError, parse_request

MAX_DETAILS_LENGTH = 600  # escaped, a longer text could exceed a client's limit on trailers
MAX_CONTROL_REQUEST_BYTES = 2**16  # of a request without a problem

Context = grpc.aio.ServicerContext[Any, Any]


@dataclass(frozen=True)
class Request:
    caller: str  # the token's name
    peer: str
    payload: bytes
    log_fields: dict[str, object]

    def parse_payload[M: Message](self, message_class: type[M]) -> M:
        """Parse a request that holds no problem. Only workers parse those that do."""
        if len(self.payload) > MAX_CONTROL_REQUEST_BYTES:
            raise InputError(f"must be at most {MAX_CONTROL_REQUEST_BYTES:,} bytes", "request")
        message = parse_request(message_class, self.payload)
        if id := getattr(message, "id", None):
            self.log_fields["job"] = id[:64]
        return message


class Middleware:
    """Methods are served as if their requests were streams, which looks the same on the wire,
    so that the token is checked before a large message is received.
    """

    def __init__(self, tokens: Tokens) -> None:
        self.tokens = tokens

    def wrap_unary(self, method: str, handler: Callable[[Request], Awaitable[bytes]]) -> Any:
        async def handle_call(_: object, context: Context) -> bytes:
            async with self.handle_request(method, context) as request:
                return await handler(request)

        return grpc.stream_unary_rpc_method_handler(handle_call)

    def wrap_stream(self, method: str, handler: Callable[[Request], AsyncGenerator[bytes]]) -> Any:
        async def handle_call(_: object, context: Context) -> None:
            async with (
                self.handle_request(method, context) as request,
                aclosing(handler(request)) as responses,
            ):
                async for response in responses:
                    try:
                        await context.write(response)
                    except grpc.aio.BaseError:  # the client disconnected during the write
                        raise asyncio.CancelledError from None

        return grpc.stream_stream_rpc_method_handler(handle_call)

    @asynccontextmanager
    async def handle_request(self, method: str, context: Context) -> AsyncIterator[Request]:
        start_time = time.perf_counter()
        code = StatusCode.OK
        log_fields: dict[str, object] = {"peer": context.peer()}
        try:
            headers = dict(context.invocation_metadata() or ())
            caller = self.tokens.authenticate_caller(str(headers.get("authorization", "")))
            log_fields["caller"] = caller
            payload = await context.read()
            if not isinstance(payload, bytes):
                raise InputError("is missing, or larger than --max-message-mib", "request")
            log_fields["bytes"] = len(payload)
            yield Request(
                caller=caller, peer=context.peer(), payload=payload, log_fields=log_fields
            )
        except asyncio.CancelledError:
            expired = (remaining := context.time_remaining()) is not None and remaining < 0.01
            code = StatusCode.DEADLINE_EXCEEDED if expired else StatusCode.CANCELLED
            raise
        except Exception as error:
            status_error = to_status_error(error)
            code = status_error.code
            details = str(status_error)[:MAX_DETAILS_LENGTH]
            log_fields["error"] = details
            delay = status_error.retry_seconds
            trailers = () if delay is None else ((RETRY_TRAILER, str(round(delay * 1000))),)
            await context.abort(code, details, trailers)
        finally:
            seconds = time.perf_counter() - start_time
            # Deferred, so that the response is sent first.
            asyncio.get_running_loop().call_soon(
                telemetry.record_request, method, code.name, seconds, log_fields
            )


def to_status_error(error: Exception) -> StatusError:
    if isinstance(error, StatusError):
        return error
    if isinstance(error, InputError):
        return StatusError(StatusCode.INVALID_ARGUMENT, str(error))
    telemetry.logger.error("call failed", exc_info=error)
    return StatusError(StatusCode.INTERNAL, f"the call failed with {type(error).__name__}")
