"""Ask the operating system which user is at the other end of a loopback connection."""

import os
import struct
import sys
from collections.abc import Iterator
from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address, ip_address
from pathlib import Path
from urllib.parse import unquote

import psutil

SERVER_USER = "anonymous"  # also the owner of jobs stored before users were told apart
LOCAL_USER_PREFIX = "local user "  # a token's name has no space, so it cannot collide
SOCKET_TABLES = (Path("/proc/net/tcp"), Path("/proc/net/tcp6"))
ESTABLISHED = "01"  # a closed socket no longer shows its owner
LOOKUP_ATTEMPTS = 3  # a table that changes while it is read can omit a row

Endpoint = tuple[IPv4Address | IPv6Address, int]


def identify_peer(peer: str, server_port: int) -> str | None:
    """Return a name for the user behind a gRPC peer string, or None if it is unknown."""
    host, _, port = unquote(peer).partition(":")[2].rpartition(":")
    client = make_endpoint(host.strip("[]"), int(port))
    if sys.platform == "linux":
        user_id = find_socket_owner(client, server_port)
        if user_id is None:
            return None
        return SERVER_USER if user_id == os.geteuid() else f"{LOCAL_USER_PREFIX}{user_id}"
    return SERVER_USER if is_own_socket(client, server_port) else None


def make_endpoint(host: str | bytes, port: int) -> Endpoint:
    address = ip_address(host)
    return getattr(address, "ipv4_mapped", None) or address, port


def find_socket_owner(client: Endpoint, server_port: int) -> int | None:
    """Return the user id of the client's socket, from Linux's socket tables."""
    for _ in range(LOOKUP_ATTEMPTS):
        if user_ids := set(iterate_socket_owners(client, server_port)):
            return user_ids.pop() if len(user_ids) == 1 else None
    return None


def iterate_socket_owners(client: Endpoint, server_port: int) -> Iterator[int]:
    for table in SOCKET_TABLES:
        with suppress(FileNotFoundError):  # IPv6 may be disabled
            for line in table.read_text().splitlines()[1:]:
                _, local, remote, state, _, _, _, user_id, *_ = line.split()
                is_to_server = state == ESTABLISHED and remote.endswith(f":{server_port:04X}")
                if is_to_server and parse_table_endpoint(local) == client:
                    yield int(user_id)


def parse_table_endpoint(text: str) -> Endpoint:
    """Parse HEX_ADDRESS:HEX_PORT. The address is printed as 32-bit words in host byte order."""
    host, port = text.split(":")
    words = [int(host[start : start + 8], 16) for start in range(0, len(host), 8)]
    return make_endpoint(struct.pack(f"={len(words)}I", *words), int(port, 16))


def is_own_socket(client: Endpoint, server_port: int) -> bool:
    """Return whether a process of this user holds the client's socket. Needs no privileges."""
    username = psutil.Process().username()
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            sockets = process.net_connections("tcp") if process.username() == username else []
            for socket in sockets:
                is_to_server = socket.raddr and socket.raddr[1] == server_port
                if is_to_server and socket.laddr and make_endpoint(*socket.laddr) == client:
                    return True
    return False
