"""The edge network's registry entry."""

from hopsolve.core.context import SolveContext
from hopsolve.core.frames import Recording
from hopsolve.core.network_settings import EdgeNetwork
from hopsolve.core.network_spec import NetworkSpec, ProblemShape
from hopsolve.core.options import Options
from hopsolve.core.search import Search
from hopsolve.problems.tsp import TSP
lazy from hopsolve.networks.edge import frames
lazy from hopsolve.networks.edge.constants import (
    MAX_ANNEAL_CITIES,
    MAX_POOL_ROWS,
    POOL_ROWS_PER_CITY,
)
lazy from hopsolve.networks.edge.optional.search import OptionalStopSearch
lazy from hopsolve.networks.edge.search import MAX_COPIED_CITIES, EdgeSearch
lazy from hopsolve.tours.instance import get_tour_instance

BYTES_PER_CITY = 600
BYTES_PER_CITY_AND_THREAD = 100
BYTES_PER_MATRIX_ENTRY = 24
BYTES_PER_ANNEALED_CITY = 2100
BYTES_PER_POOL_ROW = 60
POPULATION_BYTES_PER_CITY = 600


def create_search(problem: TSP, settings: EdgeNetwork, context: SolveContext) -> Search:
    if problem.has_prizes:
        return OptionalStopSearch(problem, settings, context)
    return EdgeSearch(get_tour_instance(problem, context), settings, context)


def estimate_memory(shape: ProblemShape, options: Options, threads: int) -> int:
    annealed_cities = min(
        threads * min(shape.size, MAX_ANNEAL_CITIES), max(shape.size, MAX_COPIED_CITIES)
    )
    return (
        (BYTES_PER_CITY + BYTES_PER_CITY_AND_THREAD * threads) * shape.size
        + BYTES_PER_MATRIX_ENTRY * shape.entries
        + BYTES_PER_ANNEALED_CITY * annealed_cities
        + POPULATION_BYTES_PER_CITY * min(shape.size, MAX_ANNEAL_CITIES)
        + BYTES_PER_POOL_ROW * min(POOL_ROWS_PER_CITY * shape.size, MAX_POOL_ROWS)
    )


def record_frames(problem: TSP, settings: EdgeNetwork, context: SolveContext) -> Recording:
    return frames.record_frames(problem, settings, context)


EDGE_SPEC = NetworkSpec(
    settings_class=EdgeNetwork,
    create_search=create_search,
    warmup_settings=(EdgeNetwork(rounds=4),),
    estimate_memory=estimate_memory,
    record_frames=record_frames,
)
