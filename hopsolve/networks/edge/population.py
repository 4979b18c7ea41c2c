"""The tours of the recent restarts, and the offspring that recombination breeds from them.

The incumbent takes from a restart only what fits its own structure, and the rest is lost. An
offspring combines the same restarts in another order, so it is about as short with other flaws.
Recombining it with the incumbent then gains far more than a restart does, at less cost.
"""

from collections import deque
from collections.abc import Sequence
from itertools import batched

import numpy as np

from hopsolve.jit.types import Ints
from hopsolve.networks.edge import constants
from hopsolve.networks.edge.parallel import ParallelAnnealer, TourState, TourTask, create_tour_state
from hopsolve.networks.edge.tasks import TaskFactory
from hopsolve.tours.candidates import Candidates, build_candidates
from hopsolve.tours.distances import to_edge_keys
from hopsolve.tours.exchange import Tour, list_edges


class TourPopulation:
    """Keeps the last POPULATION_SIZE tours.

    Attributes:
        priced_edges: By member, its edges that are not among the instance's `candidates`.
        offspring: The most recent ones.
    """

    def __init__(
        self, annealer: ParallelAnnealer, tasks: TaskFactory, candidates: Candidates
    ) -> None:
        self.annealer = annealer
        self.tasks = tasks
        self.candidate_pairs = candidates.list_pairs()
        self.candidate_keys = np.sort(to_edge_keys(self.candidate_pairs))
        self.members: deque[Tour] = deque(maxlen=constants.POPULATION_SIZE)
        self.priced_edges: deque[Ints] = deque(maxlen=constants.POPULATION_SIZE)
        self.offspring: deque[Tour] = deque(maxlen=constants.PARENT_COUNT)

    def list_priced_edges(self, tour: Tour) -> Ints:
        edges = list_edges(tour.order)
        keys = to_edge_keys(edges)
        nearest_keys = self.candidate_keys.take(self.candidate_keys.searchsorted(keys), mode="clip")
        return edges[nearest_keys != keys]

    def add_members(self, tours: Sequence[Tour]) -> None:
        self.members.extend(tours)
        self.priced_edges.extend(map(self.list_priced_edges, tours))

    def extend_graph(self, incumbent: Tour) -> None:
        """Give every later anneal a neuron for each edge of the members and of `incumbent`.

        An optimal tour has 1 to 2% of its edges outside the triangulation, and a large restart
        cannot afford to price them.
        """
        annealer = self.annealer
        pairs = self.candidate_pairs, *self.priced_edges, self.list_priced_edges(incumbent)
        candidates = build_candidates(
            np.concatenate(pairs), annealer.graph.distances, annealer.context
        )
        if candidates is not None:
            annealer.graph = annealer.graph._replace(**candidates._asdict())

    def breed_offspring(self) -> list[Tour]:
        """Return a tour per thread: a member, recombined with all others in a random order."""
        context = self.annealer.context
        orders = [context.rng.permutation(len(self.members)) for _ in range(context.threads)]
        first_parents, *other_parents = np.transpose(orders)
        children = [create_tour_state(self.members[index].order) for index in first_parents]
        for group in batched(other_parents, constants.PARENT_COUNT, strict=False):
            for indices in group:
                self.recombine_children(children, np.transpose([indices]))
            if len(group) > 1:
                self.recombine_children(children, np.transpose(group))
        tours = [child.tour for child in children]
        self.offspring.extend(tours)
        return tours

    def recombine_children(self, children: list[TourState], parent_indices: Ints) -> None:
        """Recombine each child with the members in its row of `parent_indices`."""
        if self.annealer.context.stop_flag[0]:
            return
        batch = []
        for child, indices in zip(children, parent_indices, strict=True):
            parents = [self.members[index] for index in indices]
            if task := self.tasks.create_recombination(child.tour, parents):
                batch.append(TourTask(child, self.annealer.graph, task))
        if batch:
            self.annealer.run_tasks(batch)
