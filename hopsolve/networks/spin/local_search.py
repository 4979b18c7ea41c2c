"""The polish of a binary problem: crossover of the incumbent with each batch, then descent."""

import math
from collections.abc import Iterable
from itertools import chain
from typing import NamedTuple

import numpy as np

from hopsolve.core.context import SolveContext
from hopsolve.networks.spin import flips
from hopsolve.networks.spin.annealer import Batch
from hopsolve.networks.spin.graph import State
from hopsolve.networks.spin.penalties import NoPenalties

STEPS_PER_FAILURE = 60  # this many steps of an anneal allow one more crossover without a gain
DESCENT_WORK_FRACTION = 0.3  # of the anneal's work


class Candidate(NamedTuple):
    cost: float
    state: State


class IncumbentImprover:
    """Holds the best feasible state: `state` and its `cost`."""

    def __init__(self, penalties: NoPenalties, context: SolveContext) -> None:
        self.graph = penalties.graph
        self.penalties = penalties
        self.context = context
        self.cost = math.inf
        self.state: State | None = None

    def set_incumbent(self, state: State, cost: float) -> None:
        self.state = state
        self.cost = cost

    def create_workspace(self) -> flips.FlipWorkspace:
        return flips.create_workspace(self.graph.size, len(self.penalties.names))

    def is_feasible(self, state: State) -> bool:
        """Apply the model's own tolerance, which can be tighter than the kernels' bounds."""
        return not self.penalties.compute_violations(state[None]).any()

    def recombine_with_batch(self, batch: Batch) -> Candidate | None:
        """Return the polished child of the incumbent and the feasible replicas, if there are any.

        Threads may call this concurrently, since it leaves the incumbent unchanged.
        """
        order = batch.costs.argsort()
        replicas: list[int] = order[~batch.violations.any(axis=1)[order]].tolist()
        if not replicas:
            return None
        cost = float(batch.costs[replicas[0]])
        parents: Iterable[State] = map(batch.get_state, replicas)
        if self.state is not None and self.cost < cost:
            cost = self.cost
            state = self.state.copy()
        else:
            state = batch.get_state(replicas[0])
            incumbents = [] if self.state is None else [self.state]
            parents = chain(map(batch.get_state, replicas[1:]), incumbents)
        couplings = self.graph.couplings
        bounds = self.penalties.bounds
        workspace = self.create_workspace()
        stop_flag = self.context.stop_flag
        remaining_failures = 1 + batch.steps // STEPS_PER_FAILURE
        for parent in () if self.graph.is_dense else parents:
            # A short round runs on the thread that sets `stop_flag`, so it must poll.
            if remaining_failures == 0 or self.context.poll_stop_reason():
                break
            gain = flips.apply_partition_crossover(
                couplings, bounds, state, parent, workspace, stop_flag
            )
            cost -= gain
            remaining_failures -= gain == 0
        work_budget = DESCENT_WORK_FRACTION * (batch.steps + 30) * self.graph.sweep_work
        cost -= flips.run_descent(couplings, bounds, state, workspace, work_budget, stop_flag)
        return Candidate(cost, state) if self.is_feasible(state) else None

    def merge_candidates(self, candidates: list[Candidate | None]) -> State | None:
        """Recombine the threads' `candidates` into the next incumbent; return it if better."""
        ranked = sorted(filter(None, candidates), key=lambda candidate: candidate.cost)
        if not ranked:
            return None
        cost, state = ranked[0]
        if len(ranked) > 1 and not (self.graph.is_dense or self.context.stop_flag[0]):
            child = np.copy(state)
            child_cost = cost
            workspace = self.create_workspace()
            for candidate in ranked[1:]:
                child_cost -= flips.apply_partition_crossover(
                    self.graph.couplings,
                    self.penalties.bounds,
                    child,
                    candidate.state,
                    workspace,
                    self.context.stop_flag,
                )
            if self.is_feasible(child):
                cost, state = child_cost, child
        is_better = cost < self.cost
        self.set_incumbent(state, cost)
        return state if is_better else None
