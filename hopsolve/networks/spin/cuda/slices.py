"""Colour a sparse network, and lay it out for the kernel that keeps replicas in shared memory.

Neurons of one colour are not coupled, so updating them at once equals updating them in sequence.
A slice is what one warp updates at once: neighbouring rows of one colour, each of which divides
its links among 2^shift lanes. Splitting keeps a neuron of high degree from delaying its colour.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hopsolve.jit.decorators import kernel, kernel_function
from hopsolve.jit.types import Floats, Indices, Ints, i64, u64
from hopsolve.networks.spin.cuda.words import (
    BARRIER_FLAG,
    LINKS_PER_GROUP,
    MAX_LANE_SHIFT,
    SIGN_BIT,
    WARP_SIZE,
)
from hopsolve.networks.spin.graph import Couplings

FIRST_ROW, END_ROW, GROUP_COUNT, FLAGS = range(4)  # the columns of a slice's header
GROUP_RANGE = (1, 4)  # per lane: the fewest groups with which a colour fits into one round
BANK_CANDIDATES = 4  # of a neuron's remaining links, for each load
BANK_MASK = np.uint16(WARP_SIZE - 1)


class Colouring(NamedTuple):
    neurons: Ints  # by colour, then by descending degree
    starts: Ints  # (colours + 1,) into `neurons`


class SliceLayout(NamedTuple):
    """The network as `sweep_in_shared_memory` reads it.

    Attributes:
        slices: (warps · slices per warp + 1, 4) headers; the last is only loaded ahead.
        group_starts: (warps,): the first group of each warp.
        links: (groups, LINKS_PER_GROUP) rows with sign bits. A warp reads 32 groups at a time.
        weights: The same shape, or one unused group if the sign bits suffice.
    """

    slices: Ints
    group_starts: Ints
    links: NDArray[np.uint16]
    weights: Floats


class LinkRows(NamedTuple):
    """The links of each row, before they are interleaved."""

    starts: Indices  # (neurons,)
    ends: Indices  # (neurons,)
    links: NDArray[np.uint16]  # (entries,)
    weights: Floats  # (entries,), or empty


@kernel
def assign_colours(couplings: Couplings, order: Ints, colours: Ints, blocked_for: Ints) -> None:
    """Give each neuron in `order` the lowest colour, from 1, that no neighbour has."""
    for neuron in order:
        for link in range(couplings.starts[neuron], couplings.starts[neuron + 1]):
            blocked_for[colours[couplings.neighbours[link]]] = neuron
        colour = 1
        while blocked_for[colour] == neuron:
            colour += 1
        colours[neuron] = colour


def colour_neurons(couplings: Couplings) -> Colouring:
    size = len(couplings.fields)
    by_degree = sort_stably(size - np.diff(couplings.starts)).astype(np.int32)
    colours = np.zeros(size, np.int32)
    assign_colours(couplings, by_degree, colours, np.full(size + 2, -1, np.int32))
    starts = np.cumsum(np.bincount(colours, minlength=1), dtype=np.int32)
    return Colouring(by_degree[sort_stably(colours[by_degree])], starts)


def sort_stably(keys: NDArray[np.integer]) -> NDArray[np.intp]:
    """Return the sorting indices. numpy uses a radix sort on keys of up to 16 bits."""
    return np.argsort(keys.astype(np.min_scalar_type(keys.max(initial=0))), kind="stable")


@kernel_function
def split_colour(degrees: Ints, first: int, end: int, max_groups: int, headers: Ints) -> int:
    """Write the headers of the slices of rows `first` to `end`, and return their count."""
    count = 0
    while first < end:
        groups = max((degrees[first] + LINKS_PER_GROUP - 1) // LINKS_PER_GROUP, 1)
        shift = 0
        while groups > max_groups and shift < MAX_LANE_SHIFT:
            groups = (groups + 1) // 2
            shift += 1
        headers[count, FIRST_ROW] = first
        first = min(first + (WARP_SIZE >> shift), end)
        headers[count, END_ROW] = first
        headers[count, GROUP_COUNT] = groups
        headers[count, FLAGS] = shift
        count += 1
    return count


@kernel
def plan_slices(
    degrees: Ints, starts: Ints, warp_count: int, group_range: tuple[int, int], headers: Ints
) -> int:
    """Fill `headers` in rounds of one slice per warp, and return the number of rounds."""
    round_count = 0
    for colour in range(len(starts) - 1):
        free = headers[round_count * warp_count :]
        count = 0
        for max_groups in range(group_range[0], group_range[1] + 1):
            count = split_colour(
                degrees, i64(starts[colour]), i64(starts[colour + 1]), max_groups, free
            )
            if count <= warp_count:
                break
        rounds = (count + warp_count - 1) // warp_count
        for index in range(count, rounds * warp_count):
            free[index, GROUP_COUNT] = 0
            free[index, FLAGS] = 0
        for index in range((rounds - 1) * warp_count, rounds * warp_count):
            free[index, FLAGS] |= BARRIER_FLAG
        round_count += rounds
    return round_count


@kernel
def interleave_links(source: LinkRows, layout: SliceLayout, bank_loads: Ints) -> None:
    """Move each slice's links to `layout`, in an order that spreads a load over the banks."""
    links = source.links
    first_group = 0
    for index in range(len(layout.slices)):
        first_row = layout.slices[index, FIRST_ROW]
        shift = layout.slices[index, FLAGS] & (BARRIER_FLAG - 1)
        lane_count = (layout.slices[index, END_ROW] - first_row) << shift
        group_count = layout.slices[index, GROUP_COUNT]
        for position in range(group_count * LINKS_PER_GROUP):
            for bank in range(WARP_SIZE):
                bank_loads[bank] = 0
            column = u64(position % LINKS_PER_GROUP)
            for lane in range(lane_count):
                row = u64(first_row + (lane >> shift))
                first = u64(source.starts[row] + (position << shift) + (lane & (1 << shift) - 1))
                end = min(u64(source.ends[row]), first + u64(BANK_CANDIDATES))
                if first >= end:
                    continue
                best = first
                best_load = WARP_SIZE
                for candidate in range(first, end):
                    load = bank_loads[links[candidate] & BANK_MASK]
                    best = candidate if load < best_load else best
                    best_load = min(load, best_load)
                bank_loads[links[best] & BANK_MASK] += 1
                group = u64(first_group + position // LINKS_PER_GROUP * WARP_SIZE + lane)
                layout.links[group, column] = links[best]
                links[best] = links[first]
                if len(source.weights):
                    layout.weights[group, column] = source.weights[best]
                    source.weights[best] = source.weights[first]
        first_group += group_count * WARP_SIZE


def build_layout(
    couplings: Couplings,
    colouring: Colouring,
    weights: Floats | None,
    row_count: int,
    warp_count: int,
) -> SliceLayout:
    """Return the layout for blocks of `warp_count` warps. Spare links name the last row, a zero.

    Args:
        couplings: The network.
        colouring: Its `neurons` are the rows.
        weights: One per entry of `couplings`, which this reorders; None for the signs of −J.
        row_count: More than the neurons, and at most SIGN_BIT.
        warp_count: At most 32.
    """
    neurons = colouring.neurons
    degrees = np.diff(couplings.starts).astype(np.int32)[neurons]
    headers = np.zeros((len(neurons) + warp_count * len(colouring.starts), 4), np.int32)
    round_count = plan_slices(degrees, colouring.starts, warp_count, GROUP_RANGE, headers)
    by_warp = headers[: round_count * warp_count].reshape(-1, warp_count, 4).swapaxes(0, 1)
    group_counts = WARP_SIZE * by_warp[..., GROUP_COUNT].sum(axis=1)
    shape = (int(group_counts.sum()) + WARP_SIZE, LINKS_PER_GROUP)
    layout = SliceLayout(
        slices=np.concatenate((by_warp.reshape(-1, 4), np.zeros((1, 4), np.int32))),
        group_starts=(np.cumsum(group_counts) - group_counts).astype(np.int32),
        links=np.full(shape, row_count - 1, np.uint16),
        weights=np.zeros((1, LINKS_PER_GROUP) if weights is None else shape, np.float32),
    )
    rows = np.empty(len(neurons), np.uint16)
    rows[neurons] = np.arange(len(neurons))
    source = LinkRows(
        starts=couplings.starts[neurons],
        ends=couplings.starts[neurons + 1],
        links=rows.take(couplings.neighbours) | (couplings.values > 0) * np.uint16(SIGN_BIT),
        weights=np.zeros(0, np.float32) if weights is None else weights,
    )
    interleave_links(source, layout, np.zeros(WARP_SIZE, np.int32))
    return layout
