"""A quadratic objective over named binary and integer variables, under named constraints."""

import math
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hopsolve.common.errors import InputError, quote_value
from hopsolve.problems.base import Sense, Solution
from hopsolve.problems.binary import BinaryProblem, Clamps
from hopsolve.problems.constraints import (
    Constraint,
    ConstraintArrays,
    list_constrained_variables,
    to_constraint_arrays,
)
from hopsolve.problems.domains import Domains, read_domains
from hopsolve.problems.labels import Label
from hopsolve.problems.matrix_constraints import read_matrix_constraints
from hopsolve.problems.rows import MANTISSA_BITS, ConstraintRows, expand_monomials
from hopsolve.problems.summation import sum_accurately
from hopsolve.problems.term_sources import read_objective_terms
from hopsolve.problems.terms import MAX_INTEGER_TOTAL, Terms, concatenate_terms


class QuadraticModel(BinaryProblem):
    """Minimise offset + linear · x + xᵀ quadratic x under constraints.

    Each x is 0 or 1, unless `bounds` or `spins` gives it other values. The penalties of violated
    soft constraints are added to the objective, or subtracted when maximising.

    Args:
        linear: A vector, or a dict or Series by label.
        quadratic: Pair terms, in any form that `QUBO` accepts. The diagonal holds squares.
        constraints: A mapping from names to `Constraint` objects.
        bounds: The ranges of integer variables, both ends included: a dict from labels to
            (lower, upper), a list of such pairs, or for all variables a `scipy.optimize.Bounds`
            or a tuple (lower, upper) of numbers or vectors.
        spins: The variables that are -1 or 1.
        offset: The constant term.
        sense: "minimize" or "maximize".
        labels: The variables, in order. By default, those that the objective and the constraints
            name, or the indices of a vector or matrix.
        name: The instance's name.
        clamped: A mapping from labels to fixed values.

    Raises:
        InputError: A coefficient or a bound is not finite or is past its limit, a label is unknown,
            a constraint is named "objective", or a key of its linear terms is a product.
    """

    kind = "model"
    _domains: Domains

    def __init__(
        self,
        linear: Any = None,
        quadratic: Any = None,
        constraints: Mapping[str, Constraint] | ConstraintArrays | None = None,
        *,
        bounds: Any = None,
        spins: Iterable[Label] | None = None,
        offset: float = 0,
        sense: Sense = "minimize",
        labels: Iterable[Label] | None = None,
        name: str = "",
        clamped: Clamps | None = None,
    ) -> None:
        constraints = {} if constraints is None else constraints
        linear_terms, pair_terms, variables = read_objective_terms(
            linear,
            quadratic,
            labels,
            ("linear", "quadratic"),
            extra_labels=list_constrained_variables(constraints),
        )
        domains = read_domains(bounds, spins, variables)
        domains.check_products(pair_terms.rows, pair_terms.columns, variables, "quadratic")
        if labels is None:
            reject_product_keys(variables, concatenate_terms(linear_terms, pair_terms))
        terms, squares = split_squares(linear_terms, pair_terms, domains)
        vars(self).update(_domains=domains)
        self._set_objective(
            terms,
            variables,
            offset=offset,
            sense=sense,
            name=name,
            clamped=clamped,
            squares=squares,
        )
        is_fixed = domains.lower == domains.upper
        arrays = to_constraint_arrays(constraints, variables)
        vars(self).update(
            rows=ConstraintRows.from_arrays(arrays, domains, variables),
            clamps=np.where(is_fixed, np.where(domains.lower > 0, 1, -1), self.clamps).astype("i1"),
            clamp_values=np.where(is_fixed, domains.lower, self.clamp_values).astype(np.int32),
        )

    @classmethod
    def from_matrices(
        cls,
        linear: Any = None,
        quadratic: Any = None,
        constraints: Any = None,
        bounds: Any = None,
        **options: Any,
    ) -> Self:
        """Build a model from arrays, in the forms that `scipy.optimize.milp` takes.

        Args:
            linear: The vector c of the objective c · x + xᵀ Q x.
            quadratic: The matrix Q, dense or sparse. Both triangles count.
            constraints: A `scipy.optimize.LinearConstraint` or a tuple (A, lower, upper), or a
                list or dict of these. The rows are named "c0", "c1" and so on, or in a dict by
                their key and index, as in "capacity_0".
            bounds: A `scipy.optimize.Bounds` or a tuple (lower, upper). Every variable is an
                integer, by default 0 or 1.
            **options: `offset`, `sense`, `labels`, `name` and `clamped`, as for the constructor.

        Raises:
            InputError: The shapes differ, a number is NaN, or a bound is infinite.
        """
        arrays, column_count = read_matrix_constraints(constraints)
        if linear is None and quadratic is None and column_count is not None:
            linear = np.zeros(column_count, np.int64)
        linear_terms, pair_terms, variables = read_objective_terms(
            linear, quadratic, options.pop("labels", None), ("linear", "quadratic")
        )
        if column_count not in (None, len(variables)):
            raise InputError(
                f"has {column_count} columns, but there are {len(variables)} variables",
                "constraints",
            )
        return cls(linear_terms, pair_terms, arrays, bounds=bounds, labels=variables, **options)

    @property
    def domains(self) -> Domains:
        return self._domains

    @property
    def constraint_names(self) -> Sequence[str]:
        return self.rows.names

    @cached_property
    def has_soft_constraints(self) -> bool:
        return bool(self.rows.is_soft.any())

    @cached_property
    def is_plain_binary(self) -> bool:
        is_linear = not (self.rows.factors.size or self.has_soft_constraints)
        return is_linear and bool(self.domains.is_binary.all())

    @property
    def has_one_solution(self) -> bool:
        return self.size < 2 and self.is_plain_binary

    @cached_property
    def is_integral(self) -> bool:
        if not (super().is_integral and self.has_soft_constraints):
            return super().is_integral
        rows = self.rows
        min_sums, max_sums = rows.compute_activity_bounds(self.domains)
        max_violations = np.maximum(rows.lower - min_sums, max_sums - rows.upper).clip(0)
        is_fractional = (rows.allowances > 0) | (rows.penalties % 1 + rows.square_penalties % 1 > 0)
        is_exact = rows.compute_soft_costs(max_violations).sum() < 2**MANTISSA_BITS
        return bool(is_exact and not is_fractional[rows.is_soft].any())

    def is_feasible(self, state: NDArray[np.int64]) -> bool:
        return super().is_feasible(state) and not self.rows.compute_hard_violations(state).any()

    def evaluate_state(self, state: Solution) -> float:
        if not self.has_soft_constraints:
            return self.form.evaluate_state(state)
        penalties = self.sign * self.rows.compute_soft_costs(self.rows.compute_violations(state))
        if self.is_integral:
            return self.form.evaluate_state(state) + int(penalties.sum())
        if super().is_integral:
            return sum_accurately(np.array([self.form.evaluate_state(state)], float), penalties)
        return self.form.sum_monomials(state, self.form.multiply_pairs(state), penalties)

    def violations(self, solution: ArrayLike) -> dict[str, float]:
        """Measure a solution against each constraint, hard or soft.

        Args:
            solution: A value per variable, as a sequence or as a mapping by label.

        Returns:
            By constraint name, the distance of the sum from the limit, or 0 if it holds.
        """
        violations = self.rows.compute_violations(self.to_state(solution))
        return dict(zip(self.rows.names, violations.tolist(), strict=True))

    def strip_metadata(self) -> Self:
        """Return a copy without user text. Each constraint is named by its index, as a string."""
        rows = self.rows._replace(names=tuple(map(str, range(len(self.rows.names)))))
        return super().strip_metadata()._replace_attributes(rows=rows)

    def widen_tolerances(self, tolerances: NDArray[np.float64]) -> Self:
        """Return a copy in which each constraint also accepts its entry of `tolerances`."""
        rows = self.rows._replace(
            limit_tolerances=self.rows.limit_tolerances + tolerances,
            allowances=self.rows.allowances + tolerances,
        )
        return self._replace_attributes(rows=rows)

    def compute_trivial_bound(self) -> float:
        domains = self.domains
        if domains.is_binary.all():
            return super().compute_trivial_bound()
        cost = self.to_cost_form()
        first, second, values = cost.pairs
        return cost.sum_monomials(
            np.where(cost.linear > 0, domains.lower, domains.upper),
            np.where(values > 0, *domains.compute_product_ranges(first, second)),
        )

    def find_unsatisfiable_rows(self) -> NDArray[np.intp]:
        """Return the hard constraints whose limits are outside the bounds of their sums."""
        rows = self.rows
        min_sums, max_sums = rows.compute_activity_bounds(self.clamped_domains)
        tolerances = np.where(rows.is_soft, math.inf, rows.allowances)
        if rows.inexact:  # the activity bounds are rounded sums
            error_bounds = np.finfo(float).eps * np.diff(rows.monomial_matrix.indptr)
            is_fractional = rows.allowances > rows.limit_tolerances.max(axis=0)
            magnitudes = expand_monomials(self.domains.magnitudes, rows.factors)
            tolerances += is_fractional * error_bounds * (abs(rows.monomial_matrix) @ magnitudes)
        is_too_low = rows.lower - max_sums > tolerances
        return np.flatnonzero(is_too_low | (min_sums - rows.upper > tolerances))

    def find_infeasibility_reason(self) -> str | None:
        if not len(unsatisfiable := self.find_unsatisfiable_rows()):
            return None
        rows = self.rows
        min_sums, max_sums = rows.compute_activity_bounds(self.clamped_domains)
        row = unsatisfiable[0]
        limit = rows.lower[row] if rows.lower[row] > max_sums[row] else rows.upper[row]
        return (
            f"the constraint {quote_value(rows.names[row])} has the limit {limit:.15g}, "
            f"but its sum lies from {min_sums[row]:.15g} to {max_sums[row]:.15g}"
        )


