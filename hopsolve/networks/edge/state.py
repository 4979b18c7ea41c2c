"""The arrays that one thread anneals in. They are allocated once, for its largest window.

Shapes are capacities; `NetworkState.counts` says how much is in use. A row is a constraint, and an
entry is a nonzero coefficient of a cut. Costs, fields and dual values are in units of `Graph.unit`.
"""

from typing import Any, NamedTuple

import numpy as np

from hopsolve.jit.decorators import pass_by_reference
from hopsolve.jit.heap import Heap, create_heap
from hopsolve.jit.types import Doubles, Flags, Floats, Indices, Ints, Keys

RANK_LEVELS = 32  # the buckets of the counting sort that ranks outputs
NO_SKIP = -1

Counts = Any  # a numpy record of COUNT_FIELDS, which kernels can update in place
COUNT_FIELDS = ("cities", "edges", "constraints", "optional_cities", "work")


@pass_by_reference
class WindowGraph(NamedTuple):
    """A window's cities, numbered in tour order, and the edges that have a neuron.

    The first edges form the ring: edge i joins city i to the next. It is an edge of the tour or,
    if clamped, may stand for a path outside the window.
    """

    city: Ints  # (cities,) the node of the whole instance
    is_clamped: Flags  # (edges,) whether the output is fixed at 1
    tail: Indices  # (edges,)
    head: Indices  # (edges,)
    cost: Floats  # (edges,)
    row_start: Indices  # (cities + 2,) city a's adjacency is row_start[a] : row_start[a + 1]
    incident_edge: Indices  # (2 edges,)
    neighbour: Indices  # (2 edges,)
    skip_edge: Ints  # (cities,) the neuron that skips the city, or NO_SKIP if it is required


@pass_by_reference
class EdgeNeurons(NamedTuple):
    """The primal variables. Every array has the shape (edges,)."""

    output: Floats  # in [0, 1]
    mean_output: Floats  # over the last round
    bias: Floats  # the cost with this anneal's noise
    scale: Floats  # the typical cost difference near the edge
    weight: Floats  # the step size before division by `fan_in`, per unit of cost; 0 if clamped
    activity: Floats  # 1 while the output is fractional, and decaying once it is saturated
    field: Floats  # the negated reduced cost
    drift: Floats  # the expected change of `field` in the next round
    fan_in: Floats  # the number of constraints that contain the edge


@pass_by_reference
class DualVariables(NamedTuple):
    """Lagrange multipliers: one per degree constraint, then one per cut.

    Cut r is Σ sign · output[edge] ≥ rhs[r], over the entries row_start[r] : row_start[r + 1].
    """

    value: Floats  # (rows,)
    rhs: Floats  # (rows,) for a degree constraint, 2 minus the current outputs of its edges
    drift: Floats  # (rows,) the expected change of `value` in the next round
    city_weight: Floats  # (cities,) `EdgeNeurons.weight` of a typical edge at the city
    idle_rounds: Ints  # (rows,) consecutive rounds with a value of 0
    cut_hash: Keys  # (rows,)
    row_start: Indices  # (rows + 1,)
    edge: Indices  # (entries,)
    sign: Floats  # (entries,) -1 for a blossom's tooth, else 1
    hash_table: Keys  # (a power of two,) the hashes of current cuts, by their low bits


@pass_by_reference
class ActiveSet(NamedTuple):
    """The edges that can move in this round, packed into slots so that loops are dense."""

    edge: Indices  # (edges + 1,) by slot
    slot: Ints  # (edges,) by edge; -1 if inactive
    inactive_output: Floats  # (edges,) by edge; 0 if active
    active_weight: Floats  # (edges,) by edge: weight · activity, or 0 if inactive
    tail: Indices  # (edges,) by slot, as are the next seven
    head: Indices
    output: Floats
    output_sum: Floats  # over the round's iterations
    bias: Floats
    step_size: Floats
    excitation: Floats  # γ · scale
    signal: Floats  # scratch: the dual input in a primal step, the extrapolated output after it
    entry_slot: Indices  # (entries + 1,) the cuts, restricted to active edges
    row_start: Indices  # (rows + 1,)
    entry_sign: Floats  # (entries + 1,)
    rhs: Floats  # (rows,) less the contribution of inactive edges
    residual: Floats  # (rows,)
    dual_step_size: Floats  # (rows,)
    previous_dual: Floats  # (rows,) the value at the start of the round


