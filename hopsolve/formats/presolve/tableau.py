"""A model as one sparse matrix, on which a substitution is a row operation."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from hopsolve.formats.algebraic_model import (
    AlgebraicModel,
    Indices,
    LinearTerms,
    Mask,
    QuadraticTerms,
    Values,
    select_terms,
    sum_by_row,
)

type Matrix = csr_array[Any, Any]


@dataclass(kw_only=True)
class Tableau:
    """The constraints, then the objective as the last row, which is minimised and has no limits.

    There is a column per variable, then one per distinct product of two variables.
    """

    model: AlgebraicModel  # for the names and the sense
    matrix: Matrix  # (row_count + 1, variable_count + product_count)
    factors: Indices  # (2, product_count), the variables of each product
    offset: float
    row_lower: Values  # (row_count + 1,)
    row_upper: Values  # (row_count + 1,)
    penalties: Values  # (2, row_count + 1), linear and square
    lower: Values  # (variable_count,)
    upper: Values  # (variable_count,)
    is_integer: Mask  # (variable_count,)

    @classmethod
    def from_model(cls, model: AlgebraicModel) -> Self:
        objective = model.objective
        rows = model.constraints
        variable_count = len(model.variables.names)
        row_count = len(rows.names)
        sign = 1 if objective.sense == "minimize" else -1
        first = np.r_[rows.quadratic.first, objective.quadratic.first].astype(np.int64)
        second = np.r_[rows.quadratic.second, objective.quadratic.second]
        keys = np.minimum(first, second) * variable_count + np.maximum(first, second)
        keys, products = np.unique(keys, return_inverse=True)
        row_indices = np.r_[
            rows.linear.rows,
            objective.linear.rows + row_count,
            rows.quadratic.rows,
            objective.quadratic.rows + row_count,
        ]
        columns = np.r_[
            rows.linear.variables, objective.linear.variables, products + variable_count
        ]
        values = np.r_[
            rows.linear.values,
            sign * objective.linear.values,
            rows.quadratic.values,
            sign * objective.quadratic.values,
        ]
        matrix = csr_array(
            (values, (row_indices, columns)), (row_count + 1, variable_count + len(keys))
        )
        matrix.eliminate_zeros()
        penalties = np.zeros((2, row_count + 1))
        for target, source in zip(penalties, (rows.penalties, rows.square_penalties), strict=True):
            target[:-1] = 0 if source is None else source
        return cls(
            model=model,
            matrix=matrix,
            factors=np.array(np.divmod(keys, variable_count), np.int32),
            offset=sign * objective.offset,
            row_lower=np.r_[rows.lower, -np.inf],
            row_upper=np.r_[rows.upper, np.inf],
            penalties=penalties,
            lower=model.variables.lower.copy(),
            upper=model.variables.upper.copy(),
            is_integer=model.variables.is_integer.copy(),
        )

    @property
    def variable_count(self) -> int:
        return len(self.lower)

    @property
    def row_count(self) -> int:
        """The number of constraints, which is also the index of the objective's row."""
        return len(self.row_lower) - 1

    @property
    def is_hard(self) -> Mask:
        return ~self.penalties.any(axis=0)

    @property
    def is_equation(self) -> Mask:
        """Whether each row is a hard equation."""
        return (self.row_lower == self.row_upper) & self.is_hard

    def list_entries(self) -> LinearTerms:
        """Return the constraints' entries, by row. Their `variables` are columns."""
        end = self.matrix.indptr[-2]
        rows = np.arange(self.row_count, dtype=np.int32).repeat(np.diff(self.matrix.indptr[:-1]))
        return LinearTerms(rows, self.matrix.indices[:end], self.matrix.data[:end])

    def get_costs(self) -> Values:
        """Return each variable's linear coefficient in the objective."""
        return self.matrix[[self.row_count]].toarray()[0, : self.variable_count]

    def get_square_costs(self) -> Values:
        """Return the coefficient of each variable's square in the objective."""
        first, second = self.factors
        costs = self.matrix[[self.row_count]].toarray()[0, self.variable_count :]
        return sum_by_row(first, costs * (first == second), self.variable_count)

    def count_products(self) -> NDArray[np.intp]:
        """Return the number of product terms that contain each variable."""
        columns = self.matrix.indices
        first, second = self.factors[
            :, columns[columns >= self.variable_count] - self.variable_count
        ]
        return np.bincount(np.r_[first, second[first != second]], minlength=self.variable_count)

    def to_model(self) -> AlgebraicModel:
        model = self.model
        entries = self.matrix.tocoo()
        terms = LinearTerms(
            entries.row.astype(np.int32), entries.col.astype(np.int32), entries.data
        )
        sign = 1 if model.objective.sense == "minimize" else -1

        def split_terms(terms: LinearTerms) -> tuple[LinearTerms, QuadraticTerms]:
            is_linear = terms.variables < self.variable_count
            products = select_terms(terms, ~is_linear)
            first, second = self.factors[:, products.variables - self.variable_count]
            return (
                select_terms(terms, is_linear),
                QuadraticTerms(products.rows, first, second, products.values),
            )

        costs = select_terms(terms, terms.rows == self.row_count)
        linear, quadratic = split_terms(
            LinearTerms(np.zeros_like(costs.rows), costs.variables, sign * costs.values)
        )
        objective = replace(
            model.objective, offset=sign * self.offset, linear=linear, quadratic=quadratic
        )
        linear, quadratic = split_terms(select_terms(terms, terms.rows < self.row_count))
        constraints = replace(
            model.constraints,
            lower=self.row_lower[:-1],
            upper=self.row_upper[:-1],
            linear=linear,
            quadratic=quadratic,
            penalties=self.penalties[0, :-1],
            square_penalties=self.penalties[1, :-1],
        )
        variables = replace(
            model.variables, lower=self.lower, upper=self.upper, is_integer=self.is_integer
        )
        return AlgebraicModel(variables=variables, objective=objective, constraints=constraints)
