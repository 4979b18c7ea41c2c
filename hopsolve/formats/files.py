"""Read and write the bytes of files, which are compressed if their suffix says so."""

import io
import lzma
import zipfile
from collections.abc import Callable, Iterator
from compression import bz2, gzip, zstd
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from hopsolve.common.atomic_io import FilePath, add_path_to_errors, write_atomically
from hopsolve.common.errors import InputError

MAX_FILE_BYTES = 2**30
CODECS: dict[str, Any] = {".gz": gzip, ".bz2": bz2, ".xz": lzma, ".zst": zstd}


def get_codec(path: FilePath) -> Any:
    """Return the compression module that the suffix of `path` selects, or None."""
    return CODECS.get(Path(path).suffix.lower())


def strip_compression_suffix(path: FilePath) -> Path:
    return Path(path).with_suffix("") if get_codec(path) else Path(path)


def get_suffix(path: FilePath) -> str:
    """Return the lower-case suffix before any suffix of compression."""
    return strip_compression_suffix(path).suffix.lower()


@contextmanager
def open_binary(path: FilePath) -> Iterator[io.BufferedIOBase]:
    open_file: Callable[..., io.BufferedIOBase] = getattr(get_codec(path), "open", open)
    try:
        with open_file(path, "rb") as file:
            yield file
    except (lzma.LZMAError, zstd.ZstdError) as error:
        raise InputError(f"the file cannot be decompressed: {error}") from None


def read_prefix(path: FilePath, byte_count: int) -> bytes:
    """Return the first bytes of the file; none if it cannot be read."""
    with suppress(InputError), add_path_to_errors(path), open_binary(path) as file:
        return file.read(byte_count)
    return b""


def starts_with(path: FilePath, text: str) -> bool:
    return read_prefix(path, len(text.encode())) == text.encode()


def read_bytes(path: FilePath) -> bytes:
    with open_binary(path) as file:
        if file.seekable():  # check the size first, which takes no memory
            file.seek(MAX_FILE_BYTES)
            check_end_of_file(file)
            file.seek(0)
        data = file.read(MAX_FILE_BYTES)
        check_end_of_file(file)
    return data


def check_end_of_file(file: io.BufferedIOBase) -> None:
    if file.read(1):
        raise InputError(f"the file holds more than the limit of {MAX_FILE_BYTES >> 20:,} MiB")


def check_archive_size(archive: zipfile.ZipFile) -> None:
    """Apply the limit to the declared sizes of the members, past which zipfile returns nothing."""
    members = archive.infolist()
    if any(
        member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for member in members
    ):
        raise InputError("the archive must be stored or deflated")
    if sum(member.file_size for member in members) > MAX_FILE_BYTES:
        raise InputError(f"the file unpacks to more than the limit of {MAX_FILE_BYTES >> 20:,} MiB")


def write_file(path: FilePath, content: str | bytes) -> None:
    """Replace the file atomically. Text is UTF-8, with a lone surrogate as an escape sequence."""
    data = content.encode(errors="backslashreplace") if isinstance(content, str) else content
    write_atomically(path, codec.compress(data) if (codec := get_codec(path)) else data)
