"""The interface between the engine and a network."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from hopsolve.core.context import SolveContext
from hopsolve.core.network_settings import Network
from hopsolve.core.neurons import NeuronState
from hopsolve.core.result import FoundBy
from hopsolve.problems.base import Solution

FoundSolutions = dict[FoundBy, Solution]


class ScoredSolution(NamedTuple):
    cost: float
    solution: Solution


class FinalState(NamedTuple):
    """The end of one restart. `cost` is inf unless that is a solution."""

    cost: float
    energy: float
    neurons: NeuronState

    @property
    def sort_key(self) -> tuple[float, float]:
        return self.cost, self.energy


@dataclass(frozen=True, kw_only=True)
class SearchStatistics:
    """What a search has counted, in a form that can be pickled and merged into another.

    Attributes:
        restarts: The completed restarts.
        valid_restarts: Those that converged on a solution without repair.
        bound: As in Search.
        violation_counts: The network's own tally of why restarts were invalid, if it has one.
        samples: The contents of its solution pool.
        restart_costs: As from `Search.get_restart_costs`.
        best_restart: The source of `Search.get_neuron_state`.
    """

    restarts: int
    valid_restarts: int
    bound: float = -math.inf
    violation_counts: Any = None
    samples: list[ScoredSolution] = field(default_factory=list)
    restart_costs: list[float] = field(default_factory=list)
    best_restart: FinalState | None = None


class Search(ABC):
    """One network's search on one problem. Nothing else reaches into a network.

    Attributes:
        settings: The network's settings, with the derived values filled in.
        bound: A lower bound on the cost: -inf if unknown, inf if proven infeasible.
        stall_work_scale: Past this much work, the improvement that a doubling of the work must
            bring grows in proportion.
        uses_warm_start: Whether restarts begin from the solution given to `set_warm_start`.
        has_independent_restarts: Whether restarts must not begin from an earlier one's solution.
        recombines_solutions: Whether `resume_from_solutions` merges those of other searches.
    """

    context: SolveContext
    settings: Network
    restarts = 0
    valid_restarts = 0
    bound = -math.inf
    stall_work_scale = math.inf
    uses_warm_start = True
    has_independent_restarts = False
    recombines_solutions = False

    @property
    @abstractmethod
    def work(self) -> float:
        """The work done so far."""

    @property
    @abstractmethod
    def min_work(self) -> float:
        """The work to do on this problem before the stall criterion applies."""

    @abstractmethod
    def run_chunks(self) -> Iterator[FoundSolutions]:
        """Search chunk by chunk, and yield after each any solutions that may be improvements.

        The iteration ends once the requested restarts have run.
        """

    @abstractmethod
    def get_energy_terms(self, cost: float | None) -> dict[str, float]:
        """Return the energy of the best state by term. `cost` is None unless that is a solution."""

    @abstractmethod
    def get_message(self) -> str:
        """Return advice for the user on how the search went, or an empty string."""

    def set_warm_start(self, solution: Solution) -> None:
        """Begin from `solution`. Networks with `uses_warm_start` override this."""
        assert not self.uses_warm_start

    def resume_from_solutions(self, solutions: Sequence[Solution], work: float) -> None:
        """Continue from the best `solutions` of other searches, which did `work` in total."""
        assert not self.recombines_solutions

    def count_remaining_restarts(self) -> int | None:
        """Return the restarts still to run, or None if their number is unlimited."""
        requested = self.context.options.restarts
        return None if requested is None else requested - self.restarts

    def get_task_settings(self) -> Network:
        """Return the settings for searches in other processes that work for this one."""
        return self.context.options.network

    def export_statistics(self) -> SearchStatistics:
        return SearchStatistics(
            restarts=self.restarts, valid_restarts=self.valid_restarts, bound=self.bound
        )

    def merge_statistics(self, statistics: SearchStatistics) -> None:
        """Add the counts and samples of another search on the same problem."""
        self.restarts += statistics.restarts
        self.valid_restarts += statistics.valid_restarts
        self.bound = max(self.bound, statistics.bound)

    def get_fallback_solution(self) -> Solution | None:
        """Return a solution to report if the solve ends before any was yielded."""
        return None

    def get_best_infeasible(self) -> Solution | None:
        """Return the least violated state of a search that has found no solution, or None."""
        return None

    def get_restart_costs(self) -> list[float]:
        """Return the cost of each recorded restart; inf for an invalid one."""
        return []

    def get_neuron_state(self) -> NeuronState | None:
        """Return the final outputs of the best restart, if the network reports them."""
        return None

    def add_sample(self, solution: Solution) -> None:
        """Offer the solution pool a solution that was found outside the network."""
        return None

    def get_samples(self) -> list[Solution]:
        """Return the solutions that the option `samples` requested."""
        return []

    def warm_up_kernels(self) -> None:
        """Call any kernels that the first chunk of a tiny search may not reach."""
        return None
