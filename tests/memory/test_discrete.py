import pickle
import tracemalloc
from fractions import Fraction
from threading import Event

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hopsolve import InputError
from hopsolve.memory import (
    BAM,
    Cancelled,
    CapacityWarning,
    ComplexHopfield,
    DiscreteHopfield,
    distance,
    recall,
)

RULES = DiscreteHopfield.rules
seeds = st.integers(0, 2**32)


def make_random_spins(rng, *shape):
    return rng.choice([-1, 1], shape)


def compute_sign(field):
    if np.iscomplexobj(field):
        return compute_sign(field.real) + 1j * compute_sign(field.imag)
    return np.where(field >= -1e-9, 1, -1)


def run_reference_dynamics(weights, thresholds, probe, order):
    """Return the trajectory and its final period. Updates are synchronous if `order` is None."""
    trajectory = [np.array(probe)]
    while True:
        state = trajectory[-1].copy()
        for i in order or [slice(None)]:
            state[i] = compute_sign(weights[i] @ state - thresholds[i])
        if (state == trajectory[-1]).all():
            return trajectory, 0
        trajectory.append(state)
        if len(trajectory) > 2 and (state == trajectory[-3]).all():
            return trajectory, 2


def test_unknown_neurons_are_restored():
    memory = DiscreteHopfield(3).store([1, -1, 1])
    assert memory.recall([[0, -1, 1], [0, 0, 1]]).state.tolist() == [[1, -1, 1]] * 2
    one_step = memory.recall([0, 0, 0], mode="sync", max_steps=1)
    assert one_step.state.tolist() == ([1, 1, 1])
    assert not one_step.converged
    assert one_step.steps == (1)
    assert memory.recall([0, -1, 1], max_steps=1).converged is True


def test_result_depends_on_update_order_and_mode():
    memory = DiscreteHopfield(4).store([[1] * 4, [-1] * 4])
    probe = [1, 1, -1, -1]
    assert (memory.weights == 2 - 2 * np.eye(4)).all()
    assert memory.recall(probe, order=[0, 1, 2, 3]).state.tolist() == [-1] * 4
    assert memory.recall(probe, order=[2, 3, 0, 1]).state.tolist() == [1] * 4
    result = memory.recall(probe, mode="sync")
    assert not result.converged
    assert result.cycle == (2)
    assert result.energy.tolist() == ([4, 4, 4])


@given(
    seeds, st.sampled_from(RULES), st.sampled_from([(2, 1), (7, 9), (45, 2), (61, 12), (230, 18)])
)
def test_recall_matches_reference_dynamics(seed, rule, sizes):
    rng = np.random.default_rng(seed)
    (n, count) = sizes
    thresholds = rng.integers(-2, 3, n) * rng.choice([0, 0.25, 1])
    memory = DiscreteHopfield(n, rule, thresholds=thresholds).store(
        make_random_spins(rng, count, n), warn=False
    )
    weights = memory.weights
    probes = rng.integers(-1, 2, (2, n))
    assert (weights == weights.T).all()
    assert not weights.diagonal().any()
    order = rng.permutation(n).tolist() if rng.random() < 0.6 else None
    result = memory.recall(probes, "async" if order else "sync", order)
    for row, probe in enumerate(probes):
        trajectory, period = run_reference_dynamics(weights, thresholds, probe, order)
        energies = [thresholds @ x - x @ weights @ x / 2 for x in trajectory]
        energies += energies[-1:] * (result.energy.shape[1] - len(trajectory))
        assert (result.state[row] == trajectory[-1]).all()
        assert result.cycle[row] == (period)
        assert result.converged[row] == (not period)
        assert result.steps[row] == len(trajectory) - 1
        assert result.energy[row] == pytest.approx(energies, abs=1e-9)
    assert memory.energy(probes) == pytest.approx(result.energy[:, 0], abs=1e-9)
    assert not order or np.diff(result.energy).max(initial=0) < 1e-9


@pytest.mark.parametrize("count", [3, 20])
def test_weights_match_definitions(count):
    n = 7
    patterns = make_random_spins(np.random.default_rng(count), count, 7)
    storkey = np.zeros((n, n))
    for x in patterns:
        h = [
            [sum(storkey[i, k] * x[k] for k in {*range(n)} - {i, j}) for j in range(n)]
            for i in range(n)
        ]
        storkey += (np.outer(x, x) - x[:, None] * np.transpose(h) - np.array(h) * x) / n
    expected = {
        "hebbian": patterns.T @ patterns,
        "projection": np.linalg.pinv(patterns) @ patterns,
        "storkey": storkey,
    }
    for rule, weights in expected.items():
        memory = DiscreteHopfield(n, rule).store(patterns[:2], warn=False)
        memory.store(patterns[2:], warn=False)
        assert memory.weights == pytest.approx(weights * (1 - np.eye(n)), abs=1e-9)


