"""Restore the continuous variables that `from_dimod` removes from a model."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
lazy from scipy.optimize import Bounds, LinearConstraint, milp
lazy from scipy.sparse import csr_array, eye_array, hstack

from hopsolve.formats.algebraic_model import sum_by_row
from hopsolve.formats.dimod_models import to_algebraic_model
from hopsolve.formats.presolve.constants import substitute_variables
from hopsolve.problems.labels import Label


def complete_sample(cqm: Any, values: Mapping[Label, float]) -> dict[Label, float]:
    """Return `values` with the best values of the variables of `cqm` that it lacks.

    These are continuous, so dimod keeps them out of products, and a linear program finds them. If
    it is infeasible, they minimise the sum of the hard constraints' violations instead.
    """
    if len(values) == len(cqm.variables):
        return dict(values)
    model = to_algebraic_model(cqm)
    variables = model.variables
    size = len(variables.names)
    is_known = np.array([label in values for label in variables.names])
    known = np.array([values.get(label, 0) for label in variables.names], float)
    lower = np.where(is_known, known, variables.lower)
    upper = np.where(is_known, known, variables.upper)
    model = substitute_variables(
        replace(model, variables=replace(variables, lower=lower, upper=upper)), is_known
    )
    rows = model.constraints
    assert rows.penalties is not None
    used_rows, row_indices = np.unique(rows.linear.rows, return_inverse=True)
    count = len(used_rows)
    matrix = csr_array((rows.linear.values, (row_indices, rows.linear.variables)), (count, size))
    # Each row gets a variable for the violation of each limit.
    elastic_matrix = hstack((matrix, eye_array(count), -eye_array(count)), format="csr")
    constraint = LinearConstraint(elastic_matrix, rows.lower[used_rows], rows.upper[used_rows])
    is_soft = np.tile(rows.is_soft[used_rows], 2)
    terms = model.objective.linear
    costs = np.r_[
        sum_by_row(terms.variables, terms.values, size), np.tile(rows.penalties[used_rows], 2)
    ]
    attempts = ((costs, np.where(is_soft, np.inf, 0)), (np.r_[np.zeros(size), ~is_soft], np.inf))
    for objective, max_violations in attempts:
        bounds = Bounds(
            np.r_[lower, np.zeros(2 * count)], np.r_[upper, np.full(2 * count, max_violations)]
        )
        solution = milp(objective, bounds=bounds, constraints=constraint).x
        if solution is not None:
            break
    assert solution is not None
    return dict(zip(variables.names, solution[:size].tolist(), strict=True)) | dict(values)
