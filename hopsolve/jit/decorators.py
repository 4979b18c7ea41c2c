"""The decorators that compile kernels.

Kernels never allocate: their callers pass in every array. They therefore compile without numba's
reference counting, which shortens both compilation and execution.
"""

import logging
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, cast

import numba

from hopsolve.jit.numba_internals import (
    NO_ALLOCATION,
    NO_PYTHON_WRAPPER,
    CompileListener,
    KernelCompiler,
    enable_cache,
    register_reference_type,
)

OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "pipeline_class": KernelCompiler,
    **NO_ALLOCATION,
}
FAST_MATH = {"nsz", "arcp", "contract", "reassoc"}  # not nnan or ninf: kernels compare with inf


def compile_with_cache[Function: Callable[..., Any]](
    function: Function, **options: Any
) -> Function:
    dispatcher = numba.njit(**options, **OPTIONS)(function)
    enable_cache(dispatcher)
    return cast(Function, dispatcher)


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile, on first use, a function that Python calls, and cache it on disk."""
    return compile_with_cache(function, fastmath=FAST_MATH)


def kernel_function[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that only kernels call."""
    return compile_with_cache(function, fastmath=FAST_MATH, **NO_PYTHON_WRAPPER)


def inline_function[Function: Callable[..., Any]](function: Function) -> Function:
    """Inline a function before type inference, at each call. A large one compiles slowly."""
    return cast(Function, numba.njit(inline="always", **OPTIONS)(function))


def exact_function[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a kernel function whose arithmetic must round exactly as numpy's does."""
    return compile_with_cache(function, fastmath=False, **NO_PYTHON_WRAPPER)


def pass_by_reference[Record: type](record: Record) -> Record:
    """Pass a NamedTuple to and between kernels as a pointer, and not as seven words per array.

    Kernels can only read its fields by name: they cannot unpack, index or return it.
    """
    register_reference_type(record)
    return record


def fix_argument_types[Function: Callable[..., Any]](compiled: Function) -> Function:
    """Return a caller of a kernel that infers the argument types once, and never checks them again.

    Inference takes 0.2 µs per array. Every call must pass the dtypes and layouts of the first one.
    """
    dispatcher: Any = compiled
    entry_point = None

    def call_entry_point(*arguments: Any) -> Any:
        nonlocal entry_point
        entry_point = entry_point or dispatcher.compile(tuple(map(numba.typeof, arguments)))
        return entry_point(*arguments)

    return cast(Function, call_entry_point)


def call_on_first_compile(callback: Callable[[], None]) -> AbstractContextManager[object]:
    """Return a context whose first compilation, which is a cache miss, calls `callback`."""
    return CompileListener(callback).install_listener()


def log_compile_notice() -> None:
    logging.getLogger("hopsolve").warning(
        "Compiling the network's kernels once; later runs start at once."
    )


FIRST_COMPILE = CompileListener(log_compile_notice)


def warn_when_compiling() -> AbstractContextManager[object]:
    """Return a context in which the process's first compilation logs why it is slow."""
    return FIRST_COMPILE.install_listener()
