"""All constraints of a model in arrays, and the feasibility tolerance."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
lazy from scipy.sparse import csr_array, hstack

from hopsolve.common.arrays import make_read_only
from hopsolve.common.errors import InputError, quote_value
from hopsolve.problems.constraints import MAX_PENALTY, OBJECTIVE, ConstraintArrays
from hopsolve.problems.domains import Domains, broadcast_numbers
from hopsolve.problems.labels import Label, has_unique_hashes
from hopsolve.problems.program import NO_PRODUCTS, Indices, RowProducts, Values
from hopsolve.problems.tables import MAX_MAGNITUDE
from hopsolve.problems.terms import (
    Terms,
    check_constraint_count,
    check_term_count,
    concatenate_terms,
)

RELATIVE_TOLERANCE = 1e-11  # twice the error of a number that is written with 12 digits
MAX_TOLERANCE = 1e-3  # so that a fractional big-M value does not relax its constraint
MAX_PRECISION = 1e-3  # covers float16
MANTISSA_BITS = 53


def compute_tolerances(values: Values, precisions: Values) -> Values:
    """Return the rounding error that each coefficient or limit is assumed to carry.

    This is the only feasibility tolerance: a constraint holds if its violation is at most the sum
    of these errors over its limit and its terms, each times the magnitude of its variables.
    Integers are exact. `precisions` is the machine epsilon of the input's type, which matters only
    below double precision.
    """
    magnitudes = np.abs(np.where(np.isinf(values), 0, values))
    tolerances = np.minimum(RELATIVE_TOLERANCE * magnitudes, MAX_TOLERANCE)
    if np.any(precisions):
        with np.errstate(over="ignore"):
            is_single = values.astype(np.float32) == values
        tolerances = np.maximum(tolerances, np.where(is_single, magnitudes * precisions, 0))
    return np.where(values == values.round(), 0, tolerances)


class InexactCoefficients(NamedTuple):
    """Extra matrices, shaped like `monomial_matrix`, where a coefficient is fractional."""

    high: csr_array[Any, Any]  # the leading bits, on a grid on which a row's sums are exact
    low: csr_array[Any, Any]  # the remainder
    tolerances: csr_array[Any, Any]


class ConstraintRows(NamedTuple):
    """Row i requires `lower[i] <= (monomial_matrix · monomials)[i] <= upper[i]`.

    The monomials are the variables, followed by the distinct products of two variables. A row with
    a penalty is soft: its violation v adds penalty · v + square_penalty · v² to the cost.
    """

    names: Sequence[str]  # (row_count,)
    matrix: csr_array[Any, Any]  # (row_count, variable_count), float64: the linear terms
    monomial_matrix: csr_array[Any, Any]  # (row_count, variable_count + product_count)
    factors: Indices  # (2, product_count): the variables of each product
    lower: Values  # (row_count,), -inf if there is no lower limit
    upper: Values  # (row_count,), inf if there is no upper limit
    penalties: Values  # (row_count,)
    square_penalties: Values  # (row_count,)
    precisions: Values  # (row_count,), see compute_tolerances
    limit_tolerances: Values  # (2, row_count), of the lower and the upper limit
    allowances: Values  # (row_count,), the maximum tolerance over all states
    inexact: InexactCoefficients | None  # None if all coefficients are integers

    @classmethod
    def from_arrays(
        cls, arrays: ConstraintArrays, domains: Domains, labels: Sequence[Label]
    ) -> ConstraintRows:
        """Validate constraints on the variables `labels`, and sum their repeated terms."""
        names = arrays.names
        check_constraint_count(len(names))
        check_constraint_names(names)
        check_term_count(len(arrays.terms.values) + len(arrays.products.values), "constraints")
        lower, upper = read_limits(arrays)
        penalties, square_penalties, precisions = (
            read_row_parameter(names, values, noun, maximum)
            for values, noun, maximum in (
                (arrays.penalties, "penalty", MAX_PENALTY),
                (arrays.square_penalties, "square penalty", MAX_PENALTY),
                (arrays.precisions, "precision", MAX_PRECISION),
            )
        )
        matrix, monomial_matrix, factors = build_matrices(arrays, domains)
        domains.check_products(factors[0], factors[1], labels, "constraints")
        magnitudes = expand_monomials(domains.magnitudes, factors).astype(float)
        max_sums = abs(monomial_matrix) @ magnitudes
        inexact = split_coefficients(monomial_matrix, max_sums, precisions)
        term_tolerances = inexact.tolerances @ magnitudes if inexact else np.zeros(len(names))
        overflows = (term_tolerances == 0) & (max_sums >= 2**MANTISSA_BITS)
        if overflows.any():
            raise InputError(
                f"the magnitudes of the terms of {quote_value(names[overflows.argmax()])} "
                "add up to more than 2^53, past which sums are not exact",
                "constraints",
            )
        limit_tolerances = compute_tolerances(np.array([lower, upper]), precisions)
        return cls(
            names=names,
            matrix=matrix,
            monomial_matrix=monomial_matrix,
            factors=factors,
            lower=make_read_only(lower),
            upper=make_read_only(upper),
            penalties=penalties,
            square_penalties=square_penalties,
            precisions=precisions,
            limit_tolerances=limit_tolerances,
            allowances=limit_tolerances.max(axis=0) + term_tolerances,
            inexact=inexact,
        )

    def to_arrays(self) -> ConstraintArrays:
        entries = self.matrix.tocoo()
        return ConstraintArrays(
            names=self.names,
            terms=Terms(entries.row, entries.col, entries.data),
            products=self.products,
            lower=self.lower,
            upper=self.upper,
            penalties=self.penalties,
            square_penalties=self.square_penalties,
            precisions=self.precisions,
        )

    @property
    def ranges(self) -> tuple[Values, Values]:
        return self.lower, self.upper

    @property
    def limits(self) -> Values:
        """One limit per row: the lower one, else the upper one, else 0."""
        return np.where(self.lower > -np.inf, self.lower, np.nan_to_num(self.upper, posinf=0))

    @property
    def is_soft(self) -> NDArray[np.bool_]:
        return (self.penalties > 0) | (self.square_penalties > 0)

    @property
    def products(self) -> RowProducts:
        if not self.factors.size:
            return NO_PRODUCTS
        entries = self.monomial_matrix[:, self.matrix.shape[1] :].tocoo()
        first, second = self.factors[:, entries.col]
        return RowProducts(entries.row, first, second, entries.data)

    def compute_activity_bounds(self, domains: Domains) -> tuple[Values, Values]:
        """Return a lower and an upper bound on each row's sum: those of its terms, added up."""
        min_products, max_products = domains.compute_product_ranges(*self.factors)
        minima = np.append(domains.lower, min_products)
        maxima = np.append(domains.upper, max_products)
        positive = self.monomial_matrix.maximum(0)
        negative = self.monomial_matrix.minimum(0)
        return positive @ minima + negative @ maxima, positive @ maxima + negative @ minima

    def compute_violations(self, states: NDArray[Any]) -> Values:
        """Return the violation of each row, hard or soft, or 0 where it is within the tolerance.

        `states` has the shape (variable_count,) or (state_count, variable_count).
        """
        monomials = expand_monomials(states, self.factors).T
        lower_tolerances, upper_tolerances = self.limit_tolerances
        if self.inexact is None:
            sums = (self.monomial_matrix @ monomials).T
            deficits = self.lower - sums
            excesses = sums - self.upper
        else:
            high_sums = (self.inexact.high @ monomials).T
            low_sums = (self.inexact.low @ monomials).T
            deficits = (self.lower - high_sums) - low_sums
            excesses = (high_sums - self.upper) + low_sums
            term_tolerances = (self.inexact.tolerances @ np.abs(monomials)).T
            lower_tolerances = lower_tolerances + term_tolerances
            upper_tolerances = upper_tolerances + term_tolerances
        excesses = np.where(excesses > upper_tolerances, excesses, 0)
        return np.where(deficits > lower_tolerances, deficits, excesses)

    def compute_hard_violations(self, states: NDArray[Any]) -> Values:
        """Return `compute_violations(states)`, with 0 for each soft row."""
        return self.compute_violations(states) * ~self.is_soft

    def compute_soft_costs(self, violations: Values) -> Values:
        """Return what each row adds to the cost at these `violations`."""
        return (self.penalties + self.square_penalties * violations) * violations