@given(seeds)
def test_ties_do_not_depend_on_rounding(seed):
    rng = np.random.default_rng(seed)
    a, b = make_random_spins(rng, 2, 7)
    weights = np.outer(a, a) * Fraction(1, 7)
    residual = b - a * Fraction(int(a @ b), 7)
    weights += np.outer(residual, residual) / (residual @ residual or 1)
    np.fill_diagonal(weights, 0)
    probes = rng.integers(-1, 2, (20, 7))
    memory = DiscreteHopfield(7, "projection").store([a, b], warn=False)
    result = memory.recall(probes, "sync", max_steps=1)
    assert (result.state == np.where(probes @ weights >= 0, 1, -1)).all()


def test_fields_beyond_float32_stay_exact():
    patterns = make_random_spins(np.random.default_rng(0), 1, 2**18 + 1).repeat(65, axis=0)
    result = DiscreteHopfield(2**18 + 1).store(patterns).recall(patterns[0])
    assert result.energy.tolist() == [-65 * (2**18 + 1) * 2**17]


@pytest.mark.parametrize(
    ("rule", "count"), [("projection", 60), ("storkey", 20), ("perceptron", 80)]
)
def test_other_rules_exceed_hebbian_capacity(rule, count):
    patterns = make_random_spins(np.random.default_rng(1), count, 100)
    with pytest.warns(CapacityWarning, match="not stable: ") as caught:
        memory = DiscreteHopfield(100).store(patterns)
    is_unstable = (compute_sign(patterns @ memory.weights) != patterns).any(axis=1)
    assert memory.unstable == caught[0].message.unstable == tuple(np.flatnonzero(is_unstable))
    assert pickle.loads(pickle.dumps(caught[0].message)).unstable == memory.unstable
    weights = DiscreteHopfield(100, rule).store(patterns).weights
    assert (compute_sign(patterns @ weights) == patterns).all()


@pytest.mark.parametrize("dtype", [bool, np.uint8, int, np.float32])
def test_bit_patterns_keep_their_dtype(dtype):
    patterns = np.array([[[1, 1, 1], [0, 0, 0]], [[1, 0, 1], [0, 1, 0]]], dtype)
    memory = DiscreteHopfield((2, 3)).store(patterns[0])
    state = memory.recall([[1, 1, 0], [0, 0, 0]]).state
    assert state.dtype == dtype
    assert (state == patterns[0]).all()
    assert (memory.store(patterns[1]).patterns == patterns).all()


def test_all_ones_pattern_adopts_later_encoding():
    memory = DiscreteHopfield(4).store([1, 1, 1, 1]).store([0, 0, 0, 0]).store([1, 1, 1, 1])
    assert memory.recall([0, 0, 0, 1]).state.tolist() == [0] * 4


def test_random_order_is_independent_of_batch_and_threads():
    rng = np.random.default_rng(2)
    memory = DiscreteHopfield(400).store(make_random_spins(rng, 70, 400), warn=False)
    probes = make_random_spins(rng, 60, 400)
    result = memory.recall(probes, order="random", threads=3)
    repeated = memory.recall(probes[7], order="random", seed=result.seed, threads=1)
    assert result.converged.all()
    assert (repeated.state == result.state[7]).all()
    assert (memory.recall(probes).state != result.state).any()
    assert memory.recall(probes[:0]).state.shape == (0, 400)


@pytest.mark.parametrize("rule", RULES)
def test_large_memory_allocates_no_weight_matrix(rule):
    rng = np.random.default_rng(3)
    patterns = make_random_spins(rng, 5, 256, 256)
    probe = np.where(rng.random((256, 256)) < 0.3, -patterns[2], patterns[2])
    tracemalloc.start()
    state = recall(patterns, probe, rule).state
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (state == patterns[2]).all()
    assert peak < 2**27


@given(seeds, st.sampled_from(ComplexHopfield.rules), st.sampled_from([(5, 3), (24, 2), (30, 6)]))
def test_complex_recall_follows_complex_arithmetic(seed, rule, sizes):
    rng = np.random.default_rng(seed)
    (n, count) = sizes
    patterns, [probe] = (
        make_random_spins(rng, k, n) + 1j * make_random_spins(rng, k, n) for k in (count, 1)
    )
    kets = patterns.T
    weights = kets @ (kets.conj().T if rule == "hebbian" else np.linalg.pinv(kets, 1e-9))
    np.fill_diagonal(weights, 0)
    memory = ComplexHopfield(n, rule).store(patterns, warn=False)
    assert np.allclose(memory.weights, weights)
    for order in None, rng.permutation(n).tolist():
        result = memory.recall(probe, "async" if order else "sync", order)
        trajectory, period = run_reference_dynamics(weights, np.zeros(n), probe, order)
        assert (result.state == trajectory[-1]).all()
        assert result.cycle == period
        assert np.allclose(result.energy, [-np.vdot(x, weights @ x).real / 2 for x in trajectory])


