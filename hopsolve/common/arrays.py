"""Convert user input to validated, read-only arrays."""

import math
from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from hopsolve.common.errors import InputError, quote_value

CACHE_LINE_BYTES = 64


def to_numeric_array(values: ArrayLike, parameter: str) -> NDArray[Any]:
    """Return an int64 or float64 copy of `values`. An error names `parameter` and the entry."""
    try:
        array = np.asarray(values)
        if array.dtype.kind == "O":
            array = np.asarray(array.tolist())
    except ValueError:
        raise InputError("the rows differ in length", parameter) from None
    if array.dtype.kind not in "biuf":
        raise InputError(describe_non_numeric_entry(values), parameter)
    if array.dtype == np.uint64 and array.max(initial=0) >= 2**63:
        raise InputError(f"integers must be below 2^63, not {array.max()}", parameter)
    return array.astype(np.float64 if array.dtype.kind == "f" else np.int64, order="C")


def describe_non_numeric_entry(values: ArrayLike) -> str:
    """Return the reason why `values` is no numeric array, with the first invalid entry."""
    entries = np.asarray(values, dtype=object)
    if entries.ndim == 0:
        return f"must be an array of numbers, not a {type(values).__name__}"
    for index, entry in np.ndenumerate(entries):
        if not isinstance(entry, Integral | float | np.floating | np.bool_):
            requirement = "ints and floats" if isinstance(entry, Real) else "numbers"
        elif isinstance(entry, Integral) and not -(2**63) <= int(entry) < 2**63:
            requirement = "integers below 2^63"
        else:
            continue
        return f"must hold only {requirement}, but the entry {list(index)} is {quote_value(entry)}"
    return f"must hold only numbers, not {np.asarray(values).dtype}"


def get_input_epsilon(values: Any) -> float:
    """Return the machine epsilon of the narrowest float type in `values`, or 0 if it has none.

    Call it before `to_numeric_array`, which widens to float64. `values` is a scalar, an array, a
    sparse matrix, a pandas object, a mapping, or nested lists of these.
    """
    if hasattr(values, "columns") and hasattr(values, "dtypes"):
        return max(map(get_dtype_epsilon, values.dtypes), default=0.0)
    if hasattr(values, "dtype"):
        if getattr(values.dtype, "kind", None) == "O" and hasattr(values, "tolist"):
            return get_input_epsilon(values.tolist())
        return get_dtype_epsilon(values.dtype)
    if isinstance(values, Mapping):
        values = list(values.values())
    if isinstance(values, list | tuple):
        types = set(map(type, values))
        if all(issubclass(entry_type, int | float | np.number) for entry_type in types):
            return max(map(get_dtype_epsilon, types), default=0.0)
        return max(map(get_input_epsilon, values))
    return math.ulp(1.0) if isinstance(values, float) else 0.0


def get_dtype_epsilon(dtype: Any) -> float:
    """Return the machine epsilon of a numpy, pandas or Python float type, else 0."""
    scalar_type = dtype if isinstance(dtype, type) else getattr(dtype, "type", object)
    if issubclass(scalar_type, np.float16 | np.float32):
        return float(np.finfo(scalar_type).eps)
    return math.ulp(1.0) if issubclass(scalar_type, float | np.floating) else 0.0


def to_index_array(values: ArrayLike, parameter: str, size: int) -> NDArray[np.int64]:
    """Return `values` as integers from 0 to `size` - 1."""
    array = to_numeric_array(values, parameter)
    is_invalid = (array < 0) | (array >= size) | (array != np.floor(array))
    if is_invalid.any():
        raise InputError(
            f"{array[is_invalid][0]} is not a position from 0 to {size - 1}", parameter
        )
    return array.astype(np.int64)


def to_int_if_exact(values: NDArray[Any]) -> NDArray[Any]:
    """Cast floats to int64 if that is lossless. For numbers from text, where 3.0 means 3."""
    if values.dtype.kind == "f" and ((values.round() == values) & (abs(values) < 2**53)).all():
        return values.astype(np.int64)
    return values


def find_first_index(mask: NDArray[np.bool_]) -> tuple[int, ...]:
    """Return the index of the first true entry."""
    return tuple(int(i) for i in np.unravel_index(mask.argmax(), mask.shape))


def make_read_only(array: NDArray[Any]) -> NDArray[Any]:
    array.flags.writeable = False
    return array


def allocate_aligned(*shape: int, dtype: DTypeLike = np.float32) -> NDArray[Any]:
    """Return a zeroed array that starts on a cache line, so that no load straddles two."""
    size = math.prod(shape)
    memory = np.zeros(size + CACHE_LINE_BYTES, dtype)
    offset = -memory.ctypes.data % CACHE_LINE_BYTES // memory.itemsize
    return memory[offset : offset + size].reshape(shape)


MAX_FINITE_VALUE = 1e30


def reject_entries(is_invalid: Any, array: NDArray[Any], parameter: str, requirement: str) -> None:
    """Raise InputError for the first entry of `array` at which `is_invalid` is true."""
    if is_invalid.any():
        index = find_first_index(is_invalid)
        raise InputError(
            f"the value at {list(index)} is {array[index]}, but {requirement}", parameter
        )


def to_finite_array(values: ArrayLike, parameter: str) -> NDArray[np.float64]:
    array = to_numeric_array(values, parameter).astype(float, copy=False)
    reject_entries(
        ~(np.abs(array) <= MAX_FINITE_VALUE),
        array,
        parameter,
        f"it must lie within ±{MAX_FINITE_VALUE:g}",
    )
    return array
