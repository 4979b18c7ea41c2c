"""Run a tour's branch and cut step by step, and exchange tours and bounds with the tracker."""

import math
from collections.abc import Iterable
from functools import partial

import numpy as np

from hopsolve.engine.incumbent import IncumbentTracker
from hopsolve.exact.tour.proof import TourGraph, TourProof, compile_kernels, compute_cutoff
from hopsolve.jit.types import Ints
from hopsolve.tours.cuts import Cut
from hopsolve.tours.instance import TourInstance

FIRST_STEPS = 100  # before the network's next turn; they close most small problems
NETWORK_WORK_PER_STEP_AND_NODE = 3e4


class ProofRunner:
    """A proof over the fixed edges and `free_edges`, which must cover all shorter tours."""

    def __init__(
        self,
        tracker: IncumbentTracker,
        instance: TourInstance,
        free_edges: Ints,
        cuts: Iterable[Cut],
    ) -> None:
        compile_kernels()  # on this thread, where Ctrl-C can interrupt it
        self.tracker = tracker
        self.instance = instance
        pairs = np.concatenate((instance.fixed_pairs, free_edges))
        solution = tracker.solution
        graph = TourGraph(
            order=instance.initial_order if solution is None else instance.to_order(solution),
            pairs=pairs,
            lengths=instance.get_edge_lengths(pairs),
            fixed_count=len(pairs) - len(free_edges),
        )
        get_cutoff = partial(compute_cutoff, tracker.problem)
        self.proof = TourProof(graph, get_cutoff, tracker.context.stop_flag)
        self.steps = self.proof.run_steps(cuts)
        self.step_count = 0
        self.start_work = tracker.search.work
        self.known_cost = math.inf

    @property
    def is_behind_network(self) -> bool:
        """Whether it is the proof's turn. Counted work decides, so a seed reproduces the result."""
        work_per_step = NETWORK_WORK_PER_STEP_AND_NODE * self.instance.size
        network_steps = (self.tracker.search.work - self.start_work) / work_per_step
        return self.step_count < FIRST_STEPS + network_steps

    def run_step(self) -> bool:
        """Solve one LP. Return False if the proof had already ended."""
        tracker = self.tracker
        if tracker.solution is not None and tracker.cost < self.known_cost:
            self.known_cost = tracker.cost
            order = self.instance.to_order(tracker.solution)
            pairs = np.column_stack((order, np.roll(order, 1)))
            self.proof.lower_cutoff(self.instance.get_edge_lengths(pairs))
        orders = tracker.context.run_task(next, self.steps, None)
        if orders is None:
            return False
        self.step_count += 1
        for order in orders:
            tracker.update_incumbent(self.instance.to_solution(order), "proof")
        bound = self.proof.bound
        is_rounded_up = tracker.problem.is_integral and math.isfinite(bound)
        tracker.raise_bound(min(math.ceil(bound) if is_rounded_up else float(bound), tracker.cost))
        return True
