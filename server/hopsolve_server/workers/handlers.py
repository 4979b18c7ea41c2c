"""What a worker does with each kind of request."""

import hashlib
import logging
import math
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, replace

from google.protobuf.message import Message

from hopsolve.cluster.executors import ClusterError, ClusterUnavailableError, open_cluster
from hopsolve.common.errors import InputError
from hopsolve.common.interruption import interrupt_when
from hopsolve.common.validation import check_number
from hopsolve.core.options import MAX_SECONDS, Options
from hopsolve.core.result import Progress, Result
from hopsolve.memory import Cancelled
from hopsolve.problems.base import Problem
from hopsolve.solver import solve_with_options, validate_and_resolve_options
from hopsolve.v1 import jobs_pb2, recall_pb2, result_pb2, solver_pb2
from hopsolve.v1.codec.fields import decode_duration, prefix_error_parameter
from hopsolve.v1.codec.jobs import mark_as_validated
from hopsolve.v1.codec.options import decode_options
from hopsolve.v1.codec.problems import decode_problem
from hopsolve.v1.codec.results import ResultDecoder, encode_result, encode_result_fields
from hopsolve_server.config import Limits
from hopsolve_server.errors import parse_request
from hopsolve_server.telemetry import log_event
from hopsolve_server.workers import resume
from hopsolve_server.workers.admission import (
    check_recall,
    check_solve,
)
from hopsolve_server.workers.batch import BatchRunner
from hopsolve_server.workers.cancellation import Cancellation
from hopsolve_server.workers.checkpoints import Checkpointer
from hopsolve_server.workers.devices import reserve_gpu, select_device
from hopsolve_server.workers.improvements import repeat_in_background, report_improvements
from hopsolve_server.workers.protocol import FrameKind
from hopsolve_server.workers.recall import execute_recall
from hopsolve_server.workers.request_classification import are_short_solves, is_short_request

CLUSTER_RETRY_SECONDS = 2.0
MIN_INTERRUPTED_BYTES = 2**22  # a smaller request decodes within some tens of milliseconds
MAX_NAME_LENGTH = 200
MAX_DIGEST_COUNT = 32
MAX_DIGEST_LENGTH = 64

SolveRequest = solver_pb2.SolveRequest | solver_pb2.StreamSolveRequest | jobs_pb2.SubmitJobRequest


@dataclass(frozen=True, kw_only=True)
class Task:
    kind: FrameKind
    payload: bytes
    checkpoint: bytes = b""  # the Result that a job resumes from
    limits: Limits
    cancel: Cancellation
    send_progress: Callable[[Message], None]


def decode_and_check_request(request: SolveRequest, task: Task) -> tuple[Problem, Options]:
    """Every solve and job passes here, and is checked against the server's limits."""
    options = decode_options(request.options)
    check_solve(request.problem, options, len(task.payload), task.limits)
    is_large = len(task.payload) >= MIN_INTERRUPTED_BYTES
    with interrupt_when(task.cancel.is_set) if is_large else nullcontext():
        problem = decode_problem(request.problem)
    return problem, replace(options, device=select_device(problem, options, task.limits))


def run_solve(
    problem: Problem,
    options: Options,
    task: Task,
    progress: Progress | None = None,
    *,
    after_chunk: Callable[[Callable[[], Result]], object] | None = None,
    used_seconds: float = 0,
    is_short: bool | None = None,
) -> Result:
    """`is_short` replaces the classification of the request, for one problem of a batch."""
    cluster = None
    needs_gpu = options.device == "cuda"
    if task.limits.cluster and is_short is None:
        is_short = is_short_request(task.kind, task.payload)
    if task.limits.cluster and (needs_gpu or not is_short):
        cluster = open_cluster(task.limits.cluster)
        # A cluster task cannot be pre-empted, so each solve takes only its fraction.
        cluster.concurrent_solves = task.limits.concurrent_solves
    has_baselines = options.compare or bool(options.baselines)
    with (
        reserve_gpu(task.limits, task.cancel) if needs_gpu and not cluster else nullcontext(),
        prefix_error_parameter("options"),
    ):
        task.cancel.start_enforcing(used_seconds=used_seconds, has_baselines=has_baselines)
        return solve_with_options(
            problem, options, progress, task.cancel, cluster, after_chunk=after_chunk
        )


def handle_solve(task: Task) -> Message:
    problem, options = decode_and_check_request(
        parse_request(solver_pb2.SolveRequest, task.payload), task
    )
    result = task.cancel.report_exceeded_limit(run_solve(problem, options, task))
    return solver_pb2.SolveResponse(result=encode_result_fields(result, problem))


def handle_solve_batch(task: Task) -> Message:
    def solve(problem: Problem, options: Options, used_seconds: float) -> Result:
        return run_solve(problem, options, task, used_seconds=used_seconds, is_short=is_short)

    request = parse_request(solver_pb2.SolveBatchRequest, task.payload)
    is_short = are_short_solves(request.options, 1)
    return BatchRunner(request, len(task.payload), task.limits, task.cancel).solve_problems(solve)


