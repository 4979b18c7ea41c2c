"""Worker processes. They start from the interpreter, as forking breaks gRPC, and
multiprocessing's spawn breaks scripts that have no `__main__` guard.
"""

import os
import sys
from typing import BinaryIO


def build_worker_command(module: str) -> list[str]:
    # -P keeps files in the working directory from shadowing the modules that the worker imports.
    return [sys.executable, "-P", "-m", module]


def claim_stdout() -> BinaryIO:
    """Keep standard output for replies; whatever a library prints goes to standard error."""
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    return replies
