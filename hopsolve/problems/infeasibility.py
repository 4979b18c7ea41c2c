"""Presolve checks that prove that the forbidden edges or `max_length` leave no tour."""

import math
import sys

import numpy as np
from numpy.typing import NDArray
lazy from scipy.sparse.csgraph import connected_components

from hopsolve.problems.circuit import Circuit
from hopsolve.problems.metrics import UNROUNDED

MAX_TABULATED_POINTS = 3000  # above this, infeasibility is left to the bound and the proof
PATH_ROUNDING_MARGIN = 1e-11  # relative; above the error of a float sum along a path


def find_infeasibility_reason(circuit: Circuit) -> str | None:
    """Return why there is no tour, or None if degrees and connectivity do not rule one out."""
    problem = circuit.problem
    describe_stop = circuit.describe_stop
    if problem.size == 1 or not circuit.has_forbidden_edges:
        return None
    forbidden = set(map(tuple, problem.forbidden_edges.tolist()))
    for a, b in problem.fixed_edges.tolist():
        if (a, b) in forbidden or problem.compute_distances(a, b) == np.inf:
            edge = f"the edge from {describe_stop(a)} to {describe_stop(b)}"
            return f"{edge} is both fixed and forbidden"
    if circuit.original.prizes is not None:
        return None
    can_isolate_city = len(forbidden) >= problem.size - 3
    if problem.matrix is None and (not can_isolate_city or problem.size > MAX_TABULATED_POINTS):
        return None
    is_allowed = circuit.build_distance_table()[1]
    degrees = np.minimum(is_allowed.sum(axis=0), is_allowed.sum(axis=1))
    min_degree = 1 if circuit.directed else min(2, circuit.size - 1)
    if (is_deficient := degrees < min_degree).any():
        stop = describe_stop(int(is_deficient.argmax()))
        return f"{stop} has too few allowed edges to be entered and left"
    component_count, labels = connected_components(
        is_allowed[: problem.size, : problem.size], connection="weak" if problem.open else "strong"
    )
    if component_count > 1:
        unreachable = describe_stop(int((labels != labels[0]).argmax()))
        return f"allowed edges do not lead from {describe_stop(0)} to {unreachable} and back"
    return None


def find_length_conflict(circuit: Circuit) -> str | None:
    """Return why no tour joins the required cities within `max_length`, or None if one may."""
    problem = circuit.original
    if problem.prizes is None or (problem.max_length is None and not circuit.has_forbidden_edges):
        return None
    length = compute_required_length(circuit)
    if length == math.inf:
        return "allowed edges do not join the cities that the route requires"
    if problem.max_length is None or length * (1 - PATH_ROUNDING_MARGIN) <= problem.max_length:
        return None
    return (
        f"the route through the start, the end and the fixed edges has a length of at least "
        f"{length:.12g}, but max_length is {problem.max_length:.12g}"
    )


def compute_required_length(circuit: Circuit) -> float:
    """Return a lower bound on the length of any tour through the required cities."""
    problem = circuit.original
    required = problem.required_cities
    if problem.size == 1:
        return problem.compute_length([0])
    if len(required) < 2 or (problem.matrix is not None and problem.matrix.min() < 0):
        return -math.inf
    fixed_length = math.fsum(problem.compute_distances(*problem.fixed_edges.T).tolist())
    if problem.matrix is None and problem.size > MAX_TABULATED_POINTS:
        is_metric = (
            problem.points is not None
            and problem.metric in UNROUNDED
            and problem.metric != "cosine"
        )
        if is_metric and problem.start is not None and problem.end is not None:
            return max(fixed_length, float(problem.compute_distances(problem.start, problem.end)))
        return fixed_length
    if problem.open and problem.start is None:
        return fixed_length
    origin = int(required[0]) if problem.start is None else problem.start
    direct_lengths = problem.compute_distances(origin, required).astype(np.float64)
    if not problem.open:
        direct_lengths += problem.compute_distances(required, origin)
    max_length = sys.float_info.max if problem.max_length is None else problem.max_length
    if direct_lengths.max() <= max_length and not len(problem.forbidden_edges):
        return fixed_length  # shortest paths fit too
    lengths = compute_path_lengths(circuit, origin, is_reversed=False)
    if not problem.open:
        lengths += compute_path_lengths(circuit, origin, is_reversed=True)
    return max(fixed_length, float(lengths[required].max()))


def compute_path_lengths(
    circuit: Circuit, origin: int, *, is_reversed: bool
) -> NDArray[np.float64]:
    """Run Dijkstra's algorithm, one row of distances at a time, up to the required cities."""
    problem = circuit.original
    cities = np.arange(problem.size)
    forbidden = problem.forbidden_edges[:, :: -1 if is_reversed else 1]
    if not problem.directed:
        forbidden = np.concatenate((forbidden, forbidden[:, ::-1]))
    lengths = np.where(cities == origin, 0, np.inf)
    is_settled = np.zeros(problem.size, bool)
    while not is_settled[problem.required_cities].all():
        city = int(np.where(is_settled, np.inf, lengths).argmin())
        if is_settled[city] or lengths[city] == np.inf:
            break
        is_settled[city] = True
        ends = (cities, city) if is_reversed else (city, cities)
        candidates = lengths[city] + problem.compute_distances(*ends)
        candidates[forbidden[forbidden[:, 0] == city, 1]] = np.inf
        np.minimum(lengths, candidates, out=lengths)
    return lengths
