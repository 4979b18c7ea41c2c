"""The Job and JobEvent types, and the job requests and responses of both clients."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Any, Literal, get_args

from hopsolve.common.atomic_io import FilePath
from hopsolve.common.errors import InputError, quote_value
from hopsolve.common.validation import check_choice
from hopsolve.core.options import OptionValues
from hopsolve.core.result import Result
from hopsolve.problems.base import Problem, check_problem
from hopsolve.v1 import jobs_pb2
from hopsolve.v1.codec.fields import decode_duration, encode_enum
from hopsolve.v1.codec.jobs import decode_submitted_problem, encode_naming
from hopsolve.v1.codec.options import encode_option_values
from hopsolve.v1.codec.problems import encode_problem
from hopsolve.v1.codec.results import ResultDecoder
from hopsolve_client.errors import JobError
from hopsolve_client.sources import compute_source_digests

State = Literal["queued", "running", "succeeded", "failed", "cancelled"]


@dataclass(frozen=True, kw_only=True)
class Job:
    """A solve that the server stores, and runs without a client.

    Attributes:
        id: The id that the server assigned.
        state: "queued" or "running", and then "succeeded", "failed" or "cancelled".
        name: The problem's name.
        kind: The problem's kind, such as "tsp".
        size: The number of cities, variables or facilities.
        objective: The best objective so far, or None.
        created: The time of submission, in UTC.
        ended: The time at which the job ended, or None.
        attempts: The number of starts; more than 1 if the server stopped while the job ran.
        error: The reason for a failure, or "".
        request_id: The value passed to `submit_job`.
        result: The final or latest Result. Only `get_job` and `cancel_job` fetch it.
        problem: The submitted problem, fetched with `result`.
        source_digests: Digests of the `source_files` passed to `submit_job`.
    """

    id: str
    state: State
    name: str
    kind: str
    size: int
    objective: float | None
    created: datetime
    ended: datetime | None
    attempts: int
    error: str
    request_id: str
    result: Result | None = field(default=None, repr=False)
    problem: Problem | None = field(default=None, repr=False, compare=False)
    source_digests: tuple[str, ...] = field(default=(), repr=False)

    def to_dict(self) -> dict[str, Any]:
        """Return copied_fields values, as `hopsolve jobs get --json` prints them."""
        omitted = ("problem", "source_digests")
        return {name: value for name, value in vars(self).items() if name not in omitted} | {
            "created": self.created.isoformat(),
            "ended": self.ended and self.ended.isoformat(),
            "result": self.result and self.result.to_dict(),
        }


@dataclass(frozen=True)
class JobEvent:
    """A change of a job's state, or an improvement.

    Attributes:
        sequence: The event's number within its job, from 1.
        state: The job's state after the event.
        objective: The objective of an improvement, or None.
        seconds: The solving time until an improvement, or None.
    """

    sequence: int
    state: State
    objective: float | None
    seconds: float | None


JobProgress = Callable[[JobEvent], object]


def decode_state(message: jobs_pb2.Job | jobs_pb2.JobEvent) -> Any:
    return jobs_pb2.JobState.Name(message.state).removeprefix("JOB_STATE_").lower()


def decode_objective(message: jobs_pb2.Job | jobs_pb2.JobEvent, integral: bool) -> float | None:
    if not message.HasField("objective"):
        return None
    return int(message.objective) if integral else message.objective


def decode_job(job: jobs_pb2.Job) -> Job:
    copied_fields = ("id", "name", "kind", "size", "attempts", "error", "request_id")
    return Job(
        **{name: getattr(job, name) for name in copied_fields},
        source_digests=tuple(job.source_digests),
        state=decode_state(job),
        objective=decode_objective(job, job.integral),
        created=job.create_time.ToDatetime(UTC),
        ended=job.end_time.ToDatetime(UTC) if job.HasField("end_time") else None,
    )


def decode_job_response(response: jobs_pb2.GetJobResponse) -> Job:
    job = decode_job(response.job)
    if not response.HasField("submission"):
        return job
    problem = decode_submitted_problem(response.submission)
    result = ResultDecoder(problem).decode_result(response.result, response.result.trace)
    return replace(job, problem=problem, result=result, objective=result.objective)


def decode_event(response: jobs_pb2.WatchJobResponse) -> JobEvent:
    event = response.event
    seconds = decode_duration(event.seconds) if event.HasField("seconds") else None
    return JobEvent(
        sequence=event.sequence,
        state=decode_state(event),
        objective=decode_objective(event, response.integral),
        seconds=seconds,
    )


def validate_text(text: str, parameter: str) -> str:
    if not (isinstance(text, str) and text.isprintable()):
        raise InputError(f"must be printable text, not {quote_value(text)}", parameter)
    return text


def build_submit_request(
    problem: Problem, request_id: str, source_files: Iterable[FilePath], options: OptionValues
) -> jobs_pb2.SubmitJobRequest:
    check_problem(problem)
    request = jobs_pb2.SubmitJobRequest(
        options=encode_option_values(options, problem),
        request_id=validate_text(request_id, "request_id"),
    )
    for path in source_files:
        request.source_digests.extend(compute_source_digests(path))
    encode_problem(problem, request.problem)
    encode_naming(problem, request.naming)
    request.problem.name = problem.name.encode(errors="replace").decode()
    return request


def build_list_request(state: State | None, page_size: int) -> jobs_pb2.ListJobsRequest:
    if state is not None:
        check_choice("state", state, get_args(State))
    return jobs_pb2.ListJobsRequest(state=encode_enum("job_state", state), page_size=page_size)


def get_final_result(job: Job) -> Result:
    if job.state == "failed":
        raise JobError(f"job {job.id} failed: {job.error}")
    if job.result is None:
        raise JobError(f"job {job.id} was cancelled before it had a result")
    return job.result
