"""Strokes of a pen plotter or a laser: a tour whose cities have a start and an end point.

A solution is an order of the strokes. Their directions follow from it, as those that minimise the
travel. Endpoint 2i is the start of stroke i, and endpoint 2i + 1 is its end.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hopsolve.common.arrays import make_read_only, to_numeric_array
from hopsolve.common.errors import InputError, quote_value
from hopsolve.common.validation import check_choice
from hopsolve.problems import tables
from hopsolve.problems.base import Moves
from hopsolve.problems.labels import Label, validate_labels
from hopsolve.problems.metrics import compute_geometry
from hopsolve.problems.orientation import find_cheapest_states
from hopsolve.problems.sheet import Sheet
from hopsolve.problems.tsp import TSP
from hopsolve.problems.vectors import compute_row_distances

STROKE_METRICS = ("euclidean", "manhattan", "chebyshev")
MAX_STROKES = tables.MAX_CITIES // 2
MAX_TABULATED_STROKES = 1500  # if irreversible; a matrix gives better candidate edges


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Endpoints(TSP):
    """The endpoints of reversible strokes as cities. Each stroke is a fixed edge of length 0."""

    has_endpoint_nodes = True

    def compute_distances(self, origins: ArrayLike, destinations: ArrayLike) -> NDArray[Any]:
        is_stroke = np.bitwise_xor(origins, destinations) == 1
        return np.where(is_stroke, 0.0, super().compute_distances(origins, destinations))


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Strokes(TSP):
    """The problem that `TSP.from_segments` builds. It is directed if strokes are irreversible.

    Attributes:
        segments: The start and the end of each stroke, of shape (strokes, 2, dimensions).
    """

    item_noun = "strokes"
    has_endpoint_nodes = True

    segments: NDArray[np.float64]

    @property
    def has_integral_distances(self) -> bool:
        return False

    @cached_property
    def geometry(self) -> tuple[int, NDArray[np.float64]]:
        """The formula, and a row of coordinates per endpoint."""
        return compute_geometry(str(self.metric), self.segments.reshape(2 * self.size, -1))

    @property
    def coordinate_rows(self) -> NDArray[np.float64]:
        return self.segments.reshape(self.size, -1)

    @property
    def axis_names(self) -> list[str]:
        return [axis + end for end in "12" for axis in "xyz"[: self.segments.shape[2]]]

    def compute_distances(self, origins: ArrayLike, destinations: ArrayLike) -> NDArray[Any]:
        """Return the least travel between two arrays of strokes, which broadcast."""
        a, b = np.asarray(origins), np.asarray(destinations)
        if self.directed:
            lengths = compute_row_distances(*self.geometry, 2 * a + 1, 2 * b)
        else:
            lengths = self.compute_step_costs(a, b).min(axis=(0, 1))
        return np.where(a == b, 0.0, lengths)

    def compute_step_costs(self, a: NDArray[Any], b: NDArray[Any]) -> NDArray[np.float64]:
        """Return the travel from strokes `a` to `b`, by whether each of the two is reversed."""
        return np.array(
            [
                [compute_row_distances(*self.geometry, tails, 2 * b + end) for end in (0, 1)]
                for tails in (2 * a + 1, 2 * a)
            ]
        )

    def find_entries(self, order: NDArray[np.int64]) -> NDArray[np.int64]:
        """Return the endpoint at which each stroke of `order` begins."""
        if self.directed:
            return 2 * order
        costs = self.compute_step_costs(order, np.roll(order, -1))
        boundary_costs = costs[..., -1].T
        if self.open:
            boundary_costs = np.zeros((2, 2))
            if self.start is not None:
                boundary_costs[1] = np.inf
            if self.end is not None:
                boundary_costs[:, 1] = np.inf
        return 2 * order + find_cheapest_states(costs[..., :-1], boundary_costs)

    def compute_travel(self, entries: NDArray[np.int64]) -> NDArray[np.float64]:
        travel = compute_row_distances(*self.geometry, entries ^ 1, np.roll(entries, -1))
        if self.open:
            travel[-1] = 0
        return travel

    def compute_leg_lengths(self, order: NDArray[np.int64]) -> NDArray[Any]:
        return self.compute_travel(self.find_entries(order))

    def compute_moves(self, solution: Sequence[int]) -> Moves:
        entries = self.find_entries(np.asarray(solution, np.int64))
        return Moves((entries % 2 == 1).tolist(), self.compute_travel(entries).tolist())

    @cached_property
    def circuit_problem(self) -> TSP:
        if self.directed:
            return self if self.size > MAX_TABULATED_STROKES else self.tabulate_travel()
        pairs = np.arange(2 * self.size).reshape(-1, 2)
        return Endpoints(
            points=self.segments.reshape(pairs.size, -1),
            metric=self.metric,
            labels=range(pairs.size),
            name=self.name,
            start=None if self.start is None else 2 * self.start,
            end=None if self.end is None else 2 * self.end + 1,
            open=self.open,
            fixed_edges=make_read_only(pairs),
        )

    def tabulate_travel(self) -> TSP:
        midpoints = TSP.from_points(self.segments.mean(axis=1))
        return TSP(
            matrix=make_read_only(self.distance_matrix()),
            display=midpoints,
            labels=self.labels,
            name=self.name,
            directed=True,
            start=self.start,
            end=self.end,
            open=self.open,
            fixed_edges=self.fixed_edges,
            forbidden_edges=self.forbidden_edges,
        )

    def to_circuit_order(self, solution: NDArray[np.int64]) -> NDArray[np.int64]:
        if self.directed:
            return solution
        entries = self.find_entries(solution)
        return np.column_stack((entries, entries ^ 1)).ravel()

    def from_circuit_order(self, order: NDArray[np.int64]) -> NDArray[np.int64]:
        return order if self.directed else order[order % 2 == 0] // 2

    def check_edges(self) -> None:
        for parameter in ("fixed_edges", "forbidden_edges"):
            if len(getattr(self, parameter)) and not self.directed:
                raise InputError(
                    "applies to strokes only with reversible=False (--no-reversible)", parameter
                )
        super().check_edges()

    def extract_cities(self, cities: NDArray[np.int64]) -> TSP:
        return build_strokes(self.segments[cities], not self.directed, str(self.metric))

    def __repr__(self) -> str:
        return f"Strokes(name={self.name!r}, size={self.size}, reversible={not self.directed})"


def build_strokes(
    segments: ArrayLike,
    reversible: bool,
    metric: str,
    labels: Iterable[Label] | None = None,
    name: str = "",
    sheet: Sheet | None = None,
) -> Strokes:
    """Validate the arguments of `TSP.from_segments`."""
    check_choice("metric", metric, STROKE_METRICS)
    if not isinstance(reversible, bool | np.bool_):
        raise InputError(f"must be True or False, not {quote_value(reversible)}", "reversible")
    array = to_numeric_array(extract_ends(segments), "segments").astype(np.float64, copy=False)
    if not array.size:
        raise InputError("there are no strokes", "segments")
    if array.ndim == 2 and array.shape[1] in (4, 6):
        array = array.reshape(len(array), 2, -1)
    if array.ndim != 3 or array.shape[2] not in (2, 3):
        raise InputError(
            "expected ((x1, y1), (x2, y2)) or (x1, y1, x2, y2) per stroke, or the same with z, "
            f"not shape {array.shape}",
            "segments",
        )
    if len(array) > MAX_STROKES:
        raise InputError(
            f"{len(array):,} strokes are more than the limit of {MAX_STROKES:,}", "segments"
        )
    array = np.ascontiguousarray(array[:, [0, -1]])
    labels = validate_labels(labels, len(array), "strokes")
    if (is_invalid := ~(np.abs(array) <= tables.MAX_MAGNITUDE)).any():
        label = labels[int(is_invalid.any(axis=(1, 2)).argmax())]
        raise InputError(
            f"stroke {quote_value(label)} has the coordinate {array[is_invalid][0]}; "
            f"coordinates must be numbers within ±{tables.MAX_MAGNITUDE:g}",
            "segments",
        )
    return Strokes(
        segments=make_read_only(array),
        metric=metric,
        labels=labels,
        name=name,
        directed=not reversible,
        sheet=sheet,
    )


def extract_ends(segments: Any) -> Any:
    """Reduce a list of polylines, whose lengths may differ, to their first and last points."""

    def is_polyline(stroke: Any) -> bool:
        has_items = isinstance(stroke, list | tuple) or np.ndim(stroke) > 0
        return has_items and len(stroke) > 0 and isinstance(stroke[0], list | tuple | np.ndarray)

    if isinstance(segments, list | tuple) and all(map(is_polyline, segments)):
        return [(stroke[0], stroke[-1]) for stroke in segments]
    return segments
