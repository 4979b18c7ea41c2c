"""Record the first restart of a Result, if it can be recorded."""

from hopsolve.common.errors import InputError
from hopsolve.core.frames import Recording
from hopsolve.core.result import Result
from hopsolve.engine.recording import get_recording_skip_reason, record_first_restart
from hopsolve.engine.registry import get_spec


def get_result_skip_reason(result: Result) -> str | None:
    """Return why `result` cannot be recorded, or None."""
    if result.status == "infeasible":
        return "the problem is infeasible, so there is no restart to record"
    # Such a network's restart is recorded in full, so one that timed out may never finish.
    is_recorded_in_full = get_spec(result.network).max_recorded_size is not None
    if is_recorded_in_full and not result.restarts:
        return "the solve ended before any restart finished"
    return get_recording_skip_reason(result.problem, result.network)


def record_restart(result: Result) -> Recording:
    if reason := get_result_skip_reason(result):
        raise InputError(reason)
    return record_first_restart(result)


def try_record_restart(result: Result) -> Recording | None:
    return None if get_result_skip_reason(result) else record_first_restart(result)
