"""Named constraints as the user states them: one by one, or all together in arrays."""

import math
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hopsolve.common.arrays import get_input_epsilon
from hopsolve.common.errors import InputError, quote_value
from hopsolve.common.validation import check_choice, check_number
from hopsolve.problems.labels import Label, LabelIndex
from hopsolve.problems.program import NO_PRODUCTS, RowProducts
from hopsolve.problems.term_sources import is_pandas, list_pair_labels
from hopsolve.problems.terms import Terms, check_term_count, to_coefficients

RELATIONS = ("==", "<=", ">=", "between")
OBJECTIVE = "objective"  # reserved: the name of the energy term that is not a constraint
MAX_PENALTY = 1e30


@dataclass(frozen=True, init=False)
class Constraint:
    """A constraint that compares a sum of linear and quadratic terms with a limit or a range.

    Its violation is the distance of the sum from the allowed values. With `penalty` or
    `square_penalty` it is soft: a solution may violate it, which worsens the objective by
    penalty · violation + square_penalty · violation².

    Args:
        terms: A dict or pandas Series from variables to coefficients, or a list of distinct
            variables whose coefficient is 1. None if all terms are quadratic.
        relation: "==" (or "="), "<=", ">=" or "between".
        limit: The right-hand side. For "between", the pair (lower, upper), both included.
        quadratic: A dict from pairs of variables to coefficients. ("a", "a") is a square.
        penalty: The cost per unit of violation, above 0.
        square_penalty: The cost per squared unit of violation, above 0.

    Attributes:
        terms: The coefficient of each variable.
        quadratic: The coefficient of each pair of variables.
        precision: The machine epsilon of the narrowest float type among the numbers, or 0.

    Raises:
        InputError: `relation` is unknown, `terms` is a list of coefficients or has repeats, a key
            of `quadratic` is not a pair, or a penalty is not a positive number.
    """

    terms: dict[Label, float]
    relation: str
    limit: Any
    quadratic: dict[tuple[Label, Label], float]
    penalty: float | None
    square_penalty: float | None
    precision: float

    def __init__(
        self,
        terms: Mapping[Any, float] | Iterable[Label] | None,
        relation: str,
        limit: float | tuple[float, float],
        quadratic: Mapping[Any, float] | None = None,
        penalty: float | None = None,
        square_penalty: float | None = None,
    ) -> None:
        relation = "==" if relation == "=" else relation
        check_choice("relation", relation, RELATIONS)
        check_number("penalty", penalty, above=0, maximum=MAX_PENALTY)
        check_number("square_penalty", square_penalty, above=0, maximum=MAX_PENALTY)
        coefficients = {} if terms is None else read_constraint_terms(terms)
        products = {} if quadratic is None else read_constraint_products(quadratic)
        limits = read_constraint_limits(limit, relation)
        vars(self).update(
            terms=coefficients,
            relation=relation,
            limit=limits if relation == "between" else limit,
            quadratic=products,
            penalty=penalty,
            square_penalty=square_penalty,
            precision=get_input_epsilon((*limits, *coefficients.values(), *products.values())),
        )

    @classmethod
    def one_hot(cls, variables: Iterable[Label]) -> Constraint:
        """Return the constraint that exactly one of `variables` is 1."""
        return cls(list(variables) if is_pandas(variables) else variables, "==", 1)


@dataclass(frozen=True, kw_only=True)
class ConstraintArrays:
    """All constraints of a model, by variable index. QuadraticModel validates the numbers.

    Row i requires `lower[i] <= sum of its terms and products <= upper[i]`, where a missing limit
    is infinite. Terms and products may repeat. The other fields are one number for all rows or one
    per row, and mean the same as in `Constraint`; a row whose penalties are both 0 is hard.
    """

    names: Sequence[str]
    terms: Terms  # `rows` are indices into `names`, and `columns` are variables
    lower: ArrayLike
    upper: ArrayLike
    products: RowProducts = NO_PRODUCTS
    penalties: ArrayLike = 0.0
    square_penalties: ArrayLike = 0.0
    precisions: ArrayLike = 0.0


def to_range(relation: str, limit: Any) -> tuple[float, float]:
    """Return the lower and the upper limit that one of RELATIONS and its `limit` stand for."""
    if relation == "between":
        return limit[0], limit[1]
    return -math.inf if relation == "<=" else limit, math.inf if relation == ">=" else limit


