import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.integrate import quad, solve_ivp
from scipy.special import expit, logit

from hopsolve import InputError
from hopsolve.memory import ContinuousHopfield

OUTPUTS = {
    "saturating-linear": (lambda x: np.clip(x, -1, 1), lambda v: v),
    "tanh": (np.tanh, np.arctanh),
    "sigmoid": (expit, logit),
}


@settings(max_examples=50)
@given(st.integers(0, 2**32), st.sampled_from(list(OUTPUTS)), st.sampled_from([None, 0.01, 100]))
def test_energy_is_non_increasing_for_any_time_step(seed, activation, dt):
    rng = np.random.default_rng(seed)
    half = rng.normal(size=(6, 6))
    (gain, resistance) = 10 ** rng.uniform(-1, 1.5, 2)
    circuit = ContinuousHopfield(
        6,
        activation,
        gain=gain,
        resistance=resistance,
        capacitance=rng.uniform(0.2, 3, 6),
        weights=half + half.T,
        bias=rng.normal(size=6),
    )
    energy = circuit.recall(rng.random((5, 6)), dt=dt, max_steps=100).energy
    assert np.diff(energy).max() < 1e-10
    assert (energy[:, -1] < energy[:, 0]).all()


@pytest.mark.parametrize("activation", OUTPUTS)
def test_trajectory_and_energy_match_scipy(activation):
    g, inverse = OUTPUTS[activation]
    probe = np.array([0.3, 0.6])
    weights = np.array([[0, -1.5], [-1.5, 0.2]])
    bias = np.array([0.4, 0.1])
    capacitance = np.array([1, 2])
    circuit = ContinuousHopfield(
        2, activation, gain=1.4, resistance=3, capacitance=capacitance, weights=weights, bias=bias
    )
    trajectory = solve_ivp(
        lambda _, u: (-u / 3 + weights @ g(1.4 * u) + bias) / capacitance,
        (0, 2),
        inverse(probe) / 1.4,
        rtol=1e-8,
    )
    result = circuit.recall(probe, dt=0.002, max_steps=1000)
    assert result.converged == (result.steps < 1000) == (activation == "saturating-linear")
    assert result.state == pytest.approx(g(1.4 * trajectory.y[:, -1]), abs=2e-3)
    integral = sum(quad(inverse, 0, v)[0] for v in probe) / (1.4 * 3)
    energy = -probe @ weights @ probe / 2 - bias @ probe + integral
    assert [result.energy[0], circuit.energy(probe)] == pytest.approx([energy] * 2)


@pytest.mark.parametrize("activation", OUTPUTS)
@pytest.mark.parametrize("count", [1, 8])
def test_stored_patterns_are_attractors(activation, count):
    rng = np.random.default_rng(0)
    low = 0 if activation == "sigmoid" else -1
    targets = rng.choice([low, 1], (count, 8, 8))
    circuit = ContinuousHopfield((8, 8), activation, gain=5, resistance=0.5).store(targets)
    result = circuit.recall(np.where(rng.random(targets.shape) < 0.15, 1 + low - targets, targets))
    assert result.converged.all()
    assert np.abs(result.state - targets).max() < 0.005
    assert np.diff(result.energy).max() < 1e-10
    final_states = result.state.reshape(count, -1)
    outputs = OUTPUTS[activation][0](5 * 0.5 * (final_states @ circuit.weights + circuit.bias))
    assert outputs == pytest.approx(final_states, abs=1e-5)


@pytest.mark.parametrize(
    ("invalid_call", "message"),
    [
        (lambda: ContinuousHopfield(2, weights=[[0, 1], [2, 0]]), "symmetric"),
        (lambda: ContinuousHopfield(2, weights=[[0]]), "weights: must have the shape"),
        (lambda: ContinuousHopfield(2, capacitance=[1, 0]), "must be positive"),
        (lambda: ContinuousHopfield(2, gain=0), "gain"),
        (lambda: ContinuousHopfield(2).recall([0, 0]), "call store first"),
        (lambda: ContinuousHopfield(2).store([1, 0]), "must hold -1 and 1"),
        (lambda: ContinuousHopfield(2, "sigmoid").store([1, -1]), "must hold 0 and 1"),
        (lambda: ContinuousHopfield(2).store([1, -1]).recall([0, 2]), "lie from -1 to 1"),
    ],
)
def test_invalid_input_is_rejected(invalid_call, message):
    with pytest.raises(InputError, match=message):
        invalid_call()