def test_distance_counts_both_parts():
    assert distance([1 + 1j, 1 - 1j, -1 + 1j], [-1 - 1j, 1 + 1j, -1 + 1j]) == 3
    assert distance([[1, -1], [1, 1]], [1, 1]).tolist() == [1, 0]


@given(seeds, st.integers(1, 40), st.integers(1, 40), st.integers(1, 6), st.sampled_from("xy"))
def test_bam_matches_alternating_updates(seed, n, m, count, side):
    rng = np.random.default_rng(seed)
    xs = make_random_spins(rng, count, n)
    ys = make_random_spins(rng, count, m)
    memory = BAM(n, m).store(xs, ys, warn=False)
    assert (memory.weights == xs.T @ ys).all()
    weights = xs.T @ ys if side == "x" else ys.T @ xs
    probe_layer = probe = rng.integers(-1, 2, len(weights))
    for _ in range(50):
        opposite_layer = compute_sign(probe_layer @ weights)
        probe_layer = compute_sign(weights @ opposite_layer)
    result = memory.recall(probe, side)
    assert result.converged
    assert (result.state == opposite_layer).all()
    assert (getattr(result, side) == probe_layer).all()
    assert result.energy[-1] == -probe_layer @ weights @ opposite_layer
    assert (np.diff(result.energy) <= 0).all()


def test_bam_accepts_bit_pairs_and_reports_unstable_ones():
    memory = BAM(6, 4).store(
        [([1, 0, 1, 0, 1, 0], [1, 1, 0, 0]), ([1, 1, 1, 0, 0, 0], [1, 0, 1, 0])]
    )
    assert memory.recall([[1, 0, 1, 0]], side="y").state.tolist() == [[1, 1, 1, 0, 0, 0]]
    with pytest.warns(CapacityWarning, match="not stable: 0"):
        memory.store([1, 0, 1, 0, 1, 0], [0, 0, 1, 1])


def make_small_memory():
    return DiscreteHopfield(3).store([1, -1, 1])


@pytest.mark.parametrize(
    ("invalid_call", "message"),
    [
        (lambda: DiscreteHopfield(0), "n: must be from 1"),
        (lambda: DiscreteHopfield(None), r"n: must be (a whole number|an integer)"),
        (lambda: DiscreteHopfield(3, "hebb"), "rule: 'hebb' is not one of"),
        (lambda: DiscreteHopfield(3, thresholds=[1, 2]), "thresholds: must be one number"),
        (lambda: DiscreteHopfield(3).recall([1, 1, 1]), "call store first"),
        (lambda: make_small_memory().store([]), "patterns: is empty"),
        (lambda: make_small_memory().store([1, 1]), r"shape \(3,\) or \(count, 3\), not \(2,\)"),
        (lambda: make_small_memory().store([[1, 1, 1], [1]]), "rows differ"),
        (lambda: make_small_memory().store([1, 0, -1]), r"value at \[1\] is 0"),
        (
            lambda: make_small_memory().store([1, 0, 1]),
            "the form is bits, but the stored form is signed",
        ),
        (lambda: make_small_memory().store([1j, 1, 1]), "Use ComplexHopfield"),
        (lambda: make_small_memory().recall([[1, 1, 257]]), r"value at \[0, 2\] is 257"),
        (lambda: make_small_memory().recall([1, 0.5, 1]), "is 0.5"),
        (lambda: make_small_memory().recall([1, np.nan, 1]), "is nan"),
        (lambda: make_small_memory().recall("abc"), "probes: must be an array of numbers"),
        (lambda: make_small_memory().recall([1, 1, 1], order=[0, 1, 1]), "order: must list each"),
        (lambda: make_small_memory().recall([1, 1, 1], "sync", "random"), "order: applies only"),
        (lambda: make_small_memory().recall([1, 1, 1], max_steps=0), "max_steps"),
        (lambda: recall([1, 0, 1], [1, -1, 1]), "stored patterns are bits"),
        (lambda: ComplexHopfield(2).store([1, -1]), "±1±1j"),
        (lambda: DiscreteHopfield(2**15).store(np.ones(2**15)).weights, "at most 16,384"),
        (lambda: BAM(1, 1).store([[1], [-1]], [1]), "y: holds 1 patterns, but x holds 2"),
        (lambda: BAM(2, 2).store([1, -1]), "y: is missing"),
        (lambda: distance([1, 1], [1]), "cannot be compared"),
    ],
)
def test_invalid_input_is_rejected(invalid_call, message):
    with pytest.raises(InputError, match=message):
        invalid_call()


def test_cancel_event_raises_cancelled():
    cancel = Event()
    cancel.set()
    with pytest.raises(Cancelled):
        make_small_memory().recall([1, 1, 1], cancel=cancel)
    memory = DiscreteHopfield(3, "perceptron")
    with pytest.raises(Cancelled):
        memory.store([1, -1, 1], cancel=cancel)
    assert not len(memory.patterns)
