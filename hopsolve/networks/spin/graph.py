"""A binary problem as a graph of its free spins: E = offset + Σ h s + Σ_{i<j} J s s."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hopsolve.jit.decorators import kernel
from hopsolve.jit.simd import find_lowest_bit
from hopsolve.jit.types import Doubles, Flags, Indices, Ints, i64, u64
from hopsolve.problems.base import Solution
from hopsolve.problems.binary import BinaryProblem
from hopsolve.problems.quadratic import Quadratic

State = NDArray[np.uint8]  # (neurons,): 1 where the spin is +1, and 0 where it is −1

MIN_DENSE_FRACTION = 0.3
MIN_DENSE_SIZE = 64
MAX_UNTILED_SIZE = 2**15  # neurons whose state stays in the cache, in any order
TILE_BITS = 11  # 2^11 neurons are updated colour by colour before the next ones
MAX_FRONTIER_SIZE = 2**14  # a wider breadth-first search finds no order with locality
CHUNK_COUPLINGS = 2**17
PAGE_ENTRIES = 512
LOCALITY_SAMPLE_SIZE = 1000  # couplings


class Couplings(NamedTuple):
    """J and h in cost units. J is a symmetric CSR matrix, so it lists each coupling twice."""

    starts: Indices  # (neurons + 1,)
    neighbours: Indices  # (entries,)
    values: Doubles  # (entries,)
    fields: Doubles  # (neurons,)


class UpperTriangle(NamedTuple):
    """J above the diagonal as a CSR matrix, in the order of the free variables."""

    starts: Ints  # (neurons + 1,)
    columns: Ints  # (couplings,)
    values: Doubles  # (couplings,), in cost units


@kernel
def compute_degrees_and_colouring(
    upper: UpperTriangle, degrees: Indices, squared_norms: Doubles, colours: NDArray[np.uint8]
) -> None:
    """Write each spin's degree and Σ J², and a greedy colouring with up to 64 colours."""
    for i in range(len(degrees) - 1, -1, -1):
        used_colours = 0
        total = 0.0
        for k in range(u64(upper.starts[i]), u64(upper.starts[i + 1])):
            j = u64(upper.columns[k])
            square = upper.values[k] ** 2
            degrees[j] += 1
            squared_norms[j] += square
            total += square
            used_colours |= 1 << i64(colours[j])
        degrees[i] = upper.starts[i + 1] - upper.starts[i]
        squared_norms[i] = total
        colours[i] = find_lowest_bit(~used_colours | (1 << 63))


@kernel
def fill_couplings(
    upper: UpperTriangle,
    rows: tuple[int, int],
    neuron_indices: Indices,
    cursors: Indices,
    couplings: Couplings,
) -> None:
    """Write a range of `upper` and its transpose. `cursors` holds each row's next free entry."""
    for i in range(rows[0], rows[1]):
        row = neuron_indices[i]
        for k in range(u64(upper.starts[i]), u64(upper.starts[i + 1])):
            column = neuron_indices[u64(upper.columns[k])]
            value = upper.values[k]
            entry = cursors[row]
            transposed_entry = cursors[column]
            couplings.neighbours[entry] = column
            couplings.values[entry] = value
            couplings.neighbours[transposed_entry] = row
            couplings.values[transposed_entry] = value
            cursors[row] = entry + 1
            cursors[column] = transposed_entry + 1


@kernel
def search_breadth_first(couplings: Couplings, is_visited: Flags, queue: Indices) -> bool:
    """Write all neurons to `queue`, or return False once the frontier exceeds MAX_FRONTIER_SIZE."""
    tail = 0
    for root in range(len(queue)):
        if is_visited[root]:
            continue
        head = tail
        is_visited[root] = True
        queue[tail] = root
        tail += 1
        while head < tail:
            if tail - head > MAX_FRONTIER_SIZE:
                return False
            i = queue[head]
            head += 1
            for k in range(couplings.starts[i], couplings.starts[i + u64(1)]):
                j = couplings.neighbours[k]
                if not is_visited[j]:
                    is_visited[j] = True
                    queue[tail] = j
                    tail += 1
    return True


def find_local_order(couplings: Couplings) -> Indices | None:
    """Return an order in which coupled neurons are close, or None if the graph expands too fast."""
    queue = np.empty(len(couplings.fields), np.uint32)
    return queue if search_breadth_first(couplings, np.zeros(len(queue), bool), queue) else None


