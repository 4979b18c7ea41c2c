"""The penalties of soft constraints as terms of a CP-SAT objective."""

import math
from collections.abc import Iterator
from fractions import Fraction
from itertools import combinations_with_replacement

import numpy as np
from ortools.sat.python import cp_model

from hopsolve.exact.linear_rows import LinearRows, weighted_sum
from hopsolve.exact.monomials import BoundedVariable, add_product, add_variable
from hopsolve.problems.weights import compute_violation_units

VIOLATION_BITS = 45
# A stage of the objective has 50 bits for a variable times its coefficient.
MAX_TERM_BITS = 30

type ScaledVariable = tuple[Fraction, BoundedVariable]


def add_soft_rows(linear_rows: LinearRows) -> Iterator[ScaledVariable]:
    """Yield terms whose sum is the penalty or, for a row without a unit, just below it."""
    rows = linear_rows.rows
    if not rows.is_soft.any():
        return
    model = linear_rows.model
    units = compute_violation_units(rows)
    for row in np.flatnonzero(rows.is_soft).tolist():
        for unit, violation in add_violations(linear_rows, row, units[row].item()):
            penalty = Fraction(rows.penalties[row].item())
            square_penalty = Fraction(rows.square_penalties[row].item())
            digit_bits = MAX_TERM_BITS // 2 if square_penalty else MAX_TERM_BITS
            digits = [
                (unit * scale, digit) for scale, digit in add_digits(model, violation, digit_bits)
            ]
            yield from ((penalty * scale, digit) for scale, digit in digits if penalty)
            pairs = combinations_with_replacement(digits if square_penalty else (), 2)
            for (left_scale, left), (right_scale, right) in pairs:
                coefficient = square_penalty * left_scale * right_scale * (1 + (left is not right))
                yield coefficient, add_product(model, left, right)


def add_violations(linear_rows: LinearRows, row: int, unit: float) -> Iterator[ScaledVariable]:
    """Yield the violation of each limit of `row`, in multiples of `unit` if that is not 0."""
    model = linear_rows.model
    monomials, coefficients = linear_rows.get_terms(row)
    magnitude = sum(
        abs(value) * max(-monomial.lower, monomial.upper)
        for value, monomial in zip(coefficients, monomials, strict=True)
    )
    limits = linear_rows.get_limits(row)
    magnitude += max((abs(limit) for _, limit, _ in limits), default=0)
    if magnitude >= unit * 2**VIOLATION_BITS:
        yield from add_rounded_violations(linear_rows, row)
        return
    variables = [monomial.variable for monomial in monomials]
    total = weighted_sum(variables, [round(value / unit) for value in coefficients])
    for sign, limit, _ in limits:
        violation = add_variable(model, 0, math.ceil(magnitude / unit) + 1)
        model.add_max_equality(violation.variable, [sign * (total - round(limit / unit)), 0])
        yield Fraction(unit), violation


def add_rounded_violations(linear_rows: LinearRows, row: int) -> Iterator[ScaledVariable]:
    """Yield violations that are rounded down, and are 0 within the scorer's tolerance."""
    model = linear_rows.model
    parts, inequalities, denominator = linear_rows.get_inequalities(row)
    variables = [part.variable for part in parts]
    for exact, relaxed in inequalities:
        magnitude = abs(exact[-1]) + sum(
            abs(value) * part.upper for value, part in zip(exact[:-1], parts, strict=True)
        )
        shift = max(magnitude.bit_length() - VIOLATION_BITS, 0)
        excess, relaxed_excess = (
            weighted_sum(variables, [value >> shift for value in numbers[:-1]])
            - ((numbers[-1] >> shift) + 1)
            for numbers in (exact, relaxed)
        )
        violation = add_variable(model, 0, magnitude >> shift)
        is_violated = model.new_bool_var("")
        model.add(violation.variable >= relaxed_excess)  # redundant, for the LP relaxation
        model.add(relaxed_excess >= 0).only_enforce_if(is_violated)
        model.add(relaxed_excess < 0).only_enforce_if(~is_violated)
        model.add(violation.variable == excess).only_enforce_if(is_violated)
        model.add(violation.variable == 0).only_enforce_if(~is_violated)
        yield Fraction(1 << shift, denominator), violation


def add_digits(
    model: cp_model.CpModel, number: BoundedVariable, digit_bits: int
) -> list[tuple[int, BoundedVariable]]:
    """Return (scale, digit) pairs whose products add up to `number`, which is not negative."""
    if number.upper < 1 << digit_bits:
        return [(1, number)]
    digits = [
        (1 << shift, add_variable(model, 0, min(number.upper >> shift, (1 << digit_bits) - 1)))
        for shift in range(0, number.upper.bit_length(), digit_bits)
    ]
    model.add(sum(scale * digit.variable for scale, digit in digits) == number.variable)
    return digits
