"""Addresses, tokens and credential files, for the server and its clients."""

import os
import re
from ipaddress import ip_address
from pathlib import Path

from hopsolve.common.errors import InputError, quote_value

RETRY_TRAILER = "grpc-retry-pushback-ms"  # the name that gRPC's own retry policies honour


def split_address(address: str, parameter: str) -> tuple[str, int]:
    # gRPC itself would take a missing port as 443 and wrap one that is too large.
    host, _, port = address.rpartition(":")
    if not (host and "/" not in host and port.isdecimal() and len(port) <= 5 and int(port) < 2**16):
        raise InputError(
            f"{quote_value(address)} is not HOST:PORT, such as 127.0.0.1:50051", parameter
        )
    return host, int(port)


def is_loopback(host: str) -> bool:
    """Return whether `host` is certainly loopback. Names are not resolved, as DNS can change."""
    try:
        return ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def check_token(token: str, parameter: str) -> None:
    """Reject a token that is too short or invalid in a header. The error never quotes it."""
    if not re.fullmatch(r"[!-~]{16,1024}", token):
        raise InputError(
            "a token is 16 to 1,024 printable ASCII characters, with no spaces", parameter
        )


def read_credentials(path: str | os.PathLike[str], parameter: str) -> bytes:
    try:
        return Path(path).read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}", parameter) from None
