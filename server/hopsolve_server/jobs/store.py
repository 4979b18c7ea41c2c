"""The transactions on jobs. `Database.run` runs each.

Clients identify a job by its random `id`, and the server by its `serial`, in submission order.
"""

import secrets
import time
import zlib
from sqlite3 import Connection, DatabaseError, Row
from typing import NamedTuple

from google.protobuf.message import DecodeError
from grpc import StatusCode

from hopsolve.common.errors import quote_value
from hopsolve.v1 import jobs_pb2, result_pb2
from hopsolve.v1.codec.fields import decode_duration, encode_duration
from hopsolve.v1.jobs_pb2 import Job, JobEvent, JobState
from hopsolve_server.errors import CorruptionError, StatusError, StorageError
from hopsolve_server.peers import LOCAL_USER_PREFIX, SERVER_USER

QUEUED = jobs_pb2.JOB_STATE_QUEUED
RUNNING = jobs_pb2.JOB_STATE_RUNNING
SUCCEEDED = jobs_pb2.JOB_STATE_SUCCEEDED
FAILED = jobs_pb2.JOB_STATE_FAILED
CANCELLED = jobs_pb2.JOB_STATE_CANCELLED
UNFINISHED_STATES = (QUEUED, RUNNING)

CHUNK_BYTES = 2**24
EVENT_BATCH_SIZE = 500
MAX_JOBS_RETRY_SECONDS = 5.0
READ_ERRORS = (DatabaseError, DecodeError, CorruptionError)
SELECT_JOBS = "SELECT * FROM jobs LEFT JOIN unsaved_failures USING (serial)"


class StoredJob(NamedTuple):
    serial: int
    job: Job


class ResumePoint(NamedTuple):
    crash_count: int
    solve_seconds: float
    checkpoint: bytes  # a Result, or empty
    submission: bytes


def decode_job(row: Row) -> Job:
    """Return a row of SELECT_JOBS as clients see it, even if its message is damaged."""
    try:
        job = Job.FromString(row["message"])
    except DecodeError as error:
        job = Job(id=row["id"], state=row["state"], error=str(CorruptionError(str(error))))
    if row["error"] is not None:
        job.state = FAILED
        job.error = row["error"]
    return job


def find_job(db: Connection, required_owner: str | None, id: str) -> StoredJob:
    """Without a `required_owner`, find any job that was submitted without a token."""
    if row := db.execute(f"{SELECT_JOBS} WHERE id = ?", (id,)).fetchone():
        is_tokenless = row["owner"] == SERVER_USER or row["owner"].startswith(LOCAL_USER_PREFIX)
        if row["owner"] == required_owner or (required_owner is None and is_tokenless):
            return StoredJob(row["serial"], decode_job(row))
    raise StatusError(StatusCode.NOT_FOUND, f"there is no job {quote_value(id)}")


def find_unfinished_row(db: Connection, serial: int) -> Row | None:
    query = f"{SELECT_JOBS} WHERE serial = ? AND end_time IS NULL AND error IS NULL"
    return db.execute(query, (serial,)).fetchone()


def verify_checksum(data: bytes, checksum: int | None, name: str) -> bytes:
    if checksum is not None and checksum != zlib.crc32(data):
        raise CorruptionError(f"the {name} does not match its checksum")
    return data


def read_submission(db: Connection, serial: int) -> bytes:
    query = "SELECT chunk, checksum FROM submissions WHERE job = ? ORDER BY offset"
    rows = db.execute(query, (serial,)).fetchall()
    if not rows:
        raise CorruptionError("the submission is missing")
    return b"".join(verify_checksum(chunk, checksum, "submission") for chunk, checksum in rows)


def read_result(db: Connection, serial: int) -> result_pb2.Result | None:
    row = db.execute("SELECT message, checksum FROM results WHERE job = ?", (serial,)).fetchone()
    if row is None:
        return None
    return result_pb2.Result.FromString(verify_checksum(row["message"], row["checksum"], "result"))


def append_events(db: Connection, serial: int, events: list[JobEvent]) -> None:
    [last] = db.execute("SELECT max(sequence) FROM events WHERE job = ?", (serial,)).fetchone()
    for sequence, event in enumerate(events, (last or 0) + 1):
        event.sequence = sequence
        db.execute(
            "INSERT INTO events VALUES (?, ?, ?)", (serial, sequence, event.SerializeToString())
        )


