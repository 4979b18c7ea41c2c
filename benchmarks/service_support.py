"""A real server on loopback for the service's benchmarks, and the problems that they send."""

import math
import os
import subprocess
import sysconfig
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from scipy.sparse import coo_array, dia_array

import hopsolve as hs


@contextmanager
def launch_server(data_dir: str, *flags: object) -> Iterator[subprocess.Popen[str]]:
    program = os.path.join(sysconfig.get_path("scripts"), "hopsolve-server")
    command = [program, "--listen", "127.0.0.1:0", "--data-dir", data_dir, *map(str, flags)]
    with (
        open(os.path.join(data_dir, "log.jsonl"), "a") as log,
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log, text=True) as server,
    ):
        try:
            yield server
        finally:
            server.terminate()


def read_address(server: subprocess.Popen[str]) -> str:
    """Wait until the server is ready, and return its address."""
    assert server.stdout
    return server.stdout.readline().split()[-1]


@contextmanager
def start_temporary_server(*flags: object) -> Iterator[tuple[subprocess.Popen[str], str]]:
    with tempfile.TemporaryDirectory() as directory, launch_server(directory, *flags) as server:
        yield server, read_address(server)


def make_random_tsp(size: int, seed: int = 0) -> hs.TSP:
    return hs.TSP.from_points(np.random.default_rng(seed).random((size, 2)))


def make_sparse_matrix(size: int, terms: int) -> Any:
    rng = np.random.default_rng(0)
    return coo_array((rng.normal(size=terms), rng.integers(size, size=(2, terms))), (size, size))


def make_named_problem(case: str) -> hs.Problem:
    """Return a random problem, from a name like tsp:1000, qubo:1000, lattice:900 or qap:100."""
    kind, _, size_text = case.partition(":")
    size = int(size_text)
    if kind == "qap":
        return hs.QAP(*np.random.default_rng(0).random((2, size, size)))
    if kind == "lattice":
        offsets = [1, math.isqrt(size)]
        couplings = np.random.default_rng(0).normal(size=(2, size))
        return hs.Ising(None, dia_array((couplings, offsets), (size, size)))
    return make_random_tsp(size) if kind == "tsp" else hs.QUBO(make_sparse_matrix(size, 5 * size))
