"""Integer variables of a CP-SAT model with their bounds, and their products."""

from typing import NamedTuple

from ortools.sat.python import cp_model

from hopsolve.problems.domains import Domains


class BoundedVariable(NamedTuple):
    lower: int
    upper: int
    variable: cp_model.IntVar

    @property
    def is_boolean(self) -> bool:
        return (self.lower, self.upper) == (0, 1)


def add_variable(model: cp_model.CpModel, lower: int, upper: int) -> BoundedVariable:
    return BoundedVariable(lower, upper, model.new_int_var(lower, upper, ""))


def add_domain_variables(model: cp_model.CpModel, domains: Domains) -> list[BoundedVariable]:
    variables = []
    for lower, upper, is_spin in zip(*(array.tolist() for array in domains), strict=True):
        variables.append(add_variable(model, lower, upper))
        if is_spin:
            model.add(variables[-1].variable != 0)
    return variables


def add_product(
    model: cp_model.CpModel, left: BoundedVariable, right: BoundedVariable
) -> BoundedVariable:
    """Return a variable that equals `left` times `right`."""
    if left.is_boolean and right.is_boolean:
        product = add_variable(model, 0, 1)
        model.add_bool_or(~product.variable, left.variable)
        model.add_bool_or(~product.variable, right.variable)
        model.add_bool_or(product.variable, ~left.variable, ~right.variable)
        return product
    corners = [a * b for a in (left.lower, left.upper) for b in (right.lower, right.upper)]
    lower = max(min(corners), 0) if left is right else min(corners)
    product = add_variable(model, lower, max(corners))
    model.add_multiplication_equality(product.variable, left.variable, right.variable)
    return product


def add_objective_product(
    model: cp_model.CpModel, left: BoundedVariable, right: BoundedVariable, coefficient: float
) -> BoundedVariable:
    """Return a variable that equals the product wherever `coefficient` times it is minimal."""
    if not (left.is_boolean and right.is_boolean):
        return add_product(model, left, right)
    product = add_variable(model, 0, 1)
    if coefficient < 0:
        model.add_bool_or(~product.variable, left.variable)
        model.add_bool_or(~product.variable, right.variable)
    else:
        model.add_bool_or(product.variable, ~left.variable, ~right.variable)
    return product


def split_by_sign(
    model: cp_model.CpModel, monomial: BoundedVariable
) -> list[tuple[int, BoundedVariable]]:
    """Return (sign, part) pairs, where the parts are not negative and at most one is nonzero."""
    lower, upper, variable = monomial
    if lower >= 0:
        return [(1, monomial)]
    positive = add_variable(model, 0, max(upper, 0))
    negative = add_variable(model, 0, -lower)
    model.add_max_equality(positive.variable, [variable, 0])
    model.add(positive.variable - negative.variable == variable)
    return [(1, positive), (-1, negative)]
