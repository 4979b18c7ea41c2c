"""Hopfield memories with two or four states per neuron."""

import math
import warnings
from dataclasses import replace
from threading import Event
from typing import Any, ClassVar, Self, Unpack

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hopsolve.common.errors import InputError
from hopsolve.common.validation import check_choice
from hopsolve.memory.encodings import (
    Form,
    PatternStore,
    Shape,
    Spins,
    get_pattern_shape,
    to_neuron_values,
    to_number_array,
    validate_shape,
)
from hopsolve.memory.outcomes import CapacityWarning, Recall, require_stored_patterns
from hopsolve.memory.rules import RULES
from hopsolve.memory.schedules import RecallOptions, validate_schedule
from hopsolve.memory.spins import SpinNetwork


class DiscreteHopfield:
    """Neurons of ±1, with E = −½ xᵀWx + θᵀx, a zero diagonal and sgn(0) = +1.

    Args:
        n: The neuron count, or the shape of a state, such as an image's.
        rule: The learning rule: "hebbian", "projection", "storkey" or "perceptron".
        thresholds: θ, as a scalar or one value per neuron.

    Attributes:
        n: The neuron count.
        shape: The shape of a state.
        rule: The name of the learning rule.
        rules: The names of the available learning rules.
        unstable: The indices of the stored patterns that are not fixed points.

    Raises:
        InputError: An argument is invalid.
    """

    form: ClassVar[Form] = "signed"
    rules: ClassVar[tuple[str, ...]] = tuple(RULES)

    def __init__(self, n: int | Shape, rule: str = "hebbian", *, thresholds: ArrayLike = 0) -> None:
        check_choice("rule", rule, self.rules)
        self.shape = validate_shape(n, "n")
        self.rule = rule
        self.n = math.prod(self.shape)
        self.unstable: tuple[int, ...] = ()
        self._store = PatternStore.create_empty(self.shape, self.form)
        self._thresholds = to_neuron_values(thresholds, self.shape, "thresholds")
        self._network: SpinNetwork | None = None

    @property
    def patterns(self) -> NDArray[Any]:
        """The stored patterns, as a batch."""
        return self._store.patterns

    @property
    def weights(self) -> NDArray[Any]:
        """A copy of W. Hebbian and perceptron weights are unscaled integers."""
        return require_stored_patterns(self._network).couplings.copy_weights()

    def store(self, patterns: ArrayLike, *, warn: bool = True, cancel: Event | None = None) -> Self:
        """Add patterns, and recompute the weights from all stored patterns.

        Args:
            patterns: A pattern or a batch, of −1 and 1 or of 0 and 1; ±1±1j in a complex memory.
            warn: Whether to issue a CapacityWarning if a stored pattern is not stable.
            cancel: An event that stops the work when it is set.

        Returns:
            This memory.

        Raises:
            InputError: `patterns` has the wrong shape or values.
            Cancelled: `cancel` was set. The memory is unchanged.
        """
        store = self._store.add_patterns(patterns, "patterns")
        network = SpinNetwork(
            RULES[self.rule](self._get_training_spins(store.spins), cancel), self._thresholds
        )
        self._store = store
        self._network = network
        self.unstable = network.find_unstable(store.spins)
        if self.unstable and warn:
            warnings.warn(CapacityWarning(self.unstable), stacklevel=2)
        return self

    def recall(
        self,
        probes: ArrayLike,
        mode: str = "async",
        order: str | ArrayLike | None = None,
        *,
        max_steps: int | None = None,
        seed: int | None = None,
        threads: int | None = None,
        cancel: Event | None = None,
    ) -> Recall:
        """Update each probe until it reaches a fixed point or a cycle.

        Args:
            probes: A probe or a batch. Among ±1 values, 0 means unknown.
            mode: "async" to update the neurons one at a time, or "sync" to update them together.
            order: The order of asynchronous updates: "sequential" (the default), "random" or a
                permutation of the neuron indices.
            max_steps: The step limit; by default 1,000. A step updates each neuron once.
            seed: The seed of a random order.
            threads: The thread count; by default one per core.
            cancel: An event that stops the work when it is set.

        Returns:
            The final states, and the energy after each step.

        Raises:
            InputError: An argument is invalid, or the memory is empty.
            Cancelled: `cancel` was set.
        """
        schedule = validate_schedule(self.n, mode, order, max_steps, seed, threads, cancel)
        array = to_number_array(probes, "probes")
        encoding = self._store.encoding
        result = require_stored_patterns(self._network).run_dynamics(
            encoding.to_spins(array, "probes", is_probe=True), schedule
        )
        result = replace(result, state=encoding.to_states(result.state), unstable=self.unstable)
        return result.remove_batch_axis() if array.shape == self.shape else result

    def energy(self, states: ArrayLike) -> Any:
        """Return E as a float for one state, or as an array for a batch.

        Args:
            states: States, encoded as probes are.

        Raises:
            InputError: `states` is invalid, or the memory is empty.
        """
        array = to_number_array(states, "states")
        spins = self._store.encoding.to_spins(array, "states", is_probe=True)
        energy = require_stored_patterns(self._network).compute_energy(spins)
        return energy.item() if array.shape == self.shape else energy

    def _get_training_spins(self, patterns: Spins) -> Spins:
        return patterns


