"""Write any QuadraticModel with variables that are 0 or 1, under hard linear constraints.

An integer becomes a weighted sum of bits. A soft constraint gets an integer for the violation of
each limit. A product of two bits in a constraint becomes a bit y, with 0 ≤ a + b − 2y ≤ 1.
"""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
lazy from scipy.sparse import block_diag, csr_array, diags_array, hstack, vstack

from hopsolve.common.arrays import to_int_if_exact
from hopsolve.common.errors import InputError
from hopsolve.problems.base import Solution
from hopsolve.problems.binary import BinaryProblem
from hopsolve.problems.constraints import ConstraintArrays
from hopsolve.problems.labels import Label
from hopsolve.problems.model import QuadraticModel
from hopsolve.problems.program import Indices, Values
from hopsolve.problems.rows import expand_monomials
from hopsolve.problems.terms import Terms, to_diagonal_terms
from hopsolve.problems.weights import compute_coefficient_gcds, compute_violation_units

MAX_ENCODED_TERMS = 20_000_000
TERMS_PER_PRODUCT_BIT = 20  # the memory of its row and its name, in terms
MAX_EXPANDED_ROW_TERMS = 2000
MAX_VIOLATION_BITS = 50
ROUNDED_VIOLATION_BITS = 16

type Matrix = csr_array[Any, Any]


class ViolationVariables(NamedTuple):
    """Integers from 0 to `counts`. Each adds sign · unit times its value to a soft row."""

    rows: Indices
    signs: Values
    units: Values
    counts: Indices


class Bits(NamedTuple):
    """The bits of integers from 0 to `counts`, by owner and then by position."""

    counts: Indices  # (integer_count,)
    starts: Indices  # (integer_count + 1,): each integer's first bit
    owners: Indices  # (bit_count,)
    positions: Indices  # (bit_count,)
    weights: Indices  # (bit_count,): powers of two, except that the last may be lower

    @classmethod
    def from_counts(cls, counts: Indices, *, caps_last_weight: bool) -> Bits:
        lengths = np.frexp(counts)[1].astype(np.int64)
        starts = np.append(0, lengths.cumsum())
        check_encoded_size(starts[-1])
        owners = np.arange(len(counts)).repeat(lengths)
        positions = np.arange(len(owners)) - starts[owners]
        weights = 1 << positions
        if caps_last_weight:
            weights = np.minimum(weights, counts[owners] + 1 - weights)
        return cls(counts, starts, owners, positions, weights)

    def encode_integers(self, integers: Indices) -> Indices:
        """Return the bits. An integer's last bit is 1 only if the others do not suffice."""
        values = integers[self.owners]
        last_bits = self.starts[self.owners + 1] - 1
        needs_last = values >> self.positions[last_bits] > 0
        values = values - needs_last * self.weights[last_bits]
        is_last = last_bits == np.arange(len(values))
        return np.where(is_last, needs_last, values >> self.positions & 1)

    def list_pairs(self, first: Indices, second: Indices) -> tuple[Indices, Indices, Indices]:
        """Return (k, a, b) for every bit a of the integer `first[k]` and b of `second[k]`."""
        lengths = np.diff(self.starts)
        counts = lengths[first] * lengths[second]
        check_encoded_size(TERMS_PER_PRODUCT_BIT * counts.sum())
        products = np.arange(len(first)).repeat(counts)
        ranks = np.arange(len(products)) - (counts.cumsum() - counts)[products]
        left, right = np.divmod(ranks, lengths[second][products])
        return products, self.starts[first][products] + left, self.starts[second][products] + right


