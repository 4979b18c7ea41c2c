"""Local search on an inequality's labels, to raise its violation."""

from typing import NamedTuple

import numpy as np

from hopsolve.exact.tour.graph import EPSILON, Graph, Support
from hopsolve.exact.tour.inequalities import (
    HANDLE,
    InequalityTable,
    Longs,
    compute_rhs,
    get_coefficient,
    toggle_labels,
)
from hopsolve.jit.bits import count_bits
from hopsolve.jit.decorators import kernel, kernel_function
from hopsolve.jit.types import Doubles, Ints, i64

NEUTRAL_MOVES = 2  # per node; they cross plateaus


class Workspace(NamedTuple):
    stack: Ints  # (nodes,) those to examine
    is_stacked: Ints  # (nodes,)
    neutral_moves: Ints  # (nodes,) how many are left
    member_counts: Ints  # (64,) the nodes that have each label bit


def tighten_labels(support: Support, labels: Longs) -> Doubles:
    """Improve each row of the (cuts, groups) `labels` in place, and return the violations."""
    workspace = Workspace._make((*np.zeros((3, support.size), np.int32), np.zeros(64, np.int32)))
    violations = np.empty(len(labels))
    tighten_rows(support.graph, support.values, labels, workspace, violations)
    return violations


def project_labels(table: InequalityTable, support: Support, rng: np.random.Generator) -> Longs:
    """Return (inequalities, groups) labels, each group taking those of one random member."""
    nodes = rng.permutation(len(support.group))
    members = nodes[np.unique(support.group[nodes], return_index=True)[1]]
    labels = np.empty((len(table.rhs), support.size), np.int64)
    gather_labels(table, members, labels)
    return labels


@kernel
def gather_labels(table: InequalityTable, nodes: Longs, labels: Longs) -> None:
    for row in range(len(labels)):
        toggle_labels(table, row)
        for index in range(len(nodes)):
            labels[row, index] = table.labels[nodes[index]]
        toggle_labels(table, row)


@kernel_function
def compute_node_activity(
    graph: Graph, values: Doubles, labels: Longs, node: int, label: int
) -> float:
    """Return the left side's terms at `node`, if it had `label`."""
    total = 0.0
    for arc in range(graph.row_start[node], graph.row_start[node + 1]):
        total += values[graph.edge[arc]] * get_coefficient(label, labels[graph.neighbour[arc]])
    return total


@kernel_function
def count_members(member_counts: Ints, bits: int, change: int) -> int:
    """Add `change` to the count of each of `bits`, and return the lowest of these counts."""
    lowest = 1 << 30
    while bits:
        index = count_bits((bits & -bits) - 1)
        member_counts[index] += change
        lowest = min(lowest, member_counts[index])
        bits &= bits - 1
    return lowest


@kernel_function
def find_best_label(
    graph: Graph, values: Doubles, labels: Longs, node: int, member_counts: Ints
) -> tuple[int, float]:
    """Return another label for `node` that empties no side of a domino, and its activity."""
    best_label = own = labels[node]
    best_activity = np.inf
    for arc in range(graph.row_start[node], graph.row_start[node + 1]):
        other = labels[graph.neighbour[arc]]
        if other == own:
            continue
        for label in (other, own ^ HANDLE, other ^ HANDLE):
            activity = compute_node_activity(graph, values, labels, node, label)
            if label == own or activity >= best_activity:
                continue
            if count_members(member_counts, own & ~label & ~HANDLE, i64(0)) > 1:
                best_label = label
                best_activity = activity
    return best_label, best_activity


@kernel
def tighten_rows(
    graph: Graph, values: Doubles, all_labels: Longs, workspace: Workspace, violations: Doubles
) -> None:
    stack, is_stacked, neutral_moves, member_counts = workspace
    for row in range(len(all_labels)):
        labels = all_labels[row]
        violations[row] = -np.inf
        if not compute_rhs(labels):
            continue
        for index in range(len(member_counts)):
            member_counts[index] = 0
        stack_size = 0
        total = 0.0
        for node in range(len(labels)):
            count_members(member_counts, labels[node], i64(1))
            neutral_moves[node] = NEUTRAL_MOVES
            for arc in range(graph.row_start[node], graph.row_start[node + 1]):
                if labels[graph.neighbour[arc]] != labels[node]:
                    total += compute_node_activity(graph, values, labels, node, labels[node]) / 2
                    stack[stack_size] = node
                    is_stacked[node] = True
                    stack_size += 1
                    break
        while stack_size:
            stack_size -= 1
            node = i64(stack[stack_size])
            is_stacked[node] = False
            label, activity = find_best_label(graph, values, labels, node, member_counts)
            gain = compute_node_activity(graph, values, labels, node, labels[node]) - activity
            if gain < -EPSILON or (gain < 10 * EPSILON and not neutral_moves[node]):
                continue
            neutral_moves[node] -= gain < 10 * EPSILON
            count_members(member_counts, labels[node], i64(-1))
            count_members(member_counts, label, i64(1))
            labels[node] = label
            total -= gain
            for arc in range(graph.row_start[node], graph.row_start[node + 1]):
                if not is_stacked[graph.neighbour[arc]]:
                    stack[stack_size] = graph.neighbour[arc]
                    is_stacked[graph.neighbour[arc]] = True
                    stack_size += 1
        violations[row] = compute_rhs(labels) - total