def expand_monomials(states: NDArray[Any], factors: Indices) -> NDArray[Any]:
    """Append the products of the variables `factors` along the last axis."""
    if not factors.size:
        return states
    first, second = factors
    products = states[..., first].astype(np.int64) * states[..., second]
    return np.concatenate((states, products), axis=-1)


def build_matrices(
    arrays: ConstraintArrays, domains: Domains
) -> tuple[csr_array[Any, Any], csr_array[Any, Any], Indices]:
    """Return the fields `matrix`, `monomial_matrix` and `factors` of ConstraintRows."""
    row_count = len(arrays.names)
    size = len(domains.lower)
    products = arrays.products
    for rows, *_, values in (arrays.terms, products):
        check_magnitudes(arrays.names, rows, values)
    is_linear = (products.first == products.second) & domains.is_binary[products.first]
    squares = Terms(products.rows, products.first, products.values).select_terms(is_linear)
    terms = concatenate_terms(arrays.terms, squares)
    matrix = csr_array((terms.values.astype(float), terms[:2]), (row_count, size))
    matrix.eliminate_zeros()

    rows, first, second, values = products.select_terms(~is_linear & (products.values != 0))
    if not len(values):
        return matrix, matrix, np.empty((2, 0), np.int64)
    keys = np.minimum(first, second).astype(np.int64) * size + np.maximum(first, second)
    keys, columns = np.unique(keys, return_inverse=True)
    product_matrix = csr_array((values.astype(float), (rows, columns)), (row_count, len(keys)))
    product_matrix.eliminate_zeros()
    return matrix, hstack((matrix, product_matrix), format="csr"), np.array(np.divmod(keys, size))


