"""What the decorators add to numba. These also cover jit/numba_internals.py."""

import gc
from typing import NamedTuple

import numpy as np
import pytest
from numba import TypingError

from hopsolve.jit.decorators import (
    call_on_first_compile,
    fix_argument_types,
    kernel,
    kernel_function,
    pass_by_reference,
)


@pass_by_reference
class Samples(NamedTuple):
    values: np.ndarray
    factor: float


@pass_by_reference
class Accumulator(NamedTuple):
    samples: Samples
    counts: np.void
    totals: tuple[np.ndarray, int]


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))


@kernel_function
def sum_samples(samples):
    total = 0.0
    for value in samples.values:
        total += samples.factor * value
    return total


def accumulate_samples(accumulator):
    totals, index = accumulator.totals
    totals[index] += sum_samples(accumulator.samples)
    accumulator.counts.calls += 1


def create_accumulator(samples):
    counts = np.zeros(1, [("calls", np.int64)]).view(np.recarray)[0]
    return Accumulator(samples, counts, (np.zeros(2), 1))


def test_a_kernel_reads_and_writes_through_nested_references():
    for is_cached in (False, True):
        run_kernel = kernel(accumulate_samples)
        accumulator = create_accumulator(Samples(np.arange(4.0), 2.0))
        run_kernel(accumulator)
        run_kernel(accumulator._replace(samples=Samples(np.ones(3), 0.5)))
        assert accumulator.totals[0].tolist() == [0, 13.5]
        assert accumulator.counts.calls == 2
        assert bool(run_kernel.stats.cache_hits) == is_cached


def test_references_with_other_field_types_compile_separately():
    run_kernel = kernel(accumulate_samples)
    for values in (np.arange(4.0), np.arange(4, dtype=np.int8), np.arange(8.0)[::2] / 2):
        accumulator = create_accumulator(Samples(values, 1.0))
        run_kernel(accumulator)
        assert accumulator.totals[0][1] == 6


def test_fixed_argument_types_give_the_kernels_results_from_one_signature():
    run_kernel = kernel(accumulate_samples)
    run_fixed = fix_argument_types(run_kernel)
    for size in (3, 5):
        accumulator = create_accumulator(Samples(np.ones(size), 1.0))
        run_fixed(accumulator)
        run_kernel(accumulator)
        assert accumulator.totals[0][1] == 2 * size
    assert len(run_kernel.signatures) == 1


def test_an_unknown_field_is_a_typing_error_and_garbage_collection_resumes():
    with pytest.raises(TypingError, match="missing_field"):
        kernel(lambda samples: samples.missing_field)(Samples(np.ones(1), 1.0))
    assert gc.isenabled()


def test_the_compile_callback_runs_once_and_only_for_a_cache_miss():
    for expected_calls in (["compile"], []):
        calls = []
        with call_on_first_compile(lambda calls=calls: calls.append("compile")):
            kernel(accumulate_samples)(create_accumulator(Samples(np.ones(1), 1.0)))
        assert calls == expected_calls
