"""The quadratic assignment problem, and graph matching as a special case."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hopsolve.common.arrays import (
    find_first_index,
    make_read_only,
    to_index_array,
    to_numeric_array,
)
from hopsolve.common.errors import InputError, quote_value
from hopsolve.common.validation import check_choice
from hopsolve.problems.base import SENSES, Problem, Sense
from hopsolve.problems.data_frames import is_data_frame, is_default_range, read_square_frame
from hopsolve.problems.headings import normalize_names
from hopsolve.problems.labels import Label, LabelIndex, validate_labels
from hopsolve.problems.summation import sum_products
from hopsolve.problems.tables import MAX_MAGNITUDE
from hopsolve.problems.term_sources import is_pandas, read_graph_terms
from hopsolve.problems.terms import MAX_INTEGER_TOTAL

MAX_LOCATIONS = 3000
FREE = -1  # in QAP.fixed


class QAP(Problem):
    """Assign each facility i to a distinct location p(i), to minimise

        Σ flow[i, j] · distance[p(i), p(j)] + Σ linear[i, p(i)]

    Each matrix is an array, a scipy sparse matrix or a DataFrame, which is read by heading.

    Args:
        flow: Shape (facilities, facilities).
        distance: Shape (locations, locations), with at least as many locations as facilities.
        linear: Shape (facilities, locations); zeros by default.
        fixed: A mapping from facilities to their required locations, by label.
        sense: "minimize" or "maximize".
        labels: The facilities' labels. By default, a DataFrame's headings, or indices.
        locations: The locations' labels, with the same default.
        name: The instance's name.

    Attributes:
        fixed: The index of each facility's required location, or -1.

    Raises:
        InputError: The shapes or headings disagree, an entry is not finite, or two facilities
            are fixed at one location.
    """

    kind = "qap"
    item_noun = "facilities"
    conditions = "a fixed assignment"
    flow: NDArray[Any]
    distance: NDArray[Any]
    linear: NDArray[Any]
    locations: Sequence[Label]
    fixed: NDArray[np.int64]

    def __init__(
        self,
        flow: ArrayLike,
        distance: ArrayLike,
        linear: ArrayLike | None = None,
        *,
        fixed: Mapping[Any, Label] | None = None,
        sense: Sense = "minimize",
        labels: Iterable[Label] | None = None,
        locations: Iterable[Label] | None = None,
        name: str = "",
    ) -> None:
        check_choice("sense", sense, SENSES)
        flows, labels = read_square_matrix(flow, labels, "flow")
        distances, locations = read_square_matrix(distance, locations, "distance")
        shape = len(flows), len(distances)
        if len(flows) > len(distances):
            raise InputError(f"has {shape[1]} locations for {shape[0]} facilities", "distance")
        if is_pandas(linear) and getattr(linear, "shape", None) == shape:
            linear, labels = align_axis(linear, 0, labels)
            linear, locations = align_axis(linear, 1, locations)
        costs = np.zeros(shape, np.int64) if linear is None else to_matrix(linear, "linear", shape)
        dtype = np.result_type(flows, distances, costs)
        if dtype.kind == "i":
            check_integer_costs(flows, distances, costs)
        vars(self).update(
            flow=make_read_only(flows.astype(dtype, copy=False)),
            distance=make_read_only(distances.astype(dtype, copy=False)),
            linear=make_read_only(costs.astype(dtype, copy=False)),
            labels=validate_labels(labels, len(flows), "facilities"),
            locations=validate_labels(locations, len(distances), "locations", "locations"),
            fixed=np.full(len(flows), FREE),
            sense=sense,
            name=name,
        )
        vars(self).update(fixed=self.with_fixed(fixed or {}).fixed)

    @classmethod
    def from_graphs(
        cls, graph: Any, host: Any, *, weight: str | None = "weight", **options: Any
    ) -> Self:
        """Map the nodes of one graph to those of another, to maximise the matched edges.

        Args:
            graph: The networkx graph whose nodes are the facilities.
            host: The networkx graph whose nodes are the locations.
            weight: The edge attribute. A matched pair of edges counts as their weights' product.
            **options: `fixed` and `name`, as for the constructor.

        Raises:
            InputError: `graph` has more nodes than `host`.
        """
        flow, labels = build_adjacency_matrix(graph, weight)
        distance, locations = build_adjacency_matrix(host, weight)
        if len(labels) > len(locations):
            raise InputError("has more nodes than the host; pass the smaller graph first", "graph")
        if not host.is_directed():
            distance = distance + distance.T - np.diag(distance.diagonal())
        elif not graph.is_directed():
            flow = flow + flow.T - np.diag(flow.diagonal())
        return cls(flow, distance, sense="maximize", labels=labels, locations=locations, **options)

    def with_fixed(self, fixed: Mapping[Any, Label]) -> Self:
        """Return a copy in which further facilities are fixed.

        Args:
            fixed: A mapping from facilities to locations, by label.

        Raises:
            InputError: A label is unknown, or two facilities have one location.
        """
        if not isinstance(fixed, Mapping):
            raise InputError("must map facilities to their locations", "fixed")
        assignment = self.fixed.copy()
        facilities = LabelIndex(self.labels, "facility").get_indices(fixed, "fixed")
        location_index = LabelIndex(self.locations, "location")
        assignment[facilities] = location_index.get_indices(fixed.values(), "fixed")
        self._check_distinct_locations(assignment[assignment != FREE], "fixed")
        return self._replace_attributes(fixed=make_read_only(assignment))

    def _check_distinct_locations(self, assignment: NDArray[np.int64], parameter: str) -> None:
        is_repeated = np.bincount(assignment) > 1
        if is_repeated.any():
            location = self.locations[int(is_repeated.argmax())]
            raise InputError(f"two facilities are at {quote_value(location)}", parameter)

    @property
    def is_integral(self) -> bool:
        return self.flow.dtype.kind == "i"

    def to_indices(self, solution: Any) -> ArrayLike:
        if not isinstance(solution, Mapping):
            return solution
        try:
            locations = [solution[label] for label in self.labels]
        except KeyError as error:
            raise InputError(f"has no location for {error}", "solution") from None
        return LabelIndex(self.locations, "location").get_indices(locations, "solution")

    def objective(self, solution: ArrayLike) -> float:
        """Evaluate an assignment.

        Args:
            solution: A location index per facility, or a mapping by label.

        Returns:
            The objective, an exact int if `is_integral`. If a fixed facility is at another
            location, inf (-inf when maximising).

        Raises:
            InputError: A location is missing, unknown or repeated.
        """
        assignment = to_index_array(self.to_indices(solution), "solution", len(self.locations))
        if assignment.shape != (self.size,):
            raise InputError(
                f"has {assignment.size} locations for {self.size} facilities", "solution"
            )
        self._check_distinct_locations(assignment, "solution")
        if ((self.fixed != FREE) & (self.fixed != assignment)).any():
            return self.sign * math.inf
        distances = self.distance[assignment][:, assignment]
        return sum_products(self.flow, distances, self.linear[np.arange(self.size), assignment])

    def to_labels(self, solution: Sequence[int]) -> dict[Label, Label]:
        locations = map(self.locations.__getitem__, solution)
        return dict(zip(self.labels, locations, strict=True))

    def strip_metadata(self) -> Self:
        return super().strip_metadata()._replace_attributes(locations=range(len(self.locations)))

    def compute_trivial_bound(self) -> float:
        flow = self.sign * self.flow
        best_distances = np.where(flow > 0, self.distance.min(), self.distance.max())
        return sum_products(flow, best_distances, (self.sign * self.linear).min(axis=1))


def check_location_count(count: int, parameter: str | None = None) -> None:
    if not 1 <= count <= MAX_LOCATIONS:
        raise InputError(f"the size must be from 1 to {MAX_LOCATIONS:,}, not {count:,}", parameter)


def check_integer_costs(flow: NDArray[Any], distance: NDArray[Any], linear: NDArray[Any]) -> None:
    max_pair_cost = np.abs(flow, dtype=float).sum() * np.abs(distance, dtype=float).max()
    if max_pair_cost + np.abs(linear, dtype=float).sum() >= MAX_INTEGER_TOTAL:
        raise InputError("integer entries must keep every cost below 2^62; use floats", "flow")


def read_square_matrix(
    source: Any, labels: Iterable[Label] | None, parameter: str
) -> tuple[NDArray[Any], Sequence[Label] | None]:
    """Return the matrix, and `labels` or else a DataFrame's headings."""
    if is_data_frame(source):
        source, labels = read_square_frame(source, parameter, labels)
    if not (labels is None or isinstance(labels, range)):
        labels = list(labels)
    return to_matrix(source, parameter), labels


