"""The recorded neuron outputs of one restart."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from numpy.typing import NDArray

from hopsolve.problems.base import Problem

FRAME_COUNT = 40  # after the initial state
MIN_VISIBLE_OUTPUT = 0.01


class WeightedEdges(NamedTuple):
    ends: NDArray[Any]  # (edges, 2) city indices
    strengths: NDArray[Any]  # (edges,) from 0 to 1


@dataclass(frozen=True, kw_only=True)
class Recording:
    """Each list has one entry per frame, or is empty."""

    problem: Problem
    steps: list[int]
    step_name: str
    energy: dict[str, list[float]]
    legs: list[WeightedEdges]
    grids: list[NDArray[Any]] = field(default_factory=list)  # (positions, cities) outputs
    scope: str = ""  # for a caption, if only a subproblem was recorded