class BinaryEncoding:
    """An equivalent model for which `is_plain_binary` holds, and the conversions of solutions.

    Args:
        problem: The model to encode.
        is_unique: Whether each integer has one code, at the price of a constraint on its bits.

    Attributes:
        model: Minimises the cost. Its rows are those of `problem`, followed by auxiliary ones.
            The lowest cost among the codes of a solution is that solution's cost.
        is_rounded: By row: whether it is soft and its violation has no unit, so that `model`
            rounds the violation to ROUNDED_VIOLATION_BITS.

    Raises:
        InputError: `model` would have more than MAX_ENCODED_TERMS terms.
    """

    def __init__(self, problem: BinaryProblem, *, is_unique: bool = False) -> None:
        self.problem = problem
        rows = problem.rows
        domains = problem.clamped_domains
        # The square of such a row is a quadratic function already.
        self.is_expanded = (
            (rows.square_penalties > 0)
            & (rows.penalties == 0)
            & (rows.lower == rows.upper)
            & (np.diff(rows.monomial_matrix.indptr) == np.diff(rows.matrix.indptr))
            & (np.diff(rows.matrix.indptr) <= MAX_EXPANDED_ROW_TERMS)
        )
        self.violations, self.is_rounded = self.create_violation_variables()
        steps = 1 + domains.is_spin
        counts = np.append((domains.upper - domains.lower) // steps, self.violations.counts)
        self.bits = bits = Bits.from_counts(counts, caps_last_weight=not is_unique)
        # The variables, followed by the violation variables, are base + decoder · bits.
        self.base = np.pad(domains.lower, (0, len(self.violations.rows)))
        self.steps = np.append(steps, np.ones_like(self.violations.counts))
        weights = bits.weights * self.steps[bits.owners]
        self.decoder: Matrix = csr_array(
            (weights, np.arange(len(weights)), bits.starts), (len(counts), len(weights))
        )
        product_matrix, self.factors = self.expand_products()
        constraints = self.build_constraints(product_matrix, is_unique)
        linear, pairs, offset = self.build_cost()
        labels = range(product_matrix.shape[1])
        model = QuadraticModel(
            linear, pairs, constraints, offset=offset, labels=labels, name=problem.name
        )
        tolerances = np.pad(rows.allowances, (0, len(constraints.names) - len(rows.names)))
        self.model = model.widen_tolerances(tolerances)

    def create_violation_variables(self) -> tuple[ViolationVariables, NDArray[np.bool_]]:
        rows = self.problem.rows
        min_sums, max_sums = rows.compute_activity_bounds(self.problem.clamped_domains)
        maxima = np.array([rows.lower - min_sums, max_sums - rows.upper])
        maxima[(maxima <= rows.allowances) | ~rows.is_soft | self.is_expanded] = 0
        units = compute_violation_units(rows)
        is_rounded = maxima.max(axis=0) > units * 2.0**MAX_VIOLATION_BITS
        units = np.where(is_rounded, maxima.max(axis=0) / (2**ROUNDED_VIOLATION_BITS - 1), units)
        sides, indices = np.nonzero(maxima)
        ratios = maxima[sides, indices] / units[indices]
        counts = np.where(is_rounded[indices], np.ceil(ratios), ratios.round()).astype(np.int64)
        return ViolationVariables(indices, 1.0 - 2 * sides, units[indices], counts), is_rounded

    def expand_products(self) -> tuple[Matrix, Indices]:
        """Return the constraints' products as rows over all bits, and each product bit's factors.

        The rows omit the constant terms.
        """
        first, second = self.problem.rows.factors
        bit_count = self.decoder.shape[1]
        products, left, right = self.bits.list_pairs(first, second)
        keys = np.minimum(left, right) * bit_count + np.maximum(left, right)
        unique_keys = np.unique(keys[left != right])
        columns = np.where(left == right, left, bit_count + unique_keys.searchsorted(keys))
        weights = self.decoder.data.astype(np.float64)
        shape = (len(first), bit_count + len(unique_keys))
        matrix = csr_array((weights[left] * weights[right], (products, columns)), shape)
        for own, other in ((first, second), (second, first)):
            matrix = matrix + pad_columns(self.decoder[own] * self.base[other, None], shape[1])
        return matrix, np.array(np.divmod(unique_keys, max(bit_count, 1)))

    def build_constraints(self, product_matrix: Matrix, is_unique: bool) -> ConstraintArrays:
        rows = self.problem.rows
        size = self.problem.size
        violations = self.violations
        column_count = product_matrix.shape[1]
        decoder = pad_columns(self.decoder, column_count)
        monomials = vstack((decoder[:size], product_matrix), format="csr")
        check_encoded_size(np.diff(monomials.indptr)[rows.monomial_matrix.indices].sum())
        violation_matrix = csr_array(
            (
                violations.signs * violations.units,
                (violations.rows, np.arange(len(violations.rows))),
            ),
            (len(rows.names), len(violations.rows)),
        )
        matrix = rows.monomial_matrix @ monomials
        gcds = compute_coefficient_gcds(rows._replace(matrix=rows.monomial_matrix))
        matrix.data = round_to_multiples(matrix.data, gcds.repeat(np.diff(matrix.indptr)))
        matrix = diags_array(1.0 - self.is_expanded) @ matrix + violation_matrix @ decoder[size:]
        constants = rows.monomial_matrix @ expand_monomials(self.base[:size], rows.factors)
        constants = round_to_multiples(constants, gcds)
        # The steps of a rounded violation must not skip the range.
        margins = np.zeros(len(rows.names))
        margins[violations.rows] = violations.units * self.is_rounded[violations.rows]
        margins[rows.upper - rows.lower > margins] = 0

        product_count = self.factors.shape[1]
        columns = np.append(self.factors, np.arange(column_count - product_count, column_count))
        links = csr_array(
            (np.repeat([1, 1, -2], product_count), (np.tile(np.arange(product_count), 3), columns)),
            (product_count, column_count),
        )
        counts = self.bits.counts
        capped = np.flatnonzero(is_unique & (counts & (counts + 1) > 0))
        entries = vstack((matrix, links, decoder[capped])).tocoo()
        prefix = "~"
        while any(name.startswith(prefix) for name in rows.names):
            prefix += "~"
        softness = zip(rows.names, rows.is_soft.tolist(), strict=True)
        return ConstraintArrays(
            names=(
                *(f"{prefix}soft {name}" if is_soft else name for name, is_soft in softness),
                *(f"{prefix}product {index}" for index in range(product_count)),
                *(f"{prefix}bound {index}" for index in capped.tolist()),
            ),
            terms=Terms(entries.row, entries.col, entries.data),
            lower=np.r_[
                np.where(self.is_expanded, -np.inf, rows.lower - margins - constants),
                np.zeros(product_count),
                np.full(len(capped), -np.inf),
            ],
            upper=np.r_[
                np.where(self.is_expanded, np.inf, rows.upper + margins - constants),
                np.ones(product_count),
                counts[capped],
            ],
        )

    def build_cost(self) -> tuple[Terms, Terms, float]:
        """Return the linear terms, the pair terms and the offset of `model`."""
        rows = self.problem.rows
        violations = self.violations
        cost = self.problem.to_cost_form()
        lengths = np.diff(self.bits.starts).astype(np.float64)
        expanded = np.flatnonzero(self.is_expanded)
        matrix = rows.matrix[expanded]
        first, second, _ = cost.pairs
        row_lengths = (matrix != 0) @ lengths[: self.problem.size].clip(1)
        check_encoded_size((lengths[first] * lengths[second]).sum() + (row_lengths**2).sum())
        penalties = rows.square_penalties[expanded]
        limits = rows.lower[expanded]
        quadratic: Any = block_diag(
            (
                cost.couplings + matrix.T @ diags_array(penalties) @ matrix,
                diags_array(rows.square_penalties[violations.rows] * violations.units**2),
            ),
            format="csr",
        )
        linear = np.append(
            cost.linear - 2 * (penalties * limits) @ matrix,
            rows.penalties[violations.rows] * violations.units,
        )
        base = self.base
        offset = cost.offset + (penalties * limits**2).sum()
        offset += ((linear + quadratic @ base) * base).sum()
        slopes = (linear + quadratic @ base + base @ quadratic) @ self.decoder
        pairs = (self.decoder.T @ quadratic @ self.decoder).tocoo()
        values = np.r_[slopes, pairs.data, offset]
        values = to_int_if_exact(values) if np.abs(values).sum() < 2**53 else values
        return (
            to_diagonal_terms(values[: len(slopes)]),
            Terms(pairs.row, pairs.col, values[len(slopes) : -1]),
            values[-1].item(),
        )

    @cached_property
    def labels(self) -> list[Label]:
        """A label per variable of `model`. A free variable that is 0 or 1 keeps its own."""
        problem = self.problem
        is_binary = problem.domains.is_binary
        labels: list[Label] = []
        for owner, position in np.column_stack((self.bits.owners, self.bits.positions)).tolist():
            if owner >= problem.size:
                index = owner - problem.size
                side = "below" if self.violations.signs[index] > 0 else "above"
                labels.append((side, problem.rows.names[self.violations.rows[index]], position))
            else:
                label = problem.labels[owner]
                labels.append(label if is_binary[owner] else ("bit", label, position))
        return labels + [("product", labels[a], labels[b]) for a, b in self.factors.T.tolist()]

    def decode_solution(self, bits: NDArray[Any]) -> Solution:
        """Convert a state of `model` to one of `problem`."""
        values = self.base + self.decoder @ bits[: self.decoder.shape[1]].astype(np.int64)
        return np.minimum(values[: self.problem.size], self.problem.domains.upper)

    def encode_solution(self, solution: Solution) -> Solution:
        """Return the canonical code of a state that respects the clamps: one of lowest cost."""
        rows = self.problem.rows
        indices, signs, units, counts = self.violations
        sums = rows.monomial_matrix @ expand_monomials(solution, rows.factors)
        is_violated_side = (sums < rows.lower)[indices] == (signs > 0)
        ratios = rows.compute_violations(solution)[indices] * is_violated_side / units
        multiples = np.where(self.is_rounded[indices], np.ceil(ratios), ratios.round())
        values = np.append(solution, np.minimum(multiples, counts).astype(np.int64))
        bits = self.bits.encode_integers((values - self.base) // self.steps)
        return np.append(bits, bits[self.factors].prod(axis=0))

    def encode_weights(self, weights: Mapping[str, float]) -> dict[str, float]:
        """Return `weights` without those of soft constraints, which have penalties instead."""
        rows = self.problem.rows
        soft_names = {rows.names[row] for row in np.flatnonzero(rows.is_soft).tolist()}
        return {name: weight for name, weight in weights.items() if name not in soft_names}

    def decode_weights(self, weights: Mapping[str, float]) -> dict[str, float]:
        """Return the weights of the problem's own constraints: 0 for a soft one."""
        return {name: weights.get(name, 0.0) for name in self.problem.constraint_names}


def pad_columns(matrix: Any, column_count: int) -> Matrix:
    padding = csr_array((matrix.shape[0], column_count - matrix.shape[1]))
    padded: Matrix = hstack((matrix, padding), format="csr", dtype=np.float64)
    return padded


def round_to_multiples(values: Values, units: Values) -> Values:
    """Remove the rounding errors of sums of multiples of `units`. A unit of 0 means none."""
    return np.where(units > 0, (values / np.where(units > 0, units, 1)).round() * units, values)


def check_encoded_size(term_count: float) -> None:
    if term_count > MAX_ENCODED_TERMS:
        raise InputError(
            f"its binary encoding needs {term_count:,.0f} terms, past the limit of "
            f"{MAX_ENCODED_TERMS:,}. Tighten the bounds, or solve it with the Potts network",
            "problem",
        )
