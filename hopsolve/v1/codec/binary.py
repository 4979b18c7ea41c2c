"""Binary problems and constrained models to and from their messages."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain, pairwise
from typing import Any

import numpy as np

from hopsolve.common.arrays import to_index_array, to_int_if_exact
from hopsolve.common.errors import InputError
from hopsolve.common.validation import check_choice, check_number
from hopsolve.problems.binary import QUBO, BinaryProblem, Ising, MaxCut
from hopsolve.problems.constraints import RELATIONS, ConstraintArrays, to_range
from hopsolve.problems.labels import Label, validate_labels
from hopsolve.problems.model import QuadraticModel
from hopsolve.problems.program import NO_PRODUCTS, RowProducts
from hopsolve.problems.terms import MAX_VARIABLES, Terms, check_variable_count, concatenate_terms
from hopsolve.v1 import problem_pb2
from hopsolve.v1.codec.base import Labels, MessageSize, ProblemCodec, zero_if_above
from hopsolve.v1.codec.fields import decode_table, encode_table, prefix_error_parameter

OBJECTS_PER_CONSTRAINT = 4
ENTRIES_PER_PRODUCT = 3
INDEX_TYPE = np.dtype("<u4")
# The constructors' parameters that the field `terms` stands for.
TERMS_PARAMETERS = dict.fromkeys(("q", "h", "J", "weights", "quadratic"), "terms")


def encode_quadratic(problem: BinaryProblem, message: problem_pb2.Quadratic) -> None:
    message.size = problem.size
    form = problem.form
    encode_terms(form.terms, message.terms)
    setattr(message, "whole_offset" if isinstance(form.offset, int) else "offset", form.offset)
    for index in np.flatnonzero(problem.clamps).tolist():
        message.clamped[index] = int(problem.clamp_values[index])


def encode_terms(terms: Terms, message: problem_pb2.Terms) -> None:
    message.packed_rows = terms.rows.astype(INDEX_TYPE).tobytes()
    message.packed_columns = terms.columns.astype(INDEX_TYPE).tobytes()
    encode_table(terms.values[:, None], message.packed_values)


def encode_binary(problem: BinaryProblem, message: problem_pb2.Quadratic) -> None:
    encode_quadratic(problem, message)
    message.maximize = problem.sense == "maximize"


def decode_terms(message: problem_pb2.Terms, size: int, path: str = "terms") -> Terms:
    packed = message.packed_rows, message.packed_columns
    if not (any(packed) or message.HasField("packed_values")):
        indices = [np.array(field, INDEX_TYPE) for field in (message.rows, message.columns)]
        values = to_int_if_exact(np.array(message.values, float))
    elif message.rows or message.columns or message.values:
        raise InputError("has both plain and packed lists", path)
    elif any(len(data) % INDEX_TYPE.itemsize for data in packed):
        raise InputError("packed rows and columns are 4 bytes each", path)
    else:
        indices = [np.frombuffer(data, INDEX_TYPE) for data in packed]
        values = decode_table(message.packed_values, f"{path}.packed_values").ravel()
    if not len(indices[0]) == len(indices[1]) == len(values):
        counts = f"{len(indices[0])} rows, {len(indices[1])} columns and {len(values)} values"
        raise InputError(f"has {counts}", path)
    for name, axis_indices in zip(("rows", "columns"), indices, strict=True):
        to_index_array(axis_indices[axis_indices >= size], f"{path}.{name}", size)
    return Terms(indices[0].view("<i4"), indices[1].view("<i4"), values)


def decode_quadratic(
    message: problem_pb2.Quadratic, labels: Labels
) -> tuple[Terms, dict[str, Any]]:
    """Return the terms, and the keyword arguments of a binary problem's constructor."""
    check_variable_count(message.size, "size")
    check_number("offset", message.offset, minimum=-1e100, maximum=1e100)
    offset = to_int_if_exact(np.array(message.offset)).item() + message.whole_offset
    return decode_terms(message.terms, message.size), {
        "labels": validate_labels(labels, message.size, "variables"),
        "offset": offset,
        "sense": "maximize" if message.maximize else "minimize",
        "clamped": dict(message.clamped),
    }


