"""Convert dimod's models to problems."""

from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np
lazy import dimod

from hopsolve.common.arrays import to_int_if_exact
from hopsolve.common.errors import InputError, quote_value
from hopsolve.formats.algebraic_conversion import make_names_unique, to_quadratic_model
from hopsolve.formats.algebraic_model import (
    INFINITE_BOUND,
    AlgebraicModel,
    Constraints,
    LinearTerms,
    Objective,
    QuadraticTerms,
    Values,
    Variables,
)
from hopsolve.problems.binary import QUBO, BinaryProblem, Ising
from hopsolve.problems.constraints import ConstraintArrays
from hopsolve.problems.labels import Label
from hopsolve.problems.model import QuadraticModel
from hopsolve.problems.rows import RELATIVE_TOLERANCE
from hopsolve.problems.terms import (
    Terms,
    check_constraint_count,
    check_term_count,
    check_variable_count,
    concatenate_terms,
    to_diagonal_terms,
)


def from_dimod(model: Any, *, name: str = "") -> BinaryProblem:
    """Convert one of dimod's models to a problem whose objective is the model's energy.

    Args:
        model: A `BinaryQuadraticModel`, `QuadraticModel`, `ConstrainedQuadraticModel` or
            `DiscreteQuadraticModel`.
        name: The instance's name.

    Returns:
        A QUBO or an Ising model for a binary quadratic model, and else a QuadraticModel. Variables
        keep their labels, but continuous ones are removed. A constraint is named `str(label)`. A
        discrete variable becomes one binary variable (label, case) per case.

    Raises:
        InputError: `model` is none of these, a coefficient is not finite, an integer is unbounded,
            or presolve cannot remove a continuous variable.
    """
    if isinstance(model, dimod.BinaryQuadraticModel):
        return convert_binary_model(model, name)
    if isinstance(model, dimod.DiscreteQuadraticModel):
        return convert_discrete_model(model, name)
    if isinstance(model, dimod.QuadraticModel | dimod.ConstrainedQuadraticModel):
        return to_quadratic_model(to_algebraic_model(model), name)
    raise InputError(
        "must be a dimod BinaryQuadraticModel, QuadraticModel, ConstrainedQuadraticModel or "
        f"DiscreteQuadraticModel, not a {type(model).__name__}",
        "model",
    )


def to_objective_terms(linear: Any, quadratic: Any, offset: Any) -> tuple[Terms, Terms, float]:
    """Convert dimod's vectors, whose numbers are floats even if they all are integers."""
    rows, columns, biases = quadratic
    values = to_int_if_exact(np.r_[linear, biases, offset].astype(np.float64))
    if np.abs(values, dtype=float).sum() >= 2**53:
        values = values.astype(np.float64)
    pairs = Terms(rows.astype(np.int32), columns.astype(np.int32), values[len(linear) : -1])
    return to_diagonal_terms(values[: len(linear)]), pairs, values[-1].item()


def convert_binary_model(model: Any, name: str) -> BinaryProblem:
    check_variable_count(model.num_variables, "model")
    check_term_count(model.num_interactions, "model")
    labels = list(model.variables)
    linear, pairs, offset = to_objective_terms(*model.to_numpy_vectors(labels))
    if model.vartype is dimod.SPIN:
        return Ising(linear, pairs, offset, labels=labels, name=name)
    return QUBO(concatenate_terms(linear, pairs), offset, labels=labels, name=name)


def convert_discrete_model(model: Any, name: str) -> QuadraticModel:
    check_variable_count(model.num_cases(), "model")
    check_term_count(model.num_case_interactions(), "model")
    vectors = model.to_numpy_vectors(return_offset=True)
    linear, pairs, offset = to_objective_terms(
        vectors.linear_biases, vectors.quadratic, vectors.offset
    )
    case_counts = [model.num_cases(variable) for variable in model.variables]
    labels = [
        (variable, case)
        for variable, count in zip(model.variables, case_counts, strict=True)
        for case in range(count)
    ]
    rows = np.arange(len(case_counts)).repeat(case_counts)
    one_hot_rows = ConstraintArrays(
        names=make_names_unique([f"one case of {variable}" for variable in model.variables]),
        terms=Terms(rows, np.arange(len(rows)), np.ones(len(rows))),
        lower=1,
        upper=1,
    )
    return QuadraticModel(linear, pairs, one_hot_rows, offset=offset, labels=labels, name=name)


