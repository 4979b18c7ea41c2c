"""Exact fixed-point arithmetic on float and integer coefficients."""

from collections.abc import Iterable
from fractions import Fraction

MAX_SUM_BITS = 50  # so that a sum is exact in the doubles that CP-SAT reports


def to_fixed_point(values: Iterable[float | Fraction]) -> tuple[list[int], int]:
    """Return numerators and a common power-of-two denominator that represent `values` exactly."""
    ratios = [value.as_integer_ratio() for value in values]
    common = max((denominator for _, denominator in ratios), default=1)
    return [numerator * (common // denominator) for numerator, denominator in ratios], common


def count_excess_bits(magnitude: int) -> int:
    """Return the right shift after which `magnitude` fits MAX_SUM_BITS."""
    return max(magnitude.bit_length() - MAX_SUM_BITS, 0)