def decode_qubo(message: problem_pb2.Quadratic, labels: Labels) -> QUBO:
    terms, keywords = decode_quadratic(message, labels)
    with prefix_error_parameter("", **TERMS_PARAMETERS):
        return QUBO(terms, **keywords)


def decode_ising(message: problem_pb2.Quadratic, labels: Labels) -> Ising:
    terms, keywords = decode_quadratic(message, labels)
    is_linear = terms.rows == terms.columns
    with prefix_error_parameter("", **TERMS_PARAMETERS):
        return Ising(terms.select_terms(is_linear), terms.select_terms(~is_linear), **keywords)


def decode_max_cut(message: problem_pb2.Quadratic, labels: Labels) -> MaxCut:
    terms, keywords = decode_quadratic(message, labels)
    if keywords["offset"]:
        raise InputError("does not apply to a cut", "offset")
    with prefix_error_parameter("", **TERMS_PARAMETERS):
        return MaxCut(terms, labels=keywords["labels"], clamped=keywords["clamped"])


def encode_model(model: QuadraticModel, message: problem_pb2.QuadraticModel) -> None:
    encode_binary(model, message.objective)
    lower, upper, is_spin = model.domains
    if lower.any() or (upper != 1).any():
        message.lower_bounds.extend(lower.tolist())
        message.upper_bounds.extend(upper.tolist())
        message.spins.extend(np.flatnonzero(is_spin).tolist())
    if len((squares := model.form.squares).values):
        encode_terms(squares, message.quadratic)
    rows = model.rows
    variables = rows.matrix.indices.tolist()
    coefficients = rows.matrix.data.tolist()
    products = rows.products  # sorted by row
    product_starts = products.rows.searchsorted(np.arange(len(rows.names) + 1)).tolist()
    for index, (start, stop) in enumerate(pairwise(rows.matrix.indptr.tolist())):
        constraint = message.constraints.add(
            name=rows.names[index],
            variables=variables[start:stop],
            coefficients=coefficients[start:stop],
            precision=rows.precisions[index],
            penalty=rows.penalties[index],
            square_penalty=rows.square_penalties[index],
            **encode_range(rows.lower[index], rows.upper[index]),
        )
        span = slice(*product_starts[index : index + 2])
        if span.start < span.stop:
            encode_terms(Terms(*(array[span] for array in products[1:])), constraint.quadratic)


def encode_range(lower: float, upper: float) -> dict[str, Any]:
    if lower == upper:
        return {"relation": "==", "limit": lower}
    if lower == -np.inf:
        return {"relation": "<=", "limit": upper}
    if upper == np.inf:
        return {"relation": ">=", "limit": lower}
    return {"relation": "between", "limit": lower, "upper_limit": upper}


def decode_range(row: problem_pb2.Constraint, path: str) -> tuple[float, float]:
    check_choice(f"{path}.relation", row.relation or "==", RELATIONS)
    if row.relation == "between":
        return row.limit, row.upper_limit
    if row.upper_limit:
        raise InputError("applies only to the relation 'between'", f"{path}.upper_limit")
    return to_range(row.relation, row.limit)


def decode_products(rows: Sequence[problem_pb2.Constraint], size: int) -> RowProducts:
    parts = [NO_PRODUCTS]
    for index, row in enumerate(rows):
        if row.HasField("quadratic"):
            terms = decode_terms(row.quadratic, size, f"constraints[{index}].quadratic")
            parts.append(RowProducts(np.full(len(terms.values), index), *terms))
    return RowProducts._make(map(np.concatenate, zip(*parts, strict=True)))


