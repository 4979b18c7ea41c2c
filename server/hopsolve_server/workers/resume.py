"""Resume a job from its checkpoint, and report all its attempts as one solve."""

import math
from dataclasses import replace

import numpy as np

from hopsolve.core.network_settings import is_sampling
from hopsolve.core.options import Options
from hopsolve.core.result import MAX_RECORDED_RESTARTS, Result, Sample
from hopsolve.core.status import assess_solution
from hopsolve.problems.violations import rank_state

MIN_TIME_LIMIT = 0.05


def discard_unsampled_restarts(options: Options, checkpoint: Result) -> Result:
    """Uncount restarts whose samples are missing, as in a schema 1 store, so that they rerun."""
    if options.samples and checkpoint.valid_restarts and not checkpoint.samples:
        return replace(checkpoint, restarts=0, valid_restarts=0)
    return checkpoint


def is_search_complete(options: Options, checkpoint: Result) -> bool:
    """Return whether only the proof, the last polish or the baselines can remain.

    The next attempt then runs the shortest possible search, whose restarts are not counted.
    """
    if options.restarts:
        return checkpoint.restarts >= options.restarts
    return is_sampling(options.network) and len(checkpoint.samples) >= (options.samples or math.inf)


def derive_seed(checkpoint: Result) -> int:
    """Return a seed that no counted restart has used: the count grows with each checkpoint."""
    sequence = np.random.SeedSequence(checkpoint.seed, spawn_key=[checkpoint.restarts])
    return int(sequence.generate_state(1, np.uint64)[0])


def get_remaining_options(options: Options, checkpoint: Result | None) -> Options:
    if checkpoint is None:
        return options
    remaining = replace(options, seed=derive_seed(checkpoint))
    if options.time_limit and not options.baselines:  # each baseline gets the full `time_limit`
        time_limit = max(options.time_limit - checkpoint.seconds, MIN_TIME_LIMIT)
        remaining = replace(remaining, time_limit=time_limit)
    if options.restarts:
        remaining = replace(remaining, restarts=max(options.restarts - checkpoint.restarts, 1))
    if is_sampling(options.network):  # starting at the best solution would bias the draws
        samples = options.samples and max(options.samples - len(checkpoint.samples), 1)
        return replace(remaining, samples=samples)
    state = checkpoint.solution or get_best_infeasible(checkpoint)
    return replace(remaining, warm_start=state or options.warm_start)


def merge_results(options: Options, earlier: Result | None, later: Result) -> Result:
    """Return the Result of a checkpoint and of the attempt that resumed from it."""
    if earlier is None:
        return later
    problem = later.problem

    def to_cost(objective: float | None, default: float = math.inf) -> float:
        return default if objective is None else problem.sign * objective

    improvements = [
        (earlier.seconds + seconds, objective)
        for seconds, objective in later.trace
        if to_cost(objective) < to_cost(earlier.objective)
    ]
    best = later if improvements else earlier
    if best.solution is None:
        best = min(later, earlier, key=rank_infeasible_state)
    cost_bound = max(to_cost(result.bound, -math.inf) for result in (earlier, later))
    if "infeasible" in (earlier.status, later.status):
        cost_bound = math.inf
    assessment = assess_solution(problem, best.solution, to_cost(best.objective), cost_bound)

    # A restart from a polished warm start has passed through local search.
    is_start_polished = earlier.network_objective != earlier.objective
    unpolished = min(later, earlier, key=lambda result: to_cost(result.network_objective))
    if is_start_polished and not is_sampling(options.network):
        unpolished = earlier
    if best.solution is None:
        unpolished = best

    counted = [earlier] if is_search_complete(options, earlier) else [earlier, later]
    restart_objectives = [value for result in counted for value in result.restart_objectives]
    is_later_empty = later.solution is None or not later.restarts
    explained = earlier if best is earlier and is_later_empty else later
    if assessment.status == "infeasible":
        proofs = [result for result in (later, earlier) if result.status == "infeasible"]
        explained = min(proofs, key=lambda result: len(result.conflict) or math.inf)
    return replace(
        later,
        solution=best.solution,
        labels=best.labels,
        walk=best.walk,
        found_by=best.found_by,
        violations=best.violations,
        best_infeasible=best.best_infeasible,
        conflict=explained.conflict,
        objective=assessment.objective,
        bound=assessment.bound,
        gap=assessment.gap,
        status=assessment.status,
        network_objective=unpolished.network_objective,
        energy=unpolished.energy,
        neurons=unpolished.neurons or earlier.neurons or later.neurons,
        restart_objectives=restart_objectives[:MAX_RECORDED_RESTARTS],
        trace=earlier.trace + improvements,
        samples=merge_samples(options, earlier.samples + later.samples, problem.sign),
        seed=earlier.seed,
        seconds=earlier.seconds + later.seconds,
        restarts=sum(result.restarts for result in counted),
        valid_restarts=sum(result.valid_restarts for result in counted),
        message=explained.message,
    )


def rank_infeasible_state(result: Result) -> tuple[float, float]:
    return rank_state(result.problem, get_best_infeasible(result))


def get_best_infeasible(result: Result) -> list[int] | None:
    return None if result.best_infeasible is None else list(result.best_infeasible.values())


def merge_samples(options: Options, samples: list[Sample], sign: int) -> list[Sample]:
    """Return the first draws, or else the best distinct solutions."""
    if not is_sampling(options.network):
        distinct = {tuple(sample.solution): sample for sample in samples}
        samples = sorted(distinct.values(), key=lambda sample: sign * sample.objective)
    return samples[: options.samples]
