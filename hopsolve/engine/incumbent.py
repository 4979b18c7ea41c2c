"""The incumbent and the bound of a running solve, and the Results that report them."""

import math
from typing import NamedTuple

from hopsolve.core.context import SolveContext
from hopsolve.core.deferred_labels import build_or_defer_labels
from hopsolve.core.neurons import NeuronMatrix
from hopsolve.core.result import FoundBy, Progress, Result, Sample, StoppedBy
from hopsolve.core.search import Search
from hopsolve.core.status import Assessment, assess_solution
from hopsolve.problems.base import Problem, Solution
from hopsolve.problems.violations import measure_violations

UNPOLISHED_SOURCES: tuple[FoundBy, ...] = ("network", "warm_start", "construction")


class Improvement(NamedTuple):
    seconds: float
    work: float
    cost: float


class IncumbentTracker:
    """Scores every candidate, and keeps the network's best cost apart from the incumbent's.

    It works in costs, which are always minimised. Only a Result holds objectives.

    Attributes:
        solution: The incumbent, or None.
        cost: The incumbent's cost, or inf.
        bound: A lower bound on the cost; inf if the problem is proven infeasible.
        infeasible_state: Reported instead of the search's least violated state, if set.
        conflict: As in Result.
        messages: The sentences of `Result.message`.
    """

    def __init__(
        self, problem: Problem, context: SolveContext, search: Search, progress: Progress | None
    ) -> None:
        self.problem = problem
        self.context = context
        self.search = search
        self.progress = progress
        self.thread_count = context.threads
        self.solution: Solution | None = None
        self.found_by: FoundBy | None = None
        self.cost = math.inf
        self.bound = -math.inf
        self.best_costs: dict[FoundBy, float] = {}
        self.improvements: list[Improvement] = []
        self.infeasible_state: Solution | None = None
        self.conflict: list[str] = []
        self.messages: list[str] = []
        self.trivial_bound = problem.compute_trivial_bound()
        if reason := problem.find_infeasibility_reason():
            self.bound = math.inf
            self.messages.append(f"There is no {problem.solution_noun}: {reason}.")

    @property
    def is_optimal(self) -> bool:
        return self.bound > -math.inf and self.assess_incumbent().status == "optimal"

    @property
    def is_infeasible(self) -> bool:
        return self.bound == math.inf and self.solution is None

    @property
    def network_cost(self) -> float:
        """The network's best cost. A warm start counts once a restart has begun from it."""
        cost = self.best_costs.get("network", math.inf)
        if self.search.uses_warm_start and self.search.restarts:
            return min(cost, self.best_costs.get("warm_start", math.inf))
        return cost

    def assess_incumbent(self) -> Assessment:
        return assess_solution(self.problem, self.solution, self.cost, self.bound)

    def raise_bound(self, bound: float) -> None:
        self.bound = max(self.bound, bound)

    def update_incumbent(self, solution: Solution, found_by: FoundBy) -> bool:
        """Keep `solution` if it is the best. Return whether it is the best unpolished one."""
        return self.add_scored_solution(solution, self.problem.compute_cost(solution), found_by)

    def add_scored_solution(self, solution: Solution, cost: float, found_by: FoundBy) -> bool:
        """As `update_incumbent`, given exactly `problem.compute_cost(solution)`."""
        if cost <= self.trivial_bound:  # which is too weak to report unless it is attained
            self.raise_bound(cost)
        is_best_unpolished = found_by in UNPOLISHED_SOURCES and all(
            cost < self.best_costs.get(source, math.inf) for source in UNPOLISHED_SOURCES
        )
        self.best_costs[found_by] = min(cost, self.best_costs.get(found_by, math.inf))
        is_improvement = cost < self.cost
        # On a tie, credit goes to the network, unless the user supplied the solution.
        is_network_tie = cost == self.cost and (
            is_best_unpolished or (found_by == "network" and self.found_by == "construction")
        )
        if is_improvement or is_network_tie:
            self.solution = solution
            self.cost = cost
            self.found_by = found_by
        if is_improvement:
            self.improvements.append(
                Improvement(self.context.elapsed_seconds, self.search.work, cost)
            )
            if found_by == "proof":
                self.search.add_sample(solution)
            if self.progress and not self.context.cancelled:  # then the final Result follows
                self.progress(self.build_result(None, with_samples=False))
        return is_best_unpolished

    def build_final_result(self, stopped_by: StoppedBy) -> Result:
        if self.solution is None and not self.is_infeasible:
            self.progress = None  # the caller may have just raised in it to stop the solve
            if (fallback := self.search.get_fallback_solution()) is not None:
                self.update_incumbent(fallback, "construction")
        noun = self.problem.solution_noun
        if self.is_infeasible and not self.messages:
            self.messages.append(f"There is no {noun}: its constraints are proven infeasible.")
        elif not self.is_infeasible and (advice := self.search.get_message()):
            self.messages.append(advice)
        if self.solution is None and not self.messages:
            self.messages.append(f"No feasible {noun} was found in time.")
        return self.build_result(stopped_by)

    def get_best_infeasible(self) -> Solution | None:
        if self.solution is not None:
            return None
        state = self.infeasible_state
        return self.search.get_best_infeasible() if state is None else state

    def build_samples(self) -> list[Sample]:
        problem = self.problem
        objectives: dict[
            bytes, float
        ] = {}  # draws repeat, and scoring can take longer than they do
        samples = []
        for state in self.search.get_samples():
            if (key := state.tobytes()) not in objectives:
                objectives[key] = problem.objective(state)
            values = state.tolist()
            labels = problem.to_labels(values)
            samples.append(Sample(solution=values, labels=labels, objective=objectives[key]))
        return samples

    def build_result(self, stopped_by: StoppedBy | None, *, with_samples: bool = True) -> Result:
        """Return the final Result or, if `stopped_by` is None, the Result so far."""
        problem = self.problem
        assessment = self.assess_incumbent()
        solution = None if self.solution is None else self.solution.tolist()
        network_cost = self.network_cost if self.network_cost < math.inf else None
        state = self.get_best_infeasible()
        neuron_state = self.search.get_neuron_state()
        return Result(
            solution=solution,
            labels=None if self.solution is None else build_or_defer_labels(problem, self.solution),
            walk=None if solution is None else problem.expand_walk(solution),
            objective=assessment.objective,
            sense=problem.sense,
            network_objective=None if network_cost is None else problem.sign * network_cost,
            found_by=self.found_by,
            bound=assessment.bound,
            gap=assessment.gap,
            status=assessment.status,
            stopped_by=stopped_by,
            restarts=self.search.restarts,
            valid_restarts=self.search.valid_restarts,
            restart_objectives=[
                problem.sign * cost if cost < math.inf else None
                for cost in self.search.get_restart_costs()
            ],
            neurons=neuron_state and NeuronMatrix.from_state(neuron_state, problem),
            network=self.search.settings,
            seed=self.context.seed,
            threads=self.thread_count,
            device=self.context.options.device,
            energy=self.search.get_energy_terms(network_cost)
            if self.infeasible_state is None
            else {},
            violations=measure_violations(problem, self.solution if state is None else state),
            best_infeasible=None if state is None else problem.to_labels(state.tolist()),
            conflict=self.conflict,
            samples=self.build_samples() if with_samples else [],
            trace=[(one.seconds, problem.sign * one.cost) for one in self.improvements],
            baselines=[],
            message=" ".join(self.messages),
            seconds=self.context.elapsed_seconds,
            problem=problem,
        )
