"""Minimise a linear objective of any precision with CP-SAT, which sums 64-bit integers.

Each stage minimises the leading bits of the coefficients, and gives a bound that accounts for the
rest. The next stage admits only solutions that those remaining bits could make optimal, which
frees enough range to minimise them. Big-M entries and shifts thus add a stage but lose no accuracy.
"""

from collections.abc import Callable
from fractions import Fraction
from typing import NamedTuple

from ortools.sat.python import cp_model

from hopsolve.exact.fixed_point import count_excess_bits

MAX_BIG_M_MULTIPLE = 2**20
MAX_GCD_STEPS = 12


class ObjectiveTerm(NamedTuple):
    coefficient: int
    lower: int  # bounds of the variable
    upper: int
    # A cached factory defers the variable's constraints until a stage needs them.
    variable: cp_model.IntVar | Callable[[], cp_model.IntVar]


class StagedObjective:
    """The cost (constant + Σ coefficient · variable) / denominator, set on `model` by stages."""

    def __init__(
        self, model: cp_model.CpModel, terms: list[ObjectiveTerm], constant: int, denominator: int
    ) -> None:
        self.model = model
        self.constant = constant
        self.denominator = denominator
        self.set_stage(terms)

    def set_stage(self, terms: list[ObjectiveTerm]) -> None:
        """Minimise `terms` in multiples of `unit`, and keep the rounding errors as `residuals`."""
        self.terms = terms
        self.unit = compute_unit(terms)
        multiples, self.residuals = divide_terms(terms, self.unit)
        self.expression = build_expression(multiples)
        self.model.minimize(self.expression)

    def compute_bound(self, stage_bound: int) -> Fraction:
        """Convert CP-SAT's bound on the current stage to a bound on the cost."""
        min_residual, _ = compute_range(self.residuals)
        leading = stage_bound * self.unit
        return Fraction(self.constant + leading + min_residual, self.denominator)

    def advance_stage(self, optimum: int) -> bool:
        """Start the next stage, given this one's optimum. Return False if none is more precise."""
        min_residual, max_residual = compute_range(self.residuals)
        leading = optimum * self.unit
        if self.fix_big_m_count(leading + min_residual, leading + max_residual):
            return True
        max_excess = (max_residual - min_residual) // self.unit
        excess = self.model.new_int_var(0, max_excess, "")
        terms = list(self.residuals)
        if max_excess:
            terms.append(ObjectiveTerm(self.unit, 0, max_excess, excess))
        if compute_unit(terms) >= self.unit:
            return False
        self.model.add(self.expression - excess <= optimum)
        self.constant += leading
        self.set_stage(terms)
        return True

    def fix_big_m_count(self, min_optimum: int, max_optimum: int) -> bool:
        """Remove multiples of one big-M value from the objective, if their total is now known.

        The resulting constraint has small coefficients, so it propagates far better than a
        constraint on the leading bits does.
        """
        big_m = find_big_m(self.terms)
        if big_m is None:
            return False
        multiples, residuals = divide_terms(self.terms, big_m)
        min_residual, max_residual = compute_range(residuals)
        count = (max_optimum - min_residual) // big_m
        if (count - 1) * big_m + max_residual >= min_optimum:
            return False
        self.model.add(build_expression(multiples) <= count)
        self.constant += count * big_m
        self.set_stage(residuals)
        return True


def find_big_m(terms: list[ObjectiveTerm]) -> int | None:
    """Return an approximate gcd of the large coefficients that outweighs all residuals, or None."""
    largest = max((abs(term.coefficient) for term in terms), default=0)
    candidate = largest
    for _ in range(MAX_GCD_STEPS):
        if candidate * MAX_BIG_M_MULTIPLE <= largest:
            break
        multiples, residuals = divide_terms(terms, candidate)
        min_residual, max_residual = compute_range(residuals)
        if max_residual - min_residual < candidate and compute_unit(multiples) == 1:
            return candidate
        candidate = max((abs(term.coefficient) for term in residuals), default=0)
    return None


def divide_terms(
    terms: list[ObjectiveTerm], unit: int
) -> tuple[list[ObjectiveTerm], list[ObjectiveTerm]]:
    """Return the nonzero rounded quotients and the nonzero remainders of the coefficients."""
    quotients = []
    remainders = []
    for coefficient, lower, upper, variable in terms:
        if quotient := (coefficient + unit // 2) // unit:
            quotients.append(ObjectiveTerm(quotient, lower, upper, variable))
        if remainder := coefficient - quotient * unit:
            remainders.append(ObjectiveTerm(remainder, lower, upper, variable))
    return quotients, remainders


def build_expression(terms: list[ObjectiveTerm]) -> cp_model.LinearExpr:
    variables = [
        term.variable if isinstance(term.variable, cp_model.IntVar) else term.variable()
        for term in terms
    ]
    return cp_model.LinearExpr.weighted_sum(variables, [term.coefficient for term in terms])


def compute_range(terms: list[ObjectiveTerm]) -> tuple[int, int]:
    """Return the minimum and the maximum of the terms' sum."""
    extremes = [(term.coefficient * term.lower, term.coefficient * term.upper) for term in terms]
    return sum(map(min, extremes)), sum(map(max, extremes))


def compute_unit(terms: list[ObjectiveTerm]) -> int:
    """Return the smallest power of two in whose multiples CP-SAT can sum `terms`."""
    magnitude = sum(abs(term.coefficient) * max(-term.lower, term.upper) for term in terms)
    return 1 << count_excess_bits(magnitude)
