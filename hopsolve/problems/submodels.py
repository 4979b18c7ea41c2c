"""A subset of a model's constraints as a model of its own."""

import numpy as np

from hopsolve.problems.constraints import ConstraintArrays
from hopsolve.problems.model import QuadraticModel
from hopsolve.problems.program import Indices, RowProducts
from hopsolve.problems.terms import Terms


def extract_constraints(
    model: QuadraticModel, indices: Indices, *, penalty: float
) -> tuple[QuadraticModel, Indices]:
    """Return a model of these constraints alone, and the indices of its variables in `model`.

    It has no objective, and keeps the bounds and the clamps. A nonzero `penalty` makes each
    constraint soft.
    """
    rows = model.rows
    entries = rows.monomial_matrix[indices].tocoo()
    is_linear = entries.col < model.size
    columns = entries.col[is_linear]
    factors = rows.factors[:, entries.col[~is_linear] - model.size]
    variables = np.union1d(columns, factors)
    first, second = variables.searchsorted(factors)
    arrays = ConstraintArrays(
        names=[*map(str, indices.tolist())],
        terms=Terms(
            entries.row[is_linear], variables.searchsorted(columns), entries.data[is_linear]
        ),
        products=RowProducts(entries.row[~is_linear], first, second, entries.data[~is_linear]),
        lower=rows.lower[indices],
        upper=rows.upper[indices],
        penalties=penalty,
        square_penalties=0,
        precisions=rows.precisions[indices],
    )
    lower, upper, is_spin = model.clamped_domains.select_variables(variables)
    submodel = QuadraticModel(
        np.zeros(len(variables), np.int64),
        constraints=arrays,
        bounds=(lower, upper),
        spins=np.flatnonzero(is_spin & (lower < upper)).tolist(),
        labels=range(len(variables)),
    )
    return submodel, variables
