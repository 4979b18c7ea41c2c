"""Kosko's bidirectional associative memory."""

import warnings
from dataclasses import replace
from threading import Event
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hopsolve.common.errors import InputError
from hopsolve.common.validation import check_choice
from hopsolve.memory.couplings import MAX_MATRIX_NEURONS, Couplings
from hopsolve.memory.encodings import PatternStore, Shape, to_number_array, validate_shape
from hopsolve.memory.outcomes import CapacityWarning, PairRecall, require_stored_patterns
from hopsolve.memory.schedules import validate_schedule
from hopsolve.memory.spins import SpinNetwork


class BAM:
    """Two layers x and y of ±1 neurons, with W = Σ xᵀy, E = −x W yᵀ and sgn(0) = +1.

    It runs as one Hopfield network with no weights inside a layer, updated layer by layer.

    Args:
        n: The neuron count or the shape of layer x.
        m: The neuron count or the shape of layer y.

    Attributes:
        n: The neuron count of layer x.
        m: The neuron count of layer y.
        unstable: The indices of the stored pairs that are not fixed points.
    """

    def __init__(self, n: int | Shape, m: int | Shape) -> None:
        self.unstable: tuple[int, ...] = ()
        self._x_store = PatternStore.create_empty(validate_shape(n, "n"))
        self._y_store = PatternStore.create_empty(validate_shape(m, "m"))
        self.n = self._x_store.encoding.width
        self.m = self._y_store.encoding.width
        self._network: SpinNetwork | None = None

    @property
    def weights(self) -> NDArray[np.int64]:
        """The n × m matrix W, computed on each access."""
        if self.n * self.m > MAX_MATRIX_NEURONS**2:
            raise InputError(f"the weight matrix is limited to {MAX_MATRIX_NEURONS**2:,} entries")
        return (self._x_store.spins.T.astype(float) @ self._y_store.spins).astype(np.int64)

    def store(self, x: Any, y: ArrayLike | None = None, *, warn: bool = True) -> Self:
        """Add pairs of patterns to the memory.

        Args:
            x: A pattern or a batch for layer x, or a list of (x, y) pairs if `y` is None.
            y: The matching pattern or batch for layer y.
            warn: Whether to issue a CapacityWarning if a stored pair is not stable.

        Returns:
            This memory.

        Raises:
            InputError: A pattern has the wrong shape or values, or the batch sizes differ.
        """
        if y is None:
            try:
                x, y = zip(*x, strict=True)
            except TypeError, ValueError:
                raise InputError("is missing, and x is not a list of (x, y) pairs", "y") from None
        x_store = self._x_store.add_patterns(x, "x")
        y_store = self._y_store.add_patterns(y, "y")
        if len(x_store.spins) != len(y_store.spins):
            x_count, y_count = (
                len(store.spins) - len(self._x_store.spins) for store in (x_store, y_store)
            )
            raise InputError(f"holds {y_count:,} patterns, but x holds {x_count:,}", "y")
        padded_x = np.pad(x_store.spins, ((0, 0), (0, self.m)))
        padded_y = np.pad(y_store.spins, ((0, 0), (self.n, 0)))
        couplings = Couplings(np.vstack([padded_x, padded_y]), np.vstack([padded_y, padded_x]))
        self._x_store = x_store
        self._y_store = y_store
        self._network = SpinNetwork(couplings, np.zeros(couplings.size))
        self.unstable = self._network.find_unstable(padded_x + padded_y)
        if self.unstable and warn:
            warnings.warn(CapacityWarning(self.unstable), stacklevel=2)
        return self

    def recall(
        self,
        probes: ArrayLike,
        side: str = "x",
        *,
        max_steps: int | None = None,
        threads: int | None = None,
        cancel: Event | None = None,
    ) -> PairRecall:
        """Recall the pairs that match probes of one layer.

        A step updates the opposite layer, then the probed one.

        Args:
            probes: A probe or a batch. Among ±1 values, 0 means unknown.
            side: The layer that receives the probes, "x" or "y".
            max_steps: The step limit; by default 1,000.
            threads: The thread count; by default one per core.
            cancel: An event that stops the work when it is set.

        Returns:
            The final states of both layers.

        Raises:
            InputError: An argument is invalid, or the memory is empty.
            Cancelled: `cancel` was set.
        """
        check_choice("side", side, ("x", "y"))
        size = self.n + self.m
        is_x_probe = side == "x"
        order = np.roll(np.arange(size), self.m if is_x_probe else 0)
        schedule = validate_schedule(
            size, order=order, max_steps=max_steps, threads=threads, cancel=cancel
        )
        array = to_number_array(probes, "probes")
        encoding = (self._x_store if is_x_probe else self._y_store).encoding
        spins = encoding.to_spins(array, "probes", is_probe=True)
        states = np.pad(spins, ((0, 0), (0, self.m) if is_x_probe else (self.n, 0)))
        result = replace(
            require_stored_patterns(self._network).run_dynamics(states, schedule),
            unstable=self.unstable,
        )
        x = self._x_store.encoding.to_states(states[:, : self.n])
        y = self._y_store.encoding.to_states(states[:, self.n :])
        if array.shape == encoding.shape:
            result = result.remove_batch_axis()
            x = x[0]
            y = y[0]
        return PairRecall(**vars(replace(result, state=y if is_x_probe else x)), x=x, y=y)