@pass_by_reference
class MergeForest(NamedTuple):
    """A union-find over cities that keeps the order of its merges, for cut separation."""

    ranked_edge: Indices  # (edges,) by decreasing strength
    support_edge: Indices  # (edges + 1,) the edges whose strength is not negligible
    level_start: Ints  # (RANK_LEVELS + 3,)
    parent: Indices  # (cities,) as are all the following
    merge_index: Indices  # the merge that gave the city its parent; the city count for a root
    size: Ints
    next_member: Indices  # a linked list of each cluster's cities
    last_member: Indices
    merged_root: Indices  # by merge: the root of the smaller cluster
    merge_strength: Floats  # by merge: the total strength between the two clusters
    boundary: Floats  # the total strength of the edges that leave the cluster
    threshold: Floats  # the cluster yields a cut only if its boundary is below this
    final_size: Ints
    is_odd: Flags  # whether an odd number of teeth leave the cluster
    set_hash: Keys
    is_inside: Flags
    skip_edge: Ints  # that of the cluster's most visited city
    required_count: Ints  # of the cluster's cities that have no skip neuron


@pass_by_reference
class DecodingWorkspace(NamedTuple):
    """City a has the ends 2a and 2a + 1, and the path search has two states per city."""

    is_selected: Flags  # (edges,)
    degree: Ints  # (cities,)
    parent_edge: Ints  # (2 cities,) by state; -1 if unvisited
    stack: Ints  # (2 cities,) scratch: visited states, or unmatched ends
    mate: Ints  # (2 cities,) by end: the end that it is joined to
    is_clamped: Flags  # (2 cities,) by end
    cycle: Ints  # (cities,) the label of the city's cycle, which is one of its cities
    cycle_size: Ints  # (cities,) by label


@pass_by_reference
class PricingWorkspace(NamedTuple):
    row_start: (
        Indices  # (cities + 2,) ring edge i has the crossings row_start[i] : row_start[i + 1]
    )
    crossing_cut: Indices  # (entries,)
    crossing_edge: Indices  # (entries,)
    tooth_dual: Doubles  # (edges,) the sum over the blossoms that have the edge as a tooth
    signed_dual: Doubles  # (rows,) what the next crossing of the cut adds to the field
    field: Doubles  # (cities + 1,) of the pairs from one city
    length: Doubles  # (cities,) of the same pairs, in the problem's unit
    best_field: Doubles  # (cities,) among the city's pairs that have no neuron
    best_neighbour: Ints  # (cities,) the other end of that pair, or -1


@pass_by_reference
class NetworkState(NamedTuple):
    counts: Counts
    window: WindowGraph
    neurons: EdgeNeurons
    duals: DualVariables
    active: ActiveSet
    forest: MergeForest
    decoding: DecodingWorkspace
    pricing: PricingWorkspace
    heap: Heap
    random_state: Keys  # (1,)


