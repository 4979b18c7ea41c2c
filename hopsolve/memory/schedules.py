"""The validated options of a discrete recall."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from threading import Event
from typing import TypedDict

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hopsolve.common.arrays import to_index_array
from hopsolve.common.errors import InputError
from hopsolve.common.system import MAX_THREADS, get_cpu_count
from hopsolve.common.validation import check_choice, check_count

MAX_STEPS = 10**6
DEFAULT_STEPS = 1000


class RemoteOptions(TypedDict, total=False):
    mode: str
    order: str | ArrayLike | None
    max_steps: int | None
    seed: int | None
    threads: int | None


class RecallOptions(RemoteOptions, total=False):
    cancel: Event | None


@dataclass(frozen=True)
class Schedule:
    """The update order and the limits. With a seed, each step has a new random order."""

    synchronous: bool
    order: NDArray[np.uint32]
    seed: int | None
    max_steps: int
    threads: int
    cancel: Event | None

    def generate_orders(self, spin_count: int, step_count: int) -> Iterator[NDArray[np.uint32]]:
        """Yield the spin orders of the next `step_count` steps; one row if all are equal."""
        rng = None if self.seed is None else np.random.default_rng(self.seed)
        while True:
            orders = self.order[None]
            if rng:
                orders = rng.permuted(orders.repeat(step_count, axis=0), axis=1)
            if spin_count > len(self.order):  # a complex neuron's two spins follow each other
                orders = np.stack([2 * orders, 2 * orders + 1], axis=2).reshape(-1, spin_count)
            yield orders


def validate_schedule(
    neuron_count: int,
    mode: str = "async",
    order: str | ArrayLike | None = None,
    max_steps: int | None = None,
    seed: int | None = None,
    threads: int | None = None,
    cancel: Event | None = None,
) -> Schedule:
    check_choice("mode", mode, ("async", "sync"))
    check_count("max_steps", max_steps, maximum=MAX_STEPS)
    check_count("seed", seed, minimum=0, maximum=2**63 - 1)
    check_count("threads", threads, maximum=MAX_THREADS)
    if mode == "sync" and order is not None:
        raise InputError("applies only to the mode async", "order")
    indices = np.arange(neuron_count)
    if isinstance(order, str):
        check_choice("order", order, ("sequential", "random"))
    elif order is not None:
        permutation = to_index_array(order, "order", neuron_count)
        if permutation.ndim != 1 or not np.array_equal(np.sort(permutation), indices):
            raise InputError(f"must list each neuron from 0 to {neuron_count - 1} once", "order")
        indices = permutation
    if not (isinstance(order, str) and order == "random"):
        seed = None
    elif seed is None:
        seed = int.from_bytes(os.urandom(4))
    return Schedule(
        synchronous=mode == "sync",
        order=indices.astype(np.uint32),
        seed=seed,
        max_steps=int(max_steps or DEFAULT_STEPS),
        threads=int(threads or get_cpu_count()),
        cancel=cancel,
    )
