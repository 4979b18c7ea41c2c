"""Convert an AlgebraicModel to a QuadraticModel, after presolve."""

from collections.abc import Sequence
from itertools import compress

import numpy as np

from hopsolve.common.arrays import to_int_if_exact
from hopsolve.formats.algebraic_model import INFINITE_BOUND, AlgebraicModel, Indices, sum_by_row
from hopsolve.formats.presolve.pipeline import presolve_model
from hopsolve.problems.constraints import OBJECTIVE, ConstraintArrays
from hopsolve.problems.labels import has_unique_hashes
from hopsolve.problems.model import QuadraticModel
from hopsolve.problems.program import RowProducts
from hopsolve.problems.terms import Terms


@np.errstate(over="ignore", invalid="ignore")  # QuadraticModel rejects non-finite coefficients
def to_quadratic_model(model: AlgebraicModel, name: str) -> QuadraticModel:
    """Return `model` as a problem over its integer variables, with one row per constraint.

    Raises:
        InputError: Presolve cannot remove a continuous variable, or an integer has no bound.
    """
    model = presolve_model(model)
    variables = model.variables
    is_kept = variables.is_integer
    new_indices = (np.cumsum(is_kept) - 1).astype(np.int32)
    linear = model.objective.linear
    quadratic = model.objective.quadratic
    values = to_int_if_exact(np.r_[linear.values, quadratic.values, model.objective.offset])
    linear_values, pair_values = np.split(values[:-1], [len(linear.values)])
    linear_variables = new_indices[linear.variables]
    is_spin = variables.is_spin
    # A fixed binary variable is clamped, so that its other value is infeasible and not invalid.
    is_binary = (variables.lower >= 0) & (variables.upper <= 1)
    clamped_indices = np.flatnonzero(is_kept & is_binary & (variables.lower == variables.upper))
    lower = np.where(is_binary, 0, variables.lower)
    upper = np.where(is_binary, 1, variables.upper)
    return QuadraticModel(
        Terms(linear_variables, linear_variables, linear_values),
        Terms(new_indices[quadratic.first], new_indices[quadratic.second], pair_values),
        to_constraint_arrays(model, new_indices),
        bounds=(lower[is_kept], upper[is_kept]),
        clamped={variables.names[i]: int(variables.lower[i]) for i in clamped_indices.tolist()},
        spins=None if is_spin is None else list(compress(variables.names, is_spin.tolist())),
        offset=values[-1].item(),
        sense=model.objective.sense,
        labels=tuple(compress(variables.names, is_kept.tolist())),
        name=name,
    )


def to_constraint_arrays(model: AlgebraicModel, new_indices: Indices) -> ConstraintArrays:
    """A limit beyond INFINITE_BOUND becomes infinite, unless the row's terms can reach it."""
    constraints = model.constraints
    linear = constraints.linear
    products = constraints.quadratic
    lower = constraints.lower
    upper = constraints.upper
    infinity = np.maximum(
        sum_by_row(linear.rows, np.abs(linear.values), len(lower)), INFINITE_BOUND
    )
    penalties = constraints.penalties
    square_penalties = constraints.square_penalties
    return ConstraintArrays(
        names=make_names_unique(list(constraints.names)),
        terms=Terms(linear.rows, new_indices[linear.variables], linear.values),
        products=RowProducts(
            products.rows,
            new_indices[products.first],
            new_indices[products.second],
            products.values,
        ),
        lower=np.where((lower <= -infinity) & (lower != upper), -np.inf, lower),
        upper=np.where((upper >= infinity) & (lower != upper), np.inf, upper),
        penalties=0.0 if penalties is None else penalties,
        square_penalties=0.0 if square_penalties is None else square_penalties,
    )


def make_names_unique(names: list[str]) -> Sequence[str]:
    """Append `#2`, `#3` and so on to repeated names, which Gurobi and SCIP write."""
    if has_unique_hashes([OBJECTIVE, *names]):
        return names
    reserved = set(names)
    counts = {OBJECTIVE: 1}
    unique_names = []
    for name in names:
        count = counts.get(name, 0) + 1
        while count > 1 and f"{name}#{count}" in reserved:
            count += 1
        counts[name] = count
        unique_names.append(name if count == 1 else f"{name}#{count}")
    return unique_names
