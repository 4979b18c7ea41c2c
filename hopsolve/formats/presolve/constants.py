"""Replace the variables that have only one possible value."""

from dataclasses import replace

import numpy as np

from hopsolve.formats.algebraic_model import (
    AlgebraicModel,
    LinearTerms,
    Mask,
    QuadraticTerms,
    Values,
    Variables,
    concatenate_linear_terms,
    create_item_error,
    select_terms,
    sum_by_row,
)


def fix_defined_variables(model: AlgebraicModel) -> Variables:
    """Round the bounds of integers, and fix continuous variables that a row `a x = b` defines."""
    variables = model.variables
    constraints = model.constraints
    lower = np.where(variables.is_integer, np.ceil(variables.lower), variables.lower)
    upper = np.where(variables.is_integer, np.floor(variables.upper), variables.upper)
    is_empty = (lower > upper) | np.isposinf(lower) | np.isneginf(upper)
    if is_empty.any():
        index = int(is_empty.argmax())
        bounds = f"{variables.lower[index]:g} and {variables.upper[index]:g}"
        raise create_item_error(variables, index, f"has the bounds {bounds}, which allow no value")

    row_count = len(constraints.names)
    is_definition = (constraints.lower == constraints.upper) & ~constraints.is_soft
    is_definition &= np.bincount(constraints.linear.rows, minlength=row_count) == 1
    is_definition[constraints.quadratic.rows] = False
    terms = select_terms(constraints.linear, is_definition[constraints.linear.rows])
    terms = select_terms(terms, ~variables.is_integer[terms.variables] & (terms.values != 0))
    # A value outside the bounds is clipped, which leaves its row violated.
    values = constraints.lower[terms.rows] / terms.values
    values = values.clip(lower[terms.variables], upper[terms.variables])
    lower[terms.variables] = upper[terms.variables] = values
    return replace(variables, lower=lower, upper=upper)


def substitute_variables(model: AlgebraicModel, is_constant: Mask) -> AlgebraicModel:
    """Replace the variables in `is_constant` by their lower bounds, and drop zero terms."""

    def substitute_terms(
        linear: LinearTerms, quadratic: QuadraticTerms, row_count: int
    ) -> tuple[LinearTerms, QuadraticTerms, Values]:
        values = model.variables.lower
        has_constant = is_constant[quadratic.first] | is_constant[quadratic.second]
        products = select_terms(quadratic, has_constant)
        is_first = is_constant[products.first]
        reduced = LinearTerms(
            products.rows,
            np.where(is_first, products.second, products.first),
            products.values * values[np.where(is_first, products.first, products.second)],
        )
        linear = concatenate_linear_terms(linear, reduced)
        is_constant_term = is_constant[linear.variables]
        constants = select_terms(linear, is_constant_term)
        return (
            select_terms(linear, ~is_constant_term & (linear.values != 0)),
            select_terms(quadratic, ~has_constant & (quadratic.values != 0)),
            sum_by_row(constants.rows, constants.values * values[constants.variables], row_count),
        )

    objective = model.objective
    linear, quadratic, sums = substitute_terms(objective.linear, objective.quadratic, 1)
    objective = replace(
        objective, linear=linear, quadratic=quadratic, offset=objective.offset + sums[0]
    )
    rows = model.constraints
    linear, quadratic, sums = substitute_terms(rows.linear, rows.quadratic, len(rows.names))
    rows = replace(
        rows, linear=linear, quadratic=quadratic, lower=rows.lower - sums, upper=rows.upper - sums
    )
    return replace(model, objective=objective, constraints=rows)
