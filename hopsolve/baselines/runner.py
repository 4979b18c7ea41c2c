"""Run baselines, and score their solutions with the problem's own scorer."""

import math
import pickle
from threading import Event

from hopsolve.baselines.process import CANCELLED, WorkerLog, run_worker
from hopsolve.core.baseline_catalog import get_baseline, get_skip_reason
from hopsolve.core.result import BaselineResult, Result
from hopsolve.core.status import assess_solution
from hopsolve.problems.base import Problem

MIN_DEFAULT_SECONDS = 1.0
MAX_DEFAULT_SECONDS = 20.0
OVERRUN_FACTOR = 1.2
GRACE_SECONDS = 10.0  # for the worker to start, and for a solver to notice its limit


def run_baselines(
    names: tuple[str, ...],
    problem: Problem,
    time_limit: float | None,
    result: Result,
    cancel: Event,
) -> list[BaselineResult]:
    """Run the baselines in sequence, each with the threads and the time that the network had."""
    rows: list[BaselineResult] = []
    for name in names:
        if result.stopped_by == "cancelled" or any(row.message == CANCELLED for row in rows):
            rows.append(BaselineResult(name=name, message=CANCELLED))
            continue
        seconds = time_limit or max(get_default_time_limit(name, problem), result.seconds)
        rows.append(run_baseline(name, problem, seconds, result.threads, result.seed, cancel))
    return rows


def get_default_time_limit(name: str, problem: Problem) -> float:
    seconds = get_baseline(name, problem.kind).seconds_per_item * problem.size
    return min(max(seconds, MIN_DEFAULT_SECONDS), MAX_DEFAULT_SECONDS)


def run_baseline(
    name: str,
    problem: Problem,
    seconds: float,
    threads: int,
    seed: int,
    cancel: Event,
    target_cost: float = -math.inf,
) -> BaselineResult:
    """Run one baseline. Its worker is not told `target_cost`, only killed on reaching it."""
    baseline = get_baseline(name, problem.kind)
    if reason := get_skip_reason(baseline, problem):
        return BaselineResult(name=name, message=f"skipped: {reason}")
    log = WorkerLog()
    function = baseline.get_function(problem)
    request = pickle.dumps((function, problem.strip_metadata(), seconds, threads, seed))
    timeout = OVERRUN_FACTOR * seconds + GRACE_SECONDS
    kill_reason = run_worker(request, log, timeout, cancel, target_cost)
    if log.output is None:
        message = kill_reason or f"failed: {log.last_line[:200] or 'its process died'}"
        trace = convert_trace(problem, log)
        return BaselineResult(name=name, seconds=log.seconds, trace=trace, message=message)
    return score_output(name, problem, log)


def score_output(name: str, problem: Problem, log: WorkerLog) -> BaselineResult:
    assert log.output is not None
    solution, bound = log.output
    cost = math.inf if solution is None else problem.compute_cost(solution)
    is_solved = cost < math.inf
    if is_solved:
        log.record_cost(cost)
    assessment = assess_solution(problem, solution, cost, -math.inf if bound is None else bound)
    return BaselineResult(
        name=name,
        solution=solution if is_solved else None,
        objective=assessment.objective,
        bound=assessment.bound,
        status=assessment.status,
        seconds=log.seconds,
        trace=convert_trace(problem, log) if is_solved else [],
        message="no feasible solution in time" if assessment.status == "no_solution" else "",
    )


def convert_trace(problem: Problem, log: WorkerLog) -> list[tuple[float, float]]:
    return [(seconds, problem.sign * cost) for seconds, cost in log.trace]
