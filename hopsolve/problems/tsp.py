"""The travelling salesman problem, with the variations that routes have."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from numbers import Real
from typing import Any, ClassVar, Self, TypedDict, Unpack

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hopsolve.common.arrays import (
    get_input_epsilon,
    make_read_only,
    to_index_array,
    to_numeric_array,
)
from hopsolve.common.errors import InputError, quote_value
from hopsolve.common.validation import check_choice
from hopsolve.problems import tables
from hopsolve.problems.base import Problem, Sense, Solution, Visits
from hopsolve.problems.circuit import Circuit, rotate_left
from hopsolve.problems.data_frames import is_data_frame, read_point_frame, read_square_frame
from hopsolve.problems.graphs import ShortestPaths, compute_shortest_paths, to_weighted_graph
from hopsolve.problems.infeasibility import find_infeasibility_reason, find_length_conflict
from hopsolve.problems.labels import Label, LabelIndex, validate_labels
from hopsolve.problems.metrics import (
    METRICS,
    UNROUNDED,
    VECTOR_METRICS,
    compute_geometry,
    is_vector_formula,
)
from hopsolve.problems.prize_columns import read_node_prizes, split_prize_column
from hopsolve.problems.prizes import (
    Prizes,
    add_prizes,
    compute_prize_bound,
    compute_prize_objective,
    summarize_visits,
)
from hopsolve.problems.sheet import Sheet
from hopsolve.problems.summation import sum_exactly
from hopsolve.problems.vectors import compute_row_distances, compute_vector_matrix
lazy from hopsolve.problems.stroke_headings import read_stroke_frame
lazy from hopsolve.problems.strokes import build_strokes

Pairs = NDArray[np.int64]


class Route(TypedDict, total=False):
    """Conditions on the tour; see `TSP.with_route`."""

    start: Label | None
    end: Label | None
    open: bool
    fixed_edges: Iterable[Iterable[Label]]
    forbidden_edges: Iterable[Iterable[Label]]
    prizes: Prizes | None
    max_length: float | None


@cache
def create_empty_pairs() -> Pairs:
    return make_read_only(np.empty((0, 2), np.int64))


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class TSP(Problem):
    """Visit every city once or, with `prizes`, those that are worth it.

    Build one with `hopsolve.read` or one of the `from_` methods.

    Attributes:
        labels: The name of each city. The other attributes refer to cities by 0-based position.
        name: The name of the problem.
        points: One row of coordinates per city, or None for a matrix, a graph or strokes.
        metric: The distance function for `points` or strokes.
        matrix: The distances from row to column, or None for points and strokes.
        paths: For a graph, the shortest paths between the stops.
        sheet: For a spreadsheet or DataFrame, its rows, `used_columns` and `unused_columns`.
        display: For a matrix whose cities also have coordinates, the same cities as points. Maps
            and plots use it; distances do not.
        directed: Whether an edge and its reverse are distinct.
        start: The first city, or None if it is free.
        end: The last city of an open tour, or None if it is free.
        open: Whether the tour omits the edge back to the start.
        fixed_edges: The edges that a tour must use, of shape (count, 2).
        forbidden_edges: The edges that a tour must not use, of shape (count, 2).
        prizes: The prize of each city, or None if a tour must visit all cities.
        max_length: The limit on the tour's length, or None. With it, `sense` is "maximize".
    """

    kind = "tsp"
    item_noun = "cities"
    solution_noun = "tour"
    conditions = "the route's start, end, fixed or forbidden edges"
    has_endpoint_nodes: ClassVar[bool] = (
        False  # whether rows 2i and 2i + 1 of `geometry` are a stroke
    )

    labels: Sequence[Label]
    name: str
    points: NDArray[np.float64] | None = None
    metric: str | None = None
    matrix: NDArray[Any] | None = None
    paths: ShortestPaths | None = None
    sheet: Sheet | None = None
    display: TSP | None = None
    directed: bool = False
    start: int | None = None
    end: int | None = None
    open: bool = False
    fixed_edges: Pairs = field(default_factory=create_empty_pairs)
    forbidden_edges: Pairs = field(default_factory=create_empty_pairs)
    prizes: NDArray[Any] | None = None
    max_length: float | None = None

    @classmethod
    def from_points(
        cls,
        points: ArrayLike,
        *,
        metric: str | None = None,
        labels: Iterable[Label] | None = None,
        name: str = "",
        **route: Unpack[Route],
    ) -> TSP:
        """Build a problem from coordinates.

        Args:
            points: A row of coordinates per city, or a DataFrame, which is read by heading.
            metric: "euclidean", "manhattan", "chebyshev" or "cosine", in any dimension; "latlon";
                or a TSPLIB weight type, which alone rounds distances. The default is "euclidean",
                or "latlon" for a DataFrame with such headings.
            labels: A unique name per city. The default is a DataFrame's name column or index,
                else the 0-based positions.
            name: The name of the problem.
            **route: The keywords of `with_route`.

        Returns:
            The problem.

        Raises:
            InputError: A coordinate is invalid, or a DataFrame's headings are ambiguous.
        """
        if metric is not None:
            check_choice("metric", metric, METRICS)
        sheet = None
        if is_data_frame(points):
            points, prize_column = split_prize_column(points, route)
            points, metric, frame_labels, sheet = read_point_frame(points, metric)
            sheet = prize_column.insert_into(sheet) if prize_column else sheet
            labels = frame_labels if labels is None else labels
        metric = metric or "euclidean"
        array = to_numeric_array(points, "points").astype(np.float64, copy=False)
        tables.check_size(array, tables.MAX_CITIES, "points")
        dimensions = METRICS[metric][1]
        if array.ndim != 2 or not (metric in VECTOR_METRICS or array.shape[1] in dimensions):
            count = "" if metric in VECTOR_METRICS else " or ".join(map(str, dimensions)) + " "
            raise InputError(
                f"expected one row of {count}coordinates per city, not shape {array.shape}",
                "points",
            )
        labels = validate_labels(labels, len(array))
        tables.check_coordinates(array, metric, labels)
        problem = cls(
            points=make_read_only(array), metric=metric, labels=labels, name=name, sheet=sheet
        )
        return problem.with_route(**route) if route else problem

    @classmethod
    def from_segments(
        cls,
        segments: ArrayLike,
        reversible: bool = True,
        *,
        metric: str = "euclidean",
        labels: Iterable[Label] | None = None,
        name: str = "",
        **route: Unpack[Route],
    ) -> TSP:
        """Build a problem that orders strokes. Its objective is the travel between them.

        Each stroke is one city. `Result.reversed` gives its direction, and `Result.travel` the
        distance to the next. In an open tour, the strokes `start` and `end` are never reversed.

        Args:
            segments: Per stroke ((x1, y1), (x2, y2)) or (x1, y1, x2, y2), the same with z, or a
                polyline, of which only the ends count. A DataFrame is read by heading.
            reversible: Whether a stroke may be drawn from its end to its start.
            metric: "euclidean", "manhattan" or "chebyshev".
            labels: A unique name per stroke, with the default of `from_points`.
            name: The name of the problem.
            **route: The keywords of `with_route`. Edges require `reversible=False`.

        Returns:
            The problem.

        Raises:
            InputError: A coordinate is invalid, or a DataFrame has no start and end columns.
        """
        sheet = None
        if is_data_frame(segments):
            segments, prize_column = split_prize_column(segments, route)
            segments, frame_labels, sheet = read_stroke_frame(segments)
            sheet = prize_column.insert_into(sheet) if prize_column else sheet
            labels = frame_labels if labels is None else labels
        return build_strokes(segments, reversible, metric, labels, name, sheet).with_route(**route)

    @classmethod
    def from_latlon(
        cls,
        points: ArrayLike,
        *,
        labels: Iterable[Label] | None = None,
        name: str = "",
        **route: Unpack[Route],
    ) -> TSP:
        """Build a problem whose distances are great-circle metres.

        Args:
            points: A latitude and a longitude in degrees per city, or a DataFrame, which is read
                by heading; there x is the longitude and y the latitude.
            labels: As in `from_points`.
            name: The name of the problem.
            **route: The keywords of `with_route`.

        Returns:
            The problem.

        Raises:
            InputError: A coordinate is out of range, or a DataFrame's headings are ambiguous.
        """
        return cls.from_points(points, metric="latlon", labels=labels, name=name, **route)

    @classmethod
    def from_matrix(
        cls,
        matrix: ArrayLike,
        *,
        labels: Iterable[Label] | None = None,
        name: str = "",
        directed: bool = False,
        missing: float | None = None,
        **route: Unpack[Route],
    ) -> TSP:
        """Build a problem from a distance matrix.

        Args:
            matrix: The distances from row to column. An inf or a masked entry is a missing edge,
                and the diagonal is ignored. A DataFrame's columns are matched to its rows by name.
            labels: A unique name per city. The default is a DataFrame's names, else the 0-based
                positions.
            name: The name of the problem.
            directed: Whether the problem is directed even if `matrix` is symmetric. If False, a
                triangle of only zeros or only NaN mirrors the other triangle.
            missing: The value that marks a missing edge, such as -1, 0 or NaN. With `math.inf`,
                every finite value is a distance.
            **route: The keywords of `with_route`.

        Returns:
            The problem. It is directed if `matrix` is asymmetric beyond its type's precision.

        Raises:
            InputError: `matrix` is not square, has an invalid entry, or has a probable sentinel
                for missing edges while `missing` is None.
        """
        if missing is not None and not isinstance(missing, Real):
            raise InputError(f"must be a number, not {quote_value(missing)}", "missing")
        if isinstance(route.get("prizes"), str):
            raise InputError("must be numbers, as a matrix has no column of prizes", "prizes")
        epsilon = get_input_epsilon(matrix)
        if is_data_frame(matrix):
            matrix, labels = read_square_frame(matrix, "matrix", labels)
        elif np.ma.is_masked(matrix):
            matrix = np.where(np.ma.getmaskarray(matrix), np.inf, matrix)
        array = to_numeric_array(matrix, "matrix")
        tables.check_size(array, tables.MAX_MATRIX_CITIES, "matrix")
        if array.ndim != 2 or array.shape[0] != array.shape[1]:
            raise InputError(f"must be square, not of shape {array.shape}", "matrix")
        labels = validate_labels(labels, len(array))
        np.fill_diagonal(array, 0)
        if not directed and tables.has_empty_triangle(array):
            tables.mirror_filled_triangle(array)
        if missing is not None:
            array = tables.replace_missing(array, missing)
        tables.check_distances(array, labels)
        if missing is None and (entry := tables.find_sentinel(array)):
            raise InputError(
                f"{tables.describe_distance(labels, *entry)} is {array[entry]:.15g}, which may "
                f"mark a missing edge. Pass missing={array[entry]:.15g} if it does, or "
                "missing=math.inf if it is a distance",
                "matrix",
            )
        directed = directed or tables.find_first_asymmetry(array, epsilon) is not None
        if not directed and array.dtype.kind == "f":
            tables.symmetrize_matrix(array)
        problem = cls(matrix=make_read_only(array), labels=labels, name=name, directed=directed)
        return problem.with_route(**route) if route else problem

    @classmethod
    def from_graph(
        cls,
        graph: Any,
        *,
        weight: str | None = "weight",
        stops: Iterable[Label] | None = None,
        name: str = "",
        **route: Unpack[Route],
    ) -> TSP:
        """Build a problem whose distances are shortest paths in a graph.

        A path may pass a node again; `Result.walk` lists every node passed.

        Args:
            graph: A networkx graph, or a scipy sparse matrix whose stored entries are arcs.
            weight: The edge attribute that holds the length. With None, every edge has length 1.
            stops: The nodes to visit; by default all.
            name: The name of the problem.
            **route: The keywords of `with_route`. `prizes` may name a node attribute.

        Returns:
            The problem, with the stops as labels.

        Raises:
            InputError: A weight is negative, or the edges have numeric attributes but no `weight`.
        """
        weighted_graph = to_weighted_graph(graph, weight)
        stop_indices = np.arange(len(weighted_graph.nodes))
        if stops is not None:
            node_index = LabelIndex(weighted_graph.nodes)
            unique_stops = dict.fromkeys(node_index.get_index(stop, "stops") for stop in stops)
            stop_indices = np.fromiter(unique_stops, np.int64)
        tables.check_size(stop_indices, tables.MAX_MATRIX_CITIES, "graph")
        matrix, paths = compute_shortest_paths(weighted_graph, stop_indices)
        labels = [weighted_graph.nodes[index] for index in stop_indices.tolist()]
        if isinstance(attribute := route.get("prizes"), str):
            route["prizes"] = read_node_prizes(graph, attribute, labels)
        problem = cls.from_matrix(
            matrix,
            labels=labels,
            name=name,
            directed=weighted_graph.directed,
            missing=math.inf,
            **route,
        )
        return replace(problem, paths=paths)

    def with_route(
        self,
        *,
        start: Label | None = None,
        end: Label | None = None,
        open: bool = False,
        fixed_edges: Iterable[Iterable[Label]] = (),
        forbidden_edges: Iterable[Iterable[Label]] = (),
        prizes: Prizes | None = None,
        max_length: float | None = None,
    ) -> TSP:
        """Return this problem with further route constraints. Cities are named by label.

        Args:
            start: The first city.
            end: The last city. Unless it is the start, the tour becomes open.
            open: Whether the tour omits the edge back to the start.
            fixed_edges: Pairs of cities that the tour must connect directly.
            forbidden_edges: Pairs of cities that it must not connect directly. Both kinds of edge
                apply in both directions, unless the problem is directed.
            prizes: Makes cities optional, except the start, the end and those of fixed edges. A
                number of at least 0 per city: in order, or by label in a mapping or Series, where
                an omitted city has 0; or the heading of a column. The objective is the length plus
                the prizes of the skipped cities.
            max_length: The limit on the length. The objective becomes the collected prize, which
                is maximised. Without `prizes`, each city has a prize of 1.

        Returns:
            A new problem.

        Raises:
            InputError: A label is unknown, a prize is invalid, or the constraints conflict.
        """
        city_index = LabelIndex(self.labels)
        start_index = self.start if start is None else city_index.get_index(start, "start")
        end_index = self.end if end is None else city_index.get_index(end, "end")
        if end_index is not None and end_index == start_index:
            if (open or self.open) and self.size > 1:
                raise InputError("an open tour cannot end where it starts", "end")
            end_index = None

        def merge_edges(parameter: str, edges: Iterable[Iterable[Label]]) -> Pairs:
            new_pairs = city_index.get_index_pairs(edges, parameter)
            pairs = np.concatenate((getattr(self, parameter), new_pairs))
            if len(pairs):
                pairs = np.unique(pairs if self.directed else np.sort(pairs), axis=0)
            return make_read_only(pairs)

        problem = replace(
            self,
            start=start_index,
            end=end_index,
            open=bool(open or self.open or end_index is not None),
            fixed_edges=merge_edges("fixed_edges", fixed_edges),
            forbidden_edges=merge_edges("forbidden_edges", forbidden_edges),
        )
        problem = add_prizes(problem, prizes, max_length)
        problem.check_edges()
        return problem

    def without_prizes(self) -> TSP:
        """Return the problem of visiting every city, with the same route and no `max_length`."""
        return self if self.prizes is None else replace(self, prizes=None, max_length=None)

    @property
    def sense(self) -> Sense:  # type: ignore[override]
        """Either "maximize", with `max_length`, or "minimize"."""
        return "minimize" if self.max_length is None else "maximize"

    @property
    def has_prizes(self) -> bool:
        return self.prizes is not None

    @cached_property
    def required_cities(self) -> NDArray[np.int64]:
        """The sorted positions of the start, the end and the cities of fixed edges."""
        ends = np.array([city for city in (self.start, self.end) if city is not None], np.int64)
        return make_read_only(np.union1d(ends, self.fixed_edges))

    def find_skipped_cities(self, solution: ArrayLike) -> NDArray[np.int64]:
        """Return the sorted positions of the cities that `solution` omits."""
        return np.flatnonzero(np.bincount(np.asarray(solution, np.int64), minlength=self.size) == 0)

    def summarize_visits(self, solution: Sequence[int]) -> Visits:
        return summarize_visits(self, solution) if self.has_prizes else Visits()

    def check_edges(self) -> None:
        if len(self.fixed_edges):
            Circuit(self).check_fixed_edges()

    @property
    def circuit_problem(self) -> TSP:
        """The equivalent problem that a `Circuit` is built on. Only strokes have another."""
        return self

    def to_circuit_order(self, solution: NDArray[np.int64]) -> NDArray[np.int64]:
        return solution

    def from_circuit_order(self, order: NDArray[np.int64]) -> NDArray[np.int64]:
        return order

    def extract_cities(self, cities: NDArray[np.int64]) -> TSP:
        labels = range(len(cities))
        if self.points is not None:
            return TSP(points=self.points[cities], metric=self.metric, labels=labels, name="")
        matrix = self.compute_distances(cities[:, None], cities)
        return TSP(matrix=matrix, directed=self.directed, labels=labels, name="")

    @property
    def coordinate_rows(self) -> NDArray[np.float64] | None:
        """The coordinates that a table shows for each city, or None if there are none."""
        return (self.display or self).points

    @property
    def axis_names(self) -> list[str]:
        """The heading of each column of `coordinate_rows`."""
        if (self.display or self).metric in ("latlon", "GEOM"):
            return ["latitude", "longitude"]
        count = 0 if self.coordinate_rows is None else self.coordinate_rows.shape[1]
        return list("xyz"[:count]) if count <= 3 else [f"x{axis + 1}" for axis in range(count)]

    @property
    def is_integral(self) -> bool:
        """Whether objectives are ints."""
        has_integral_prizes = self.prizes is None or self.prizes.dtype.kind == "i"
        return has_integral_prizes and (self.max_length is not None or self.has_integral_distances)

    @property
    def has_integral_distances(self) -> bool:
        return (
            self.metric not in UNROUNDED if self.matrix is None else self.matrix.dtype.kind == "i"
        )

    @cached_property
    def geometry(self) -> tuple[int, NDArray[np.float64]]:
        """The formula and coordinates that `compute_row_distances` takes. Requires `points`."""
        assert self.points is not None
        return compute_geometry(str(self.metric), self.points)

    def compute_distances(self, origins: ArrayLike, destinations: ArrayLike) -> NDArray[Any]:
        """Return the edge lengths between two arrays of 0-based positions, which broadcast."""
        a, b = np.asarray(origins), np.asarray(destinations)
        if self.matrix is not None:
            return np.asarray(self.matrix[a, b])
        lengths = np.where(a == b, 0.0, compute_row_distances(*self.geometry, a, b))
        return lengths.astype(np.int64) if self.has_integral_distances else lengths

    def distance_matrix(self) -> NDArray[Any]:
        """Return all n × n distances."""
        if self.matrix is not None:
            return self.matrix
        if is_vector_formula(self.geometry[0]):
            return compute_vector_matrix(*self.geometry)
        cities = np.arange(self.size)
        return self.compute_distances(cities[:, None], cities)

    def objective(self, solution: ArrayLike) -> float:
        """Return a tour's length plus any skipped prizes or, with `max_length`, its prize.

        Args:
            solution: The 0-based position of every visited city, in visiting order.

        Returns:
            The objective: an exact int if the problem is integral. If the tour violates a route
            constraint or `max_length`, inf, or -inf when maximising.

        Raises:
            InputError: `solution` repeats a city, or omits one though there are no prizes.
        """
        order = self.validate_order(solution, allow_subset=self.prizes is not None)
        if not self.satisfies_route(order):
            return self.sign * math.inf
        lengths = self.compute_leg_lengths(order)[: len(order) - self.open]
        if self.has_prizes:
            return compute_prize_objective(self, order, lengths)
        return sum_exactly(lengths)  # so the same from any start and in either direction

    def compute_length(self, solution: ArrayLike) -> float:
        """Return the length of a tour of any of the cities, whatever the route's constraints.

        Args:
            solution: The 0-based position of every visited city, in visiting order.

        Returns:
            The exactly summed length: an int if distances are, and inf with a missing edge.

        Raises:
            InputError: `solution` is empty or repeats a city.
        """
        order = self.validate_order(solution, allow_subset=True)
        return sum_exactly(self.compute_leg_lengths(order)[: len(order) - self.open])

    def validate_order(self, solution: ArrayLike, *, allow_subset: bool) -> NDArray[np.int64]:
        order = to_index_array(solution, "solution", self.size)
        if not allow_subset and order.shape != (self.size,):
            raise InputError(
                f"has {order.size} cities, but the problem has {self.size}", "solution"
            )
        if order.ndim != 1 or not order.size:
            raise InputError("must be a list of at least one city", "solution")
        if (is_repeated := np.bincount(order) > 1).any():
            label = self.labels[int(is_repeated.argmax())]
            raise InputError(f"visits city {quote_value(label)} twice", "solution")
        return order

    def compute_leg_lengths(self, order: NDArray[np.int64]) -> NDArray[Any]:
        return self.compute_distances(order, rotate_left(order, 1))

    def satisfies_route(self, order: NDArray[np.int64]) -> bool:
        """Return whether `order` meets the route's conditions other than `max_length`."""
        if self.open and (self.start not in (None, order[0]) or self.end not in (None, order[-1])):
            return False
        if len(order) < self.size and self.start is not None and self.start not in order:
            return False
        if not (len(self.fixed_edges) or len(self.forbidden_edges)):
            return True
        successors = np.full(self.size, -1)
        leg_count = len(order) - self.open
        successors[order[:leg_count]] = np.roll(order, -1)[:leg_count]

        def is_used(pairs: Pairs) -> NDArray[np.bool_]:
            a, b = pairs.T
            return (successors[a] == b) | ((successors[b] == a) & (not self.directed))

        return bool(is_used(self.fixed_edges).all() and not is_used(self.forbidden_edges).any())

    def to_labels(self, solution: Iterable[int]) -> list[Label]:
        """Return the labels of the cities at these positions."""
        return list(map(self.labels.__getitem__, solution))

    def expand_walk(self, solution: Sequence[int]) -> list[Label] | None:
        """For a graph, return every node passed. A closed tour ends with its start."""
        if self.paths is None:
            return None
        return self.paths.expand_walk(solution if self.open else [*solution, solution[0]])

    @property
    def has_one_solution(self) -> bool:
        return Circuit(self).has_one_tour if self.prizes is None else self.size == 1

    def compute_trivial_bound(self) -> float:
        return compute_prize_bound(self) if self.has_prizes else -math.inf

    def _replace_points(self, points: NDArray[np.float64]) -> Self:
        """Return a copy with other read-only `points` of the same shape. Requires no prizes."""
        tables.check_coordinates(points, str(self.metric), self.labels)
        duplicate = self._replace_attributes(points=points)
        vars(duplicate).pop("geometry", None)
        return duplicate

    def strip_metadata(self) -> Self:
        return replace(super().strip_metadata(), paths=None, sheet=None, display=None)

    def canonicalize_solution(self, solution: Solution) -> Solution:
        circuit = Circuit(self)
        return circuit.nodes_to_solution(circuit.to_nodes(solution))

    def find_infeasibility_reason(self) -> str | None:
        circuit = Circuit(self)
        return find_infeasibility_reason(circuit) or find_length_conflict(circuit)

    def __repr__(self) -> str:
        return f"TSP(name={self.name!r}, size={self.size}, distances={self.metric or 'matrix'!r})"
