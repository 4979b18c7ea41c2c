"""Convert between users' patterns and rows of int8 spins."""

import math
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hopsolve.common.arrays import (
    reject_entries,
    to_finite_array,
    to_numeric_array,
)
from hopsolve.common.errors import InputError
from hopsolve.common.validation import check_count

Spins = NDArray[np.int8]
Shape = tuple[int, ...]
Form = Literal["signed", "bits", "complex"]

MAX_NEURONS = 2**24
VALUE_REQUIREMENTS = {  # by form, and whether the array holds probes
    ("signed", False): "patterns hold −1 and 1, or else 0 and 1",
    ("signed", True): "a probe holds −1, 1, and 0 for unknown",
    ("bits", False): "patterns hold −1 and 1, or else 0 and 1",
    ("bits", True): "the stored patterns are bits, so a probe holds 0 and 1",
    ("complex", False): "patterns hold ±1±1j",
    ("complex", True): "a probe holds ±1±1j, with 0 for an unknown part",
}


def validate_shape(size: int | Shape, parameter: str) -> Shape:
    shape = size if isinstance(size, tuple) and size else (size,)
    for length in shape:
        check_count(parameter, "None" if length is None else length, maximum=MAX_NEURONS)
    lengths = tuple(np.array(shape).tolist())
    check_count(parameter, math.prod(lengths), maximum=MAX_NEURONS)
    return lengths


def get_pattern_shape(patterns: NDArray[Any]) -> Shape:
    """Return the shape of one pattern in `patterns`: one flat pattern, or a batch of any shape."""
    if not (patterns.ndim and patterns.size):
        raise InputError("must hold at least one pattern of at least one neuron", "patterns")
    return validate_shape(patterns.shape[1:] or patterns.shape, "patterns")


def to_number_array(values: ArrayLike, parameter: str) -> NDArray[Any]:
    """Return `values` as a real or complex array, without copying an array."""
    try:
        array = np.asarray(values)
    except ValueError:
        raise InputError("the rows differ in length", parameter) from None
    return array if array.dtype.kind in "biufc" else to_numeric_array(values, parameter)


def check_batch(array: NDArray[Any], shape: Shape, parameter: str) -> None:
    if shape not in (array.shape, array.shape[1:]):
        batch_shape = f"(count, {', '.join(map(str, shape))})"
        raise InputError(
            f"must have the shape {shape} or {batch_shape}, not {array.shape}", parameter
        )


def to_neuron_values(values: ArrayLike, shape: Shape, parameter: str) -> NDArray[np.float64]:
    """Return a flat array with a finite value per neuron, from a scalar or an array of `shape`."""
    array = to_finite_array(values, parameter)
    if array.shape not in ((), shape):
        raise InputError(
            f"must be one number or have the shape {shape}, not {array.shape}", parameter
        )
    return np.broadcast_to(array, shape).flatten()


@dataclass(frozen=True)
class Encoding:
    """The user's representation of states. A complex neuron is two spins: real, then imaginary."""

    shape: Shape
    form: Form
    dtype: np.dtype[Any]

    @classmethod
    def from_patterns(cls, patterns: NDArray[Any], shape: Shape) -> Self:
        """Infer the form: real `patterns` are bits if they are unsigned or their minimum is 0."""
        kind = patterns.dtype.kind
        if kind == "c":
            return cls(shape, "complex", patterns.dtype)
        is_bits = kind in "bu" or patterns.min(initial=1) == 0
        return cls(shape, "bits" if is_bits else "signed", patterns.dtype)

    @property
    def width(self) -> int:
        """The number of spins in a state."""
        return math.prod(self.shape) * (2 if self.form == "complex" else 1)

    def to_spins(self, array: NDArray[Any], parameter: str, *, is_probe: bool = False) -> Spins:
        """Return a validated copy of `array`, with one row per state."""
        check_batch(array, self.shape, parameter)
        if self.form == "complex":
            parts = np.stack([array.real, array.imag], axis=-1)
        elif array.dtype.kind == "c":
            raise InputError("is complex, but this memory is real. Use ComplexHopfield", parameter)
        else:
            parts = array[..., None]
        is_bits = self.form == "bits" or (array.dtype == bool and self.form == "signed")
        minimum = 0 if is_bits else -1
        with np.errstate(invalid="ignore"):
            spins = parts.astype(np.int8, order="C")
        allows_zero = is_probe or is_bits
        if not (
            minimum <= parts.min(initial=1) <= parts.max(initial=1) <= 1
            and (parts.dtype.kind != "f" or (spins == parts).all())
            and (allows_zero or spins.all())
        ):
            is_invalid = ~np.isin(parts, [minimum, 1, 0 if allows_zero else 1]).all(axis=-1)
            reject_entries(is_invalid, array, parameter, VALUE_REQUIREMENTS[self.form, is_probe])
        return (2 * spins - 1 if is_bits else spins).reshape(-1, self.width)

    def to_states(self, spins: Spins) -> NDArray[Any]:
        if self.form == "complex":
            values = spins.astype(np.float32).view(np.complex64).astype(self.dtype, copy=False)
        else:
            values = (spins > 0 if self.form == "bits" else spins).astype(self.dtype)
        return values.reshape(-1, *self.shape)


@dataclass(frozen=True)
class PatternStore:
    """The stored patterns, one row of spins each, and their encoding."""

    encoding: Encoding
    spins: Spins

    @classmethod
    def create_empty(cls, shape: Shape, form: Form = "signed") -> Self:
        encoding = Encoding(shape, form, np.dtype(complex if form == "complex" else int))
        return cls(encoding, np.empty((0, encoding.width), np.int8))

    def add_patterns(self, patterns: ArrayLike, parameter: str) -> Self:
        """Return a new store that also holds `patterns`."""
        array = to_number_array(patterns, parameter)
        previous = self.encoding
        if not array.size:
            raise InputError("is empty; give at least one pattern", parameter)
        encoding = Encoding.from_patterns(array, previous.shape)
        if (encoding.form == "complex") != (previous.form == "complex"):
            encoding = previous  # so that to_spins rejects the patterns
        spins = encoding.to_spins(array, parameter)
        # Patterns of only ones are both signed and bits, so they do not determine the form.
        if len(self.spins) and ((spins > 0).all() or (self.spins < 0).any()):
            if encoding.form != previous.form and (spins < 0).any():
                raise InputError(
                    f"the form is {encoding.form}, but the stored form is {previous.form}",
                    parameter,
                )
            encoding = previous
        return type(self)(encoding, np.vstack([self.spins, spins]))

    @property
    def patterns(self) -> NDArray[Any]:
        return self.encoding.to_states(self.spins)
