"""Record a result's first restart. A solve records nothing, so the restart is run again."""

from threading import Event

from hopsolve.core.context import SolveContext
from hopsolve.core.frames import Recording
from hopsolve.core.network_settings import Network
from hopsolve.core.options import Options, resolve_options
from hopsolve.core.result import Result
from hopsolve.engine.registry import NETWORK_SPECS, get_spec
from hopsolve.problems.base import Problem
lazy from hopsolve.engine.warmup import prepare_kernels


def get_recording_skip_reason(problem: Problem, network: Network) -> str | None:
    """Return why a restart cannot be recorded, or None. This does not load numba."""
    spec = get_spec(network)
    if spec.record_frames is None:
        names = [name for name, other in NETWORK_SPECS.items() if other.record_frames]
        return f"only the {' and '.join(names)} networks are recorded, not {network.name}"
    if spec.max_recorded_size is not None and problem.size > spec.max_recorded_size:
        limit = f"{spec.max_recorded_size} {problem.item_noun}"
        return f"{network.name} is recorded for at most {limit}"
    if problem.has_one_solution:
        return "there is only one solution, so the network does not run"
    return None


def record_first_restart(result: Result) -> Recording:
    """Run one restart with the result's seed and settings, and return its frames."""
    problem = result.problem
    record_frames = get_spec(result.network).record_frames
    assert record_frames is not None
    options = resolve_options(Options(network=result.network, seed=result.seed, threads=1), problem)
    prepare_kernels(problem, options)
    with SolveContext(options, Event(), problem.size) as context:
        return record_frames(problem, result.network, context)
