import sys

import numpy as np
import pytest

from hopsolve.common import interruption
from hopsolve.common.interruption import Interrupted, interrupt_when
from hopsolve.problems.circuit import iterate_fixed_chains

PATH_EDGES = np.column_stack((np.arange(100), np.arange(1, 101)))
EXPECTED_CHAINS = [(list(range(101)), False)]


@pytest.fixture(autouse=True)
def no_grace_period(monkeypatch):
    monkeypatch.setattr(interruption, "GRACE_SECONDS", 0)


def test_a_library_function_is_interrupted_at_the_first_line_after_the_cancellation():
    answers = iter([False] * 50 + [True, None])
    with pytest.raises(Interrupted), interrupt_when(answers.__next__):
        list(iterate_fixed_chains(PATH_EDGES))
    assert list(answers) == [None]
    assert sys.gettrace() is None


def test_other_code_is_never_interrupted():
    with interrupt_when(lambda: True):
        assert np.median([1, 2, 3]) == 2


def test_tracing_ends_after_the_line_limit(monkeypatch):
    monkeypatch.setattr(interruption, "MAX_TRACED_LINES", 20)
    answers = iter([False] * 20 + [True])
    with interrupt_when(answers.__next__):
        assert list(iterate_fixed_chains(PATH_EDGES)) == EXPECTED_CHAINS


def test_a_debuggers_trace_function_stays_installed():
    def trace_calls(*_):
        return None

    sys.settrace(trace_calls)
    try:
        with interrupt_when(lambda: True):
            assert list(iterate_fixed_chains(PATH_EDGES)) == EXPECTED_CHAINS
        assert sys.gettrace() is trace_calls
    finally:
        sys.settrace(None)
