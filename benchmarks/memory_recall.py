"""Time recall beside the Hopfield packages on PyPI, and check that the answers are the same.

Usage: pip install hopfieldkit hopfieldnetwork; python benchmarks/memory_recall.py [N M PROBES]
"""

import sys
import time
from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hopsolve.memory import DiscreteHopfield

Array = NDArray[Any]
NOISE = 0.15
CASES = [(120, 6, 1), (120, 6, 1000), *((1024, m, 1000) for m in (20, 50, 100)), (4096, 30, 50)]


def create_hopfieldkit(patterns: Array) -> Callable[[Array], Array]:
    network = import_module("hopfieldkit").HopfieldNetwork(patterns.shape[1]).fit(patterns)
    network.weights = compute_hebbian_weights(
        patterns, float
    )  # unscaled, or rounding would decide its ties
    return lambda probes: np.array([network.recall(x, order="sequential") for x in probes])


def create_hopfieldnetwork(patterns: Array) -> Callable[[Array], Array]:
    network = import_module("hopfieldnetwork").HopfieldNetwork(patterns.shape[1])
    network.w = compute_hebbian_weights(patterns, float)

    def recall(probe: Array) -> Array:
        network.set_initial_neurons_state(probe)
        network.update_neurons(0, "sync", run_max=True)
        return network.S

    return lambda probes: np.array([recall(probe) for probe in probes])


def create_batched_numpy(patterns: Array) -> Callable[[Array], Array]:
    """No package: synchronous steps on the whole batch, in float32 BLAS, with no energies."""
    weights = compute_hebbian_weights(patterns, np.float32)

    def recall(probes: Array) -> Array:
        states = probes.astype(np.float32)
        previous = np.zeros_like(states)
        active = np.arange(len(states))
        while len(active):
            old = states[active]
            new = np.copysign(np.float32(1), old @ weights + np.float32(0.5))
            is_running = (new != old).any(axis=1) & (new != previous[active]).any(axis=1)
            states[active] = new
            previous[active] = old
            active = active[is_running]
        return states

    return recall


def compute_hebbian_weights(patterns: Array, dtype: type) -> Array:
    weights: Array = patterns.T.astype(dtype) @ patterns.astype(dtype)
    np.fill_diagonal(weights, 0)
    return weights


def measure_min_time(call: Callable[[], Any]) -> tuple[float, Any]:
    """Return the minimum time of repeated calls over half a second, and the result."""
    times: list[float] = []
    while sum(times) < 0.5:
        start = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - start)
    return min(times), result


def compare_recall(size: int, pattern_count: int, probe_count: int) -> None:
    rng = np.random.default_rng(size + pattern_count)
    patterns = rng.choice([-1, 1], (pattern_count, size))
    probes = patterns[rng.integers(pattern_count, size=probe_count)]
    probes = np.where(rng.random(probes.shape) < NOISE, -probes, probes)
    memory = DiscreteHopfield(size).store(patterns, warn=False)
    memory.recall(probes[0])
    for mode, peers in (
        ("async", [create_hopfieldkit]),
        ("sync", [create_hopfieldnetwork, create_batched_numpy]),
    ):
        own_seconds, result = measure_min_time(partial(memory.recall, probes, mode))
        for peer in peers:
            peer_seconds, states = measure_min_time(partial(peer(patterns), probes))
            is_equal = (states == result.state).all(axis=1) | (result.cycle > 0)
            peer_name = peer.__name__.removeprefix("create_")
            print(
                f"N={size} M={pattern_count} probes={probe_count} {mode}: "
                f"{own_seconds * 1e3:.3f} ms; {peer_name} {peer_seconds * 1e3:.3f} ms, "
                f"{peer_seconds / own_seconds:.1f}x; {is_equal.sum()} same, "
                f"of which {np.count_nonzero(result.cycle)} cycle and are not compared"
            )


if __name__ == "__main__":
    for case in [tuple(map(int, sys.argv[1:]))] if sys.argv[1:] else CASES:
        compare_recall(*case)
