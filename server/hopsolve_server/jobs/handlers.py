"""The job RPCs. Each takes a request, and returns its serialised response."""

import asyncio
from collections.abc import AsyncGenerator

from google.protobuf.wrappers_pb2 import BytesValue
from grpc import StatusCode

from hopsolve.common.errors import InputError, quote_value
from hopsolve.v1 import jobs_pb2
from hopsolve_server.calls import CallRunner
from hopsolve_server.config import MIB
from hopsolve_server.errors import SHUTDOWN_MESSAGE, StatusError
from hopsolve_server.jobs import store
from hopsolve_server.jobs.ownership import OwnershipPolicy
from hopsolve_server.jobs.scheduler import JobScheduler
from hopsolve_server.middleware import Request
from hopsolve_server.workers.protocol import FrameKind

DEFAULT_PAGE_SIZE = 100
MAX_PAGE_SIZE = 1000
MAX_TOKEN_DIGITS = 18  # fits in SQLite's 64-bit integers


class JobHandlers:
    def __init__(
        self, scheduler: JobScheduler, calls: CallRunner, ownership: OwnershipPolicy
    ) -> None:
        self.scheduler = scheduler
        self.calls = calls
        self.ownership = ownership
        self.database = scheduler.database
        self.settings = scheduler.settings

    async def submit_job(self, request: Request) -> bytes:
        async def store_and_enqueue() -> jobs_pb2.Job:
            serial, job = await self.database.run(
                store.add_job,
                owner,
                jobs_pb2.Job.FromString(draft),
                request.payload,
                max_jobs=self.settings.max_jobs,
                free_bytes=self.database.get_free_bytes() - self.settings.min_free_mib * MIB,
            )
            if job.state == store.QUEUED:
                self.scheduler.enqueue_job(serial)
            return job

        owner = await self.ownership.get_owner(request)
        draft = await self.calls.run_unary(FrameKind.CHECK_JOB, request)
        # Shielded, so that a stored job is queued even if its client has disconnected.
        job = await asyncio.shield(store_and_enqueue())
        request.log_fields["job"] = job.id
        return jobs_pb2.SubmitJobResponse(job=job).SerializeToString()

    async def get_job(self, request: Request) -> bytes:
        message = request.parse_payload(jobs_pb2.GetJobRequest)
        owner = self.ownership.get_required_owner(request)
        response, submission = await self.database.run(
            store.read_job, owner, message.id, message.include_submission
        )
        # Both are field 1, so the submission is returned without being parsed.
        return BytesValue(value=submission).SerializeToString() + response.SerializeToString()

    async def list_jobs(self, request: Request) -> bytes:
        message = request.parse_payload(jobs_pb2.ListJobsRequest)
        token = message.page_token or "9" * MAX_TOKEN_DIGITS
        if not (token.isascii() and token.isdecimal() and len(token) <= MAX_TOKEN_DIGITS):
            raise InputError(f"{quote_value(token)} did not come from this server", "page_token")
        if message.state not in jobs_pb2.JobState.values():
            raise InputError(f"{message.state} is not a JobState", "state")
        page_size = min(message.page_size or DEFAULT_PAGE_SIZE, MAX_PAGE_SIZE)
        owner = await self.ownership.get_listing_owner(request)
        page = await self.database.run(store.list_jobs, owner, message.state, int(token), page_size)
        return page.SerializeToString()

    async def watch_job(self, request: Request) -> AsyncGenerator[bytes]:
        """Each watcher reads from the store at its own rate, so a slow one delays no other."""
        message = request.parse_payload(jobs_pb2.WatchJobRequest)
        owner = self.ownership.get_required_owner(request)
        serial, _ = await self.database.run(store.find_job, owner, message.id)
        after = message.after
        while True:
            change = self.scheduler.get_change_event(serial)
            job, events = await self.database.run(store.read_events, owner, message.id, after)
            for event in events:
                response = jobs_pb2.WatchJobResponse(event=event, integral=job.integral)
                yield response.SerializeToString()
                after = event.sequence
            if events:
                continue
            if job.state not in store.UNFINISHED_STATES:
                return
            if self.scheduler.is_draining:
                raise StatusError(StatusCode.UNAVAILABLE, SHUTDOWN_MESSAGE)
            await change.wait()

    async def cancel_job(self, request: Request) -> bytes:
        id = request.parse_payload(jobs_pb2.CancelJobRequest).id
        owner = self.ownership.get_required_owner(request)
        serial, _ = await self.database.run(store.find_job, owner, id)
        await asyncio.shield(self.scheduler.cancel_job(serial))
        _, job = await self.database.run(store.find_job, owner, id)
        return jobs_pb2.CancelJobResponse(job=job).SerializeToString()

    async def delete_job(self, request: Request) -> bytes:
        async def delete_and_purge() -> None:
            await self.database.run(store.delete_job, owner, id)
            await self.database.purge_deleted_data()

        id = request.parse_payload(jobs_pb2.DeleteJobRequest).id
        owner = self.ownership.get_required_owner(request)
        await asyncio.shield(delete_and_purge())
        return jobs_pb2.DeleteJobResponse().SerializeToString()
