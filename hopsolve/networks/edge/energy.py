"""Measure the terms of the energy in a recorded state of the network."""

from typing import NamedTuple

import numpy as np

from hopsolve.jit.types import Doubles, Flags, Floats, Ints
from hopsolve.networks.edge.graph import Graph
from hopsolve.networks.edge.recording import CUT_TERM, EDGE_COUNT, FrameBuffer
from hopsolve.tours.distances import (
    DIRECTED_PAIRS,
    DIRECTED_TABLE,
    SYMMETRIC_TABLE,
    Distances,
    to_edge_keys,
)
from hopsolve.tours.instance import TourInstance


class Snapshot(NamedTuple):
    """One frame of a FrameBuffer, without the edges whose output is 0."""

    ends: Ints  # (edges, 2)
    is_clamped: Flags  # (edges,)
    outputs: Floats  # (edges,)
    cities: Ints  # (cities,)
    degree_duals: Floats  # (cities,)
    terms: Doubles  # (3,)


def take_snapshot(buffer: FrameBuffer, frame: int, city_count: int) -> Snapshot:
    support = np.flatnonzero(buffer.outputs[frame, : buffer.status[EDGE_COUNT]])
    return Snapshot(
        ends=buffer.ends[support],
        is_clamped=buffer.is_clamped[support],
        outputs=buffer.outputs[frame, support],
        cities=buffer.ends[:city_count, 0].copy(),
        degree_duals=buffer.degree_duals[frame, :city_count].copy(),
        terms=buffer.terms[frame].copy(),
    )


def find_forbidden_edges(distances: Distances, snapshot: Snapshot) -> Flags:
    """Flag the unclamped edges of `snapshot` that no tour may use."""
    ends = snapshot.ends
    a, b = ends.T
    if distances.forbidden_length == np.inf:
        return np.zeros(len(ends), np.bool_)
    if distances.formula == DIRECTED_TABLE:
        tails, heads = np.where(a % 2, ends.T, ends.T[::-1]) // 2
        is_forbidden = distances.table[tails, heads] >= distances.forbidden_length
        is_forbidden |= a % 2 == b % 2
    elif distances.formula == SYMMETRIC_TABLE:
        is_forbidden = distances.table[a, b] >= distances.forbidden_length
    else:
        is_forbidden = np.isin(to_edge_keys(ends), distances.forbidden_keys)
        if distances.pairing == DIRECTED_PAIRS:
            is_forbidden |= a % 2 == b % 2
    return is_forbidden & ~snapshot.is_clamped


def uses_forbidden_edge(distances: Distances, snapshot: Snapshot) -> bool:
    return bool((snapshot.outputs[find_forbidden_edges(distances, snapshot)] > 0.5).any())


def measure_energy(instance: TourInstance, graph: Graph, snapshot: Snapshot) -> dict[str, float]:
    """Return the terms in the problem's unit. A forbidden edge has no length to count."""
    ends, outputs = snapshot.ends, snapshot.outputs
    is_fixed = (instance.distances.fixed_neighbours[ends[:, 0]] == ends[:, 1:]).any(axis=1)
    is_outside_path = snapshot.is_clamped & ~is_fixed
    is_counted = ~(is_outside_path | find_forbidden_edges(instance.distances, snapshot))
    lengths = instance.get_edge_lengths(ends[is_counted]).astype(np.float64)
    degrees = np.bincount(ends.ravel(), outputs.repeat(2), instance.size)[snapshot.cities]
    degree_duals = graph.unit * snapshot.degree_duals.astype(np.float64)
    degree_duals += graph.offset[snapshot.cities]
    return {
        "length": float((lengths * outputs[is_counted]).sum()),
        "degree": float((degree_duals * (2 - degrees)).sum()),
        "cuts": float(graph.unit * snapshot.terms[CUT_TERM]),
    }
