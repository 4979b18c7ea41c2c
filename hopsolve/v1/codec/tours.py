"""Tours to and from their messages."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hopsolve.common.arrays import to_index_array
from hopsolve.common.errors import InputError
from hopsolve.problems.graphs import WeightedGraph
from hopsolve.problems.labels import Label, validate_labels
from hopsolve.problems.strokes import MAX_TABULATED_STROKES
from hopsolve.problems.summation import round_down_to_float
from hopsolve.problems.tables import MAX_MATRIX_CITIES
from hopsolve.problems.tsp import TSP
from hopsolve.v1 import jobs_pb2, problem_pb2
from hopsolve.v1.codec.base import Labels, MessageSize, ProblemCodec, zero_if_above
from hopsolve.v1.codec.fields import (
    count_table_rows,
    decode_table,
    encode_table,
    prefix_error_parameter,
)
from hopsolve.v1.codec.names import encode_names

SOURCES = ("points", "coordinates", "segments", "matrix", "graph")
EDGE_LISTS = ("fixed_edges", "forbidden_edges")


def encode_tsp(problem: TSP, tsp: problem_pb2.Tsp) -> None:
    for kind in EDGE_LISTS:
        for a, b in getattr(problem, kind).tolist():
            getattr(tsp, kind).add(a=a, b=b)
    for name in ("metric", "start", "end", "open", "directed"):
        if (value := getattr(problem, name)) is not None:
            setattr(tsp, name, value)
    if problem.prizes is not None:
        encode_table(problem.prizes[:, None], tsp.packed_prizes)
    if problem.max_length is not None:
        tsp.max_length = round_down_to_float(problem.max_length)
    if problem.points is not None:
        encode_table(problem.points, tsp.coordinates)
    elif problem.matrix is None:
        assert problem.coordinate_rows is not None
        encode_table(problem.coordinate_rows, tsp.segments)
    else:
        encode_table(problem.distance_matrix(), tsp.matrix)
        tsp.missing = math.inf  # the constructor has already replaced any marker


def decode_tsp(tsp: problem_pb2.Tsp, labels: Labels) -> TSP:
    present = {field.name: value for field, value in tsp.ListFields()}
    sources = [name for name in SOURCES if name in present]
    if len(sources) != 1:
        raise InputError(f"needs exactly one of {', '.join(SOURCES)}")
    [source] = sources
    with prefix_error_parameter("", points=source):
        inapplicable = "directed" if source in ("points", "coordinates") else "metric"
        if inapplicable in present and source != "segments":
            raise InputError(f"does not apply to {source}", inapplicable)
        if "missing" in present and source != "matrix":
            raise InputError(f"does not apply to {source}", "missing")
        if source == "graph":
            problem = TSP.from_graph(decode_graph(tsp, labels))
        elif source == "segments":
            problem = TSP.from_segments(
                decode_table(tsp.segments, source),
                reversible=not tsp.directed,
                metric=tsp.metric or "euclidean",
                labels=labels,
            )
        elif source == "matrix":
            problem = TSP.from_matrix(
                decode_table(tsp.matrix, source),
                labels=labels,
                directed=tsp.directed,
                missing=present.get("missing"),
            )
        else:
            points = decode_points(tsp) if tsp.points else decode_table(tsp.coordinates, source)
            problem = TSP.from_points(points, metric=tsp.metric or "euclidean", labels=labels)
        route: dict[str, Any] = {
            name: present[name]
            for name in ("start", "end", "open", "max_length")
            if name in present
        }
        if present.keys() & {"prizes", "packed_prizes"}:
            route["prizes"] = decode_prizes(tsp)
        for kind in EDGE_LISTS:
            if kind in present:
                route[kind] = [(edge.a, edge.b) for edge in present[kind]]
        return problem.with_route(**route) if route else problem


def decode_prizes(tsp: problem_pb2.Tsp) -> NDArray[Any]:
    if not tsp.HasField("packed_prizes"):
        return np.array(tsp.prizes)
    if tsp.prizes:
        raise InputError("give prizes or packed_prizes, but not both", "prizes")
    return decode_table(tsp.packed_prizes, "packed_prizes").ravel()


def decode_graph(tsp: problem_pb2.Tsp, labels: Labels) -> WeightedGraph:
    size = tsp.graph.size
    edges = tsp.graph.roads
    if not 1 <= size <= MAX_MATRIX_CITIES:
        raise InputError(f"must be from 1 to {MAX_MATRIX_CITIES:,}, not {size}", "graph.size")
    pairs = [(edge.a, edge.b) for edge in edges]
    endpoints = to_index_array(pairs, "graph.roads", size).reshape(-1, 2)
    weights = np.array([edge.weight for edge in edges])
    return WeightedGraph(
        validate_labels(labels, size), endpoints[:, 0], endpoints[:, 1], weights, tsp.directed
    )


def decode_points(tsp: problem_pb2.Tsp) -> NDArray[np.float64]:
    points = np.array([(point.x, point.y, point.z) for point in tsp.points])
    return points if points[:, 2].any() or tsp.metric.endswith("3D") else points[:, :2]


def measure_tsp(tsp: problem_pb2.Tsp) -> MessageSize:
    matrix_size = max(
        count_table_rows(tsp.matrix), zero_if_above(tsp.graph.size, MAX_MATRIX_CITIES)
    )
    edge_count = len(tsp.graph.roads) + len(tsp.fixed_edges) + len(tsp.forbidden_edges)
    point_count = len(tsp.points) + len(tsp.coordinates.rows)
    point_count += len(tsp.segments.rows)
    stroke_count = count_table_rows(tsp.segments)
    if tsp.directed:
        matrix_size = max(matrix_size, zero_if_above(stroke_count, MAX_TABULATED_STROKES))
    coordinates = tsp.coordinates
    row_count = count_table_rows(coordinates)
    dimensions = len(coordinates.rows[0].values) if coordinates.rows else coordinates.columns
    vector_entry_count = row_count * dimensions if dimensions > 3 else 0
    return MessageSize(
        size=max(len(tsp.points), row_count, 2 * stroke_count, matrix_size),
        entry_count=matrix_size**2 + vector_entry_count,
        # Four unpacked matrix entries take about the memory of one message.
        object_count=point_count + edge_count + len(tsp.matrix.rows) ** 2 // 4,
    )


def encode_tour_labels(cities: Sequence[Label]) -> dict[str, Any]:
    return {"labels": map(str, cities)}


def encode_visits(problem: TSP, solution: Sequence[int]) -> dict[str, Any]:
    """Return the fields of a Result that only a tour with prizes has."""
    visits = problem.summarize_visits(solution)
    has_names = not isinstance(problem.labels, range)
    return visits._asdict() | {
        "skipped": problem.find_skipped_cities(solution).tolist(),
        "skipped_labels": map(str, visits.skipped or ()) if has_names else (),
    }


def encode_tour_naming(problem: TSP, naming: jobs_pb2.Naming) -> None:
    if problem.display:
        encode_tsp(problem.display, naming.display)
    if paths := problem.paths:
        naming.nodes_json = encode_names(paths.nodes)
        naming.stops.extend(paths.stops.tolist())
        naming.previous = paths.previous.astype("<i4", copy=False).tobytes()


TSP_CODEC = ProblemCodec(
    encode=encode_tsp,
    decode=decode_tsp,
    measure=measure_tsp,
    encode_solution_labels=encode_tour_labels,
    encode_naming=encode_tour_naming,
)
