"""A process that compiles some of the edge network's kernels into the cache, on a second core.

For a full tour, the solve's own process compiles the anneal, and the worker the other kernels. With
prizes, the worker compiles that anneal, whose functions the solve's own anneal shares.
The solve never waits for the worker: it compiles whatever it does not find in the cache.
"""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from threading import Event

import numpy as np

from hopsolve.common.processes import build_worker_command
from hopsolve.common.system import get_cpu_count
from hopsolve.core.context import SolveContext
from hopsolve.core.options import Options, resolve_options
from hopsolve.jit.decorators import call_on_first_compile
from hopsolve.problems.circuit import Circuit
from hopsolve.problems.tsp import TSP
lazy from hopsolve.networks.edge.crossover import warm_up_crossover
lazy from hopsolve.networks.edge.small_search import SmallTourSearch, compile_anneal

ANNEAL_FLAG = "--anneal"


@contextmanager
def compile_in_parallel(*, has_prizes: bool) -> Iterator[None]:
    """Start the worker at the block's first cache miss, and kill it when the block ends."""

    def start_worker() -> None:
        if get_cpu_count() == 1:
            return
        null = subprocess.DEVNULL
        with suppress(OSError):  # which only costs time
            command = build_worker_command(__name__) + [ANNEAL_FLAG] * has_prizes
            worker = subprocess.Popen(command, stdin=null, stdout=null, stderr=null)
            stack.enter_context(worker)
            stack.callback(worker.kill)

    with ExitStack() as stack, call_on_first_compile(start_worker):
        yield


def main() -> None:
    if ANNEAL_FLAG in sys.argv:
        compile_anneal()
        return
    problem = TSP.from_points(np.random.default_rng(0).random((12, 2)))
    options = resolve_options(Options(seed=0, threads=1), problem)
    search = SmallTourSearch(Circuit(problem), SolveContext(options, Event(), problem.size))
    search.polish_tour()
    warm_up_crossover(search.graph.distances, problem.size)
    # No anneal has run, and the cached frame may name the nodes of a larger, earlier tour.
    search.workspace.anneal.frames.ends[:] = 0
    search.record_restart(has_converged=False)
    # Last, as the other process has by now cached the functions that it shares with the anneal.
    search.improve_bound(1)


if __name__ == "__main__":
    main()
