"""`solve_batch`: many problems with the same options."""

from collections.abc import Iterable
from threading import Event
from typing import Unpack

from hopsolve.common.errors import HopsolveError
from hopsolve.core.batch import OUT_OF_MEMORY_MESSAGE, create_unsolved_result, list_problems
from hopsolve.core.context import SolveContext
from hopsolve.core.options import Options, OptionValues, ResolvedOptions, validate_options
from hopsolve.core.result import Result
from hopsolve.problems.base import Problem
from hopsolve.solver import run_coordinator, solve_with_options, validate_and_resolve_options
lazy from hopsolve.engine.small_tours import (
    SmallTourCoordinator,
    is_small_tour,
    is_small_tour_solve,
)
lazy from hopsolve.engine.warmup import prepare_kernels


class SmallTourSolver:
    """Solves a batch's small tours as `solve_with_options` does, but resolves the options once."""

    def __init__(self, requested: Options, cancel: Event) -> None:
        self.requested = requested
        self.cancel = cancel
        self.options: ResolvedOptions | None = None

    def try_solve(self, problem: Problem) -> Result | None:
        """Return None if `problem` or the options need the general pipeline."""
        if not is_small_tour(problem):
            return None
        if self.options is None:
            options = validate_and_resolve_options(problem, self.requested)[0]
            if options.baselines or not is_small_tour_solve(problem, options):
                return None
            prepare_kernels(problem, options)
            self.options = options
        with SolveContext(self.options, self.cancel, problem.size) as context:
            return run_coordinator(SmallTourCoordinator(problem, context, None))


def solve_batch(
    problems: Iterable[Problem], *, cancel: Event | None = None, **options: Unpack[OptionValues]
) -> list[Result]:
    """Solve each problem in turn, as `solve` does with the same options.

    A problem that cannot be solved gets a Result without a solution, whose `stopped_by` is "error"
    and whose `message` has the cause. After Ctrl-C or `cancel`, the current problem keeps its best
    solution, and the remaining ones get Results whose `stopped_by` is "cancelled".

    Args:
        problems: Of any kinds and sizes.
        cancel: Setting it from another thread ends the batch.
        **options: The options of `solve`. Each applies to every problem, `time_limit` included.

    Returns:
        One Result per problem, in order.

    Raises:
        InputError: `problems` is not iterable, or an option is invalid regardless of the problem.
    """
    requested = validate_options(options)
    cancel = cancel or Event()
    small_tours = SmallTourSolver(requested, cancel)
    is_interrupted = False
    results = []
    for problem in list_problems(problems):
        try:
            if is_interrupted or cancel.is_set():
                result = create_unsolved_result(problem, requested, "cancelled")
            else:
                result = small_tours.try_solve(problem) or solve_with_options(
                    problem, requested, None, cancel
                )
        except KeyboardInterrupt:
            result = create_unsolved_result(problem, requested, "cancelled")
        except HopsolveError as error:
            result = create_unsolved_result(problem, requested, "error", str(error))
        except MemoryError:
            result = create_unsolved_result(problem, requested, "error", OUT_OF_MEMORY_MESSAGE)
        is_interrupted = result.stopped_by == "cancelled"
        results.append(result)
    return results
