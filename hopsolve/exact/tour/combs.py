"""Heuristic separation of blossoms, combs and other domino-parity inequalities.

An inequality is violated if an odd number of dominoes and some edges F, whose slacks and values
total less than 1, sum to a cut δ(H) modulo 2. Each domino and each edge is therefore a vector over
GF(2), taken modulo the cuts. Gaussian elimination picks a basis of light vectors, and every other
vector closes one circuit with it. The light, odd circuits are the inequalities.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import breadth_first_order

from hopsolve.exact.tour.dominoes import Dominoes, find_dominoes
from hopsolve.exact.tour.graph import Graph, Support
from hopsolve.exact.tour.inequalities import HANDLE, MAX_DOMINOES, SIDE_MASK, Longs
from hopsolve.jit.bits import count_bits
from hopsolve.jit.decorators import kernel, kernel_function
from hopsolve.jit.types import Doubles, Flags, Ints, i64

BASIS_NOISE = (0.0, 0.1, 0.3)  # on the weights that order the vectors, for each elimination
MAX_CIRCUIT_WEIGHT = 1.1  # tightening can still turn a circuit above 1 into a violated inequality
CIRCUITS_PER_BASIS = 150
MAX_USES = 4  # of a circuit's vectors in earlier circuits, on average
MAX_MATRIX_WORDS = 1 << 24


class SpanningTree(NamedTuple):
    order: Ints  # (nodes,) parents first
    parent: Ints  # (nodes,)
    edge: Ints  # (nodes,) to the parent


def separate_combs(support: Support, rng: np.random.Generator, stop_flag: Flags) -> Longs:
    """Return the (cuts, groups) labels of inequalities that are violated, or nearly so.

    `support` must be connected.
    """
    edge_count = len(support.values)
    dimension = edge_count - support.size + 1
    word_count = dimension // 64 + 1
    if dimension < 2 or edge_count * word_count > MAX_MATRIX_WORDS:
        return np.empty((0, support.size), np.int64)
    tree = build_spanning_tree(support)
    edge_vectors = compute_edge_vectors(support, tree, word_count, rng)
    dominoes = find_dominoes(support, edge_vectors[:, -1].copy(), rng, stop_flag)
    weights = np.concatenate((support.values, dominoes.weight))
    vectors = np.zeros((word_count, len(weights)), np.int64)
    vectors[:, :edge_count] = edge_vectors[:, :-1].T
    fill_domino_vectors(support.graph, dominoes, vectors, np.full(support.size, -1, np.int32))
    labels = np.zeros((len(BASIS_NOISE) * CIRCUITS_PER_BASIS, support.size), np.int64)
    count = 0
    basis = np.empty(64 * word_count, np.int32)
    circuit_weights = np.empty(len(weights))
    circuit = np.empty(dimension + 1, np.int32)
    seen_circuits = np.zeros(1 << 14, np.int64)
    vector_keys = rng.integers(1 << 62, size=len(weights))
    for noise in BASIS_NOISE:
        order = np.argsort(weights + noise * rng.random(len(weights)), kind="stable")
        eliminate_vectors(vectors, order, basis, np.full(word_count, -1), stop_flag)
        if stop_flag[0]:
            break
        weigh_circuits(vectors, basis, weights, edge_count, circuit, circuit_weights)
        closing = np.flatnonzero(circuit_weights < MAX_CIRCUIT_WEIGHT)
        closing = closing[np.argsort(circuit_weights[closing], kind="stable")]
        count += label_circuits(
            Circuits(vectors, basis, closing, vector_keys, seen_circuits, circuit),
            dominoes,
            tree,
            np.zeros(len(weights), np.int32),
            labels[count : count + CIRCUITS_PER_BASIS],
        )
    return labels[:count]


def build_spanning_tree(support: Support) -> SpanningTree:
    graph = support.graph
    size = support.size
    adjacency = csr_array(
        (np.ones(len(graph.edge)), graph.neighbour, graph.row_start), (size, size)
    )
    order, parent = breadth_first_order(adjacency, 0)
    tail = np.repeat(np.arange(size), np.diff(graph.row_start))
    is_upward = parent[tail] == graph.neighbour
    edge = np.zeros(size, np.int32)
    edge[tail[is_upward]] = graph.edge[is_upward]
    return SpanningTree(order.astype(np.int32), parent.astype(np.int32), edge)


def compute_edge_vectors(
    support: Support, tree: SpanningTree, word_count: int, rng: np.random.Generator
) -> Longs:
    """Return each edge's bit set of fundamental cycles, and a linear hash of it as a last word."""
    vectors = np.zeros((len(support.values), word_count + 1), np.int64)
    chords = np.delete(np.arange(len(vectors)), tree.edge[1:])
    cycles = np.arange(len(chords))
    vectors[chords, cycles >> 6] = 1 << (cycles & 63)
    vectors[chords, -1] = rng.integers(1 << 62, size=len(chords))
    fill_tree_vectors(support.graph, tree, vectors)
    return vectors


@kernel
def fill_tree_vectors(graph: Graph, tree: SpanningTree, vectors: Longs) -> None:
    """The edges at a node form a cut, so its tree edge is the sum of the others."""
    for index in range(len(tree.order) - 1, 0, -1):
        node = tree.order[index]
        for arc in range(graph.row_start[node], graph.row_start[node + 1]):
            if graph.edge[arc] != tree.edge[node]:
                for word in range(vectors.shape[1]):
                    vectors[tree.edge[node], word] ^= vectors[graph.edge[arc], word]


