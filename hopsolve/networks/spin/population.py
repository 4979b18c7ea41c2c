"""A set of good states that stay apart from each other."""

import numpy as np
from numpy.typing import NDArray

from hopsolve.jit.types import Keys
from hopsolve.networks.spin.annealer import Batch
from hopsolve.networks.spin.graph import SpinGraph, State

WORD_BITS = 64


class Population:
    """Up to `capacity` states of `graph`, as packed bits.

    Attributes:
        costs: (capacity,); inf where there is no member yet.
        is_symmetric: Whether a state and its complement have the same cost, and so count as one.
    """

    def __init__(self, graph: SpinGraph, capacity: int) -> None:
        self.size = graph.size
        self.is_symmetric = not graph.couplings.fields.any()
        self.words = np.zeros((capacity, -(-graph.size // WORD_BITS)), np.uint64)
        self.costs = np.full(capacity, np.inf)

    @property
    def members(self) -> NDArray[np.intp]:
        return np.flatnonzero(self.costs < np.inf)

    def pack_state(self, state: State) -> Keys:
        words = np.zeros(self.words.shape[1], np.uint64)
        packed = np.packbits(state)
        words.view(np.uint8)[: len(packed)] = packed
        return words

    def get_state(self, member: int) -> State:
        return np.unpackbits(self.words[member].view(np.uint8), count=self.size)

    def insert_state(self, state: State, cost: float, radius: float) -> None:
        """Replace the nearest member if it is within `radius` flips, and else the worst one.

        A member with a lower cost than `cost` stays.
        """
        words = self.pack_state(state)
        distances = np.bitwise_count(self.words ^ words).sum(axis=1, dtype=np.int64)
        if self.is_symmetric:
            distances = np.minimum(distances, self.size - distances)
        distances[self.costs == np.inf] = self.size + 1
        nearest = distances.argmin()
        member = nearest if distances[nearest] <= radius else self.costs.argmax()
        if cost <= self.costs[member]:
            self.words[member] = words
            self.costs[member] = cost

    def insert_batch(self, batch: Batch, radius: float) -> None:
        for index in batch.costs.argsort(kind="stable").tolist():
            if batch.costs[index] > self.costs.max():
                break
            self.insert_state(batch.get_state(index), batch.costs[index], radius)

    def average_pairs(self, pairs: NDArray[np.intp]) -> NDArray[np.int8]:
        """Return (pairs, neurons): the spin where both members of a pair agree, and else 0."""
        words = self.words[pairs].view(np.uint8)
        states = np.unpackbits(words, axis=2, count=self.size).view(np.int8)
        first, second = states[:, 0], states[:, 1]
        if self.is_symmetric:
            second ^= 2 * np.count_nonzero(first != second, axis=1, keepdims=True) > self.size
        return first + second - np.int8(1)