def split_squares(linear: Terms, pairs: Terms, domains: Domains) -> tuple[Terms, Terms | None]:
    """Return the arguments `terms` and `squares` of `Quadratic.from_terms`.

    Integer coefficients become floats if the objective could overflow int64.
    """
    if domains.is_binary.all():
        return concatenate_terms(linear, pairs), None
    magnitudes = domains.magnitudes.astype(np.float64)
    total = (np.abs(linear.values) * magnitudes[linear.rows]).sum() + (
        np.abs(pairs.values) * magnitudes[pairs.rows] * magnitudes[pairs.columns]
    ).sum()
    if total >= MAX_INTEGER_TOTAL / 4:
        linear = linear.scale_by(1.0)
        pairs = pairs.scale_by(1.0)
    is_square = (pairs.rows == pairs.columns) & ~domains.is_binary[pairs.rows]
    return concatenate_terms(linear, pairs.select_terms(~is_square)), pairs.select_terms(is_square)


def reject_product_keys(variables: Sequence[Label], objective_terms: Terms) -> None:
    """Raise InputError if only constraints name a variable that is a tuple of other variables.

    Such a key is meant as a product, unless it belongs to a family of indexed variables: (0, 1)
    does if (7, 1) is a variable and 7 is not.
    """
    tuples = {index: label for index, label in enumerate(variables) if isinstance(label, tuple)}
    if not tuples:
        return
    known = set(variables)
    is_in_objective = np.zeros(len(variables), np.bool_)
    is_in_objective[objective_terms.rows] = is_in_objective[objective_terms.columns] = True
    suspects = []
    family_indices: set[tuple[int, Label]] = set()
    for index, label in tuples.items():
        if len(label) > 1 and known.issuperset(label) and not is_in_objective[index]:
            suspects.append(label)
        else:
            family_indices.update(enumerate(label))
    for label in suspects:
        if family_indices.isdisjoint(enumerate(label)):
            raise InputError(
                f"the key {quote_value(label)} is a tuple of variables, but a constraint's "
                "terms are linear. Pass a product in the Constraint's quadratic=. If it is a "
                "variable of its own, list it in labels= or in linear=",
                "constraints",
            )