def has_local_order(upper: UpperTriangle) -> bool:
    """Return whether nearly all of a sample of the couplings join variables of close indices."""
    entries = np.arange(0, len(upper.values), len(upper.values) // LOCALITY_SAMPLE_SIZE + 1)
    rows = np.searchsorted(upper.starts, entries.astype(upper.starts.dtype), side="right") - 1
    return bool(
        np.count_nonzero(upper.columns[entries] - rows > MAX_UNTILED_SIZE // 2) <= len(entries) / 10
    )


def build_couplings(
    upper: UpperTriangle, fields: NDArray[Any], degrees: Indices, order: NDArray[np.intp]
) -> Couplings:
    """Return the symmetric couplings, in which neuron i is the free variable `order[i]`."""
    neuron_indices = np.empty(len(order), np.uint32)
    neuron_indices[order] = np.arange(len(order))
    starts = np.zeros(len(order) + 1, np.uint32)
    np.cumsum(degrees[order], out=starts[1:])
    couplings = Couplings(
        starts=starts,
        neighbours=np.empty(starts[-1], np.uint32),
        values=np.empty(starts[-1]),
        fields=fields[order].astype(float),
    )
    cursors = starts[:-1].copy()
    # In chunks, between which a cancellation can interrupt. The first would fault in every page.
    for start in range(0, starts[-1], CHUNK_COUPLINGS):
        pages = slice(start, start + CHUNK_COUPLINGS, PAGE_ENTRIES)
        couplings.neighbours[pages] = couplings.values[pages] = 0
    chunk_rows = max(CHUNK_COUPLINGS * len(order) // (len(upper.values) + 1), 1)
    for first_row in range(0, len(order), chunk_rows):
        rows = first_row, min(first_row + chunk_rows, len(order))
        fill_couplings(upper, rows, neuron_indices, cursors, couplings)
    return couplings


def sort_within_tiles(keys: NDArray[np.uint16]) -> NDArray[np.intp]:
    """Return the indices that sort each tile of `keys`, stably."""
    order = np.argsort(keys, kind="stable")
    tiles = (order >> TILE_BITS).astype(np.min_scalar_type(len(order) >> TILE_BITS))
    return order[np.argsort(tiles, kind="stable")]


def is_dense(size: int, coupling_count: int) -> bool:
    return size >= MIN_DENSE_SIZE and 2 * coupling_count > MIN_DENSE_FRACTION * size**2


def eliminate_clamped(form: Quadratic, clamps: NDArray[np.int8]) -> Quadratic:
    """Return the spin costs `form` as a function of the free spins only."""
    if not clamps.any():
        return form
    is_free = clamps == 0
    fixed = clamps.astype(float)
    linear = form.linear + form.couplings @ fixed + fixed @ form.couplings
    couplings = form.couplings[is_free][:, is_free]
    return Quadratic(linear[is_free], couplings, form.evaluate_state(fixed))


class SpinGraph:
    """One neuron per free variable, numbered in update order.

    Attributes:
        size: The number of neurons.
        offset: The constant term of the cost.
        couplings: The other terms.
        is_dense: Whether a full matrix is faster than `couplings` for the dynamics.
        is_local: Whether a sweep finds the neighbours of most neurons in the cache.
        variables: The problem's variable for each neuron.
        norms: The Euclidean norm of each neuron's couplings.
    """

    def __init__(self, problem: BinaryProblem) -> None:
        self.problem = problem
        form = eliminate_clamped(problem.to_spin_costs(), problem.clamps)
        matrix = form.couplings
        self.size = size = len(form.linear)
        self.offset = float(form.offset)
        self.is_dense = is_dense(size, matrix.nnz)
        upper = UpperTriangle(
            starts=matrix.indptr.astype(np.int32, copy=False),
            columns=matrix.indices.astype(np.int32, copy=False),
            values=np.require(matrix.data, np.float64, "W"),
        )
        degrees = np.zeros(size, np.uint32)
        squared_norms = np.zeros(size)
        colours = np.zeros(size, np.uint8)
        compute_degrees_and_colouring(upper, degrees, squared_norms, colours)
        # Neurons of one colour have no data dependency, and equal degrees help branch prediction.
        keys = (colours.astype(np.uint16) << 8) + np.minimum(degrees, 255).astype(np.uint16)
        order = np.arange(size) if self.is_dense else np.argsort(keys, kind="stable")
        self.is_local = size <= MAX_UNTILED_SIZE or self.is_dense
        if not self.is_local and has_local_order(upper):
            order = sort_within_tiles(keys)
            self.is_local = True
        self.couplings = build_couplings(upper, form.linear, degrees, order)
        if not self.is_local and (neurons := find_local_order(self.couplings)) is not None:
            order = order[neurons]
            order = order[sort_within_tiles(keys[order])]
            self.couplings = build_couplings(upper, form.linear, degrees, order)
            self.is_local = True
        self.variables = np.flatnonzero(problem.clamps == 0)[order]
        self.norms = np.sqrt(squared_norms[order])

    @property
    def sweep_work(self) -> float:
        """The work of one sweep, in the units of `Search.work`."""
        entry_count = 0.6 * self.size**2 if self.is_dense else len(self.couplings.values)
        return float(1.3 * entry_count + 7 * self.size + 50)

    def to_bits(self, states: State) -> NDArray[np.bool_]:
        """Return which variables have their higher value. The last axis of `states` is neurons."""
        bits = np.empty((*states.shape[:-1], self.problem.size), bool)
        bits[...] = self.problem.clamps > 0
        bits[..., self.variables] = states.view(bool)
        return bits

    def to_solution(self, state: State) -> Solution:
        return self.problem.decode_bits(self.to_bits(state))

    def to_state(self, solution: Solution) -> State:
        return (solution[self.variables] > 0).view(np.uint8)
