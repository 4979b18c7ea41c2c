"""When a solve stops.

Only a time limit and cancellation depend on the clock. The other criteria depend on counted work,
so that a seed reproduces a result.
"""

from bisect import bisect
from collections.abc import Callable

from hopsolve.core.network_settings import HopfieldTank
from hopsolve.core.result import StoppedBy
from hopsolve.engine.cost_range import estimate_cost_range
from hopsolve.engine.incumbent import IncumbentTracker
from hopsolve.engine.problem_size import measure_size_ratio

MIN_RELATIVE_IMPROVEMENT = 1e-4  # of the cost range, for a doubling of the work
MIN_WORK_FRACTION = 0.1
FAST_EFFORT_FACTOR = 10  # divides the minimum work, and multiplies the required improvement

StoppingCriterion = Callable[[IncumbentTracker], StoppedBy | None]


def check_target(tracker: IncumbentTracker) -> StoppedBy | None:
    target = tracker.context.options.target
    is_reached = target is not None and tracker.cost <= tracker.problem.sign * target
    return "target" if is_reached else None


def check_proven(tracker: IncumbentTracker) -> StoppedBy | None:
    # Requested restarts all run, as the user may be measuring their valid fraction.
    options = tracker.context.options
    needs_more_restarts = options.restarts or options.samples
    is_proven = tracker.is_infeasible or (tracker.is_optimal and not needs_more_restarts)
    return "finished" if is_proven else None


def check_interrupted(tracker: IncumbentTracker) -> StoppedBy | None:
    return tracker.context.poll_stop_reason()


CRITERIA: tuple[StoppingCriterion, ...] = (check_target, check_proven, check_interrupted)


def get_stop_reason(tracker: IncumbentTracker) -> StoppedBy | None:
    """Return the first criterion that ends the whole solve now, or None."""
    return next(filter(None, (criterion(tracker) for criterion in CRITERIA)), None)


def get_min_work_fraction(tracker: IncumbentTracker) -> float:
    """Return the part of a search's minimum work that its problem needs, which is less if small."""
    options = tracker.context.options
    if options.samples or isinstance(options.network, HopfieldTank):  # these need many restarts
        return 1.0
    size_ratio = measure_size_ratio(tracker.problem)
    return min(max(size_ratio**2, MIN_WORK_FRACTION), 1.0)


def is_search_stalled(tracker: IncumbentTracker) -> bool:
    """Return whether the second half of the work so far improved the cost by next to nothing."""
    search = tracker.search
    if tracker.solution is None:
        return search.work >= search.min_work
    effort_factor = FAST_EFFORT_FACTOR if tracker.context.options.effort == "fast" else 1
    if search.work < search.min_work * get_min_work_fraction(tracker) / effort_factor:
        return False
    improvements = tracker.improvements
    halfway_count = bisect(improvements, search.work / 2, key=lambda one: one.work)
    if halfway_count == 0:
        return False
    gain = improvements[halfway_count - 1].cost - tracker.cost
    threshold = MIN_RELATIVE_IMPROVEMENT * max(search.work / search.stall_work_scale, 1)
    return not gain or gain <= effort_factor * threshold * estimate_cost_range(
        tracker.problem, tracker.solution
    )


def should_end_search(tracker: IncumbentTracker) -> bool:
    """Return whether the network should stop. The bound and the proof may still continue."""
    options = tracker.context.options
    has_limit = options.time_limit or options.restarts
    return bool(get_stop_reason(tracker)) or (not has_limit and is_search_stalled(tracker))
