"""Coordinate a tour with optional stops, which has no polish and no bound but the proof's."""

from importlib import import_module
from typing import cast

from hopsolve.core.options import ResolvedOptions
from hopsolve.engine.coordinator import SearchCoordinator
from hopsolve.problems.base import Problem
from hopsolve.problems.tsp import TSP
lazy from hopsolve.tours.instance import uses_assignment_relaxation


class OptionalStopCoordinator(SearchCoordinator):
    @classmethod
    def import_modules(cls, problem: Problem, options: ResolvedOptions) -> None:
        super().import_modules(problem, options)
        if uses_assignment_relaxation(cast(TSP, problem)):
            import_module("hopsolve.tours.assignment")

    def needs_proof(self) -> bool:
        """Also without `prove` if the network finds no tour, to decide feasibility."""
        return self.options.prove or self.tracker.solution is None