class ComplexHopfield(DiscreteHopfield):
    """Neurons of ±1±i, with J = Σ |μ⟩⟨μ|, a zero diagonal and E = −½ ⟨x|J|x⟩.

    The sign function applies to each part. It runs as a real network of the 2n parts that stores
    both μ and iμ.

    Args:
        n: The neuron count, or the shape of a state.
        rule: The learning rule: "hebbian" or "projection".

    Attributes:
        n: The neuron count.
        shape: The shape of a state.
        rule: The name of the learning rule.
        rules: The names of the available learning rules.
        unstable: The indices of the stored patterns that are not fixed points.

    Raises:
        InputError: An argument is invalid.
    """

    form = "complex"
    rules = ("hebbian", "projection")  # the others would couple a neuron's own two parts

    def __init__(self, n: int | Shape, rule: str = "hebbian") -> None:
        super().__init__(n, rule)
        self._thresholds = np.zeros(2 * self.n)

    @property
    def weights(self) -> NDArray[Any]:
        """A copy of the Hermitian matrix J."""
        real_weights = super().weights
        return real_weights[::2, ::2] + 1j * real_weights[1::2, ::2]

    def _get_training_spins(self, patterns: Spins) -> Spins:
        rotated = np.stack([-patterns[:, 1::2], patterns[:, ::2]], axis=-1)
        return np.vstack([patterns, rotated.reshape(patterns.shape)])


def create_memory(patterns: NDArray[Any], rule: str) -> DiscreteHopfield:
    """Return an empty memory for `patterns`: one flat pattern, or a batch of any shape."""
    shape = get_pattern_shape(patterns)
    return (ComplexHopfield if patterns.dtype.kind == "c" else DiscreteHopfield)(shape, rule)


def recall(
    patterns: ArrayLike, probes: ArrayLike, rule: str = "hebbian", **options: Unpack[RecallOptions]
) -> Recall:
    """Store `patterns` in a new memory, and recall `probes` from it.

    Args:
        patterns: One flat pattern or a batch, real or complex.
        probes: A probe or a batch.
        rule: The learning rule.
        **options: The keywords of `DiscreteHopfield.recall`.

    Returns:
        The result of `DiscreteHopfield.recall`. Unstable patterns also cause a CapacityWarning.

    Raises:
        InputError: An argument is invalid.
        Cancelled: `cancel` was set.
    """
    array = to_number_array(patterns, "patterns")
    memory = create_memory(array, rule)
    validate_schedule(memory.n, **options)  # fail before `store`, which may be slow
    memory.store(array, warn=False, cancel=options.get("cancel"))
    if memory.unstable:
        warnings.warn(CapacityWarning(memory.unstable), stacklevel=2)
    return memory.recall(probes, **options)


def distance(one: ArrayLike, other: ArrayLike) -> Any:
    """Return the Hamming distance of the real parts plus that of the imaginary parts.

    Args:
        one: States, with the neurons along the last axis.
        other: States that broadcast against `one`.

    Returns:
        One integer per pair of states.

    Raises:
        InputError: The shapes are incompatible.
    """
    left = to_number_array(one, "one")
    right = to_number_array(other, "other")
    lengths = zip(left.shape[-2::-1], right.shape[-2::-1], strict=False)
    if (
        not left.ndim
        or left.shape[-1:] != right.shape[-1:]
        or any(1 != x != y != 1 for x, y in lengths)
    ):
        raise InputError(f"states of the shapes {left.shape} and {right.shape} cannot be compared")
    return (left.real != right.real).sum(axis=-1) + (left.imag != right.imag).sum(axis=-1)
