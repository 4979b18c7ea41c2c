import numpy as np
import pytest

import hopsolve as hs
from hopsolve.networks.edge import constants
from hopsolve.networks.edge.parallel import create_tour_state
from hopsolve.networks.edge.population import TourPopulation
from hopsolve.networks.edge.search import EdgeSearch
from hopsolve.tours.candidates import Candidates
from hopsolve.tours.exchange import create_tour
from support import make_random_tsp
from tour_helpers import make_matrix_tsp, make_random_matrix, open_instance, to_edge_set

POINTS = np.random.default_rng(0).random((60, 2))
PROBLEMS = {
    "open": hs.TSP.from_points(POINTS, open=True, start=3),
    "fixed": hs.TSP.from_points(POINTS, fixed_edges=[(0, 1), (1, 2)], forbidden_edges=[(4, 5)]),
    "far clusters": hs.TSP.from_points(POINTS + 1e6 * (np.arange(60) % 3)[:, None]),
    "directed": make_matrix_tsp(make_random_matrix(40, 0, directed=True)),
}


def create_population(instance):
    search = EdgeSearch(instance, hs.EdgeNetwork(), instance.context)
    return search, TourPopulation(search.create_annealer(), search.tasks, instance.candidates)


def to_graph_edges(graph):
    pairs = Candidates(graph.row_start, graph.neighbour, graph.length).list_pairs()
    return set(map(frozenset, pairs.tolist()))


def test_graph_gets_the_edges_of_the_current_members_and_the_incumbent(monkeypatch):
    monkeypatch.setattr(constants, "POPULATION_SIZE", 2)
    rng = np.random.default_rng(0)
    tours = [create_tour(rng.permutation(80).astype(np.int32)) for _ in range(4)]
    with open_instance(make_random_tsp(80)) as instance:
        _, population = create_population(instance)
        candidate_edges = to_graph_edges(population.annealer.graph)
        for member in tours[:3]:
            population.add_members([member])
            population.extend_graph(tours[3])
    expected = candidate_edges.union(*(to_edge_set(tour.order) for tour in tours[1:]))
    assert to_graph_edges(population.annealer.graph) == expected


def test_offspring_differ_and_are_shorter_than_every_member():
    with open_instance(make_random_tsp(3000), threads=2) as instance:
        search, population = create_population(instance)
        for _ in range(3):
            targets = [create_tour_state(instance.initial_order) for _ in range(2)]
            search.run_restarts(population.annealer, targets, 8, is_forced=True)
            population.add_members([target.tour for target in targets])
        member_lengths = [instance.compute_length(tour.order) for tour in population.members]
        offspring = population.breed_offspring()
    assert len(set(member_lengths)) == 6
    assert [instance.compute_length(tour.order) for tour in population.members] == member_lengths
    assert len({frozenset(to_edge_set(tour.order)) for tour in offspring}) == 2
    for tour in offspring:
        assert sorted(tour.order) == list(range(3000))
        assert instance.compute_length(tour.order) < min(member_lengths)


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("name", PROBLEMS)
def test_solve_with_a_population_is_reproducible_and_near_optimal(monkeypatch, name, threads):
    problem = PROBLEMS[name]
    proven = hs.solve(problem, prove=True, seed=1)
    monkeypatch.setattr(constants, "MIN_POPULATION_CITIES", 30)
    options = {"restarts": 40, "polish": False, "seed": 1, "threads": threads}
    result = hs.solve(problem, **options)
    assert result.restarts == 40
    # On a random directed matrix, about one seed in 20 ends just above the optimum.
    tolerance = 0.01 if problem.directed else 1e-9
    assert result.objective == pytest.approx(proven.objective, rel=tolerance)
    assert hs.solve(problem, **options).solution == result.solution
