"""Properties of the host."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path, PurePosixPath

MAX_THREADS = 256


def get_cpu_count() -> int:
    """Return the CPUs that this process may use, under its affinity mask and its CPU quota."""
    return min(os.process_cpu_count() or 1, read_cpu_quota(Path("/")), MAX_THREADS)


@cache
def read_cpu_quota(root: Path) -> int:
    """Return the tightest cgroup quota in CPUs, rounded up, or MAX_THREADS if there is none."""
    cpu_counts = [MAX_THREADS]
    for directory in iterate_cgroups(root):
        # cgroup v2 has one file and v1 has two. No quota is "max" in v2 and -1 in v1.
        for names in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):
            with suppress(OSError, ValueError):
                text = " ".join((directory / name).read_text() for name in names)
                quota, period = map(int, text.split())
                if quota > 0:
                    cpu_counts.append(math.ceil(quota / period))
    return min(cpu_counts)


def iterate_cgroups(root: Path) -> Iterator[Path]:
    """Yield the directories of this process's CPU cgroup and of its ancestors."""
    try:
        lines = (root / "proc/self/cgroup").read_text().splitlines()
    except OSError:
        return
    for line in lines:
        _, controllers, name = line.split(":", 2)
        if not controllers or "cpu" in controllers.split(","):
            group = PurePosixPath(name.lstrip("/"))
            for ancestor in (group, *group.parents):
                yield root / "sys/fs/cgroup" / controllers / ancestor
