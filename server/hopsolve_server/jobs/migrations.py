"""The job store's schema: the first version, and the migrations that follow it in order.

A new store runs the same steps as an upgraded one. Append migrations; never edit a released one.
"""

from sqlite3 import Connection

INITIAL_SCHEMA = """
CREATE TABLE jobs (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    owner TEXT NOT NULL,
    request_id TEXT,
    digest TEXT NOT NULL,  -- of the request, to recognise a retry
    state INTEGER NOT NULL,
    ended REAL,
    strikes INTEGER NOT NULL DEFAULT 0,  -- starts since the last improvement or clean shutdown
    points INTEGER NOT NULL DEFAULT 0,  -- trace points already stored as events
    seconds REAL NOT NULL DEFAULT 0,
    message BLOB NOT NULL,  -- a Job
    UNIQUE (owner, request_id)
);
CREATE INDEX jobs_by_owner ON jobs (owner, number);
CREATE INDEX jobs_by_end ON jobs (ended);
CREATE TABLE submissions (  -- a SubmitJobRequest, in chunks, as a BLOB is limited to 1 GB
    job INTEGER NOT NULL REFERENCES jobs ON DELETE CASCADE,
    offset INTEGER NOT NULL,
    part BLOB NOT NULL,
    PRIMARY KEY (job, offset)
);
CREATE TABLE results (
    job INTEGER PRIMARY KEY REFERENCES jobs ON DELETE CASCADE,
    message BLOB NOT NULL  -- a Result
);
CREATE TABLE events (
    job INTEGER NOT NULL REFERENCES jobs ON DELETE CASCADE,
    sequence INTEGER NOT NULL,
    message BLOB NOT NULL,  -- a JobEvent
    PRIMARY KEY (job, sequence)
) WITHOUT ROWID;
"""
RENAME_COLUMNS = """
ALTER TABLE jobs RENAME COLUMN number TO serial;
ALTER TABLE jobs RENAME COLUMN ended TO end_time;
ALTER TABLE jobs RENAME COLUMN strikes TO crash_count;
ALTER TABLE jobs RENAME COLUMN points TO trace_point_count;
ALTER TABLE jobs RENAME COLUMN seconds TO solve_seconds;
ALTER TABLE submissions RENAME COLUMN part TO chunk;
"""
# SQLite does not notice damage inside a BLOB. The CRC-32 is NULL in rows from before this step.
ADD_CHECKSUMS = """
ALTER TABLE submissions ADD COLUMN checksum INTEGER;
ALTER TABLE results ADD COLUMN checksum INTEGER;
"""
MIGRATIONS = (INITIAL_SCHEMA, RENAME_COLUMNS, ADD_CHECKSUMS)  # entry N takes version N to N + 1
SCHEMA_VERSION = len(MIGRATIONS)


def migrate_schema(connection: Connection, version: int) -> None:
    """Upgrade a store from `version`. One transaction, so a failure leaves it unchanged."""
    if steps := "".join(MIGRATIONS[version:]):
        connection.executescript(f"BEGIN; {steps} PRAGMA user_version = {SCHEMA_VERSION}; COMMIT;")
