"""Recognise a job's input files later and in another process, without storing their paths."""

import hashlib
import os
from pathlib import Path

from hopsolve.common.atomic_io import FilePath, add_path_to_errors


def compute_source_digests(path: FilePath) -> list[str]:
    """Return digests of a regular file's real path and of its content, or else none.

    The first still matches after the file is edited, and the second after it is moved.
    """
    if not Path(path).is_file():
        return []
    with add_path_to_errors(path), open(path, "rb") as file:
        content_digest = hashlib.file_digest(file, "sha256").hexdigest()
    return [hashlib.sha256(os.fsencode(os.path.realpath(path))).hexdigest(), content_digest]