def handle_stream_solve(task: Task) -> Message:
    def send_improvement(result: Result) -> None:
        improvement = encode_result(result, problem)
        task.send_progress(solver_pb2.StreamSolveResponse(improvement=improvement))

    request = parse_request(solver_pb2.StreamSolveRequest, task.payload)
    interval = decode_duration(request.interval)
    check_number("interval", interval, minimum=0, maximum=MAX_SECONDS)
    problem, options = decode_and_check_request(request, task)
    del request  # it may be gigabytes
    with report_improvements(interval, send_improvement) as progress:
        result = task.cancel.report_exceeded_limit(run_solve(problem, options, task, progress))
    return solver_pb2.StreamSolveResponse(result=encode_result_fields(result, problem))


def handle_check_job(task: Task) -> Message:
    """Return the job that a submission would create, with the request's digest as its id."""
    request = parse_request(jobs_pb2.SubmitJobRequest, task.payload)
    if len(request.request_id) > MAX_NAME_LENGTH:
        raise InputError(f"must be at most {MAX_NAME_LENGTH} characters long", "request_id")
    digests = list(request.source_digests)
    if len(digests) > MAX_DIGEST_COUNT or any(len(text) > MAX_DIGEST_LENGTH for text in digests):
        reason = f"must be at most {MAX_DIGEST_COUNT}, of at most {MAX_DIGEST_LENGTH} characters"
        raise InputError(reason, "source_digests")
    problem, options = decode_and_check_request(request, task)
    with prefix_error_parameter("options"):
        validate_and_resolve_options(problem, options)
    # A retry from another directory, or from a client without `missing`, is the same request.
    request.ClearField("source_digests")
    if request.problem.tsp.missing == math.inf:
        request.problem.tsp.ClearField("missing")
    content = request.SerializeToString(deterministic=True) if request.request_id else b""
    return jobs_pb2.Job(
        id=hashlib.sha256(content).hexdigest(),
        name=request.problem.name[:MAX_NAME_LENGTH],
        kind=problem.kind,
        size=problem.size,
        integral=problem.is_integral,
        request_id=request.request_id,
        source_digests=digests,
    )


def handle_run_job(task: Task) -> Message:
    """Run attempts until one ends. Only an unavailable cluster causes more than one."""
    request = parse_request(jobs_pb2.SubmitJobRequest, task.payload)
    mark_as_validated(request.problem)
    problem, options = decode_and_check_request(request, task)
    del request  # it may be gigabytes
    checkpoint = None
    if task.checkpoint:
        message = result_pb2.Result.FromString(task.checkpoint)
        checkpoint = ResultDecoder(problem).decode_result(message, message.trace)
        checkpoint = resume.discard_unsampled_restarts(options, checkpoint)
    while True:
        try:
            return encode_result(run_attempt(problem, options, checkpoint, task), problem)
        except ClusterError as error:
            if error.result:
                partial_result = replace(error.result, stopped_by=None)
                checkpoint = resume.merge_results(options, checkpoint, partial_result)
                task.send_progress(encode_result(checkpoint, problem))
            if not isinstance(error, ClusterUnavailableError):
                raise
            log_event("cluster unavailable", logging.WARNING, error=str(error))
            if task.cancel.wait(CLUSTER_RETRY_SECONDS):
                raise


def run_attempt(problem: Problem, options: Options, earlier: Result | None, task: Task) -> Result:
    """Resume from `earlier`, sending checkpoints. Returns the Result of all attempts."""

    def send_checkpoint(result: Result) -> None:
        task.send_progress(encode_result(resume.merge_results(options, earlier, result), problem))

    checkpointer = Checkpointer(send_checkpoint, has_samples=bool(options.samples))
    with repeat_in_background(checkpointer.send_latest, checkpointer.get_send_interval):
        result = run_solve(
            problem,
            resume.get_remaining_options(options, earlier),
            task,
            checkpointer.record_improvement,
            after_chunk=checkpointer.record_chunk,
            used_seconds=earlier.seconds if earlier else 0,
        )
    return task.cancel.report_exceeded_limit(resume.merge_results(options, earlier, result))


def handle_recall(task: Task) -> Message:
    request = parse_request(recall_pb2.RecallRequest, task.payload)
    check_recall(request, len(task.payload), task.limits)
    task.cancel.start_enforcing()
    try:
        return execute_recall(request, task.cancel)
    except Cancelled:
        if task.cancel.is_overdue():
            limit = f"{task.limits.max_seconds:g} s that this server allows (its --max-seconds)"
            raise InputError(f"recall takes more than the {limit}", "probes") from None
        raise


HANDLERS: dict[FrameKind, Callable[[Task], Message]] = {
    FrameKind.SOLVE: handle_solve,
    FrameKind.STREAM_SOLVE: handle_stream_solve,
    FrameKind.SOLVE_BATCH: handle_solve_batch,
    FrameKind.CHECK_JOB: handle_check_job,
    FrameKind.RUN_JOB: handle_run_job,
    FrameKind.RECALL: handle_recall,
}
