"""The kernel cache, on throwaway modules. These also cover jit/numba_internals.py."""

import os
import subprocess
import sys
from importlib import import_module, invalidate_caches

import numpy as np
import pytest

CALLEE = """
from hopsolve.jit.decorators import kernel_function

FACTOR = 2

@kernel_function
def scale_value(value):
    "Multiply by the factor."
    return FACTOR * value
"""
CALLER = """
from hopsolve.jit.decorators import kernel
{statement}

@kernel
def run_kernel(values):
    return {expression}(values[0])
"""
EXTREMA = """
from hopsolve.jit.decorators import kernel, kernel_function

get_min = kernel_function(lambda a, b: min(a, b))
get_max = kernel_function(lambda a, b: max(a, b))
call_min = kernel(lambda a, b: get_min(a, b))
call_max = kernel(lambda a, b: get_max(a, b))
get_range = kernel(lambda a, b: get_max(a, b) - get_min(a, b))
"""
IMPORT_FORMS = [
    ("from .callee import scale_value", "scale_value"),
    ("from cache_case import callee", "callee.scale_value"),
    ("import cache_case.callee", "cache_case.callee.scale_value"),
    ("from cache_case import scale_value", "scale_value"),
]


@pytest.fixture
def cache_directory(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def call_kernel(tmp_path, monkeypatch, cache_directory):
    """Import the modules afresh; return the kernel's output and whether it came from the cache."""
    package = tmp_path / "cache_case"
    package.mkdir()
    (package / "__init__.py").write_text("from .callee import scale_value")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def import_and_call(callee=CALLEE, form=IMPORT_FORMS[0], dtype=np.int64):
        (package / "callee.py").write_text(callee)
        (package / "caller.py").write_text(CALLER.format(statement=form[0], expression=form[1]))
        invalidate_caches()
        try:
            dispatcher = import_module("cache_case.caller").run_kernel
            return dispatcher(np.array([5.5]).astype(dtype)), bool(dispatcher.stats.cache_hits)
        finally:
            for name in [name for name in sys.modules if name.startswith("cache_case")]:
                del sys.modules[name]

    return import_and_call


@pytest.mark.parametrize("form", IMPORT_FORMS, ids=lambda form: form[0])
def test_an_edit_to_a_callee_is_a_miss_however_it_is_imported(call_kernel, form):
    assert call_kernel(form=form) == (10, False)
    assert call_kernel(form=form) == (10, True)
    assert call_kernel(CALLEE.replace("FACTOR = 2", "FACTOR = 3"), form) == (15, False)
    assert call_kernel(CALLEE.replace("FACTOR * value", "FACTOR + value"), form) == (7, False)


def test_an_edit_to_a_docstring_or_comment_is_a_hit(call_kernel):
    call_kernel()
    assert call_kernel("# comment\n" + CALLEE.replace("Multiply", "Scale")) == (10, True)


def test_argument_types_have_separate_entries(call_kernel):
    call_kernel()
    assert call_kernel(dtype=np.float64) == (11, False)
    assert call_kernel() == (10, True)


@pytest.mark.parametrize("damage", [lambda data: b"", lambda data: data[:-99], bytes.swapcase])
def test_a_damaged_entry_is_a_miss_and_is_replaced(call_kernel, cache_directory, damage):
    call_kernel()
    for entry in cache_directory.iterdir():
        entry.write_bytes(damage(entry.read_bytes()))
    assert call_kernel() == (10, False)
    assert call_kernel() == (10, True)


def test_a_kernel_links_callees_that_other_processes_have_cached(tmp_path, cache_directory):
    """Each process numbers its symbols from 1, so those of two lambdas could collide."""
    (tmp_path / "extrema.py").write_text(EXTREMA)
    for statement in (
        "assert call_min(1, 2) == 1",
        "assert call_max(1, 2) == 2",
        "assert get_range(1, 5) == 4 and get_min.stats.cache_hits and get_max.stats.cache_hits",
    ):
        command = [sys.executable, "-c", f"from extrema import *; {statement}"]
        subprocess.run(command, cwd=tmp_path, check=True, env=os.environ | {"PYTHONHASHSEED": "0"})


def test_an_unwritable_cache_only_costs_a_compilation(call_kernel, cache_directory):
    cache_directory.write_text("a file where the directory should be")
    assert call_kernel() == (10, False)
    assert call_kernel() == (10, False)


@pytest.mark.skipif(sys.platform != "linux", reason="requires the file size resource limit")
def test_a_write_that_runs_out_of_space_is_a_miss(call_kernel):
    resource = import_module("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        first = call_kernel()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert first == (10, False)
    assert call_kernel() == (10, False)
    assert call_kernel() == (10, True)
