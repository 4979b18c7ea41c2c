"""Integer edge costs for exact solvers, and bounds in the problem's own unit."""

import math
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

MAX_TOTAL = 2**52  # of a tour, so that it is exact in the doubles that solvers report
FLOAT_STEPS = 2**36  # the range that float lengths are rounded to


class CostScaling:
    """Lengths shifted to start at 0 and, if necessary, scaled and rounded down to integers.

    The scale is a power of two, so rounding only lowers a cost and bounds stay valid.

    Attributes:
        costs: The integer cost of each length.
        scale: A tour's length is at least (its cost + `offset`) / `scale`.
        is_exact: Whether the costs are the shifted lengths themselves.
    """

    def __init__(
        self,
        lengths: NDArray[Any],
        tour_edge_count: int,
        is_integral: bool,
        max_cost: int = MAX_TOTAL,
    ) -> None:
        lengths = lengths if is_integral else np.asarray(lengths, np.float64)
        self.is_integral = is_integral
        max_cost = min(max_cost, MAX_TOTAL // tour_edge_count)
        if not is_integral:
            max_cost = min(max_cost, FLOAT_STEPS)
        max_length = lengths.max().item()
        spread = max_length - lengths.min().item() or abs(max_length)
        self.is_exact = spread <= max_cost and (is_integral or not (lengths % 1).any())
        power = 0 if self.is_exact else math.floor(math.log2(max_cost - 1) - math.log2(spread))
        self.scale = Fraction(2) ** power
        scaled = lengths >> -power if is_integral else np.floor(np.ldexp(lengths, power))
        self.costs: NDArray[np.int64] = (scaled - scaled.min()).astype(np.int64)
        self.offset = tour_edge_count * int(scaled.min())

    def to_length_bound(self, cost_bound: float) -> float:
        """Convert a lower bound on a tour's cost to one on its length."""
        length = (round(cost_bound) + self.offset) / self.scale  # CP-SAT's doubles can be inexact
        return math.ceil(length) if self.is_integral else float(length)
