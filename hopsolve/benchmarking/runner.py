"""Run each solver on each file and seed of a plan."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import product
from pathlib import Path
from threading import Event

from hopsolve.benchmarking.measurement import Measurement
from hopsolve.benchmarking.plan import BenchmarkPlan
from hopsolve.benchmarking.references import select_best_known
from hopsolve.benchmarking.trial import Trial, run_trial
from hopsolve.common.errors import InputError
from hopsolve.core.options import resolve_options
from hopsolve.formats.readers import read
lazy from hopsolve.benchmarking.distributed import run_trials_on_cluster


def run_benchmark(
    plan: BenchmarkPlan, completed: Iterable[Measurement], on_file: Callable[[Path], object]
) -> Iterator[Measurement]:
    """Yield each measurement that is not in `completed`, calling `on_file` before each file."""
    trials = generate_trials(plan, completed, on_file)
    if plan.cluster is not None:
        return run_trials_on_cluster(plan.cluster, trials)
    return (run_trial(item, Event()) if isinstance(item, Trial) else item for item in trials)


def generate_trials(
    plan: BenchmarkPlan, completed: Iterable[Measurement], on_file: Callable[[Path], object]
) -> Iterator[Trial | Measurement]:
    """Yield the pending trials, and an "error" measurement for each file that fails to load."""
    completed_keys = {(run.file, run.solver, run.seed) for run in completed}
    for path in plan.files:
        on_file(path)
        try:
            problem = read(path)
            if problem.size not in plan.sizes:
                continue
            options = resolve_options(plan.options, problem)
        except InputError as error:
            if (str(path), "", plan.seeds[0]) not in completed_keys:
                message = str(error) if error.parameter is None else f"{path}: {error}"
                yield Measurement(
                    file=str(path), solver="", seed=plan.seeds[0], status="error", message=message
                )
            continue
        assert options.network is not None
        best_known = select_best_known(problem, path, plan)
        for seed, solver in product(plan.seeds, (options.network.name, *options.baselines)):
            if (str(path), solver, seed) not in completed_keys:
                run = Measurement(
                    file=str(path),
                    solver=solver,
                    seed=seed,
                    size=problem.size,
                    best_known=best_known.value,
                    reference=best_known.value,
                    reference_source=best_known.source,
                    sign=problem.sign,
                    warning=best_known.warning,
                    is_improvable=best_known.is_improvable,
                )
                yield Trial(run, problem, replace(plan, options=options))
