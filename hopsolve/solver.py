"""`solve`: the pipeline from a problem to a Result."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from threading import Event
from typing import Any, Unpack

from hopsolve.baselines.runner import run_baselines
from hopsolve.cluster.executors import open_cluster
from hopsolve.common.errors import InputError
from hopsolve.common.interruption import Interrupted
from hopsolve.common.system import get_cpu_count
from hopsolve.core.context import SolveContext
from hopsolve.core.network_settings import Network
from hopsolve.core.options import (
    Options,
    OptionValues,
    ResolvedOptions,
    resolve_options,
    validate_options,
)
from hopsolve.core.result import Progress, Result
from hopsolve.core.warm_start import convert_warm_start
from hopsolve.engine.coordinator import ChunkCallback, SearchCoordinator
from hopsolve.engine.factory import create_coordinator
from hopsolve.engine.registry import get_spec
from hopsolve.engine.unstarted import build_unstarted_result
from hopsolve.problems.base import Problem, Solution, check_problem
from hopsolve.problems.name_patterns import expand_weight_patterns
lazy from hopsolve.cluster.search import use_cluster_search
lazy from hopsolve.engine.small_tours import SmallTourCoordinator, is_small_tour_solve
lazy from hopsolve.engine.warmup import prepare_kernels

NO_SCOPE = nullcontext()


def solve(
    problem: Problem,
    *,
    progress: Progress | None = None,
    cancel: Event | None = None,
    executor: object = None,
    **options: Unpack[OptionValues],
) -> Result:
    """Anneal a Hopfield network on a problem, and return the best solution found.

    The solve stops at `time_limit`, after `restarts` or at `target`, whichever comes first. With
    neither of the first two, it stops once doubling its work gains less than about 0.01%. Ctrl-C
    returns the best solution so far.

    Args:
        problem: From `hopsolve.read`, or a TSP, QUBO, Ising, MaxCut, QAP or QuadraticModel.
        network: A network's name or its settings. The default depends on the problem's kind.
        time_limit: Seconds to use, without compilation and baselines.
        restarts: The number of restarts to run.
        target: An objective that is good enough.
        effort: "fast" makes a solve without `time_limit` and `restarts` stop much sooner.
        seed: From 0 to 2⁶⁴ − 1. By default one is drawn and reported.
        threads: By default one per available CPU.
        device: "cpu", the default, or "cuda": an NVIDIA GPU, for a QUBO, Ising or MaxCut.
        polish: Whether to run local search on the network's solutions.
        warm_start: A solution to begin from, like `Result.solution`. For variables, also a dict by
            label, like `Result.labels`; it may be partial, and the network repairs violations.
        samples: The number of best distinct solutions, or of Boltzmann draws, to report.
        prove: Continue until the solution is proven optimal.
        compare: Run the OR-Tools baselines afterwards.
        baselines: The names of baselines to run afterwards.
        progress: Called with the Result so far at each improvement.
        cancel: Setting it from another thread returns the best solution so far.
        executor: Runs the restarts elsewhere: a Dask client, the address of a Dask scheduler, or
            a `concurrent.futures.Executor`.

    Returns:
        The best solution with its status, bound and statistics.

    Raises:
        InputError: An option is invalid, or does not apply to the problem.
        ClusterError: The executor failed. Its `result` is the best so far.
    """
    requested = validate_options(options)
    return solve_with_options(problem, requested, progress, cancel or Event(), executor)


def solve_with_options(
    problem: Problem,
    requested: Options,
    progress: Progress | None,
    cancel: Event,
    executor: object = None,
    *,
    after_chunk: ChunkCallback | None = None,
) -> Result:
    """Run `solve` with validated options. `after_chunk` lets a server save checkpoints."""
    options, warm_start = validate_and_resolve_options(problem, requested)
    with nullcontext() if executor is None else open_cluster(executor) as cluster:
        # With a cluster, only the workers need the device.
        prepare_kernels(problem, replace(options, device="cpu") if cluster else options)
        task_count = 0
        if cluster:
            cluster.warm_up(cancel, options.device)
            task_count = cluster.get_task_count(options.threads)
            options = replace(options, threads=min(task_count, get_cpu_count()))
        is_small_tour = not cluster and is_small_tour_solve(problem, options)
        create = SmallTourCoordinator if is_small_tour else create_coordinator
        with SolveContext(options, cancel, problem.size) as context:
            try:
                with context.interrupt_on_cancel():
                    coordinator = create(problem, context, progress)
            except Interrupted:
                result = build_unstarted_result(problem, context, warm_start)
            else:
                tracker = coordinator.tracker
                scope = use_cluster_search(tracker, cluster, task_count) if cluster else NO_SCOPE
                result = run_coordinator(coordinator, warm_start, after_chunk, scope)
    if not options.baselines:
        return result
    local_result = replace(result, threads=context.threads)
    baselines = run_baselines(options.baselines, problem, options.time_limit, local_result, cancel)
    return replace(result, baselines=baselines)


def run_coordinator(
    coordinator: SearchCoordinator,
    warm_start: Solution | None = None,
    after_chunk: ChunkCallback | None = None,
    scope: AbstractContextManager[object] = NO_SCOPE,
) -> Result:
    """Search within `scope` until a stopping criterion holds, or until Ctrl-C."""
    context = coordinator.context
    if context.cancel.is_set():  # during the set-up: skip the first chunk
        context.stop_flag[0] = True
    try:
        with scope:
            stopped_by = coordinator.run_search(warm_start, after_chunk)
    except KeyboardInterrupt:
        context.stop_flag[0] = True
        stopped_by = "cancelled"
    return coordinator.tracker.build_final_result(stopped_by)


def validate_and_resolve_options(
    problem: Problem, requested: Options
) -> tuple[ResolvedOptions, Solution | None]:
    """Return the options and the warm start for `problem`, or raise InputError."""
    check_problem(problem)
    if requested.network:
        requested = replace(requested, network=expand_weights(requested.network, problem))
    options = resolve_options(requested, problem)
    network = get_spec(options.network).select_network(problem, options.network, options)
    if network is not options.network:
        options = replace(options, network=network)
    spec = get_spec(options.network)
    if options.device not in spec.devices:
        raise InputError(
            f"the network {options.network.name} runs only on {' or '.join(spec.devices)}, "
            f"not on {options.device}",
            "device",
        )
    spec.check_problem(problem, options.network)
    if options.warm_start is None:
        return options, None
    return options, convert_warm_start(problem, options.warm_start)


def expand_weights(network: Any, problem: Problem) -> Network | None:
    """Return the settings with any weights by exact name, as networks and workers require."""
    if not (weights := getattr(network, "weights", None)):
        return network
    return replace(network, weights=expand_weight_patterns(weights, problem.constraint_names))
