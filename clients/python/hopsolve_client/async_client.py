"""The asyncio client."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Iterable
from contextlib import aclosing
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


class AsyncClient:
    """`Client` for asyncio, with the same arguments. Create it inside the running loop."""

    def __init__(
        self, address: str = DEFAULT_ADDRESS, **connection_options: Unpack[ConnectionOptions]
    ) -> None:
        self.address = address
        self._connection = Connection(address, **connection_options)
        self._channel = self._connection.open_channel(grpc.aio)
        self._stub = SolverServiceStub(self._channel)

    async def solve(
        self,
        problem: Problem,
        *,
        progress: Progress | None = None,
        timeout: float | None = None,
        **options: Unpack[OptionValues],
    ) -> Result:
        """See `Client.solve`. Cancelling the task stops the server's work."""
        call = SolveCall(problem, options, progress)
        retry = RetryState(self._connection, timeout)
        async with aclosing(
            self._call_stream(self._stub.StreamSolve, call.request, retry)
        ) as events:
            async for event in events:
                call.handle_event(event)
        return call.get_result()

    async def solve_batch(
        self,
        problems: Iterable[Problem],
        *,
        timeout: float | None = None,
        **options: Unpack[OptionValues],
    ) -> list[Result]:
        """See `Client.solve_batch`. Cancelling the task stops the server's work."""
        call = BatchCall(problems, options)
        retry = RetryState(self._connection, timeout)
        return call.decode_results(
            await self._call_unary(self._stub.SolveBatch, call.request, retry)
        )

    async def submit_job(
        self,
        problem: Problem,
        *,
        request_id: str = "",
        source_files: Iterable[FilePath] = (),
        timeout: float | None = None,
        **options: Unpack[OptionValues],
    ) -> Job:
        """See `Client.submit_job`."""
        request = jobs.build_submit_request(problem, request_id, source_files, options)
        retry = RetryState(self._connection, timeout)
        response = await self._call_unary(self._stub.SubmitJob, request, retry)
        return jobs.decode_job(response.job)

    async def get_job(self, id: str, *, with_result: bool = True) -> Job:
        """See `Client.get_job`."""
        request = GetJobRequest(id=validate_text(id, "id"), include_submission=with_result)
        return jobs.decode_job_response(await self._call_unary(self._stub.GetJob, request))

    async def list_jobs(
        self, state: State | None = None, *, page_size: int = 0
    ) -> AsyncIterator[Job]:
        """See `Client.list_jobs`."""
        request = jobs.build_list_request(state, page_size)
        while True:
            page = await self._call_unary(self._stub.ListJobs, request)
            for job in page.jobs:
                yield jobs.decode_job(job)
            if not page.next_page_token:
                return
            request.page_token = page.next_page_token

    async def watch_job(
        self, id: str, *, after: int = 0, timeout: float | None = None
    ) -> AsyncGenerator[JobEvent]:
        """See `Client.watch_job`."""
        retry = RetryState(self._connection, timeout, reconnect=True)
        request = WatchJobRequest(id=validate_text(id, "id"), after=after)
        async with aclosing(self._call_stream(self._stub.WatchJob, request, retry)) as responses:
            async for response in responses:
                request.after = response.event.sequence
                yield jobs.decode_event(response)

    async def wait_job(
        self, id: str, *, progress: JobProgress | None = None, timeout: float | None = None
    ) -> Result:
        """See `Client.wait_job`."""
        retry = RetryState(self._connection, timeout, reconnect=True)
        async for event in self.watch_job(id, timeout=timeout):
            if progress:
                progress(event)
        request = GetJobRequest(id=id, include_submission=True)
        response = await self._call_unary(self._stub.GetJob, request, retry)
        return jobs.get_final_result(jobs.decode_job_response(response))

    async def cancel_job(self, id: str) -> Job:
        """See `Client.cancel_job`."""
        await self._call_unary(self._stub.CancelJob, CancelJobRequest(id=validate_text(id, "id")))
        return await self.get_job(id)

    async def delete_job(self, id: str) -> None:
        """See `Client.delete_job`."""
        await self._call_unary(self._stub.DeleteJob, DeleteJobRequest(id=validate_text(id, "id")))

    async def recall(
        self,
        patterns: ArrayLike,
        probes: ArrayLike,
        rule: str = "hebbian",
        *,
        timeout: float | None = None,
        **options: Unpack[RemoteOptions],
    ) -> Recall:
        """See `Client.recall`."""
        request = encode_recall(patterns, probes, rule, **options)
        retry = RetryState(self._connection, timeout)
        response = await self._call_unary(self._stub.Recall, request, retry)
        return decode_recall(response, patterns, probes)

    async def _call_unary(
        self, method: Any, request: object, retry: RetryState | None = None
    ) -> Any:
        retry = retry or RetryState(self._connection)
        while True:
            try:
                return await method(request, **retry.start_attempt())
            except grpc.RpcError as error:
                await asyncio.sleep(retry.get_retry_delay_or_raise(error))

    async def _call_stream(
        self, method: Any, request: object, retry: RetryState
    ) -> AsyncGenerator[Any]:
        while True:
            responses = method(request, **retry.start_attempt())
            try:
                async for response in responses:
                    retry.record_response()
                    yield response
                return
            except grpc.RpcError as error:
                await asyncio.sleep(retry.get_retry_delay_or_raise(error))
            finally:
                responses.cancel()

    async def close(self) -> None:
        """See `Client.close`."""
        self._connection.is_closed = True
        await self._channel.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()
