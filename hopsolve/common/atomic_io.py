"""Write files atomically, and name the path in file errors."""

import os
import shutil
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
lazy import fcntl

from hopsolve.common.errors import InputError

FilePath = str | os.PathLike[str]


def write_atomically(path: FilePath, data: bytes) -> None:
    """Replace the file with `data`. After an error or a power failure it is either old or new."""
    with add_path_to_errors(path):
        target = Path(path).resolve()
        temporary = target.with_name(f".{target.name}.{os.urandom(4).hex()}")
        try:
            with temporary.open("xb") as file:
                if target.exists():  # before writing, so that private data is never exposed
                    shutil.copymode(target, temporary)
                file.write(data)
                file.flush()
                sync_descriptor(file.fileno())
            temporary.replace(target)
        finally:
            temporary.unlink(missing_ok=True)
        sync_directory(target.parent)


def sync_descriptor(descriptor: int) -> None:
    """Flush an open file to the storage device. On macOS, fsync stops at the drive's cache."""
    os.fsync(descriptor)
    if sys.platform == "darwin":
        with suppress(OSError):  # network file systems do not support it
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)


def sync_directory(directory: Path) -> None:
    """Make a rename durable, on the platforms and file systems that can open a directory."""
    with suppress(OSError):
        descriptor = os.open(directory, os.O_RDONLY)
        try:
            sync_descriptor(descriptor)
        finally:
            os.close(descriptor)


@contextmanager
def add_path_to_errors(path: FilePath) -> Iterator[None]:
    """Put `path` before an InputError's location, and turn I/O errors into InputErrors."""
    try:
        yield
    except InputError as error:
        location = f"{path}, {error.location}" if error.location else str(path)
        # A constructor's parameter is no option of the reader, so it becomes part of the reason.
        reason = f"{error.parameter}: {error.reason}" if error.parameter else error.reason
        raise InputError(reason, location=location) from None
    except (OSError, EOFError, zlib.error) as error:
        reason = getattr(error, "strerror", None) or str(error)
        raise InputError(reason, location=str(path)) from error