def add_job(
    db: Connection, owner: str, draft: Job, submission: bytes, *, max_jobs: int, free_bytes: int
) -> StoredJob:
    """Store a job, or return the one with its request id. `draft.id` is the request's digest."""
    digest = draft.id
    query = f"{SELECT_JOBS} WHERE owner = ? AND request_id = ?"
    if row := db.execute(query, (owner, draft.request_id)).fetchone():
        if row["digest"] != digest:
            message = (
                f"request_id: {quote_value(draft.request_id)} was used for a different request"
            )
            raise StatusError(StatusCode.ALREADY_EXISTS, message)
        return StoredJob(row["serial"], decode_job(row))
    if db.execute("SELECT count(*) FROM jobs WHERE end_time IS NULL").fetchone()[0] >= max_jobs:
        message = f"the server already has {max_jobs:,} unfinished jobs"
        raise StatusError(StatusCode.RESOURCE_EXHAUSTED, message, MAX_JOBS_RETRY_SECONDS)
    if 2 * len(submission) > free_bytes:  # it is written to the log, and then to the database
        raise StorageError("--min-free-mib reserves the remaining space for existing jobs")
    job = Job()
    job.CopyFrom(draft)
    job.id = secrets.token_hex(8)
    job.state = QUEUED
    job.create_time.GetCurrentTime()
    [serial] = db.execute(
        "INSERT INTO jobs (id, owner, request_id, digest, state, message) "
        "VALUES (?, ?, ?, ?, ?, ?) RETURNING serial",
        (job.id, owner, job.request_id or None, digest, QUEUED, job.SerializeToString()),
    ).fetchone()
    for offset in range(0, len(submission), CHUNK_BYTES):
        chunk = memoryview(submission)[offset : offset + CHUNK_BYTES]
        db.execute(
            "INSERT INTO submissions VALUES (?, ?, ?, ?)",
            (serial, offset, chunk, zlib.crc32(chunk)),
        )
    append_events(db, serial, [JobEvent(state=QUEUED)])
    return StoredJob(serial, job)


def write_result(
    db: Connection, serial: int, result: result_pb2.Result, state: JobState.ValueType
) -> None:
    if state == QUEUED:
        result.stopped_by = result_pb2.STOPPED_BY_UNSPECIFIED
    if state == CANCELLED and not result.stopped_by:
        result.stopped_by = result_pb2.STOPPED_BY_CANCELLED
    message = result.SerializeToString()
    db.execute("REPLACE INTO results VALUES (?, ?, ?)", (serial, message, zlib.crc32(message)))


def write_state(db: Connection, serial: int, job: Job) -> None:
    end_time = None
    if job.state not in UNFINISHED_STATES:
        end_time = time.time()
        job.end_time.GetCurrentTime()
    db.execute(
        "UPDATE jobs SET (state, end_time, message) = (?, ?, ?) WHERE serial = ?",
        (job.state, end_time, job.SerializeToString(), serial),
    )


def update_job(
    db: Connection,
    serial: int,
    state: JobState.ValueType,
    result: bytes = b"",
    *,
    solve_seconds: float = 0,
    error: str = "",
    is_new_attempt: bool = False,
) -> Job | None:
    """Store a job's state, latest result and solving time. Returns None if it had ended."""
    if (row := find_unfinished_row(db, serial)) is None:
        return None
    job = Job.FromString(row["message"])
    latest = result_pb2.Result.FromString(result) if result else None
    if latest is None and state == CANCELLED:
        latest = read_result(db, serial)
    events = []
    if latest is not None:
        events = [
            JobEvent(state=RUNNING, objective=point.objective, seconds=point.seconds)
            for point in latest.trace[row["trace_point_count"] :]
        ]
        solve_seconds = max(solve_seconds, decode_duration(latest.seconds))
        if latest.HasField("objective"):
            job.objective = latest.objective
        write_result(db, serial, latest, state)
    was_requeued = bool(result) and state == QUEUED
    crash_count = 0 if events or was_requeued else row["crash_count"] + is_new_attempt
    db.execute(
        "UPDATE jobs SET crash_count = ?, trace_point_count = trace_point_count + ?, "
        "solve_seconds = max(solve_seconds, ?) WHERE serial = ?",
        (crash_count, len(events), solve_seconds, serial),
    )
    if state != job.state:
        events.append(JobEvent(state=state))
    append_events(db, serial, events)
    job.state = state
    job.error = error
    job.attempts += is_new_attempt
    write_state(db, serial, job)
    return job


def fail_job(db: Connection, serial: int, error: str) -> Job | None:
    return update_job(db, serial, FAILED, error=error)


