"""Subtour and domino-parity inequalities, encoded as one 64-bit label per node.

A domino is two disjoint, non-empty node sets A and B that leave some node out. Every tour has
x(δ(A ∪ B)) + x(A : B) ≥ 3. Take an odd number p of dominoes and any node set H, the handle. Let F
be the edges that lie in an odd number of the sets δ(H) and (A : B). Then

    Σ (x(δ(A ∪ B)) + x(A : B)) + x(F) ≥ 3p + 1,

because the left side is even for a tour. Blossoms and combs are the cases with disjoint dominoes,
their teeth. Without dominoes the left side is x(δ(H)), and the right side is 2.

Bit j of a label puts its node in A of domino j, bit MAX_DOMINOES + j in B, and HANDLE in H.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hopsolve.exact.tour.graph import Graph
from hopsolve.jit.bits import count_bits
from hopsolve.jit.decorators import kernel, kernel_function
from hopsolve.jit.types import Doubles, Ints

MAX_DOMINOES = 31
SIDE_MASK = (1 << MAX_DOMINOES) - 1
HANDLE = 1 << 2 * MAX_DOMINOES
RUN_BYTES = 24

Longs = NDArray[np.int64]
Coefficients = NDArray[np.int16]


class Inequality(NamedTuple):
    """Nodes are numbered along a good tour, so that the labels form few runs."""

    runs: bytes  # int64 (runs, 3): the first node, the end and the nonzero label of each
    rhs: int


class InequalityTable(NamedTuple):
    """Inequalities in the form that kernels read."""

    run_start: Longs  # (inequalities + 1,)
    runs: Longs  # (runs, 3)
    rhs: Longs  # (inequalities,)
    labels: Longs  # (nodes,) scratch space, all 0 between uses


def encode_inequality(labels: Longs) -> Inequality | None:
    """Return the inequality that the node `labels` describe, or None if it is not valid."""
    if not (rhs := compute_rhs(labels)):
        return None
    if 2 * np.count_nonzero(labels >= HANDLE) > len(labels):
        labels = labels ^ HANDLE  # the complement has the same boundary
    runs = np.empty((len(labels), 3), np.int64)
    return Inequality(runs[: list_runs(labels, runs)].tobytes(), rhs)


def build_table(inequalities: Sequence[Inequality], node_count: int) -> InequalityTable:
    runs = [inequality.runs for inequality in inequalities]
    return InequalityTable(
        run_start=np.cumsum([0, *map(len, runs)]) // RUN_BYTES,
        runs=np.frombuffer(b"".join(runs), np.int64).reshape(-1, 3),
        rhs=np.array([inequality.rhs for inequality in inequalities], np.int64),
        labels=np.zeros(node_count, np.int64),
    )


def compute_coefficients(table: InequalityTable, graph: Graph) -> Coefficients:
    """Return the (inequalities, edges) matrix of the left sides."""
    matrix = np.zeros((len(table.rhs), len(graph.edge) // 2), np.int16)
    fill_coefficients(table, graph, matrix, create_entries(graph))
    return matrix


def compute_violations(table: InequalityTable, graph: Graph, values: Doubles) -> Doubles:
    """Return each inequality's right side minus its left side at the edge `values`."""
    violations = table.rhs.astype(np.float64)
    subtract_activities(table, graph, values, violations, create_entries(graph))
    return violations


def create_entries(graph: Graph) -> Ints:
    return np.empty((len(graph.edge) // 2, 2), np.int32)


@kernel
def compute_rhs(labels: Longs) -> int:
    """Return the right side that `labels` give, or 0 if they are not a valid inequality."""
    in_any = overlap = 0
    in_all = -1
    for label in labels:
        in_any |= label
        in_all &= label & HANDLE | (label | label >> MAX_DOMINOES) & SIDE_MASK
        overlap |= label & label >> MAX_DOMINOES & SIDE_MASK
    if in_any == HANDLE:
        return 0 if in_all else 2
    dominoes = in_any & SIDE_MASK
    has_both_sides = dominoes == in_any >> MAX_DOMINOES & SIDE_MASK
    if overlap or in_all & SIDE_MASK or not has_both_sides or count_bits(dominoes) % 2 == 0:
        return 0
    return 3 * count_bits(dominoes) + 1


@kernel
def list_runs(labels: Longs, runs: Longs) -> int:
    count = first = 0
    for end in range(1, len(labels) + 1):
        if end == len(labels) or labels[end] != labels[first]:
            if labels[first]:
                runs[count, 0] = first
                runs[count, 1] = end
                runs[count, 2] = labels[first]
                count += 1
            first = end
    return count


@kernel_function
def get_coefficient(first: int, second: int) -> int:
    """Return the coefficient of an edge whose ends have the labels `first` and `second`."""
    boundaries = (first | first >> MAX_DOMINOES) ^ (second | second >> MAX_DOMINOES)
    between_sides = first & second >> MAX_DOMINOES | second & first >> MAX_DOMINOES
    between_count = count_bits(between_sides & SIDE_MASK)
    parity = (between_count ^ (first ^ second) >> 2 * MAX_DOMINOES) & 1
    return count_bits(boundaries & SIDE_MASK) + between_count + parity


@kernel_function
def toggle_labels(table: InequalityTable, row: int) -> None:
    """Write the labels of inequality `row` to `table.labels`. A second call clears them."""
    for run in range(table.run_start[row], table.run_start[row + 1]):
        for node in range(table.runs[run, 0], table.runs[run, 1]):
            table.labels[node] ^= table.runs[run, 2]


@kernel_function
def list_entries(table: InequalityTable, row: int, graph: Graph, entries: Ints) -> int:
    """Write the (edge, coefficient) pairs of inequality `row`, and return their count."""
    toggle_labels(table, row)
    count = 0
    for run in range(table.run_start[row], table.run_start[row + 1]):
        label = table.runs[run, 2]
        first_arc = graph.row_start[table.runs[run, 0]]
        for arc in range(first_arc, graph.row_start[table.runs[run, 1]]):
            other = table.labels[graph.neighbour[arc]]
            if other < label:  # each edge once, and none within a label
                entries[count, 0] = graph.edge[arc]
                entries[count, 1] = get_coefficient(label, other)
                count += 1
    toggle_labels(table, row)
    return count


@kernel
def fill_coefficients(
    table: InequalityTable, graph: Graph, matrix: Coefficients, entries: Ints
) -> None:
    for row in range(len(table.rhs)):
        for k in range(list_entries(table, row, graph, entries)):
            matrix[row, entries[k, 0]] = entries[k, 1]


@kernel
def subtract_activities(
    table: InequalityTable, graph: Graph, values: Doubles, totals: Doubles, entries: Ints
) -> None:
    for row in range(len(table.rhs)):
        for k in range(list_entries(table, row, graph, entries)):
            totals[row] -= values[entries[k, 0]] * entries[k, 1]
