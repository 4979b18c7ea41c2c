"""Convert matrices, DataFrames, mappings and graphs to Terms and variable labels."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np
lazy from scipy.sparse import csr_array

from hopsolve.common.arrays import get_input_epsilon, to_numeric_array
from hopsolve.common.errors import InputError, quote_value
from hopsolve.problems.data_frames import is_data_frame, read_square_frame
from hopsolve.problems.graphs import list_weighted_edges
from hopsolve.problems.labels import Label, LabelIndex, validate_labels
from hopsolve.problems.terms import (
    Terms,
    check_coefficients,
    check_term_count,
    check_variable_count,
    format_term,
    to_coefficients,
    to_diagonal_terms,
)

DOUBLE_SYMMETRY_TOLERANCE = 1e-11
SYMMETRY_ULPS = 64
MIN_BIG_M = 1e5


def is_graph(source: object) -> bool:
    return hasattr(source, "is_directed")


def is_matrix(source: object) -> bool:
    return hasattr(source, "tocoo") or not (isinstance(source, Terms | Mapping) or is_graph(source))


def is_pandas(source: object) -> bool:
    """Return whether `source` is a Series or a DataFrame, without importing pandas."""
    return hasattr(source, "to_dict") and hasattr(source, "index")


def list_linear_labels(source: Any) -> Iterable[Label] | None:
    """Return the labels of a mapping or a Series, or None for a vector."""
    if is_pandas(source):
        return list(source.index)
    return source if isinstance(source, Mapping) else None


def list_pair_labels(source: Any, parameter: str) -> Iterable[Label] | None:
    """Return the labels in pair terms, in order of occurrence, or None if there are none."""
    if is_data_frame(source):
        return read_square_frame(source, parameter)[1] or range(len(source))
    if is_graph(source):
        return source
    if is_matrix(source) or isinstance(source, Terms):
        return None
    for key in source:
        if not (isinstance(key, tuple) and len(key) == 2):
            raise InputError(f"the key {quote_value(key)} is not a pair of variables", parameter)
    return chain.from_iterable(source)


def resolve_variables(
    labels: Iterable[Label] | None, *label_groups: Iterable[Label] | None
) -> Sequence[Label] | None:
    """Return `labels`, or else the union of `label_groups`; None if all are None.

    A union of integers is sorted, so that the labels 0, 1, 2 … equal their indices.
    """
    if labels is None:
        if all(group is None for group in label_groups):
            return None
        union: list[Any] = [*dict.fromkeys(chain(*(group or () for group in label_groups)))]
        is_numbered = all(isinstance(label, int | np.integer) for label in union)
        labels = sorted(union) if is_numbered else union
    variables = labels if isinstance(labels, range) else list(labels)
    check_variable_count(len(variables))
    return validate_labels(variables, len(variables), "variables")


def read_pair_terms(
    source: Any, labels: Iterable[Label] | None, parameter: str, *, count_once: bool = False
) -> tuple[Terms, Sequence[Label]]:
    """Return the terms and the variables of a matrix, DataFrame, dict of pairs or graph.

    With `count_once`, a matrix must be symmetric or triangular, and one triangle is returned.
    """
    variables = resolve_variables(labels, list_pair_labels(source, parameter))
    return index_pair_terms(source, variables, parameter, count_once)


def index_pair_terms(
    source: Any, variables: Sequence[Label] | None, parameter: str, count_once: bool
) -> tuple[Terms, Sequence[Label]]:
    if is_matrix(source):
        return read_matrix_terms(source, variables, parameter, count_once)
    assert variables is not None
    if isinstance(source, Terms):
        terms = source
    elif is_graph(source):
        terms = read_edge_terms(source, variables, "weight", parameter)
    else:
        terms = build_pair_terms(source, list(source.values()), variables, parameter)
    check_term_count(len(terms.values), parameter)
    check_coefficients(terms, variables, parameter)
    return terms, variables


def build_pair_terms(
    pairs: Iterable[Iterable[Label]], values: list[Any], variables: Sequence[Label], parameter: str
) -> Terms:
    indices = LabelIndex(variables, "variable").get_indices(chain.from_iterable(pairs), parameter)
    return Terms(indices[::2], indices[1::2], to_coefficients(values, parameter))


def read_edge_terms(
    graph: Any, nodes: Sequence[Label], weight: str | None, parameter: str
) -> Terms:
    edges = list_weighted_edges(graph, weight)
    pairs = (edge[:2] for edge in edges)
    return build_pair_terms(pairs, [edge[2] for edge in edges], nodes, parameter)


def read_graph_terms(
    graph: Any, weight: str | None, bias: str | None
) -> tuple[Terms, Terms, Sequence[Label]]:
    """Return the linear terms, the pair terms and the nodes of a networkx graph."""
    if not is_graph(graph):
        raise InputError(f"must be a networkx graph, not a {type(graph).__name__}", "graph")
    nodes = resolve_variables(graph) or ()
    pairs = read_edge_terms(graph, nodes, weight, "graph")
    check_coefficients(pairs, nodes, "graph")
    biases = dict(graph.nodes(data=bias, default=0)) if bias else None
    return read_linear_terms(biases, nodes, "graph"), pairs, nodes


def to_square_matrix(source: Any, parameter: str) -> Any:
    """Return a sparse matrix as is, and anything else as an array."""
    if hasattr(source, "tocoo"):
        matrix = source
    elif hasattr(source, "__array__") or isinstance(source, Sequence):
        matrix = to_numeric_array(source, parameter)
    else:
        reason = f"must be a matrix, a dict of pairs or a graph, not a {type(source).__name__}"
        if hasattr(source, "to_qubo"):
            reason += ". Convert it with hopsolve.from_dimod(model)"
        raise InputError(reason, parameter)
    if matrix.shape != (0,) and (len(matrix.shape) != 2 or matrix.shape[0] != matrix.shape[1]):
        raise InputError(f"must be square, not of shape {matrix.shape}", parameter)
    check_variable_count(matrix.shape[0], parameter)
    return matrix


def list_nonzero_entries(matrix: Any, parameter: str) -> Terms:
    if not isinstance(matrix, np.ndarray):
        check_term_count(matrix.nnz, parameter)
        entries = matrix.tocoo()
        return Terms(entries.row, entries.col, to_numeric_array(entries.data, parameter))
    check_term_count(int(np.count_nonzero(matrix)), parameter)
    matrix = matrix.reshape(len(matrix), len(matrix))
    rows, columns = np.nonzero(matrix)
    return Terms(rows.astype(np.int32), columns.astype(np.int32), matrix[rows, columns])


def read_matrix_terms(
    source: Any, variables: Sequence[Label] | None, parameter: str, count_once: bool
) -> tuple[Terms, Sequence[Label]]:
    values, headings = source, None
    if is_data_frame(source):
        values, headings = read_square_frame(source, parameter)
    matrix = to_square_matrix(values, parameter)
    row_count = matrix.shape[0]
    variables = range(row_count) if variables is None else variables
    if headings is None and len(variables) != row_count:  # headings may name only some variables
        raise InputError(
            f"has {row_count} rows, but there are {len(variables)} variables", parameter
        )
    if headings is None and is_data_frame(source) and set(variables) == set(range(row_count)):
        headings = range(row_count)
    row_labels = headings or variables
    terms = list_nonzero_entries(matrix, parameter)
    check_coefficients(terms, row_labels, parameter)
    if count_once:
        terms = select_triangle(terms, row_labels, get_input_epsilon(source), parameter)
    if headings is not None:
        indices = LabelIndex(variables, "variable").get_indices(headings, parameter)
        terms = Terms(indices[terms.rows], indices[terms.columns], terms.values)
    return terms, variables


def select_triangle(
    terms: Terms, labels: Sequence[Label], precision: float, parameter: str
) -> Terms:
    """Return each pair once, from a triangular matrix or one that is symmetric to `precision`."""
    terms = terms.select_terms(terms.values != 0)
    rows, columns, values = terms
    if not ((rows < columns).any() and (rows > columns).any()):
        return terms
    matrix = csr_array((values, (rows, columns)), (len(labels),) * 2)
    differences = (matrix - matrix.T).tocoo()
    differences.eliminate_zeros()
    if differences.nnz:
        # Entries near 0 carry the rounding errors of the others, but not those of big-M values.
        magnitudes = np.abs(values)
        typical_magnitude = magnitudes.max(initial=0, where=magnitudes < MIN_BIG_M)
        scales = np.maximum(np.abs(matrix[differences.coords]), typical_magnitude)
        tolerance = max(SYMMETRY_ULPS * precision, DOUBLE_SYMMETRY_TOLERANCE)
        is_asymmetric = np.abs(differences.data) > tolerance * scales
        if values.dtype.kind == "i" or is_asymmetric.any():
            row, column = (indices[is_asymmetric.argmax()] for indices in differences.coords)
            raise InputError(
                f"{format_term(labels, row, column)} is {matrix[row, column]}, but "
                f"{format_term(labels, column, row)} is {matrix[column, row]}. Each pair counts "
                "once, so pass a symmetric matrix or one triangle",
                parameter,
            )
    return terms.select_terms(rows <= columns)


def read_linear_terms(source: Any, variables: Sequence[Label], parameter: str) -> Terms:
    """Return the entries of a vector, mapping or Series as diagonal terms."""
    if isinstance(source, Terms):
        terms = source
    elif (labels := list_linear_labels(source)) is not None:
        indices = LabelIndex(variables, "variable").get_indices(labels, parameter)
        values = to_coefficients([value for _, value in source.items()], parameter)
        terms = Terms(indices, indices, values)
    else:
        terms = to_diagonal_terms(to_coefficients(() if source is None else source, parameter))
        if len(terms.values) not in (0, len(variables)):
            raise InputError(
                f"has {len(terms.values)} values for {len(variables)} variables", parameter
            )
    check_coefficients(terms, variables, parameter)
    return terms


def read_objective_terms(
    linear: Any,
    pairs: Any,
    labels: Iterable[Label] | None,
    parameters: tuple[str, str],
    *,
    extra_labels: Iterable[Label] = (),
    count_once: bool = False,
) -> tuple[Terms, Terms, Sequence[Label]]:
    """Return the linear terms, the pair terms and the variables. Either source may be None.

    `parameters` names the two sources in errors. `extra_labels` are variables too, unless `labels`
    or the shape of a source determines the variables.
    """
    linear_parameter, pair_parameter = parameters
    pairs = {} if pairs is None else pairs
    linear_labels = list_linear_labels(linear)
    pair_labels = list_pair_labels(pairs, pair_parameter)
    has_linear_vector = not (linear is None or isinstance(linear, Terms)) and linear_labels is None
    if labels is None and is_matrix(pairs) and pair_labels is None:
        labels = range(to_square_matrix(pairs, pair_parameter).shape[0])
    elif labels is None and has_linear_vector and is_data_frame(pairs):
        labels = pair_labels  # the vector is in the order of the DataFrame's rows
    elif labels is None and has_linear_vector:
        labels = range(len(to_coefficients(linear, linear_parameter))) or None
    variables = resolve_variables(labels, linear_labels, pair_labels, extra_labels)
    pair_terms, variables = index_pair_terms(pairs, variables, pair_parameter, count_once)
    return read_linear_terms(linear, variables, linear_parameter), pair_terms, variables
