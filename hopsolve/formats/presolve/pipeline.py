"""Run the reductions, and reject by name the variables that they leave unsupported."""

from dataclasses import replace

import numpy as np

from hopsolve.formats.algebraic_model import (
    AlgebraicModel,
    Mask,
    count_occurrences,
    create_item_error,
)
from hopsolve.formats.presolve.constants import fix_defined_variables, substitute_variables
from hopsolve.problems.domains import MAX_BOUND
lazy from hopsolve.formats.presolve.bounds import derive_integer_bounds
lazy from hopsolve.formats.presolve.continuous import remove_continuous_variables


def presolve_model(model: AlgebraicModel) -> AlgebraicModel:
    """Return an equivalent model in which only integers with finite bounds have terms.

    Variables and rows keep their indices.

    Raises:
        InputError: A continuous variable cannot be removed, or an integer has no finite bound.
    """
    model = replace(model, variables=fix_defined_variables(model))
    variables = model.variables
    model = substitute_variables(
        model, (variables.lower == variables.upper) & ~variables.is_integer
    )
    if find_used_continuous(model).any():
        model = remove_continuous_variables(model)
        if (is_remaining := find_used_continuous(model)).any():
            index = int(is_remaining.argmax())
            others = f" and {count:,} more" if (count := is_remaining.sum() - 1) else ""
            raise create_item_error(
                variables,
                index,
                f"is continuous from {variables.lower[index]:g} to {variables.upper[index]:g}, "
                f"and presolve cannot remove it{others}. Declare it as binary or integer, in a "
                "smaller unit if it needs fractions",
            )
    if find_unbounded_integers(model).any():
        # Writers use large numbers for "no bound". An implied bound within MAX_BOUND is tighter.
        lower = model.variables.lower
        upper = model.variables.upper
        relaxed = replace(
            model.variables,
            lower=np.where(lower < -MAX_BOUND, -np.inf, lower),
            upper=np.where(upper > MAX_BOUND, np.inf, upper),
        )
        model = replace(model, variables=derive_integer_bounds(replace(model, variables=relaxed)))
        if (is_unbounded := find_unbounded_integers(model)).any():
            index = int(is_unbounded.argmax())
            side = "upper" if model.variables.upper[index] > MAX_BOUND else "lower"
            domain = "an integer" if variables.is_integer[index] else "continuous"
            raise create_item_error(
                variables,
                index,
                f"is {domain} and unbounded: it has no {side} bound within ±{MAX_BOUND:,}, and the "
                "constraints imply none. Add one to its bounds",
            )
    return model


def find_used_continuous(model: AlgebraicModel) -> Mask:
    is_continuous = ~model.variables.is_integer
    return is_continuous & (count_occurrences(model) > 0) if is_continuous.any() else is_continuous


def find_unbounded_integers(model: AlgebraicModel) -> Mask:
    variables = model.variables
    return variables.is_integer & ((variables.lower < -MAX_BOUND) | (variables.upper > MAX_BOUND))