def to_algebraic_model(model: Any) -> AlgebraicModel:
    """Convert a quadratic model, constrained or not."""
    is_constrained = isinstance(model, dimod.ConstrainedQuadraticModel)
    objective = model.objective if is_constrained else model
    comparisons = dict(model.constraints.items()) if is_constrained else {}
    check_variable_count(len(model.variables), "model")
    check_constraint_count(len(comparisons), "model")
    expressions = [comparison.lhs for comparison in comparisons.values()]
    check_term_count(
        sum(one.num_variables + one.num_interactions for one in (objective, *expressions)), "model"
    )
    variables = read_variables(model)
    indices = {label: index for index, label in enumerate(variables.names)}
    names = [str(label) or repr(label) for label in comparisons]
    descriptions = [f"the constraint {quote_value(name)}" for name in names]
    linear, quadratic = read_terms([objective], indices, ["the objective"])
    row_linear, row_quadratic = read_terms(expressions, indices, descriptions)
    senses = np.array([comparison.sense.value for comparison in comparisons.values()], str)
    limits = subtract_offsets(
        np.array([comparison.rhs for comparison in comparisons.values()], float),
        np.array([expression.offset for expression in expressions], float),
    )
    weights = np.array([one.weight() if one.is_soft() else 0 for one in expressions], float)
    is_square = np.array([one.is_soft() and one.penalty() == "quadratic" for one in expressions])
    return AlgebraicModel(
        variables=variables,
        objective=Objective(
            sense="minimize", offset=float(objective.offset), linear=linear, quadratic=quadratic
        ),
        constraints=Constraints(
            names=names,
            lower=np.where(senses == "<=", -np.inf, limits),
            upper=np.where(senses == ">=", np.inf, limits),
            linear=row_linear,
            quadratic=row_quadratic,
            penalties=np.where(is_square, 0, weights),
            square_penalties=np.where(is_square, weights, 0),
        ),
    )


def read_variables(model: Any) -> Variables:
    labels = list(model.variables)
    vartypes = np.array([model.vartype(label).name for label in labels], str)
    lower = np.array([*map(model.lower_bound, labels)], float)
    upper = np.array([*map(model.upper_bound, labels)], float)
    return Variables(
        names=labels,
        is_integer=vartypes != "REAL",
        lower=np.where(lower <= -INFINITE_BOUND, -np.inf, lower),
        upper=np.where(upper >= INFINITE_BOUND, np.inf, upper),
        is_spin=vartypes == "SPIN",
    )


def read_terms(
    expressions: Sequence[Any], indices: dict[Label, int], descriptions: Sequence[str]
) -> tuple[LinearTerms, QuadraticTerms]:
    """Return the terms of all `expressions`, whose rows are their indices."""

    def read_columns(term_lists: list[list[Any]], factor_count: int) -> list[Any]:
        terms = list(chain.from_iterable(term_lists))
        rows = np.arange(len(term_lists), dtype=np.int32).repeat([*map(len, term_lists)])
        values = np.array([term[-1] for term in terms], float)
        if not np.isfinite(values).all():
            index = np.isfinite(values).argmin()
            factors = " times ".join(map(quote_value, terms[index][:-1]))
            reason = f"in {descriptions[rows[index]]}, the coefficient of {factors} is"
            raise InputError(f"{reason} {values[index]}", "model")
        factors_by_position = (
            np.array([indices[term[position]] for term in terms], np.int32)
            for position in range(factor_count)
        )
        return [rows, *factors_by_position, values]

    return (
        LinearTerms._make(read_columns([[*one.iter_linear()] for one in expressions], 1)),
        QuadraticTerms._make(read_columns([[*one.iter_quadratic()] for one in expressions], 2)),
    )


@np.errstate(invalid="ignore")  # QuadraticModel rejects NaN
def subtract_offsets(limits: Values, offsets: Values) -> Values:
    """Return the differences. One that is an integer but for rounding becomes that integer."""
    differences = limits - offsets
    errors = RELATIVE_TOLERANCE * np.minimum(np.abs(limits), np.abs(offsets)).clip(max=1e6)
    is_integer = np.abs(differences - differences.round()) <= errors
    return np.where(is_integer, differences.round(), differences)
