"""Run the stored jobs in order, and save their checkpoints."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

from hopsolve.v1.jobs_pb2 import Job, JobState
from hopsolve_server import telemetry
from hopsolve_server.config import Settings
from hopsolve_server.errors import StorageError, describe_error
from hopsolve_server.jobs import store
from hopsolve_server.jobs.database import Database
from hopsolve_server.workers.pool import WorkerPool, WorkerRequest
from hopsolve_server.workers.process import StopSignal, Worker, request_stop
from hopsolve_server.workers.protocol import Frame, FrameKind

SAVE_INTERVAL_SECONDS = 0.25  # between checks for a new checkpoint
HEARTBEAT_SECONDS = 1.0  # between updates of the solving time
STORAGE_RETRY_SECONDS = 1.0
MAX_CONSECUTIVE_CRASHES = 10


class AttemptOutcome(NamedTuple):
    state: JobState.ValueType
    result: bytes = b""
    error: str = ""


@contextmanager
def log_errors(event: str) -> Iterator[None]:
    """Log an exception and continue, so that one job cannot stop the others."""
    try:
        yield
    except Exception:
        telemetry.logger.exception(event)


class JobScheduler:
    """Identifies jobs by their serial. Its clock is the event loop's."""

    def __init__(self, settings: Settings, database: Database, pool: WorkerPool) -> None:
        self.settings = settings
        self.database = database
        self.pool = pool
        self.queue = asyncio.Queue[int]()
        self.stop_signals: dict[int, StopSignal] = {}  # of all unfinished jobs
        self.running: dict[int, asyncio.Task[None]] = {}
        self.cancelled: set[int] = set()
        self.change_events = WeakValueDictionary[int, asyncio.Event]()
        self.is_draining = False
        telemetry.UNFINISHED_JOBS.set_function(lambda: len(self.stop_signals))

    async def recover_jobs(self) -> None:
        """Queue the jobs that the previous server left unfinished."""
        for serial in await self.database.run(store.list_unfinished_serials):
            self.enqueue_job(serial)
            with log_errors("job not requeued"):  # if the error persists, its attempt fails it
                await self.database.run(store.requeue_if_running, serial)

    def enqueue_job(self, serial: int) -> None:
        if serial not in self.stop_signals:
            self.stop_signals[serial] = StopSignal()
            self.queue.put_nowait(serial)

    def get_change_event(self, serial: int) -> asyncio.Event:
        """Return an event that is set at the job's next change."""
        return self.change_events.setdefault(serial, asyncio.Event())

    async def update_job(
        self, serial: int, state: JobState.ValueType, result: bytes = b"", **details: Any
    ) -> None:
        job = await self.database.run(store.update_job, serial, state, result, **details)
        self.publish_change(serial, job)

    def publish_change(self, serial: int, job: Job | None) -> None:
        """Wake the job's watchers, and forget it if it has ended. None: it had ended before."""
        self.change_events.pop(serial, asyncio.Event()).set()
        if job is not None and job.state in store.UNFINISHED_STATES:
            return
        self.stop_signals.pop(serial, None)
        self.cancelled.discard(serial)
        if job is not None:
            state = JobState.Name(job.state).removeprefix("JOB_STATE_").lower()
            telemetry.ENDED_JOBS.labels(state).inc()
            telemetry.log_event("job ended", job=job.id, state=state, error=job.error)

    async def cancel_job(self, serial: int) -> None:
        """Return once the job has ended."""
        if serial in self.running and serial in self.stop_signals:
            self.cancelled.add(serial)
            request_stop(self.stop_signals[serial])
            await asyncio.wait([self.running[serial]])
        await self.update_job(serial, store.CANCELLED)

    async def dispatch_jobs(self) -> None:
        """Let only `--workers` jobs compete for workers, so that calls never wait behind all."""
        job_slots = asyncio.Semaphore(self.settings.workers)

        async def run_in_slot(serial: int, stop: StopSignal) -> None:
            try:
                await self.run_job(serial, stop)
            except Exception as error:
                telemetry.logger.exception("job failed")
                await self.fail_job(serial, describe_error(error))
            finally:
                del self.running[serial]
                job_slots.release()

        while True:
            serial = await self.queue.get()
            await job_slots.acquire()
            if self.is_draining:
                return
            stop = self.stop_signals.get(serial, StopSignal())
            self.running[serial] = asyncio.create_task(run_in_slot(serial, stop))

    async def fail_job(self, serial: int, error: str) -> None:
        """Record a failure. Each transaction needs less of the store than the one before."""
        for transaction in (store.fail_job, store.fail_job_without_event, store.fail_job_in_memory):
            with log_errors("job failure not saved"):
                self.publish_change(serial, await self.database.run(transaction, serial, error))
                return

    async def run_job(self, serial: int, stop: StopSignal) -> None:
        """On a full disk, the job waits to start, or keeps its result in memory."""
        outcome: AttemptOutcome | None = None
        while True:
            try:
                if outcome is None:
                    outcome = await self.run_attempt(serial, stop)
                if serial in self.cancelled:
                    outcome = AttemptOutcome(store.CANCELLED, outcome.result)
                await self.update_job(serial, outcome.state, outcome.result, error=outcome.error)
                return
            except StorageError:
                if self.is_draining:
                    return
                await asyncio.sleep(STORAGE_RETRY_SECONDS)

    async def run_attempt(self, serial: int, stop: StopSignal) -> AttemptOutcome:
        async with self.pool.acquire_worker(WorkerRequest("admitted"), stop) as worker:
            start = await self.database.run(store.read_resume_point, serial) if worker else None
            if worker is None or start is None:  # stopped or cancelled while it waited
                return AttemptOutcome(store.QUEUED)
            if start.crash_count >= MAX_CONSECUTIVE_CRASHES:
                error = f"the server died {start.crash_count} times in a row while it ran"
                return AttemptOutcome(store.FAILED, error=error)
            await self.update_job(serial, store.RUNNING, is_new_attempt=True)
            return await self.solve_with_checkpoints(serial, start, worker, stop)

    async def solve_with_checkpoints(
        self, serial: int, start: store.ResumePoint, worker: Worker, stop: StopSignal
    ) -> AttemptOutcome:
        latest = saved = b""

        def set_latest(checkpoint: bytes) -> None:
            nonlocal latest
            latest = checkpoint

        clock = asyncio.get_running_loop().time
        start_time = save_time = clock()
        request = [
            Frame(FrameKind.CHECKPOINT, start.checkpoint),
            Frame(FrameKind.RUN_JOB, start.submission),
        ]
        solving = asyncio.create_task(worker.run_request(request, set_latest, stop))
        try:
            while not (await asyncio.wait([solving], timeout=SAVE_INTERVAL_SECONDS))[0]:
                now = clock()
                checkpoint = latest
                if checkpoint is saved and now - save_time <= HEARTBEAT_SECONDS:
                    continue
                with suppress(StorageError):
                    await self.update_job(
                        serial,
                        store.RUNNING,
                        b"" if checkpoint is saved else checkpoint,
                        solve_seconds=start.solve_seconds + now - start_time,
                    )
                    saved = checkpoint
                    save_time = now
        except Exception:
            request_stop(stop)  # the worker must be idle before it returns to the pool
            await asyncio.wait([solving])
            raise
        kind, payload = solving.result()
        if stop.done():
            return AttemptOutcome(store.QUEUED, payload if kind == FrameKind.RESPONSE else latest)
        if kind == FrameKind.RESPONSE:
            return AttemptOutcome(store.SUCCEEDED, payload)
        return AttemptOutcome(store.FAILED, latest, payload.decode())

    async def expire_jobs(self) -> None:
        retention_seconds = self.settings.retention_days * 86_400
        while True:
            with log_errors("jobs not expired"):
                if count := await self.database.run(store.delete_expired_jobs, retention_seconds):
                    telemetry.log_event("jobs expired", count=count)
                await self.database.purge_deleted_data()  # also completes an interrupted purge
            await asyncio.sleep(min(max(retention_seconds / 10, 0.5), 600))

    async def drain_jobs(self) -> None:
        """Requeue the running jobs with their latest results, and disconnect the watchers."""
        self.is_draining = True
        for stop in self.stop_signals.values():
            request_stop(stop)
        await asyncio.gather(*self.running.values())
        for change in list(self.change_events.values()):
            change.set()
