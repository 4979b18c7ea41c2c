"""The SQLite file under `--data-dir`: its settings, its lock, and the one thread that uses it."""

import asyncio
import logging
import shutil
import sqlite3
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Concatenate

from google.protobuf.message import DecodeError

from hopsolve.common.errors import HopsolveError
from hopsolve_server.errors import CorruptionError, StorageError
from hopsolve_server.jobs.migrations import SCHEMA_VERSION, migrate_schema
from hopsolve_server.telemetry import log_event

PRAGMAS = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = FULL;
PRAGMA fullfsync = ON;  -- on macOS, a plain fsync stops at the drive's cache
PRAGMA checkpoint_fullfsync = ON;
PRAGMA journal_size_limit = 16777216;
PRAGMA foreign_keys = ON;
PRAGMA secure_delete = ON;  -- or replaced results would stay in pages that other jobs reuse
PRAGMA temp_store = MEMORY;
"""
# Failures that could not be written to the file, so that clients still see them.
MEMORY_SCHEMA = "CREATE TEMP TABLE unsaved_failures (serial INTEGER PRIMARY KEY, error TEXT);"
TRANSIENT_CODES = {
    sqlite3.SQLITE_BUSY,
    sqlite3.SQLITE_CANTOPEN,
    sqlite3.SQLITE_FULL,
    sqlite3.SQLITE_IOERR,
    sqlite3.SQLITE_READONLY,
}
READ_ERROR_CODES = {
    sqlite3.SQLITE_IOERR_CORRUPTFS,
    sqlite3.SQLITE_IOERR_DATA,
    sqlite3.SQLITE_IOERR_READ,
    sqlite3.SQLITE_IOERR_SHORT_READ,
}


def open_connection(file: Path) -> sqlite3.Connection:
    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    file.touch(mode=0o600)
    connection = sqlite3.connect(file, timeout=1, check_same_thread=False)
    connection.row_factory = sqlite3.Row
    # The lock excludes a second server, and is released however this process ends.
    connection.execute("PRAGMA locking_mode = EXCLUSIVE")
    [version] = connection.execute("PRAGMA user_version").fetchone()
    if version > SCHEMA_VERSION:
        raise HopsolveError(
            f"{file} has schema version {version}, and this hopsolve reads up to {SCHEMA_VERSION}. "
            "Upgrade hopsolve, or give another --data-dir"
        )
    if not version:
        connection.execute("PRAGMA auto_vacuum = INCREMENTAL")
    connection.executescript(PRAGMAS)
    migrate_schema(connection, version)
    connection.executescript(MEMORY_SCHEMA)
    return connection


def is_transient(error: Exception) -> bool:
    """Return whether the error is a full or unwritable disk, which an operator can repair."""
    extended_code = getattr(error, "sqlite_errorcode", 0)
    return extended_code & 0xFF in TRANSIENT_CODES and extended_code not in READ_ERROR_CODES


def release_free_pages(connection: sqlite3.Connection) -> int:
    """Release some free pages, empty the write-ahead log, and return how many pages remain."""
    connection.executescript("PRAGMA incremental_vacuum(1000); PRAGMA wal_checkpoint(TRUNCATE);")
    return connection.execute("PRAGMA freelist_count").fetchone()[0]


class Database:
    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.thread = ThreadPoolExecutor(1, "database")
        try:
            self.connection = open_connection(directory / "jobs.sqlite")
        except (OSError, sqlite3.Error) as error:
            if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY:
                reason = f"another hopsolve-server is using {directory}"
            else:
                reason = f"cannot store jobs in {directory}: {error}"
            raise HopsolveError(f"{reason}. Give another --data-dir") from None

    def get_free_bytes(self) -> int:
        return shutil.disk_usage(self.directory).free

    async def run[**P, R](
        self,
        transaction: Callable[Concatenate[sqlite3.Connection, P], R],
        *arguments: P.args,
        **keywords: P.kwargs,
    ) -> R:
        """Run transactions one at a time, in order. Each is on disk when it returns."""

        def run_atomically() -> R:
            try:
                with self.connection:
                    return transaction(self.connection, *arguments, **keywords)
            except (sqlite3.DatabaseError, DecodeError) as error:
                log_event("storage error", logging.ERROR, error=str(error))
                error_class = StorageError if is_transient(error) else CorruptionError
                raise error_class(str(error)) from error

        return await asyncio.wrap_future(self.thread.submit(run_atomically))

    async def purge_deleted_data(self) -> None:
        """Remove deleted rows from both files, in steps small enough for a nearly full disk."""
        with suppress(StorageError, CorruptionError):  # logged; the next purge tries again
            while await self.run(release_free_pages):
                pass

    def close(self) -> None:
        self.thread.shutdown()
        self.connection.close()
