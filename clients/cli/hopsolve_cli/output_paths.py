"""Reject, before solving, an output path that could only fail afterwards."""

import os
from collections.abc import Collection, Iterable
from pathlib import Path

from hopsolve.common.errors import InputError
from hopsolve.formats.files import get_suffix


def check_output_path(
    output: Path, suffixes: Collection[str], input_paths: Iterable[Path], flag: str = "output"
) -> None:
    if get_suffix(output) not in suffixes:
        raise InputError(f"{output} must end in {' or '.join(suffixes)}", flag)
    if os.path.isdir(output):
        raise InputError(f"{output} is a directory", flag)
    if not (os.path.isdir(output.parent) and os.access(output.parent, os.W_OK)):
        raise InputError(f"{output.parent} is not a writable directory", flag)
    if os.path.realpath(output) in map(os.path.realpath, input_paths):
        raise InputError(f"{output} is an input file", flag)
