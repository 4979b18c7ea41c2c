"""Measure one run of one solver. No solver receives the best known value."""

import math
from dataclasses import replace
from threading import Event
from typing import NamedTuple

from hopsolve.baselines.process import CANCELLED
from hopsolve.baselines.runner import get_default_time_limit, run_baseline
from hopsolve.benchmarking.measurement import Measurement, compute_target_cost, find_target_time
from hopsolve.benchmarking.plan import BenchmarkPlan
from hopsolve.common.errors import InputError
from hopsolve.common.system import get_cpu_count
from hopsolve.core.baseline_catalog import TITLES, get_baseline
from hopsolve.core.result import BaselineResult, Result
from hopsolve.core.status import compute_reference_gap
from hopsolve.problems.base import Problem
from hopsolve.solver import solve_with_options

INITIAL_TIME_LIMIT = 0.01  # seconds, for a baseline that reports no intermediate solutions
TIME_LIMIT_GROWTH = 1.4


class Trial(NamedTuple):
    """A pending run. `run` identifies it, and `plan.options` are resolved for `problem`."""

    run: Measurement
    problem: Problem
    plan: BenchmarkPlan

    @property
    def target_cost(self) -> float:
        """The cost (`problem.sign` times the objective) that is timed; -inf if there is none."""
        return compute_target_cost(self.run.best_known, self.problem.sign, self.plan.target_gap)

    @property
    def stop_cost(self) -> float:
        """The cost at which the run is cancelled; -inf if it runs to its end."""
        return self.target_cost if self.plan.stop_at_target else -math.inf


def run_trial(trial: Trial, cancel: Event) -> Measurement:
    """Measure `trial`. An InputError becomes a measurement with the status "error"."""
    try:
        return measure_trial(trial, cancel)
    except InputError as error:
        return replace(trial.run, status="error", message=f"{trial.run.file}: {error}")


def measure_trial(trial: Trial, cancel: Event) -> Measurement:
    run, problem, plan = trial
    time_limit = (plan.options.time_limit or 0) + plan.seconds_per_item * problem.size or None
    result: Result | BaselineResult
    if run.solver in TITLES:
        time_limit = time_limit or get_default_time_limit(run.solver, problem)
        result = measure_baseline(trial, time_limit, cancel)
    else:
        result = measure_network(trial, time_limit, cancel)
        run = replace(run, valid_share=result.valid_share)
    if result.objective is None and result.trace:
        # The baseline was stopped after it reported an objective, before it sent the solution.
        result = replace(result, objective=result.trace[-1][1], status="feasible")
    return replace(
        run,
        objective=result.objective,
        gap=compute_reference_gap(result.objective, run.best_known, problem.sign),
        bound=result.bound,
        bound_gap=compute_reference_gap(result.bound, run.best_known, -problem.sign),
        status=result.status,
        seconds=result.seconds,
        time_limit=time_limit,
        seconds_to_target=find_target_time(
            result.trace, run.best_known, problem.sign, plan.target_gap
        ),
        trace=result.trace,
        message=result.message,
    )


def measure_network(trial: Trial, time_limit: float | None, cancel: Event) -> Result:
    run, problem, plan = trial

    def cancel_at_target(result: Result) -> None:
        if problem.sign * result.trace[-1][1] <= trial.stop_cost:
            cancel.set()

    options = replace(plan.options, seed=run.seed, time_limit=time_limit, baselines=())
    progress = cancel_at_target if trial.stop_cost > -math.inf else None
    result = solve_with_options(problem, options, progress, cancel)
    if result.stopped_by == "cancelled" and not cancel.is_set():
        raise KeyboardInterrupt
    return result


def measure_baseline(trial: Trial, time_limit: float, cancel: Event) -> BaselineResult:
    """Run a baseline. One without progress reports is rerun with growing, separate time limits."""
    run, problem, plan = trial
    threads = plan.options.threads or get_cpu_count()
    seconds = time_limit
    if run.best_known is not None and not get_baseline(run.solver, problem.kind).anytime:
        seconds = min(INITIAL_TIME_LIMIT, time_limit)
    trace: list[tuple[float, float]] = []
    while True:
        result = run_baseline(
            run.solver, problem, seconds, threads, run.seed, cancel, trial.stop_cost
        )
        if result.message == CANCELLED:
            raise KeyboardInterrupt
        trace += result.trace
        best_cost = min((problem.sign * value for _, value in trace), default=-math.inf)
        if seconds >= time_limit or best_cost <= trial.stop_cost:
            return replace(result, trace=trace)
        if best_cost <= trial.target_cost:
            seconds = time_limit
        else:
            seconds = min(TIME_LIMIT_GROWTH * max(seconds, result.seconds), time_limit)
