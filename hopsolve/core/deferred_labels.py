"""`Result.labels` of a large problem is built on first use: a million take 0.1 to 0.2 s."""

from dataclasses import dataclass
from typing import Any

from hopsolve.problems.base import Problem, Solution

MIN_DEFERRED_SIZE = 10_000


@dataclass(frozen=True)
class DeferredLabels:
    problem: Problem
    solution: Solution


def build_or_defer_labels(problem: Problem, solution: Solution) -> Any:
    """Return the argument `labels` of a Result."""
    if len(solution) < MIN_DEFERRED_SIZE:
        return problem.to_labels(solution.tolist())
    return DeferredLabels(problem, solution.copy())


class LabelsField:
    """The descriptor that replaces DeferredLabels with the labels."""

    def __get__(self, result: object, owner: type | None = None) -> Any:
        if result is None:
            return self
        labels = vars(result)["labels"]
        if isinstance(labels, DeferredLabels):
            labels = vars(result)["labels"] = labels.problem.to_labels(labels.solution.tolist())
        return labels

    def __set__(self, result: object, labels: Any) -> None:
        vars(result)["labels"] = labels
