"""Instances, oracles and real processes for the tests. The oracles share no code with hopsolve."""

import csv
import math
import os
import subprocess
import sysconfig
import time
from contextlib import contextmanager
from itertools import pairwise, permutations
from pathlib import Path

import numpy as np
import pytest

import hopsolve as hs

ROOT = Path(__file__).parent.parent
EXAMPLE = ROOT / "examples" / "islands.tsp"
DATA = ROOT.parent / "shared" / "data"
needs_data = pytest.mark.skipif(not DATA.is_dir(), reason="TSPLIB is not in ../shared/data")

# The ten cities of Hopfield and Tank (1985).
TEN_CITIES = [
    (0.4, 0.4439), (0.2439, 0.1463), (0.1707, 0.2293), (0.2293, 0.761), (0.5171, 0.9414),
    (0.8732, 0.6536), (0.6878, 0.5219), (0.8488, 0.3609), (0.6683, 0.2536), (0.6195, 0.2634),
]  # fmt: skip
TEN_CITIES_OPTIMUM = 2.690671


def read_tsplib(name):
    return hs.read(DATA / "tsplib" / f"{name}.tsp")


def get_optimum(name):
    with (DATA / "best_known.csv").open() as file:
        return next(int(row["best"]) for row in csv.DictReader(file) if row["name"] == name)


def make_random_tsp(size, seed=0, **route):
    return hs.TSP.from_points(np.random.default_rng(seed).random((size, 2)), **route)


def compute_tour_length(
    matrix,
    tour,
    *,
    start=None,
    end=None,
    open=False,
    fixed_edges=(),
    forbidden_edges=(),
    directed=False,
):
    """The length of a tour under a route's conditions, or inf if it breaks one."""
    open = open or end not in (None, start)
    if open and (start not in (None, tour[0]) or end not in (None, tour[-1])):
        return math.inf
    legs = list(pairwise(tour if open or len(tour) == 1 else [*tour, tour[0]]))
    used = {*legs} if directed else {*legs, *((b, a) for a, b in legs)}
    if not used.issuperset(fixed_edges) or used.intersection(forbidden_edges):
        return math.inf
    return sum(matrix[a][b] for a, b in legs)


def enumerate_best_length(matrix, **route):
    return min(
        compute_tour_length(matrix, tour, **route) for tour in permutations(range(len(matrix)))
    )


def solve_held_karp(matrix):
    """The optimum by dynamic programming over subsets."""
    matrix, rest = np.asarray(matrix, float), len(matrix) - 1
    best = np.full((1 << rest, rest), np.inf)
    best[1 << np.arange(rest), np.arange(rest)] = matrix[-1, :-1]
    for subset in range(1, 1 << rest):
        onward = (best[subset, :, None] + matrix[:-1, :-1]).min(axis=0)
        new = np.flatnonzero(subset >> np.arange(rest) & 1 == 0)
        best[subset | 1 << new, new] = onward[new]
    return (best[-1] + matrix[:-1, -1]).min()


def strip_timings(result):
    """A Result's fields without its timings."""
    fields = result.to_dict() if isinstance(result, hs.Result) else dict(result)
    fields["trace"] = [objective for _, objective in fields["trace"]]
    return {name: value for name, value in fields.items() if name != "seconds"}


def build_command(name, *arguments):
    return [os.path.join(sysconfig.get_path("scripts"), name), *map(str, arguments)]


def run_cli(*arguments, **options):
    return subprocess.run(
        build_command("hopsolve", *arguments), capture_output=True, text=True, **options
    )


@contextmanager
def run_server(*arguments):
    """A real server on a free port: its process and its address."""
    start = build_command("hopsolve-server", "--listen", "127.0.0.1:0", *arguments)
    with subprocess.Popen(start, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process, process.stdout.readline().split()[-1]
        finally:
            process.terminate()


def wait_until(condition, seconds=60):
    """Wait until the condition gives something true, and return that."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return value