def align_axis(
    linear: Any, axis: int, labels: Sequence[Label] | None
) -> tuple[Any, Sequence[Label] | None]:
    """Order one axis of a DataFrame by `labels`. Return it, and that axis's labels."""
    headings = list(linear.axes[axis])
    indices = range(len(headings))
    if is_default_range(headings) and set(labels or ()) != set(headings):
        return linear, labels
    texts = normalize_names(headings)  # read_csv parses numbers in the index, but not in the header
    if labels is None and set(texts) != set(normalize_names(indices)):
        return linear, headings
    label_index = LabelIndex(texts, "column" if axis else "row")
    order = label_index.get_indices(normalize_names(labels or indices), "linear")
    return linear.take(order, axis=axis), labels


def to_matrix(source: Any, parameter: str, shape: tuple[int, int] | None = None) -> NDArray[Any]:
    """Validate a matrix of `shape`, or a square one."""
    if hasattr(source, "toarray"):
        check_location_count(max(source.shape), parameter)
        source = source.toarray()
    matrix = to_numeric_array(source, parameter)
    if matrix.ndim != 2 or matrix.shape != (shape or (len(matrix),) * 2):
        expected = f"of shape {shape}" if shape else "square"
        raise InputError(f"must be {expected}, not of shape {matrix.shape}", parameter)
    check_location_count(len(matrix), parameter)
    is_invalid = ~(np.abs(matrix) <= MAX_MAGNITUDE)
    if is_invalid.any():
        index = find_first_index(is_invalid)
        raise InputError(
            f"the entry {index} is {matrix[index]}; "
            f"entries must be numbers within ±{MAX_MAGNITUDE:g}",
            parameter,
        )
    return matrix


def build_adjacency_matrix(graph: Any, weight: str | None) -> tuple[NDArray[Any], Sequence[Label]]:
    """Return the matrix, with one entry per edge, and the nodes."""
    _, edges, nodes = read_graph_terms(graph, weight, None)
    check_location_count(len(nodes), "graph")
    matrix = np.zeros((len(nodes),) * 2, edges.values.dtype)
    np.add.at(matrix, (edges.rows, edges.columns), edges.values)
    return matrix, nodes
