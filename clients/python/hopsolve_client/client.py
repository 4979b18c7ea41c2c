"""The blocking client."""

import time
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from typing import Any, Self, Unpack

import grpc
from numpy.typing import ArrayLike

from hopsolve.common.atomic_io import FilePath
from hopsolve.core.options import OptionValues
from hopsolve.core.result import Progress, Result
from hopsolve.memory.outcomes import Recall
from hopsolve.memory.schedules import RemoteOptions
from hopsolve.problems.base import Problem
from hopsolve.v1.codec.recall import decode_recall, encode_recall
from hopsolve.v1.jobs_pb2 import CancelJobRequest, DeleteJobRequest, GetJobRequest, WatchJobRequest
from hopsolve.v1.solver_pb2_grpc import SolverServiceStub
from hopsolve_client import jobs
from hopsolve_client.batch_call import BatchCall
from hopsolve_client.connection import DEFAULT_ADDRESS, Connection, ConnectionOptions
from hopsolve_client.jobs import Job, JobEvent, JobProgress, State, validate_text
from hopsolve_client.retry import RetryState
from hopsolve_client.solve_call import SolveCall


class Client:
    """A thread-safe connection to a `hopsolve-server`.

    Every method raises `InputError` for an invalid request, and `ServerError` for other failures.

    Args:
        address: The server's HOST:PORT.
        token: The bearer token; by default HOPSOLVE_TOKEN.
        ca_file: PEM certificates to trust; by default HOPSOLVE_CA_FILE, or the public authorities.
        tls: Whether to use TLS; by default HOPSOLVE_TLS, or else on if there is a `ca_file`, or a
            token for a host that is not loopback.
        retry_seconds: How long to retry a busy server, or a restarting one while waiting for a job.
    """

    def __init__(
        self, address: str = DEFAULT_ADDRESS, **connection_options: Unpack[ConnectionOptions]
    ) -> None:
        self.address = address
        self._connection = Connection(address, **connection_options)
        self._channel = self._connection.open_channel(grpc)
        self._stub = SolverServiceStub(self._channel)

    def solve(
        self,
        problem: Problem,
        *,
        progress: Progress | None = None,
        timeout: float | None = None,
        **options: Unpack[OptionValues],
    ) -> Result:
        """Solve on the server. Ctrl-C returns the latest improvement.

        Args:
            problem: The problem.
            progress: Called with the Result so far at each improvement.
            timeout: The gRPC deadline in seconds. It stops the solve and returns no solution.
            **options: The options of `hopsolve.solve`.

        Returns:
            The Result, as `hopsolve.solve` returns it.
        """
        call = SolveCall(problem, options, progress)
        retry = RetryState(self._connection, timeout)
        try:
            with closing(self._call_stream(self._stub.StreamSolve, call.request, retry)) as events:
                for event in events:
                    call.handle_event(event)
        except KeyboardInterrupt:
            if call.latest is None:
                raise
            return call.get_cancelled_result()
        return call.get_result()

    def solve_batch(
        self,
        problems: Iterable[Problem],
        *,
        timeout: float | None = None,
        **options: Unpack[OptionValues],
    ) -> list[Result]:
        """Solve several problems on the server, in one call.

        Args:
            problems: Of any kinds and sizes.
            timeout: The gRPC deadline of the whole batch, in seconds.
            **options: The options of `hopsolve.solve`, which apply to each problem.

        Returns:
            One Result per problem, in order, as `hopsolve.solve_batch` returns them.
        """
        call = BatchCall(problems, options)
        retry = RetryState(self._connection, timeout)
        return call.decode_results(self._call_unary(self._stub.SolveBatch, call.request, retry))

    def submit_job(
        self,
        problem: Problem,
        *,
        request_id: str = "",
        source_files: Iterable[FilePath] = (),
        timeout: float | None = None,
        **options: Unpack[OptionValues],
    ) -> Job:
        """Queue a solve as a job.

        Args:
            problem: The problem.
            request_id: An idempotency key: the same request with the same key returns the same job.
            source_files: The input files, which `hopsolve jobs wait` then does not overwrite.
            timeout: The deadline of the submission, in seconds.
            **options: The options of `hopsolve.solve`.

        Returns:
            The job, once it is on the server's disk.
        """
        request = jobs.build_submit_request(problem, request_id, source_files, options)
        retry = RetryState(self._connection, timeout)
        response = self._call_unary(self._stub.SubmitJob, request, retry)
        return jobs.decode_job(response.job)

    def get_job(self, id: str, *, with_result: bool = True) -> Job:
        """Fetch a job.

        Args:
            id: The job's id.
            with_result: Also fetch the latest Result, and the problem that gives it its labels.

        Returns:
            The job.
        """
        request = GetJobRequest(id=validate_text(id, "id"), include_submission=with_result)
        return jobs.decode_job_response(self._call_unary(self._stub.GetJob, request))

    def list_jobs(self, state: State | None = None, *, page_size: int = 0) -> Iterator[Job]:
        """List the caller's jobs, fetching pages on demand.

        Args:
            state: List only the jobs in this state.
            page_size: The jobs per request; 0 for the server's default.

        Yields:
            Each job without its result, the newest first.
        """
        request = jobs.build_list_request(state, page_size)
        while True:
            page = self._call_unary(self._stub.ListJobs, request)
            yield from map(jobs.decode_job, page.jobs)
            if not page.next_page_token:
                return
            request.page_token = page.next_page_token

    def watch_job(
        self, id: str, *, after: int = 0, timeout: float | None = None
    ) -> Generator[JobEvent]:
        """Follow a job until it ends. An unreachable server is retried for `retry_seconds`.

        Args:
            id: The job's id.
            after: The sequence number of the last event already seen.
            timeout: The maximum seconds to watch.

        Yields:
            Each later event, in order.
        """
        retry = RetryState(self._connection, timeout, reconnect=True)
        request = WatchJobRequest(id=validate_text(id, "id"), after=after)
        with closing(self._call_stream(self._stub.WatchJob, request, retry)) as responses:
            for response in responses:
                request.after = response.event.sequence
                yield jobs.decode_event(response)

    def wait_job(
        self, id: str, *, progress: JobProgress | None = None, timeout: float | None = None
    ) -> Result:
        """Wait until a job ends. An unreachable server is retried for `retry_seconds`.

        Args:
            id: The job's id.
            progress: Called with each event.
            timeout: The maximum seconds to wait. A timeout or Ctrl-C leaves the job running.

        Returns:
            The final Result.

        Raises:
            JobError: The job failed, or was cancelled before it had a result.
        """
        retry = RetryState(self._connection, timeout, reconnect=True)
        for event in self.watch_job(id, timeout=timeout):
            if progress:
                progress(event)
        request = GetJobRequest(id=id, include_submission=True)
        response = self._call_unary(self._stub.GetJob, request, retry)
        return jobs.get_final_result(jobs.decode_job_response(response))

    def cancel_job(self, id: str) -> Job:
        """Stop a job. One that has ended is unchanged.

        Args:
            id: The job's id.

        Returns:
            The job, with its best result.
        """
        self._call_unary(self._stub.CancelJob, CancelJobRequest(id=validate_text(id, "id")))
        return self.get_job(id)

    def delete_job(self, id: str) -> None:
        """Erase a job that has ended from the server's disk.

        Args:
            id: The job's id.
        """
        self._call_unary(self._stub.DeleteJob, DeleteJobRequest(id=validate_text(id, "id")))

    def recall(
        self,
        patterns: ArrayLike,
        probes: ArrayLike,
        rule: str = "hebbian",
        *,
        timeout: float | None = None,
        **options: Unpack[RemoteOptions],
    ) -> Recall:
        """Run `hopsolve.memory.recall` on the server, which keeps no patterns.

        Args:
            patterns: The patterns to store.
            probes: The initial states.
            rule: The learning rule.
            timeout: The gRPC deadline in seconds.
            **options: The options of `hopsolve.memory.recall`.

        Returns:
            The final state of each probe.
        """
        request = encode_recall(patterns, probes, rule, **options)
        retry = RetryState(self._connection, timeout)
        return decode_recall(
            self._call_unary(self._stub.Recall, request, retry),
            patterns,
            probes,
        )

    def _call_unary(self, method: Any, request: object, retry: RetryState | None = None) -> Any:
        retry = retry or RetryState(self._connection)
        while True:
            try:
                return method(request, **retry.start_attempt())
            except grpc.RpcError as error:
                time.sleep(retry.get_retry_delay_or_raise(error))

    def _call_stream(self, method: Any, request: object, retry: RetryState) -> Generator[Any]:
        while True:
            responses = method(request, **retry.start_attempt())
            try:
                for response in responses:
                    retry.record_response()
                    yield response
                return
            except grpc.RpcError as error:
                time.sleep(retry.get_retry_delay_or_raise(error))
            finally:
                responses.cancel()

    def close(self) -> None:
        """Close the connection. Calls in progress fail."""
        self._connection.is_closed = True
        self._channel.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