def read_limits(arrays: ConstraintArrays) -> tuple[Values, Values]:
    names = arrays.names
    lower = broadcast_numbers(arrays.lower, len(names), -np.inf, "constraints")
    upper = broadcast_numbers(arrays.upper, len(names), np.inf, "constraints")
    for limits, no_limit in ((lower, -np.inf), (upper, np.inf)):
        check_magnitudes(names, np.arange(len(names)), np.where(limits == no_limit, 0, limits))
    if (lower > upper).any():
        row = int((lower > upper).argmax())
        raise InputError(
            f"the lower limit of {quote_value(names[row])}, {lower[row]:.15g}, exceeds its upper "
            f"limit, {upper[row]:.15g}",
            "constraints",
        )
    return lower, upper


def read_row_parameter(names: Sequence[str], values: Any, noun: str, maximum: float) -> Values:
    array = broadcast_numbers(values, len(names), 0, "constraints")
    is_invalid = ~((array >= 0) & (array <= maximum))
    if is_invalid.any():
        row = int(is_invalid.argmax())
        raise InputError(
            f"a {noun} must be from 0 to {maximum:g}, but that of {quote_value(names[row])} is "
            f"{array[row]:g}",
            "constraints",
        )
    return array


def split_coefficients(
    matrix: csr_array[Any, Any], max_sums: Values, precisions: Values
) -> InexactCoefficients | None:
    """Split the matrix so that big-M terms cancel without rounding the small terms."""
    if (matrix.data == matrix.data.round()).all():
        return None
    term_counts = np.diff(matrix.indptr)
    exponents = np.frexp(max_sums)[1].repeat(term_counts) - MANTISSA_BITS + 1
    high = np.ldexp(np.trunc(np.ldexp(matrix.data, -exponents)), exponents)
    tolerances = compute_tolerances(matrix.data, precisions.repeat(term_counts))
    return InexactCoefficients(
        *(
            csr_array((data, matrix.indices, matrix.indptr), matrix.shape)
            for data in (high, matrix.data - high, tolerances)
        )
    )


def check_magnitudes(names: Sequence[str], rows: NDArray[Any], values: NDArray[Any]) -> None:
    is_invalid = ~(np.abs(values) <= MAX_MAGNITUDE)
    if is_invalid.any():
        index = is_invalid.argmax()
        raise InputError(
            f"{quote_value(names[rows[index]])} holds {values[index]}; its coefficients and limit "
            f"must be numbers within ±{MAX_MAGNITUDE:g}",
            "constraints",
        )


def check_constraint_names(names: Sequence[str]) -> None:
    if set(map(type, names)) <= {str} and all(names) and has_unique_hashes([OBJECTIVE, *names]):
        return
    used_names = {OBJECTIVE}
    for name in names:
        if not isinstance(name, str) or not name:
            raise InputError(
                f"a constraint's name must be text, not {quote_value(name)}", "constraints"
            )
        if name in used_names:
            raise InputError(f"the name {quote_value(name)} is taken", "constraints")
        used_names.add(name)
