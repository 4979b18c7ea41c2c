"""The server's settings. `main.py` holds the flags and their defaults."""

import os
import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from hopsolve.common.errors import InputError, quote_value
from hopsolve.common.validation import check_choice
from hopsolve.core.network_settings import NETWORKS

MIB = 2**20
RECALL = "recall"


@dataclass(frozen=True)
class Limits:
    """A worker's limits, cluster and device. It receives them as JSON."""

    max_seconds: float
    max_memory_mib: int
    max_size: dict[str, int]  # by kind, network, kind/network, or RECALL
    cluster: str | None = None
    concurrent_solves: int = 1
    device: str = "cpu"
    gpu_lock_path: str = ""  # the file that a worker locks while it solves on the GPU


@dataclass(frozen=True, kw_only=True)
class Settings:
    listen: str
    data_dir: Path
    workers: int
    max_queue: int
    max_jobs: int
    max_message_mib: int
    min_free_mib: int
    retention_days: float
    drain_seconds: float
    tls_cert: Path | None
    tls_key: Path | None
    token_file: Path | None
    insecure: bool
    metrics: str | None
    limits: Limits


def parse_size_limits(entries: list[str]) -> dict[str, int]:
    pairs = [(kind, name) for name, network in NETWORKS.items() for kind in network.problem_kinds]
    names = [*dict(pairs), *NETWORKS, *map("/".join, pairs), RECALL]
    sizes = {}
    for entry in ",".join(entries).split(",") if entries else ():
        name, _, size = entry.partition("=")
        if not (size.isdecimal() and len(size) <= 18):
            raise InputError(f"must be like tsp=100000, not {quote_value(entry)}", "--max-size")
        check_choice("--max-size", name, names)
        sizes[name] = int(size)
    return sizes


def get_memory_mib() -> int:
    """Return the machine's memory, or a container's limit."""
    if sys.platform == "win32":  # which has no sysconf, so this sets no limit
        return sys.maxsize
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    with suppress(OSError, ValueError):  # there is no such file, or it says "max"
        memory = min(memory, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return memory // MIB
