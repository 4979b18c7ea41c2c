"""Hard constraints in a CP-SAT model, with the scorer's feasibility tolerance."""

import math
from collections.abc import Sequence
from itertools import batched
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from ortools.sat.python import cp_model

from hopsolve.exact.fixed_point import MAX_SUM_BITS, count_excess_bits, to_fixed_point
from hopsolve.exact.monomials import BoundedVariable, add_product, split_by_sign
from hopsolve.problems.rows import ConstraintRows

MAX_DIGIT_BITS = 24
MAX_TOTAL_BITS = 60
UNBOUNDED = 2**MAX_TOTAL_BITS
TOLERANCE_MARGIN = 1 + 2**-10  # covers the rounding of the scorer's own comparison

weighted_sum = cp_model.LinearExpr.weighted_sum


class Inequality(NamedTuple):
    """One limit of a row. Each list [*a, b] means a · parts ≤ b."""

    exact: list[int]
    relaxed: list[int]  # by the tolerance


class LinearRows:
    """Adds each hard row as a 50-bit relaxation, and in full precision once a solution violates it.

    Attributes:
        monomials: The problem's variables, followed by the products in `rows`.
    """

    def __init__(
        self, model: cp_model.CpModel, variables: Sequence[BoundedVariable], rows: ConstraintRows
    ) -> None:
        self.model = model
        self.rows = rows
        products = (add_product(model, variables[i], variables[j]) for i, j in rows.factors.T)
        self.monomials = [*variables, *products]
        self.signed_parts: dict[int, list[tuple[int, BoundedVariable]]] = {}
        self.exact_rows: set[int] = set()
        magnitudes = np.array([max(-lower, upper) for lower, upper, _ in self.monomials], float)
        is_small = abs(rows.monomial_matrix) @ magnitudes < 2**MAX_SUM_BITS
        for row in np.flatnonzero(~rows.is_soft).tolist():
            if is_small[row] and not rows.allowances[row]:
                self.add_integer_row(row)
            else:
                self.add_relaxation(row)

    def get_terms(self, row: int) -> tuple[list[BoundedVariable], list[float]]:
        matrix = self.rows.monomial_matrix
        span = slice(*matrix.indptr[row : row + 2])
        monomials = [self.monomials[index] for index in matrix.indices[span].tolist()]
        return monomials, matrix.data[span].tolist()

    def get_limits(self, row: int) -> list[tuple[int, float, float]]:
        """Return (sign, limit, tolerance) for each finite limit. The upper one has the sign 1."""
        rows = self.rows
        limits = (rows.lower[row].item(), rows.upper[row].item())
        sides = zip((-1, 1), limits, rows.limit_tolerances[:, row].tolist(), strict=True)
        return [side for side in sides if math.isfinite(side[1])]

    def get_inequalities(self, row: int) -> tuple[list[BoundedVariable], list[Inequality], int]:
        """Return a row's variables, none negative, its inequalities, and their denominator."""
        rows = self.rows
        matrix = rows.monomial_matrix
        parts = []
        numbers: list[float] = []  # each coefficient or limit, followed by its tolerance
        for entry in range(*matrix.indptr[row : row + 2]):
            index = int(matrix.indices[entry])
            if index not in self.signed_parts:
                self.signed_parts[index] = split_by_sign(self.model, self.monomials[index])
            tolerance = rows.inexact.tolerances.data[entry].item() if rows.inexact else 0
            for sign, part in self.signed_parts[index]:
                parts.append(part)
                numbers += (sign * matrix.data[entry].item(), TOLERANCE_MARGIN * tolerance)
        limits = self.get_limits(row)
        for _, limit, tolerance in limits:
            numbers += (limit, -TOLERANCE_MARGIN * tolerance)
        integers, denominator = to_fixed_point(numbers)
        pairs = list(batched(integers, 2, strict=True))
        inequalities = []
        for (sign, _, _), limit_pair in zip(limits, pairs[len(parts) :], strict=True):
            side_pairs = [*pairs[: len(parts)], limit_pair]
            exact = [sign * value for value, _ in side_pairs]
            relaxed = [sign * value - error for value, error in side_pairs]
            inequalities.append(Inequality(exact, relaxed))
        return parts, inequalities, denominator

    def add_integer_row(self, row: int) -> None:
        monomials, coefficients = self.get_terms(row)
        total = weighted_sum([one.variable for one in monomials], [*map(int, coefficients)])
        lower, upper = (clip_limit(limits[row].item()) for limits in self.rows.ranges)
        self.model.add_linear_constraint(total, lower, upper)

    def add_relaxation(self, row: int) -> None:
        parts, inequalities, _ = self.get_inequalities(row)
        variables = [part.variable for part in parts]
        for _, (*coefficients, limit) in inequalities:
            shift = count_excess_bits(compute_magnitude(coefficients, parts))
            # Rounding down on both sides keeps every feasible solution.
            total = weighted_sum(variables, [value >> shift for value in coefficients])
            self.model.add(total <= clip_limit(limit >> shift))

    def add_exact_row(self, row: int) -> None:
        parts, inequalities, _ = self.get_inequalities(row)
        for _, (*coefficients, limit) in inequalities:
            add_exact_inequality(self.model, parts, coefficients, limit)

    def tighten_violated_rows(self, state: NDArray[np.integer]) -> bool:
        """Add the rows that `state` violates in full precision. Return whether any was new."""
        violated_rows = set(np.flatnonzero(self.rows.compute_hard_violations(state)).tolist())
        new_rows = violated_rows - self.exact_rows
        for row in sorted(new_rows):
            self.add_exact_row(row)
        self.exact_rows |= new_rows
        return bool(new_rows)


def add_exact_inequality(
    model: cp_model.CpModel, parts: list[BoundedVariable], coefficients: list[int], limit: int
) -> None:
    """Add coefficients · parts ≤ limit, digit by digit from the lowest, through carries."""
    variables = [part.variable for part in parts]
    max_carry = compute_magnitude([1] * len(parts), parts) + 1
    digit_bits = max(min(MAX_DIGIT_BITS, MAX_TOTAL_BITS - max_carry.bit_length()), 1)
    base = 1 << digit_bits
    carry: cp_model.IntVar | int = 0
    while compute_magnitude(coefficients, parts) > base * max_carry:
        next_carry = model.new_int_var(0, max_carry, "")
        digits = weighted_sum(variables, [value % base for value in coefficients])
        model.add(digits + carry - base * next_carry <= limit % base)
        coefficients = [value >> digit_bits for value in coefficients]
        limit >>= digit_bits
        carry = next_carry
    model.add(weighted_sum(variables, coefficients) + carry <= clip_limit(limit))


def compute_magnitude(coefficients: list[int], parts: list[BoundedVariable]) -> int:
    """Bound Σ |coefficient · part|, counting a part that is always 0 as 1."""
    pairs = zip(coefficients, parts, strict=True)
    return sum(abs(value) * max(part.upper, 1) for value, part in pairs)


def clip_limit(limit: float) -> int:
    return int(max(min(limit, UNBOUNDED), -UNBOUNDED))