def create_network_state(max_cities: int, max_edges: int) -> NetworkState:
    max_rows = 4 * max_cities + 64
    max_entries = 24 * max_edges + 1024
    return NetworkState(
        counts=np.zeros(1, [(name, np.int64) for name in COUNT_FIELDS]).view(np.recarray)[0],
        window=WindowGraph(
            city=np.zeros(max_cities, np.int32),
            is_clamped=np.zeros(max_edges, np.bool_),
            tail=np.zeros(max_edges, np.uint32),
            head=np.zeros(max_edges, np.uint32),
            cost=np.zeros(max_edges, np.float32),
            row_start=np.zeros(max_cities + 2, np.uint32),
            incident_edge=np.zeros(2 * max_edges, np.uint32),
            neighbour=np.zeros(2 * max_edges, np.uint32),
            skip_edge=np.full(max_cities, NO_SKIP, np.int32),
        ),
        neurons=EdgeNeurons(*(np.zeros(max_edges, np.float32) for _ in EdgeNeurons._fields)),
        duals=DualVariables(
            value=np.zeros(max_rows, np.float32),
            rhs=np.zeros(max_rows, np.float32),
            drift=np.zeros(max_rows, np.float32),
            city_weight=np.zeros(max_cities, np.float32),
            idle_rounds=np.zeros(max_rows, np.int32),
            cut_hash=np.zeros(max_rows, np.uint64),
            row_start=np.zeros(max_rows + 1, np.uint32),
            edge=np.zeros(max_entries, np.uint32),
            sign=np.zeros(max_entries, np.float32),
            hash_table=np.zeros(1 << (4 * max_rows).bit_length(), np.uint64),
        ),
        active=ActiveSet(
            edge=np.zeros(max_edges + 1, np.uint32),
            slot=np.zeros(max_edges, np.int32),
            inactive_output=np.zeros(max_edges, np.float32),
            active_weight=np.zeros(max_edges, np.float32),
            tail=np.zeros(max_edges, np.uint32),
            head=np.zeros(max_edges, np.uint32),
            output=np.zeros(max_edges, np.float32),
            output_sum=np.zeros(max_edges, np.float32),
            bias=np.zeros(max_edges, np.float32),
            step_size=np.zeros(max_edges, np.float32),
            excitation=np.zeros(max_edges, np.float32),
            signal=np.zeros(max_edges, np.float32),
            entry_slot=np.zeros(max_entries + 1, np.uint32),
            row_start=np.zeros(max_rows + 1, np.uint32),
            entry_sign=np.zeros(max_entries + 1, np.float32),
            rhs=np.zeros(max_rows, np.float32),
            residual=np.zeros(max_rows, np.float32),
            dual_step_size=np.zeros(max_rows, np.float32),
            previous_dual=np.zeros(max_rows, np.float32),
        ),
        forest=MergeForest(
            ranked_edge=np.zeros(max_edges, np.uint32),
            support_edge=np.zeros(max_edges + 1, np.uint32),
            level_start=np.zeros(RANK_LEVELS + 3, np.int32),
            parent=np.zeros(max_cities, np.uint32),
            merge_index=np.zeros(max_cities, np.uint32),
            size=np.zeros(max_cities, np.int32),
            next_member=np.zeros(max_cities, np.uint32),
            last_member=np.zeros(max_cities, np.uint32),
            merged_root=np.zeros(max_cities, np.uint32),
            merge_strength=np.zeros(max_cities, np.float32),
            boundary=np.zeros(max_cities, np.float32),
            threshold=np.zeros(max_cities, np.float32),
            final_size=np.zeros(max_cities, np.int32),
            is_odd=np.zeros(max_cities, np.bool_),
            set_hash=np.zeros(max_cities, np.uint64),
            is_inside=np.zeros(max_cities, np.bool_),
            skip_edge=np.full(max_cities, NO_SKIP, np.int32),
            required_count=np.zeros(max_cities, np.int32),
        ),
        decoding=DecodingWorkspace(
            is_selected=np.zeros(max_edges, np.bool_),
            degree=np.zeros(max_cities, np.int32),
            parent_edge=np.full(2 * max_cities, -1, np.int32),
            stack=np.zeros(2 * max_cities, np.int32),
            mate=np.zeros(2 * max_cities, np.int32),
            is_clamped=np.zeros(2 * max_cities, np.bool_),
            cycle=np.zeros(max_cities, np.int32),
            cycle_size=np.zeros(max_cities, np.int32),
        ),
        pricing=PricingWorkspace(
            row_start=np.zeros(max_cities + 2, np.uint32),
            crossing_cut=np.zeros(max_entries, np.uint32),
            crossing_edge=np.zeros(max_entries, np.uint32),
            tooth_dual=np.zeros(max_edges),
            signed_dual=np.zeros(max_rows),
            field=np.zeros(max_cities + 1),
            length=np.zeros(max_cities),
            best_field=np.zeros(max_cities),
            best_neighbour=np.zeros(max_cities, np.int32),
        ),
        heap=create_heap(2 * max_edges + 2),
        random_state=np.zeros(1, np.uint64),
    )
