import os

import pytest

from hopsolve.common import system


@pytest.mark.parametrize(
    ("membership", "files", "expected"),
    [
        ("0::/", {"cpu.max": "150000 100000"}, 2),
        ("0::/", {"cpu.max": "max 100000"}, system.MAX_THREADS),
        ("0::/pod/app", {"pod/cpu.max": "300000 100000", "pod/app/cpu.max": "800000 100000"}, 3),
        (
            "4:cpu,cpuacct:/docker/1f\n3:memory:/docker/1f",
            {"cpu,cpuacct/cpu.cfs_quota_us": "50000", "cpu,cpuacct/cpu.cfs_period_us": "100000"},
            1,
        ),
        (
            "1:cpu:/",
            {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"},
            system.MAX_THREADS,
        ),
    ],
)
def test_cpu_quota(tmp_path, membership, files, expected):
    contents = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (contents | {"proc/self/cgroup": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert system.read_cpu_quota(tmp_path) == expected


def test_a_host_without_cgroups_has_no_quota(tmp_path):
    assert system.read_cpu_quota(tmp_path) == system.MAX_THREADS


def test_the_quota_limits_the_cpu_count(monkeypatch):
    monkeypatch.setattr(os, "process_cpu_count", lambda: 64)
    monkeypatch.setattr(system, "read_cpu_quota", lambda root: 3)
    assert system.get_cpu_count() == 3