def fail_job_without_event(db: Connection, serial: int, error: str) -> Job | None:
    """Fail a job through its own row alone, for when its other rows are damaged."""
    if (row := find_unfinished_row(db, serial)) is None:
        return None
    job = decode_job(row)
    job.state = FAILED
    job.error = error
    write_state(db, serial, job)
    return job


def fail_job_in_memory(db: Connection, serial: int, error: str) -> Job:
    """Fail a job until the server stops, for when its row cannot be written."""
    db.execute("REPLACE INTO unsaved_failures VALUES (?, ?)", (serial, error))
    return Job(state=FAILED, error=error)


def read_resume_point(db: Connection, serial: int) -> ResumePoint | None:
    """Return what an attempt starts from, or None if the job has ended."""
    if (row := find_unfinished_row(db, serial)) is None:
        return None
    submission = read_submission(db, serial)
    if (checkpoint := read_result(db, serial)) is None:
        return ResumePoint(row["crash_count"], 0, b"", submission)
    seconds = row["solve_seconds"]
    checkpoint.seconds.CopyFrom(encode_duration(seconds))
    return ResumePoint(row["crash_count"], seconds, checkpoint.SerializeToString(), submission)


def list_unfinished_serials(db: Connection) -> list[int]:
    """The index and the table each hold the answer, so one of them may be damaged."""
    query = "SELECT serial FROM jobs {} WHERE end_time IS NULL ORDER BY serial"
    try:
        rows = db.execute(query.format("INDEXED BY jobs_by_end")).fetchall()
    except DatabaseError:
        rows = db.execute(query.format("NOT INDEXED")).fetchall()
    return [serial for [serial] in rows]


def requeue_if_running(db: Connection, serial: int) -> None:
    if (row := find_unfinished_row(db, serial)) and row["state"] == RUNNING:
        update_job(db, serial, QUEUED)


def read_job(
    db: Connection, required_owner: str | None, id: str, include_submission: bool
) -> tuple[jobs_pb2.GetJobResponse, bytes]:
    """Return the job with its result, and its submission if that is requested and needed."""
    serial, job = find_job(db, required_owner, id)
    try:
        result = read_result(db, serial)
        submission = read_submission(db, serial) if result and include_submission else b""
    except READ_ERRORS:
        if job.state != FAILED:
            raise
        return jobs_pb2.GetJobResponse(job=job), b""  # the reason must stay readable
    return jobs_pb2.GetJobResponse(job=job, result=result), submission


def list_jobs(
    db: Connection, owner: str, state: int, before_serial: int, page_size: int
) -> jobs_pb2.ListJobsResponse:
    rows = db.execute(
        f"{SELECT_JOBS} WHERE owner = ? AND serial < ? "
        f"AND ? IN (0, iif(error IS NULL, state, {FAILED})) ORDER BY serial DESC LIMIT ?",
        (owner, before_serial, state, page_size + 1),
    ).fetchall()
    token = str(rows[page_size - 1]["serial"]) if len(rows) > page_size else ""
    return jobs_pb2.ListJobsResponse(jobs=map(decode_job, rows[:page_size]), next_page_token=token)


def read_events(
    db: Connection, required_owner: str | None, id: str, after: int
) -> tuple[Job, list[JobEvent]]:
    serial, job = find_job(db, required_owner, id)
    try:
        rows = db.execute(
            "SELECT message FROM events WHERE job = ? AND sequence > ? ORDER BY sequence LIMIT ?",
            (serial, min(after, 2**63 - 1), EVENT_BATCH_SIZE),
        )
        return job, [JobEvent.FromString(message) for [message] in rows]
    except READ_ERRORS:
        if job.state != FAILED:
            raise
        return job, []  # the watcher then fetches the job, and gets the reason


def delete_job(db: Connection, required_owner: str | None, id: str) -> None:
    if find_job(db, required_owner, id).job.state in UNFINISHED_STATES:
        raise StatusError(
            StatusCode.FAILED_PRECONDITION, f"job {id} has not ended; cancel it first"
        )
    delete_jobs_where(db, "id = ?", id)


def delete_expired_jobs(db: Connection, retention_seconds: float) -> int:
    return delete_jobs_where(db, "end_time < ?", time.time() - retention_seconds)


def delete_jobs_where(db: Connection, condition: str, value: object) -> int:
    """The caller must then purge the freed pages: zeroing them would need as much free disk."""
    db.execute("PRAGMA secure_delete = FAST")
    try:
        return db.execute(f"DELETE FROM jobs WHERE {condition}", (value,)).rowcount
    finally:
        db.execute("PRAGMA secure_delete = ON")
