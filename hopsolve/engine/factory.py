"""Assemble the search, the incumbent tracker and the coordinator of a solve."""

from functools import singledispatch

from hopsolve.core.context import SolveContext
from hopsolve.core.result import Progress
from hopsolve.engine.coordinator import SearchCoordinator
from hopsolve.engine.incumbent import IncumbentTracker
from hopsolve.engine.model_coordinator import ModelCoordinator
from hopsolve.engine.optional_stop_coordinator import OptionalStopCoordinator
from hopsolve.engine.registry import create_search
from hopsolve.problems.base import Problem
from hopsolve.problems.binary import BinaryProblem
from hopsolve.problems.model import QuadraticModel
from hopsolve.problems.qap import QAP
from hopsolve.problems.tsp import TSP
lazy from hopsolve.engine.tour_coordinator import TourCoordinator


@singledispatch
def get_coordinator_class(problem: Problem) -> type[SearchCoordinator]:
    raise NotImplementedError(f"no coordinator is registered for {type(problem).__name__}")


@get_coordinator_class.register
def get_tour_coordinator_class(problem: TSP) -> type[SearchCoordinator]:
    return OptionalStopCoordinator if problem.has_prizes else TourCoordinator


@get_coordinator_class.register
def get_quadratic_coordinator_class(problem: BinaryProblem | QAP) -> type[SearchCoordinator]:
    return SearchCoordinator


@get_coordinator_class.register
def get_model_coordinator_class(problem: QuadraticModel) -> type[SearchCoordinator]:
    return ModelCoordinator


def create_coordinator(
    problem: Problem, context: SolveContext, progress: Progress | None
) -> SearchCoordinator:
    search = create_search(problem, context)
    tracker = IncumbentTracker(problem, context, search, progress)
    return get_coordinator_class(problem)(tracker)