def read_constraint_limits(limit: Any, relation: str) -> tuple[Any, ...]:
    is_pair = isinstance(limit, tuple | list) or getattr(limit, "ndim", 0) == 1
    limits = tuple(limit) if is_pair else (limit,)
    if is_pair != (relation == "between") or len(limits) != 1 + is_pair:
        raise InputError(
            "must be a pair (lower, upper) with the relation 'between', and else one number, "
            f"not {quote_value(limit)}",
            "limit",
        )
    return limits


def read_constraint_products(quadratic: Any) -> dict[tuple[Label, Label], Any]:
    if not isinstance(quadratic, Mapping):
        raise InputError(
            f"must be a dict from pairs of variables to numbers, not {quote_value(quadratic)}",
            "quadratic",
        )
    products = dict(quadratic)
    list_pair_labels(products, "quadratic")  # validates the keys
    return products


def read_constraint_terms(terms: Any) -> dict[Label, Any]:
    if isinstance(terms, Mapping):
        return dict(terms)
    if isinstance(terms, str) or not isinstance(terms, Iterable) or getattr(terms, "ndim", 1) != 1:
        raise InputError(
            f"must be a dict or a list of variables, not {quote_value(terms)}", "terms"
        )
    source: Any = terms
    if is_pandas(source) and source.dtype.kind in "biuf":
        check_distinct_variables(list(source.index), "Sum the Series by its index")
        return dict(zip(source.index, source.to_numpy(), strict=True))
    variables = list(source)
    hint = "To set coefficients, pass a dict from variables to coefficients"
    for variable in variables:
        if isinstance(variable, float | np.floating) or not isinstance(variable, Hashable):
            raise InputError(f"{quote_value(variable)} is not a variable. {hint}", "terms")
    check_distinct_variables(variables, hint)
    return dict.fromkeys(variables, 1)


def check_distinct_variables(variables: list[Label], hint: str) -> None:
    if len(set(variables)) < len(variables):
        [(variable, count)] = Counter(variables).most_common(1)
        raise InputError(
            f"the variable {quote_value(variable)} is listed {count} times. {hint}", "terms"
        )


def list_constrained_variables(constraints: object) -> Iterable[Label]:
    if isinstance(constraints, ConstraintArrays):
        return ()
    if not isinstance(constraints, Mapping):
        raise InputError("must be a dict from names to hopsolve.Constraint", "constraints")
    for name, constraint in constraints.items():
        if not isinstance(constraint, Constraint):
            raise InputError(f"{quote_value(name)} is not a hopsolve.Constraint", "constraints")
    return chain.from_iterable(chain(row.terms, *row.quadratic) for row in constraints.values())


def to_constraint_arrays(
    constraints: Mapping[str, Constraint] | ConstraintArrays, labels: Sequence[Label]
) -> ConstraintArrays:
    if isinstance(constraints, ConstraintArrays):
        return constraints
    rows = constraints.values()
    check_term_count(sum(len(row.terms) + len(row.quadratic) for row in rows), "constraints")
    label_index = LabelIndex(labels if rows else (), "variable")

    def flatten_terms(tables: list[dict[Any, float]], variables: Iterable[Label]) -> Terms:
        return Terms(
            rows=np.arange(len(tables)).repeat([*map(len, tables)]),
            columns=label_index.get_indices(variables, "constraints"),
            values=to_coefficients([a for table in tables for a in table.values()], "constraints"),
        )

    linear = [row.terms for row in rows]
    quadratic = [row.quadratic for row in rows]
    product_rows, factors, values = flatten_terms(
        quadratic, chain.from_iterable(chain.from_iterable(quadratic))
    )
    ranges = [to_range(row.relation, row.limit) for row in rows]
    return ConstraintArrays(
        names=tuple(constraints),
        terms=flatten_terms(linear, chain.from_iterable(linear)),
        products=RowProducts(product_rows, factors[::2], factors[1::2], values),
        lower=[lower for lower, _ in ranges],
        upper=[upper for _, upper in ranges],
        penalties=[row.penalty or 0 for row in rows],
        square_penalties=[row.square_penalty or 0 for row in rows],
        precisions=[row.precision for row in rows],
    )
