"""The settings of a connection: the address, TLS and the token."""

import os
import ssl
from collections.abc import Callable
from typing import Any, TypedDict

import grpc

from hopsolve.common.addresses import check_token, is_loopback, read_credentials, split_address
from hopsolve.common.errors import InputError
from hopsolve.common.validation import check_choice, check_number
from hopsolve.core.options import MAX_SECONDS
from hopsolve.v1.codec.fields import MAX_MESSAGE_BYTES

DEFAULT_ADDRESS = "127.0.0.1:50051"
CHANNEL_OPTIONS = (
    ("grpc.max_receive_message_length", MAX_MESSAGE_BYTES),
    ("grpc.keepalive_time_ms", 30_000),  # a long solve can be silent for minutes
    ("grpc.http2.max_pings_without_data", 0),
    ("grpc.max_reconnect_backoff_ms", 2_000),  # so that a restarted server is soon noticed
)
BOOLEAN_WORDS = {"1": True, "true": True, "0": False, "false": False}


class ConnectionOptions(TypedDict, total=False):
    """The clients' keyword arguments; see `Client`."""

    token: str | None
    ca_file: str | os.PathLike[str] | None
    tls: bool | None
    retry_seconds: float


class Connection:
    """The validated arguments of a client, with their defaults from the environment."""

    def __init__(
        self,
        address: str,
        token: str | None = None,
        ca_file: str | os.PathLike[str] | None = None,
        tls: bool | None = None,
        retry_seconds: float = 120,
    ) -> None:
        self.address = address
        self.retry_seconds = retry_seconds
        self.is_closed = False
        self.is_local = is_loopback(split_address(address, "server")[0])
        check_number("retry_seconds", retry_seconds, minimum=0, maximum=MAX_SECONDS)
        if token is None:
            authorization = read_variable("HOPSOLVE_TOKEN", build_authorization)
        else:
            authorization = build_authorization(token, "token")
        self.metadata = (("authorization", authorization),) if authorization else ()
        if tls is None:
            tls = read_variable("HOPSOLVE_TLS", parse_boolean)
        self.certificates = (
            read_certificates(ca_file, "ca_file")
            if ca_file
            else read_variable("HOPSOLVE_CA_FILE", read_certificates)
        )
        if tls is None:
            tls = bool(self.certificates or (authorization and not self.is_local))
        self.tls = tls

    def open_channel(self, api: Any) -> Any:
        """Return a channel of `grpc` or of `grpc.aio`."""
        # A proxy named in the environment would take loopback traffic, and its token, elsewhere.
        options = (*CHANNEL_OPTIONS, ("grpc.enable_http_proxy", int(not self.is_local)))
        if not self.tls:
            return api.insecure_channel(self.address, options)
        return api.secure_channel(
            self.address, grpc.ssl_channel_credentials(self.certificates), options
        )


def read_variable[Setting](name: str, parse: Callable[[str, str], Setting]) -> Setting | None:
    try:
        return parse(text, name) if (text := os.environ.get(name, "").strip()) else None
    except InputError as error:  # with a parameter, the command line would show it as a flag
        raise InputError(str(error)) from None


def build_authorization(token: str, parameter: str) -> str | None:
    if not token:
        return None
    check_token(token, parameter)
    return f"Bearer {token}"


def parse_boolean(word: str, parameter: str) -> bool:
    check_choice(parameter, word.lower(), BOOLEAN_WORDS)
    return BOOLEAN_WORDS[word.lower()]


def read_certificates(path: str | os.PathLike[str], parameter: str) -> bytes:
    certificates = read_credentials(path, parameter)
    try:  # gRPC would only say that it cannot connect
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(path)
    except ssl.SSLError:
        raise InputError(f"{path} holds no PEM certificate", parameter) from None
    return certificates
