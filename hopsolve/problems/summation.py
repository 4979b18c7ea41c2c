"""Float sums that stay accurate when big-M terms cancel."""

import math
from collections.abc import Iterable
from itertools import chain
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

MAX_EXACT_TERMS = 2000  # longer sums are correctly rounded only if their terms cancel
MAX_CANCELLATION = 2.0**12  # Σ|terms| / |Σ terms|; up to here a plain sum keeps 12 digits
BATCH_TERMS = 2**15
MAX_SPLITS = 2  # each takes 37 bits of every term
MAX_SPLIT_MAGNITUDE = 1e300
VELTKAMP_FACTOR = 2.0**27 + 1


def is_well_conditioned(total: float, magnitude: float) -> bool:
    """Return whether a plain sum is accurate, given `magnitude` ≥ Σ|terms|."""
    return magnitude <= MAX_CANCELLATION * abs(total)


def sum_accurately(*arrays: NDArray[Any]) -> float:
    """Sum the entries of all arrays: exactly for integers, else to at least 12 digits."""
    if np.result_type(*arrays).kind == "i":
        return sum(array.sum().item() for array in arrays)
    if sum(array.size for array in arrays) > MAX_EXACT_TERMS:
        total = float(sum(array.sum(dtype=float) for array in arrays))
        if is_well_conditioned(total, sum(map(sum_magnitudes, arrays))):
            return total
    terms = np.concatenate([array.ravel() for array in arrays])
    return math.fsum(terms[terms != 0].data)


def sum_magnitudes(array: NDArray[Any]) -> float:
    """Return Σ|array|, without a temporary array of its size."""
    values = array.ravel()
    batches = (values[start : start + BATCH_TERMS] for start in range(0, array.size, BATCH_TERMS))
    return sum(float(np.abs(batch).sum(dtype=float)) for batch in batches)


def sum_exactly(*arrays: NDArray[Any]) -> float:
    """Sum vectors: to an int if all are integers, else to the correctly rounded float."""
    if all(array.dtype.kind == "i" for array in arrays):
        # Summing the two 32-bit halves separately cannot overflow.
        return sum((int((a >> 32).sum()) << 32) + int((a & 0xFFFFFFFF).sum()) for a in arrays)
    return math.fsum(chain.from_iterable(map(compress_terms, arrays)))


def compress_terms(terms: NDArray[Any]) -> Iterable[float]:
    """Return floats with the same exact sum: for a long vector, a few per batch."""
    if terms.size < BATCH_TERMS or terms.dtype != np.float64:
        return cast(Iterable[float], terms.data)
    partial_sums = []
    for start in range(0, terms.size, BATCH_TERMS):
        remainders = terms[start : start + BATCH_TERMS]
        for _ in range(MAX_SPLITS):
            if not 0 < (largest := np.abs(remainders).max()) < MAX_SPLIT_MAGNITUDE:
                break
            # Rounded to the last place of this power of two, the terms sum without error.
            shift = math.ldexp(2 * BATCH_TERMS, math.frexp(largest)[1])
            high_parts = (remainders + shift) - shift
            partial_sums.append(float(high_parts.sum()))
            remainders = remainders - high_parts
        partial_sums += remainders[remainders != 0].tolist()
    return partial_sums


def sum_products(left: NDArray[Any], right: NDArray[Any], addends: NDArray[Any]) -> float:
    """Return Σ left · right + Σ addends, as accurately as `sum_accurately`."""
    products = left * right
    if products.dtype.kind == "i":
        return (products.sum() + addends.sum()).item()
    if products.size > MAX_EXACT_TERMS:
        total = (products.sum() + addends.sum()).item()
        magnitude = np.abs(products, out=products).sum() + np.abs(addends).sum()
        if is_well_conditioned(total, magnitude):
            return total
    partial_products = [a * b for a in split_mantissas(left) for b in split_mantissas(right)]
    terms = np.concatenate([array.ravel() for array in (*partial_products, addends)])
    return math.fsum(terms[terms != 0].data)


def split_mantissas(values: NDArray[np.float64]) -> tuple[NDArray[Any], NDArray[Any]]:
    """Split each value into two parts of 26 bits, so that products of parts are exact."""
    scaled = VELTKAMP_FACTOR * values
    high = scaled - (scaled - values)
    return high, values - high


def round_down_to_float(value: float) -> float:
    """Return the largest float that is at most `value`, which may be a large int."""
    nearest = float(value)
    return nearest if nearest <= value else math.nextafter(nearest, -math.inf)
