"""The on-disk kernel cache: its keys and its entries.

A key is a digest of the kernel's bytecode and of every function and constant that it reaches. An
edit to any of them is a cache miss, however it was imported; an edit to a comment is not.
"""

import hashlib
import os
import pickle
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from opcode import EXTENDED_ARG, opmap
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
from platformdirs import user_cache_path

LOAD_GLOBAL = opmap["LOAD_GLOBAL"]
CHECKSUM_BYTES = hashlib.sha256().digest_size
# Operator overloads and compiler options are not reached by name.
IMPLICIT_SOURCES = ("simd.py", "numba_internals.py")


def get_entry_path(dispatcher: Any, variant: object) -> Path:
    """Return the file for one `variant` (argument types and platform) of a compiled function."""
    key = compute_function_digest(dispatcher), hash_implicit_sources(), variant, sys.version
    directory = Path(os.environ.get("NUMBA_CACHE_DIR") or user_cache_path("hopsolve"))
    digest = hashlib.sha256(repr(key).encode()).hexdigest()
    return directory / f"{dispatcher.__name__}-{digest[:32]}.kernel"


def read_entry(path: Path) -> Any:
    """Return the entry's payload, or None if it is missing or damaged."""
    with suppress(OSError):
        content = path.read_bytes()
        data = content[CHECKSUM_BYTES:]
        if hashlib.sha256(data).digest() == content[:CHECKSUM_BYTES]:
            return pickle.loads(data)
    return None


def write_entry(path: Path, pickled_payload: bytes) -> None:
    """Store an entry. Its checksum makes a partial or concurrent write a cache miss."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(hashlib.sha256(pickled_payload).digest() + pickled_payload)


@cache
def hash_implicit_sources() -> str:
    sources = (Path(__file__).with_name(name).read_bytes() for name in IMPLICIT_SOURCES)
    return hashlib.sha256(b"".join(sources)).hexdigest()


@cache
def compute_function_digest(callee: Any) -> str:
    """Return a digest of a plain or compiled function, which must not be recursive."""
    function: FunctionType = getattr(callee, "py_func", callee)
    code_objects = list(iterate_code(function.__code__))
    names = sorted({name for code in code_objects for name in code.co_names})
    namespace = function.__globals__
    parts = [
        function.__module__,
        function.__qualname__,
        describe_value(getattr(callee, "targetoptions", None), names),
        describe_value(function.__defaults__, names),
        [describe_code(code, function.__doc__) for code in code_objects],
        [describe_value(cell.cell_contents, names) for cell in function.__closure__ or ()],
        [
            describe_value(namespace.get(name), names)
            for code in code_objects
            for name in list_global_names(code)
        ],
    ]
    return hashlib.sha256(repr(parts).encode()).hexdigest()


def iterate_code(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from iterate_code(constant)


def list_global_names(code: CodeType) -> list[str]:
    """Return the globals that `code` loads. `dis` would take longer than a small solve."""
    names: dict[str, None] = {}
    prefix = 0
    for opcode, low_byte in zip(code.co_code[::2], code.co_code[1::2], strict=True):
        if opcode == LOAD_GLOBAL:
            names[code.co_names[(prefix | low_byte) >> 1]] = None
        prefix = (prefix | low_byte) << 8 if opcode == EXTENDED_ARG else 0
    return list(names)


def describe_code(code: CodeType, docstring: str | None) -> object:
    constants = [
        describe_value(constant, [])
        for constant in code.co_consts
        if not isinstance(constant, CodeType) and (constant is None or constant is not docstring)
    ]
    return code.co_code, code.co_names, code.co_varnames[: code.co_argcount], constants


def describe_value(value: Any, attribute_names: list[str]) -> object:
    """Return a stable description of a value that the compiler freezes into machine code."""
    match value:
        case ModuleType() if value.__name__.partition(".")[0] in ("numpy", "numba", "math"):
            return value.__name__
        case ModuleType():
            members = vars(value)
            return [
                describe_value(members[name], []) for name in attribute_names if name in members
            ]
        case np.ndarray():
            return value.dtype.str, value.shape, value.tobytes()
        case dict():
            return sorted((key, describe_value(item, [])) for key, item in value.items())
        case set() | frozenset():
            return sorted(map(repr, value))
        case tuple():
            return type(value).__name__, [describe_value(item, []) for item in value]
        case type():
            return value.__module__, value.__qualname__, getattr(value, "_fields", None)
        case _ if hasattr(value, "py_func"):
            return compute_function_digest(value)
        case _ if callable(value):  # an intrinsic or an overloaded function
            return value.__name__, hash_module_source(getattr(value, "__module__", None))
        case _:
            return repr(value)


@cache
def hash_module_source(name: str | None) -> str:
    path = getattr(sys.modules.get(name or ""), "__file__", None) or ""
    return hashlib.sha256(Path(path).read_bytes()).hexdigest() if path.endswith(".py") else ""
