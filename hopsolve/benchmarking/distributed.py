"""Run a benchmark's trials on a cluster, each trial as one task."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache, partial
from threading import Event

from hopsolve.benchmarking.measurement import Measurement
from hopsolve.benchmarking.plan import BenchmarkPlan
from hopsolve.benchmarking.trial import Trial, run_trial
from hopsolve.cluster.executors import (
    Cluster,
    ClusterError,
    ClusterUnavailableError,
    TaskFuture,
    open_cluster,
)
from hopsolve.problems.base import Problem

TASKS_PER_THREAD = 2  # keeps every worker busy while few problems are in memory


def run_trials_on_cluster(
    address: str, trials: Iterable[Trial | Measurement]
) -> Iterator[Measurement]:
    """Yield the measurements in order of completion."""
    pending: dict[TaskFuture, Measurement] = {}

    def collect_completed(max_pending: int) -> Iterator[Measurement]:
        while len(pending) > max_pending:
            cluster.wait_poll_interval()
            for task in [task for task in pending if task.done()]:
                yield get_measurement(cluster, task, pending.pop(task))

    with open_cluster(address, "cluster") as cluster:
        cluster.warm_up(Event())
        upload_problem = lru_cache(1)(cluster.upload_problem)
        for trial in trials:
            if isinstance(trial, Measurement):
                yield trial
                continue
            function = partial(
                run_trial_on_worker, trial.run, replace(trial.plan, files=(), best_known_values={})
            )
            pending[cluster.submit_task(function, upload_problem(trial.problem))] = trial.run
            yield from collect_completed(TASKS_PER_THREAD * cluster.get_thread_count())
        yield from collect_completed(0)


def get_measurement(cluster: Cluster, task: TaskFuture, run: Measurement) -> Measurement:
    try:
        return cluster.get_output(task)
    except ClusterUnavailableError:
        raise
    except ClusterError as error:
        return replace(run, status="error", message=f"{run.file}: {error}")


def run_trial_on_worker(
    run: Measurement, plan: BenchmarkPlan, problem: Problem, cancel: Event
) -> Measurement:
    with suppress(KeyboardInterrupt):  # a cancelled trial raises it, which would end the worker
        return run_trial(Trial(run, problem, plan), cancel)
    return run