@kernel
def fill_domino_vectors(graph: Graph, dominoes: Dominoes, vectors: Longs, owner: Ints) -> None:
    """Sum the edges (A : B) of each domino. `vectors` is (words, edges + dominoes)."""
    start = dominoes.member_start
    for domino in range(len(dominoes.sides)):
        first, second = dominoes.sides[domino, 0], dominoes.sides[domino, 1]
        for entry in range(start[first], start[first + 1]):
            owner[dominoes.member[entry]] = domino
        for entry in range(start[second], start[second + 1]):
            node = dominoes.member[entry]
            for arc in range(graph.row_start[node], graph.row_start[node + 1]):
                if owner[graph.neighbour[arc]] == domino:
                    for word in range(len(vectors)):
                        vectors[word, len(graph.edge) // 2 + domino] ^= vectors[
                            word, graph.edge[arc]
                        ]


@kernel
def eliminate_vectors(
    vectors: Longs, order: Longs, basis: Ints, free_bits: Longs, stop_flag: Flags
) -> None:
    """Choose a basis greedily in `order`, and rewrite all `vectors` in its coordinates."""
    for pivot in order:
        pivot_word = 0
        while pivot_word < len(vectors) and not vectors[pivot_word, pivot] & free_bits[pivot_word]:
            pivot_word += 1
        if pivot_word == len(vectors) or stop_flag[0]:
            continue
        bits = vectors[pivot_word, pivot] & free_bits[pivot_word]
        bit = bits & -bits
        free_bits[pivot_word] ^= bit
        basis[64 * pivot_word + count_bits(bit - 1)] = pivot
        pivot_row = vectors[pivot_word]
        for word in range(len(vectors)):
            row = vectors[word]
            change = row[pivot] ^ bit * (word == pivot_word)
            if change:
                for column in range(len(row)):
                    row[column] ^= change * (pivot_row[column] & bit != 0)


@kernel_function
def list_circuit(vectors: Longs, basis: Ints, closing: int, circuit: Ints) -> int:
    """Write `closing` and the basis vectors that sum to it, and return their count."""
    circuit[0] = closing
    count = 1
    for word in range(len(vectors)):
        bits = vectors[word, closing]
        while bits:
            circuit[count] = basis[64 * word + count_bits((bits & -bits) - 1)]
            count += 1
            bits &= bits - 1
    return count


@kernel
def weigh_circuits(
    vectors: Longs, basis: Ints, weights: Doubles, edge_count: int, circuit: Ints, totals: Doubles
) -> None:
    """Write the weight of each vector's circuit to `totals`, or inf if it is no inequality."""
    for closing in range(len(weights)):
        total = 0.0
        domino_count = 0
        for k in range(list_circuit(vectors, basis, closing, circuit)):
            total += weights[circuit[k]]
            domino_count += circuit[k] >= edge_count
        is_usable = domino_count % 2 == 1 and 3 <= domino_count <= MAX_DOMINOES
        totals[closing] = total if is_usable else np.inf


class Circuits(NamedTuple):
    vectors: Longs  # (words, edges + dominoes) in the coordinates of `basis`
    basis: Ints  # (coordinates,) vectors
    closing: Longs  # (circuits,) the vector that closes each, lightest circuit first
    vector_keys: Longs  # (edges + dominoes,) random
    seen_keys: Longs  # (a power of 2,) a lossy hash set of circuits
    members: Ints  # (coordinates + 1,) scratch space


@kernel
def label_circuits(
    circuits: Circuits, dominoes: Dominoes, tree: SpanningTree, use_counts: Ints, labels: Longs
) -> int:
    """Write the labels of new circuits that differ enough, and return their count."""
    edge_count = len(use_counts) - len(dominoes.sides)
    members = circuits.members
    count = 0
    for closing in circuits.closing:
        if count == len(labels):
            break
        size = list_circuit(circuits.vectors, circuits.basis, i64(closing), members)
        key = total_uses = 0
        for k in range(size):
            key ^= circuits.vector_keys[members[k]]
            total_uses += use_counts[members[k]]
        slot = key & len(circuits.seen_keys) - 1
        if circuits.seen_keys[slot] == key or total_uses > MAX_USES * size:
            continue
        circuits.seen_keys[slot] = key
        row = labels[count]
        count += 1
        bit = 1
        for k in range(size):
            use_counts[members[k]] += 1
            if members[k] >= edge_count:
                for side in range(2):
                    part = dominoes.sides[members[k] - edge_count, side]
                    for entry in range(
                        dominoes.member_start[part], dominoes.member_start[part + 1]
                    ):
                        row[dominoes.member[entry]] |= bit << side * MAX_DOMINOES
                bit <<= 1
        for index in range(1, len(tree.order)):  # the handle's boundary is the circuit's sum
            node = tree.order[index]
            own, parent = row[node], row[tree.parent[node]]
            between_sides = own & parent >> MAX_DOMINOES | parent & own >> MAX_DOMINOES
            parity = count_bits(between_sides & SIDE_MASK) + (parent >= HANDLE)
            for k in range(size):
                parity += members[k] == tree.edge[node]
            row[node] |= HANDLE * (parity & 1)
    return count