def decode_constraints(rows: Sequence[problem_pb2.Constraint], size: int) -> ConstraintArrays:
    ranges = []
    for index, row in enumerate(rows):
        ranges.append(decode_range(row, f"constraints[{index}]"))
        if len(row.coefficients) not in (0, len(row.variables)):
            reason = "must be empty, or have one entry for each variable"
            raise InputError(reason, f"constraints[{index}].coefficients")
    row_indices = np.arange(len(rows)).repeat([len(row.variables) for row in rows])
    variables = list(chain.from_iterable(row.variables for row in rows))
    coefficients = chain.from_iterable(row.coefficients or [1] * len(row.variables) for row in rows)
    columns = to_index_array(variables, "constraints", size)
    return ConstraintArrays(
        names=[row.name for row in rows],
        terms=Terms(row_indices, columns, np.fromiter(coefficients, float)),
        products=decode_products(rows, size),
        lower=[lower for lower, _ in ranges],
        upper=[upper for _, upper in ranges],
        penalties=[row.penalty for row in rows],
        square_penalties=[row.square_penalty for row in rows],
        precisions=[row.precision for row in rows],
    )


def decode_bounds(values: Sequence[int], size: int, default: int, parameter: str) -> Any:
    if len(values) not in (0, size):
        raise InputError("must be empty, or have one entry for each variable", parameter)
    return np.array(values, np.int64) if values else default


def decode_model(message: problem_pb2.QuadraticModel, labels: Labels) -> QuadraticModel:
    with prefix_error_parameter("objective", labels="labels"):
        terms, keywords = decode_quadratic(message.objective, labels)
    size = message.objective.size
    is_linear = terms.rows == terms.columns
    further_terms = decode_terms(message.quadratic, size, "quadratic")
    pairs = concatenate_terms(terms.select_terms(~is_linear), further_terms)
    constraints = decode_constraints(message.constraints, size)
    keywords["bounds"] = (
        decode_bounds(message.lower_bounds, size, 0, "lower_bounds"),
        decode_bounds(message.upper_bounds, size, 1, "upper_bounds"),
    )
    keywords["spins"] = to_index_array(list(message.spins), "spins", size).tolist()
    paths = dict.fromkeys(("linear", *TERMS_PARAMETERS), "objective.terms")
    with prefix_error_parameter("objective", bounds="lower_bounds", **paths):
        return QuadraticModel(terms.select_terms(is_linear), pairs, constraints, **keywords)


def count_terms(message: problem_pb2.Terms) -> int:
    return len(message.rows) + len(message.packed_rows) // INDEX_TYPE.itemsize


def measure_quadratic(message: problem_pb2.Quadratic) -> MessageSize:
    term_count = count_terms(message.terms)
    return MessageSize(zero_if_above(message.size, MAX_VARIABLES), term_count, len(message.clamped))


def measure_model(message: problem_pb2.QuadraticModel) -> MessageSize:
    objective = measure_quadratic(message.objective)
    coefficient_count = count_terms(message.quadratic) + sum(
        len(row.variables) + ENTRIES_PER_PRODUCT * count_terms(row.quadratic)
        for row in message.constraints
    )
    return MessageSize(
        size=objective.size,
        entry_count=objective.entry_count + coefficient_count,
        object_count=objective.object_count + OBJECTS_PER_CONSTRAINT * len(message.constraints),
    )


def encode_value_labels(values: Mapping[Label, int]) -> dict[str, Any]:
    return {"values": {str(variable): value for variable, value in values.items()}}


QUBO_CODEC: ProblemCodec[BinaryProblem, problem_pb2.Quadratic] = ProblemCodec(
    encode=encode_binary,
    decode=decode_qubo,
    measure=measure_quadratic,
    encode_solution_labels=encode_value_labels,
)
ISING_CODEC = replace(QUBO_CODEC, decode=decode_ising)
MAX_CUT_CODEC = replace(QUBO_CODEC, encode=encode_quadratic, decode=decode_max_cut)
MODEL_CODEC = ProblemCodec(
    encode=encode_model,
    decode=decode_model,
    measure=measure_model,
    encode_solution_labels=encode_value_labels,
)
