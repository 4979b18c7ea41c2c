"""The scheduler with a real store, scripted workers and a manual clock."""

import asyncio
import sqlite3
from contextlib import asynccontextmanager, closing, suppress

import pytest

from hopsolve.v1.jobs_pb2 import Job
from hopsolve.v1.result_pb2 import Result
from hopsolve_server.errors import CorruptionError
from hopsolve_server.jobs import store
from hopsolve_server.jobs.database import Database
from hopsolve_server.jobs.scheduler import MAX_CONSECUTIVE_CRASHES, JobScheduler
from hopsolve_server.workers.protocol import Frame, FrameKind
from service_fakes import advance_clock, run_with_manual_clock, start_fake_pool

PAGE_BYTES = 4096
RESULT = Result(solution=[1], objective=7, trace=[{"objective": 7}]).SerializeToString()


class Harness:
    def __init__(self, scheduler, requests):
        self.scheduler = scheduler
        self.database = scheduler.database
        self.requests = requests

    async def run_until_idle(self, seconds=0.0):
        await advance_clock(seconds)
        for _ in range(10):  # each pass completes the transactions that were pending
            await self.database.run(id)
            await advance_clock()

    async def add_job(self, submission):
        serial, job = await self.database.run(
            store.add_job, "ada", Job(), submission, max_jobs=99, free_bytes=2**30
        )
        self.scheduler.enqueue_job(serial)
        await self.run_until_idle()
        return job.id

    async def get_job(self, job_id):
        return (await self.database.run(store.find_job, "ada", job_id)).job

    async def finish_request(self, index=-1):
        self.requests[index].response.set_result(Frame(FrameKind.RESPONSE, RESULT))
        await self.run_until_idle()


@asynccontextmanager
async def start_scheduler(directory):
    """Leaving the block is a crash: nothing is drained."""
    pool, requests = await start_fake_pool()
    with closing(Database(directory)) as database:
        scheduler = JobScheduler(pool.settings, database, pool)
        await scheduler.recover_jobs()
        dispatching = asyncio.create_task(scheduler.dispatch_jobs())
        harness = Harness(scheduler, requests)
        await harness.run_until_idle()
        yield harness
        for task in [dispatching, *scheduler.running.values()]:
            task.cancel()


def test_jobs_run_in_order_and_a_cancelled_one_is_skipped(tmp_path):
    async def main():
        async with start_scheduler(tmp_path) as harness:
            ids = [await harness.add_job(payload) for payload in (b"a", b"b", b"c")]
            await harness.scheduler.cancel_job(2)
            await harness.finish_request()
            assert [request.payload for request in harness.requests] == [b"a", b"c"]
            states = [(await harness.get_job(id)).state for id in ids]
            assert states == [store.SUCCEEDED, store.CANCELLED, store.RUNNING]

    run_with_manual_clock(main())


def test_resumed_job_gets_its_checkpoint_and_its_used_time(tmp_path):
    async def main():
        async with start_scheduler(tmp_path) as harness:
            id = await harness.add_job(b"a")
            harness.requests[0].send_progress(RESULT)
            await harness.run_until_idle(0.3)
            assert (await harness.get_job(id)).objective == 7
            await harness.run_until_idle(99.7)
        async with start_scheduler(tmp_path) as harness:
            checkpoint = Result.FromString(harness.requests[0].frames[0].payload)
            assert checkpoint.solution == [1]
            assert checkpoint.seconds.seconds == 100
            assert (await harness.get_job(id)).attempts == 2

    run_with_manual_clock(main())


def test_job_fails_after_consecutive_crashes(tmp_path):
    async def main():
        async with start_scheduler(tmp_path) as harness:
            id = await harness.add_job(b"a")
        for _ in range(MAX_CONSECUTIVE_CRASHES):
            async with start_scheduler(tmp_path) as harness:
                job = await harness.get_job(id)
        assert job.state == store.FAILED
        assert job.attempts == MAX_CONSECUTIVE_CRASHES

    run_with_manual_clock(main())


def raise_in_worker(request):
    request.response.set_exception(KeyError("surprise"))


def send_invalid_checkpoint(request):
    request.send_progress(b"\xff\xff")


@pytest.mark.parametrize(
    ("cause_error", "reason"),
    [(raise_in_worker, "unexpected KeyError: 'surprise'"), (send_invalid_checkpoint, "parsing")],
)
def test_unexpected_error_fails_only_its_job(tmp_path, cause_error, reason):
    async def main():
        async with start_scheduler(tmp_path) as harness:
            failing_id = await harness.add_job(b"a")
            next_id = await harness.add_job(b"b")
            cause_error(harness.requests[0])
            await harness.run_until_idle(0.3)
            await harness.finish_request(1)
            failed = await harness.get_job(failing_id)
            assert failed.state == store.FAILED
            assert reason in failed.error
            assert (await harness.get_job(next_id)).state == store.SUCCEEDED

    run_with_manual_clock(main())


def test_job_whose_row_cannot_be_written_is_still_reported_as_failed(tmp_path):
    trigger = """
        CREATE TRIGGER reject_update BEFORE UPDATE ON jobs WHEN old.serial = 1
        BEGIN SELECT raise(ABORT, 'bad row'); END
    """

    async def main():
        async with start_scheduler(tmp_path) as harness:
            await harness.database.run(sqlite3.Connection.execute, trigger)
            failed = await harness.get_job(await harness.add_job(b"a"))
            await harness.add_job(b"b")
            assert failed.state == store.FAILED
            assert "bad row" in failed.error
            assert [request.payload for request in harness.requests] == [b"b"]

    run_with_manual_clock(main())


def test_result_waits_in_memory_while_the_disk_is_unwritable(tmp_path):
    async def main():
        async with start_scheduler(tmp_path) as harness:
            id = await harness.add_job(b"a")
            await harness.database.run(sqlite3.Connection.execute, "PRAGMA query_only = ON")
            await harness.finish_request()
            await harness.run_until_idle(5)
            assert (await harness.get_job(id)).state == store.RUNNING
            await harness.database.run(sqlite3.Connection.execute, "PRAGMA query_only = OFF")
            await harness.run_until_idle(1.5)
            assert (await harness.get_job(id)).state == store.SUCCEEDED
            assert len(harness.requests) == 1

    run_with_manual_clock(main())


def test_no_damaged_page_leaves_a_job_unfinished(tmp_path):
    """Each job ends, or reading it raises. Only damage to the schema may prevent a start."""

    async def create_store():
        async with start_scheduler(tmp_path) as harness:
            ids = [await harness.add_job(bytes([index]) * 6000) for index in range(3)]
            harness.requests[0].send_progress(RESULT)
            await harness.run_until_idle(0.3)
            return ids

    async def run_jobs(directory, ids):
        async with start_scheduler(directory) as harness:
            for _ in ids:
                await harness.run_until_idle(0.3)
                if harness.requests and not harness.requests[-1].response.done():
                    await harness.finish_request()
            for id in ids:
                with suppress(CorruptionError):
                    states.append((await harness.get_job(id)).state)

    ids = run_with_manual_clock(create_store())
    content = (tmp_path / "jobs.sqlite").read_bytes()
    states = []
    for start in range(PAGE_BYTES, len(content), PAGE_BYTES):  # the first page is the schema
        directory = tmp_path / str(start)
        directory.mkdir()
        damaged = content[:start] + b"\xff" * PAGE_BYTES + content[start + PAGE_BYTES :]
        (directory / "jobs.sqlite").write_bytes(damaged)
        run_with_manual_clock(run_jobs(directory, ids))
    assert set(states) == {store.SUCCEEDED, store.FAILED}
