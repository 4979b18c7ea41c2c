"""Look up the best known objective of a public benchmark instance."""

import tomllib
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

from hopsolve.benchmarking.fingerprint import compute_fingerprint, extract_content
from hopsolve.problems.base import Problem


@dataclass(frozen=True, kw_only=True)
class BestKnownEntry:
    """One instance of best_known.toml, with either a `fingerprint` or a `header`."""

    value: float
    size: int
    fingerprint: str | None = None
    header: str | None = None  # as in ProblemContent


@cache
def load_best_known_entries() -> dict[str, BestKnownEntry]:
    """Return the shipped entries of all libraries, by instance name."""
    text = (files("hopsolve.benchmarking") / "best_known.toml").read_text(encoding="utf-8")
    return {
        name: BestKnownEntry(**fields)
        for library in tomllib.loads(text).values()
        for name, fields in library.items()
    }


def find_best_known(problem: Problem, name: str) -> float | None:
    """Return the best known objective of `problem`, whose file has the stem `name`, or None.

    An entry with a fingerprint matches by content under any name. An entry without one requires
    the same name, size and header.
    """
    entries = {
        entry_name: entry
        for entry_name, entry in load_best_known_entries().items()
        if entry.size == problem.size
    }
    if not entries:
        return None
    fingerprint = compute_fingerprint(problem)
    for entry in entries.values():
        if entry.fingerprint == fingerprint:
            return entry.value
    if name in entries and entries[name].header == extract_content(problem).header:
        return entries[name].value
    return None
