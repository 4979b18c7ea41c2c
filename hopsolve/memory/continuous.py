"""Hopfield's circuit of graded neurons."""

import math
from threading import Event
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from hopsolve.common.arrays import reject_entries, to_finite_array
from hopsolve.common.errors import InputError
from hopsolve.common.validation import check_choice, check_count, check_number
from hopsolve.memory.activations import ACTIVATIONS, FloatArray
from hopsolve.memory.couplings import Couplings
from hopsolve.memory.encodings import (
    PatternStore,
    Shape,
    check_batch,
    to_neuron_values,
    validate_shape,
)
from hopsolve.memory.outcomes import Recall, raise_if_cancelled, require_stored_patterns
from hopsolve.memory.rules import compute_orthonormal_basis
from hopsolve.memory.schedules import MAX_STEPS

DEFAULT_STEPS = 10_000
RESTORING_GAIN = 8  # the loop gain that pushes a state back to the span of the patterns
PROBE_MARGIN = 1e-3  # a probe starts this far inside the range, whose ends may need an infinite u


class ContinuousHopfield:
    """Graded neurons with C du/dt = −u/R + Wv + I and v = g(gain · u).

    The energy is E = −½ vᵀWv − Iᵀv + Σ ∫₀ᵛ u dv / R. Pass `weights` and `bias`, or call `store`.

    Args:
        n: The neuron count, or the shape of a state.
        activation: g: "saturating-linear" or "tanh", from −1 to 1, or "sigmoid", from 0 to 1.
        gain: The factor on u inside g.
        resistance: R.
        capacitance: C, as a scalar or one value per neuron.
        weights: W, a symmetric n × n matrix.
        bias: I, as a scalar or one value per neuron.

    Attributes:
        n: The neuron count.
        shape: The shape of a state.
        bias: I, as a flat array. `store` replaces it.

    Raises:
        InputError: An argument is invalid.
    """

    def __init__(
        self,
        n: int | Shape,
        activation: str = "saturating-linear",
        *,
        gain: float = 1,
        resistance: float = 1,
        capacitance: ArrayLike = 1,
        weights: ArrayLike | None = None,
        bias: ArrayLike = 0,
    ) -> None:
        check_choice("activation", activation, ACTIVATIONS)
        check_number("gain", gain, minimum=1e-12, maximum=1e12)
        check_number("resistance", resistance, minimum=1e-12, maximum=1e12)
        self.shape = validate_shape(n, "n")
        self.n = math.prod(self.shape)
        self.activation = activation
        self.gain = gain
        self.resistance = resistance
        self.capacitance = to_neuron_values(capacitance, self.shape, "capacitance")
        reject_entries(
            self.capacitance <= 0, self.capacitance, "capacitance", "it must be positive"
        )
        self.bias = to_neuron_values(bias, self.shape, "bias")
        self._activation = ACTIVATIONS[activation]
        self._store = PatternStore.create_empty(self.shape)
        self._couplings: Couplings | None = None
        self._inhibition = 0.0  # minus the minimum eigenvalue of W, if that is negative
        if weights is not None:
            matrix = to_symmetric_matrix(weights, self.n)
            self._couplings = Couplings.from_matrix(matrix)
            self._inhibition = max(0.0, -np.linalg.eigvalsh(matrix)[0])

    @property
    def weights(self) -> FloatArray:
        """A copy of W."""
        return require_stored_patterns(self._couplings).copy_weights()

    def store(self, patterns: ArrayLike) -> Self:
        """Add target patterns, and redesign W and I so that every target is stable.

        This is the design of Li, Michel and Porod, as in MATLAB's `newhop`: W amplifies along the
        affine span of the targets and damps across it. Smooth outputs converge to within 0.005 of
        a target.

        Args:
            patterns: A pattern or a batch, each value at one end of the activation's range.

        Returns:
            This memory.

        Raises:
            InputError: `patterns` has the wrong shape or values.
        """
        store = self._store.add_patterns(patterns, "patterns")
        activation = self._activation
        expected_form = "signed" if activation.min_output else "bits"
        if (
            store.encoding.form != expected_form
            and store.encoding.dtype != bool
            and (store.spins < 0).any()
        ):
            corners = f"{activation.min_output:g} and 1"
            raise InputError(f"must hold {corners} for the {self.activation} output", "patterns")
        basis = compute_orthonormal_basis(store.spins - store.spins[0])
        high_output, low_output = activation.output(
            np.array([activation.target_input, -activation.target_input])
        )
        weight_scale = 1 / (self.gain * self.resistance)
        span_weight = weight_scale * 2 * activation.target_input / (high_output - low_output)
        damping_weight = weight_scale * RESTORING_GAIN / activation.max_slope
        couplings = Couplings(
            (span_weight + damping_weight) * basis, basis, np.full(self.n, damping_weight)
        )
        anchor = store.spins[:1]
        self.bias = (
            weight_scale * activation.target_input * anchor
            - couplings.compute_fields(np.where(anchor > 0, high_output, low_output))
        )[0]
        self._store = store
        self._couplings = couplings
        self._inhibition = damping_weight
        return self

    def time_step(self, dt: float | None = None) -> float:
        """Return the time step that `recall` uses, limited so that E cannot increase.

        A step moves u by a fraction α toward R (Wv + I). By the convexity of the integral term,
        E decreases if α < 2 / (1 + L), where L = R · gain · max g′ · |minimum eigenvalue of W|.

        Args:
            dt: The requested time step; by default RC / 4.

        Raises:
            InputError: `dt` is not positive.
        """
        check_number("dt", dt, above=0, maximum=math.inf)
        min_time_constant = self.resistance * self.capacitance.min()
        loop_gain = self.resistance * self.gain * self._activation.max_slope * self._inhibition
        max_step = min_time_constant * math.log1p(1 / loop_gain) if loop_gain else math.inf
        return float(min(dt or min_time_constant / 4, max_step))

    def recall(
        self,
        probes: ArrayLike,
        *,
        dt: float | None = None,
        tolerance: float = 1e-6,
        max_steps: int | None = None,
        cancel: Event | None = None,
    ) -> Recall:
        """Integrate the circuit from `probes` until v = g(gain R (Wv + I)).

        Args:
            probes: The initial outputs v, as one state or a batch.
            dt: The requested time step; see `time_step`.
            tolerance: The maximum residual of a converged output.
            max_steps: The step limit; by default 10,000.
            cancel: An event that stops the work when it is set.

        Returns:
            The final outputs, and the energy after each step.

        Raises:
            InputError: An argument is invalid, or the memory has no weights.
            Cancelled: `cancel` was set.
        """
        check_number("tolerance", tolerance, minimum=0, maximum=math.inf)
        check_count("max_steps", max_steps, maximum=MAX_STEPS)
        max_steps = max_steps or DEFAULT_STEPS
        step_fraction = -np.expm1(-self.time_step(dt) / (self.resistance * self.capacitance))
        outputs = self._validate_outputs(probes, "probes")
        x = self._compute_inputs(outputs)
        probe_count = len(x)
        state = np.empty_like(x)
        energy = np.empty(probe_count)
        trace = []
        active = np.arange(probe_count)
        steps = np.zeros(probe_count, int)
        converged = np.zeros(probe_count, bool)
        for step in range(max_steps + 1):
            raise_if_cancelled(cancel)
            v = self._activation.output(x)
            energy[active], drift = self._compute_energy_and_drift(x, v)
            trace.append(energy.copy())
            converged[active] = (
                np.abs(self._activation.output(x + drift) - v).max(axis=1) <= tolerance
            )
            is_finished = converged[active] | (step == max_steps)
            if is_finished.any():
                state[active[is_finished]] = v[is_finished]
                steps[active[is_finished]] = step
                active = active[~is_finished]
                x = x[~is_finished]
                drift = drift[~is_finished]
            if not len(active):
                break
            drift *= step_fraction
            x += drift
        result = Recall(
            state=state.reshape(-1, *self.shape),
            converged=converged,
            cycle=np.zeros(probe_count, int),
            steps=steps,
            energy=np.stack(trace, axis=1),
        )
        return result.remove_batch_axis() if outputs.shape == self.shape else result

    def energy(self, states: ArrayLike) -> Any:
        """Return E as a float for one state, or as an array for a batch.

        Args:
            states: The outputs v.

        Raises:
            InputError: `states` is invalid, or the memory has no weights.
        """
        outputs = self._validate_outputs(states, "states")
        x = self._compute_inputs(outputs, margin=1e-15)
        energy, _ = self._compute_energy_and_drift(x, self._activation.output(x))
        return energy.item() if outputs.shape == self.shape else energy

    def _validate_outputs(self, values: ArrayLike, parameter: str) -> FloatArray:
        array = to_finite_array(values, parameter)
        min_output = self._activation.min_output
        check_batch(array, self.shape, parameter)
        requirement = f"{self.activation} outputs lie from {min_output:g} to 1"
        reject_entries((array < min_output) | (array > 1), array, parameter, requirement)
        return array

    def _compute_inputs(self, outputs: FloatArray, margin: float = PROBE_MARGIN) -> FloatArray:
        """Return x = gain · u, with one row per state."""
        if self.activation == "saturating-linear":  # its inverse is finite at both ends
            margin = 0
        clipped = np.clip(outputs, self._activation.min_output + margin, 1 - margin)
        return self._activation.inverse(clipped).reshape(-1, self.n)

    def _compute_energy_and_drift(
        self, x: FloatArray, v: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        """Return E and RC dx/dt."""
        scale = self.gain * self.resistance
        drift = require_stored_patterns(self._couplings).compute_fields(v)
        energy = self._activation.integral(x, v).sum(axis=1) / scale - np.vecdot(v, drift) / 2
        drift += self.bias
        drift *= scale
        drift -= x
        return energy - v @ self.bias, drift


def to_symmetric_matrix(weights: ArrayLike, size: int) -> FloatArray:
    matrix = to_finite_array(weights, "weights")
    if matrix.shape != (size, size):
        raise InputError(f"must have the shape {(size, size)}, not {matrix.shape}", "weights")
    is_asymmetric = np.abs(matrix - matrix.T) > 1e-9 * np.abs(matrix).max()
    reject_entries(
        is_asymmetric, matrix, "weights", "the transposed entry differs; W must be symmetric"
    )
    return (matrix + matrix.T) / 2
