"""The interface that every problem kind implements."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hopsolve.common.errors import InputError
from hopsolve.problems.labels import Label

Sense = Literal["minimize", "maximize"]
SENSES = ("minimize", "maximize")
Solution = NDArray[np.integer[Any]]  # as in Result.solution


class Moves(NamedTuple):
    """The fields of the same names in a Result."""

    reversed: list[bool] | None = None
    travel: list[float] | None = None


class Visits(NamedTuple):
    """The fields of the same names in a Result."""

    length: float | None = None
    collected_prize: float | None = None
    skipped: list[Label] | None = None


class Problem(ABC):
    """An immutable optimisation problem. It alone decides a solution's objective and feasibility.

    Attributes:
        kind: The identifier of the problem class in the API, such as "tsp" or "qubo".
        name: The instance's name, which may be empty.
        labels: The label of each city, variable or facility, in index order.
        sense: "minimize" or "maximize".
    """

    kind: ClassVar[str]
    item_noun: ClassVar[str]  # what `size` counts, in the plural
    solution_noun: ClassVar[str] = "solution"
    conditions: ClassVar[str]  # what a solution can violate, for messages
    name: str
    labels: Sequence[Label]
    sense: Sense = "minimize"

    @property
    def size(self) -> int:
        """The number of cities, variables or facilities."""
        return len(self.labels)

    @property
    def sign(self) -> int:
        """The factor, 1 or -1, that converts an objective to a cost, which is minimised."""
        return 1 if self.sense == "minimize" else -1

    @property
    def constraint_names(self) -> Sequence[str]:
        """The names of the constraints, of which only a QuadraticModel has any."""
        return ()

    @property
    def has_prizes(self) -> bool:
        """Whether this is a tour that may skip cities."""
        return False

    @property
    def has_one_solution(self) -> bool:
        """Whether the problem is too small or too constrained to need a search."""
        return self.size < 2

    @property
    @abstractmethod
    def is_integral(self) -> bool:
        """Whether objectives are ints."""

    @abstractmethod
    def objective(self, solution: ArrayLike) -> float:
        """Return the objective of `solution`; if infeasible, inf (-inf when maximising)."""

    def compute_cost(self, solution: ArrayLike) -> float:
        """Return `sign * objective(solution)`, which is inf if `solution` is infeasible."""
        return self.sign * self.objective(solution)

    @abstractmethod
    def to_labels(self, solution: Sequence[int]) -> Any:
        """Convert a solution from indices to labels, as in `Result.labels`."""

    def to_indices(self, solution: Any) -> ArrayLike:
        """Convert a solution that maps labels to values into a sequence; return others as is."""
        return solution

    def canonicalize_solution(self, solution: Solution) -> Solution:
        """Return the representative of all equivalent forms of `solution`."""
        return solution

    def expand_walk(self, solution: Sequence[int]) -> list[Label] | None:
        """Return every node that a tour of a graph passes, or None for other problems."""
        return None

    def compute_moves(self, solution: Sequence[int]) -> Moves:
        """For strokes, return each one's direction and the travel after it."""
        return Moves()

    def summarize_visits(self, solution: Sequence[int]) -> Visits:
        """For a tour with prizes, return its length, its prize and the cities that it skips."""
        return Visits()

    def compute_trivial_bound(self) -> float:
        """Return the term-wise lower bound on the cost, or -inf if there is none."""
        return -math.inf

    def find_infeasibility_reason(self) -> str | None:
        """Return why the problem is infeasible, or None if a quick check finds no reason."""
        return None

    def strip_metadata(self) -> Self:
        """Return a copy without user text, whose solutions have the same indices and costs."""
        return self._replace_attributes(labels=range(self.size), name="")

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"cannot set {name!r}: a {type(self).__name__} is immutable")

    def _replace_attributes(self, **attributes: object) -> Self:
        duplicate = object.__new__(type(self))
        vars(duplicate).update(vars(self), **attributes)
        return duplicate

    def __repr__(self) -> str:
        return f"{type(self).__name__}(name={self.name!r}, size={self.size})"


def check_problem(problem: object) -> None:
    """Raise InputError unless `problem` is a Problem."""
    if not isinstance(problem, Problem):
        raise InputError(
            f"must be a problem, not a {type(problem).__name__}. Use hopsolve.read, "
            "TSP.from_points, QUBO, Ising, MaxCut, QAP or QuadraticModel",
            "problem",
        )
