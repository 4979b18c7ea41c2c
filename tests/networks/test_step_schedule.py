import math
from threading import Event
from types import SimpleNamespace

import pytest

import hopsolve as hs
from hopsolve.core.context import SolveContext
from hopsolve.core.options import Options, resolve_options
from hopsolve.networks.step_schedule import StepSchedule

STEP_SECONDS = 0.01


def run_rounds(round_count, fixed_steps=None, overhead_seconds=0.0, **options):
    """Return the schedule and its lengths, on a clock that only the rounds advance."""
    clock = SimpleNamespace(now=0.0)
    resolved = resolve_options(Options(**options), hs.QUBO([[1]]))
    with SolveContext(resolved, Event(), 0, clock=lambda: clock.now) as context:
        schedule = StepSchedule(context, fixed_steps, initial_steps=10, max_steps=300)
        lengths = [schedule.steps]
        for _ in range(round_count):
            clock.now += schedule.steps * STEP_SECONDS + overhead_seconds
            schedule.update_step_count(schedule.steps, STEP_SECONDS)
            lengths.append(schedule.steps)
    return schedule, lengths


def test_steps_grow_geometrically_to_the_maximum():
    assert run_rounds(5)[1] == [10, 25, 62, 155, 300, 300]


def test_fixed_steps_ignore_the_time_limit():
    schedule, lengths = run_rounds(2, fixed_steps=40, time_limit=1)
    assert lengths == [40, 40, 40]
    assert schedule.deadline == math.inf


def test_last_anneal_takes_all_the_remaining_time():
    assert run_rounds(1, time_limit=2)[1] == [10, 189]


def test_target_keeps_a_shorter_anneal_before_the_last():
    assert run_rounds(2, time_limit=2, target=0)[1] == [10, 25, 164]


def test_deadline_reserves_the_overhead_of_a_round():
    schedule, _ = run_rounds(1, overhead_seconds=0.2, time_limit=10)
    assert schedule.deadline == pytest.approx(10 - 1.5 * 0.2 - 0.002)


def test_shortened_round_does_not_grow_the_steps():
    schedule, _ = run_rounds(1)
    schedule.update_step_count(3, STEP_SECONDS)
    assert schedule.steps == 25
