"""Map edge lengths of any magnitude to small integers that rank all tours in the same order."""

import math
import statistics
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hopsolve.exact.tour.graph import build_graph
from hopsolve.exact.tour.inequalities import Longs
from hopsolve.jit.types import Ints

TOTAL_BITS = 54  # of a tour's cost; the rest of an int64 is for dual values
MIN_COMPRESSION = 16
MAX_BIG_M_TRIALS = 4
MIN_OUTLIER_RATIO = 1000  # of a node's shortest edge to the median node's


class TourCosts:
    """Non-negative integer costs of edges; 0 for the fixed ones.

    Lengths become exact integers, less what every tour pays and divided by their common factor. A
    big-M that dominates all other differences is replaced by the smallest one that still does.
    Last, the values are scaled by a power of 2 and rounded down, so bounds carry over to lengths.

    Attributes:
        values: The (edges,) costs.
    """

    def __init__(
        self, pairs: Ints, lengths: NDArray[Any], fixed_count: int, node_count: int
    ) -> None:
        free_count = node_count - fixed_count  # in any tour
        integers, unit = to_integers(lengths[fixed_count:])
        minimum = integers.min()
        integers -= minimum
        degrees = 2 - np.bincount(pairs[:fixed_count].ravel(), minlength=node_count)
        constant = subtract_outlier_minima(integers, pairs[fixed_count:], degrees)
        self.offset = sum_exactly(lengths[:fixed_count]) + (free_count * minimum + constant) * unit
        divisor = math.gcd(*integers) or 1
        integers //= divisor
        self.unit = unit * divisor
        self.big_m = self.small_m = 1
        for big_m in list_big_m_candidates(integers, free_count):
            multiples = (integers + big_m // 2) // big_m
            remainders = integers - multiples * big_m
            small_m = free_count * (remainders.max() - remainders.min()) + 1
            if MIN_COMPRESSION * small_m < big_m:
                self.big_m = big_m
                self.small_m = small_m
                self.offset += free_count * remainders.min() * self.unit
                integers = multiples * small_m + remainders - remainders.min()
                break
        power = TOTAL_BITS - (free_count * max(integers.max(), 1)).bit_length()
        self.scale = Fraction(2) ** power
        self.values: Longs = np.zeros(len(pairs), np.int64)
        self.values[fixed_count:] = integers << power if power > 0 else integers >> -power

    def to_length_bound(self, cost_bound: int) -> Fraction:
        """Return the least length of a tour that costs `cost_bound` or more."""
        multiple, remainder = divmod(math.ceil(cost_bound / self.scale), self.small_m)
        return (multiple * self.big_m + remainder) * self.unit + self.offset

    def to_max_cost(self, cutoff: Fraction | float) -> int:
        """Return the highest cost of a tour that is shorter than `cutoff`, which may be inf."""
        if cutoff == math.inf:
            return 1 << TOTAL_BITS
        max_total = math.ceil((Fraction(cutoff) - self.offset) / self.unit) - 1
        multiple, remainder = divmod(max_total, self.big_m)
        max_cost = (multiple * self.small_m + min(remainder, self.small_m - 1)) * self.scale
        return min(math.floor(max_cost), 1 << TOTAL_BITS)


def subtract_outlier_minima(integers: NDArray[np.object_], pairs: Ints, degrees: Longs) -> int:
    """At each node that has only long edges, subtract the shortest. Return what a tour saves."""
    graph = build_graph(pairs, len(degrees))
    incident = np.split(graph.edge, graph.row_start[1:-1])
    minima = {node: integers[edges].min() for node, edges in enumerate(incident) if len(edges)}
    threshold = MIN_OUTLIER_RATIO * statistics.median_low(minima.values())
    constant = 0
    for node in minima:
        if minima[node] > threshold:
            minimum = integers[incident[node]].min()
            integers[incident[node]] -= minimum
            constant += int(degrees[node]) * minimum
    return constant


def to_integers(lengths: NDArray[Any]) -> tuple[NDArray[np.object_], Fraction]:
    """Return Python integers and a unit whose products are exactly `lengths`."""
    if lengths.dtype.kind != "f":
        return lengths.astype(object), Fraction(1)
    mantissas, exponents = np.frexp(lengths.astype(np.float64))
    min_exponent = int(exponents.min())
    integers = np.ldexp(mantissas, 53).astype(np.int64).astype(object)
    return integers << (exponents - min_exponent).astype(object), Fraction(2) ** (min_exponent - 53)


def sum_exactly(lengths: NDArray[Any]) -> Fraction:
    return sum(map(Fraction, lengths.tolist()), Fraction(0))


def list_big_m_candidates(integers: NDArray[np.object_], tour_edge_count: int) -> list[int]:
    """Return the values that far exceed a tour of smaller values, largest first."""
    distinct = np.array(sorted(set(integers)), object)
    is_jump = distinct[1:] > MIN_COMPRESSION * tour_edge_count * distinct[:-1]
    return distinct[1:][is_jump][::-1][:MAX_BIG_M_TRIALS].tolist()
