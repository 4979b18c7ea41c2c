"""Select the next window: a centre by tournament, and the cities around it."""

from hopsolve.jit.decorators import kernel_function
from hopsolve.jit.heap import pop_heap, push_heap
from hopsolve.jit.random import draw_uniform
from hopsolve.jit.types import Floats, Ints, Keys, i32, i64
from hopsolve.networks.edge import constants
from hopsolve.networks.edge.graph import Graph
from hopsolve.networks.edge.state import NetworkState
from hopsolve.networks.edge.subgraph import OUTSIDE, add_city_to_window
from hopsolve.tours.distances import DIRECTED_TABLE, get_distance, is_fixed
from hopsolve.tours.exchange import Tour, get_predecessor, get_successor


@kernel_function
def get_nonnegative_cost(graph: Graph, a: int, b: int) -> float:
    length = get_distance(graph.distances, a, b) - graph.offset[a] - graph.offset[b]
    return float(max(length / graph.unit, 0.0))


@kernel_function
def select_centre(
    graph: Graph, tour: Tour, region: Ints, visits: Floats, random_state: Keys
) -> int:
    """Return the best of a few random cities of `region`: few visits and a long tour edge."""
    centre = region[0]
    best_score = -1.0
    for _ in range(constants.TOURNAMENT_SIZE):
        city = region[int(draw_uniform(random_state) * len(region))]
        cost = get_nonnegative_cost(graph, city, get_successor(tour, city))
        relative_cost = cost / graph.scale[city] + 0.5
        score = relative_cost**constants.CENTRE_LENGTH_EXPONENT / (visits[city] + 1.0)
        if score > best_score:
            centre = city
            best_score = score
    return centre


@kernel_function
def grow_window(
    state: NetworkState, local_index: Ints, graph: Graph, tour: Tour, centre: int, max_size: int
) -> int:
    """Search best-first from `centre` along candidate and tour edges. Return the window's size.

    Windows grown by distance are round. Those grown by hop count cross the gaps between clusters.
    """
    heap = state.heap
    random_state = state.random_state
    uses_hops = draw_uniform(random_state) < constants.HOP_WINDOW_FRACTION
    uses_hops |= graph.distances.formula == DIRECTED_TABLE  # two entry nodes have no distance
    tour_hop_cost = 1.0 - constants.MAX_TOUR_HOP_DISCOUNT * draw_uniform(random_state)
    exponent = constants.MAX_LONG_HOP_EXPONENT * draw_uniform(random_state)
    size = i64(0)
    heap_size = push_heap(heap, i64(0), 0.0, i64(centre))
    depot = graph.distances.depot
    if depot < len(local_index) and uses_hops:  # so that the ends of an open tour can move
        heap_size = push_heap(heap, heap_size, 4 * draw_uniform(random_state), depot)
    while heap_size and size < max_size:
        heap_size, path_cost, item = pop_heap(heap, heap_size)
        city = i32(item)
        if local_index[city] != OUTSIDE:
            continue
        size = add_city_to_window(state.window, local_index, size, city)
        # The two indices before the city's candidates stand for its tour neighbours.
        for k in range(graph.row_start[city] - 2, graph.row_start[city + 1]):
            if k >= graph.row_start[city]:
                other = graph.neighbour[k]
                hop_cost = 1.0
            elif tour.position[city] < 0:  # a skipped stop
                continue
            else:
                other = get_successor(tour, city) if k & 1 else get_predecessor(tour, city)
                hop_cost = tour_hop_cost
            if local_index[other] == OUTSIDE and heap_size < len(heap.keys):
                if uses_hops:
                    jitter = 0.3 + draw_uniform(random_state)
                    hop_cost *= (
                        jitter * (0.5 + get_nonnegative_cost(graph, city, other)) ** -exponent
                    )
                    hop_cost *= not is_fixed(graph.distances, city, other)
                    key = path_cost + hop_cost
                else:
                    key = get_distance(graph.distances, centre, other)
                heap_size = push_heap(heap, heap_size, key, i64(other))
    return size
