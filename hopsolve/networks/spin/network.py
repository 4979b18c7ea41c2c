"""The parameters of a spin network that all annealers share, on any device."""

from functools import cached_property

import numpy as np

from hopsolve.jit.types import Floats
from hopsolve.networks.spin.dense_matrix import NO_MATRIX, DenseMatrix, build_matrix
from hopsolve.networks.spin.penalties import NoPenalties

MIN_FIELD_RATIO = 0.1  # a field below this fraction of its neuron's scale is negligible
MIN_FIELD_FRACTION = 0.1  # of the neurons
MAX_BIAS = 1e12  # in units of the neuron's scale


class ScaledNetwork:
    """A spin graph and its penalties, with each neuron's field divided by its scale.

    Attributes:
        is_inertial: Whether neurons have a potential and a momentum.
        temperature: The fixed temperature at which to sample, or None to anneal.
        scales: (neurons,), in cost units: the norm of the couplings, or else the field's size.
        rms_scale: The root mean square of those norms.
        biases: (neurons,): −h over the scale.
        has_fields: Whether the fields are large enough to need schedules of their own.
        sweep_work: The work of one sweep, in the units of `Search.work`.
    """

    def __init__(
        self, penalties: NoPenalties, *, is_inertial: bool, temperature: float | None = None
    ) -> None:
        self.graph = graph = penalties.graph
        self.penalties = penalties
        self.is_inertial = is_inertial
        self.temperature = temperature
        fields = abs(graph.couplings.fields)
        norms = penalties.norms if penalties.norms.any() else fields
        self.rms_scale = float(np.sqrt((norms**2).mean())) if norms.any() else 1.0
        self.scales = np.where(norms > 0, norms, np.where(fields > 0, fields, self.rms_scale))
        biases = -graph.couplings.fields / self.scales
        self.biases = biases.clip(-MAX_BIAS, MAX_BIAS).astype(np.float32)
        field_count = int(np.count_nonzero(fields > MIN_FIELD_RATIO * self.scales))
        self.has_fields = bool(penalties.names) or field_count > MIN_FIELD_FRACTION * graph.size
        self.sweep_work = graph.sweep_work
        if penalties.names:
            entry_count = len(penalties.bounds.constraints) + len(penalties.names)
            self.sweep_work += 12 * entry_count + 30 * graph.size
        self.factor_cache: dict[float, Floats] = {}

    @cached_property
    def matrix(self) -> DenseMatrix:
        """The couplings for the CPU's dense kernels; empty unless the graph is dense."""
        return build_matrix(self.graph.couplings, self.scales) if self.graph.is_dense else NO_MATRIX

    def get_neuron_factors(self, exponent: float) -> Floats:
        """Return each neuron's scale over `rms_scale`, to the power `exponent`."""
        if exponent not in self.factor_cache:
            # At −1 the factor cancels the scale, so that all neurons have one temperature.
            bounds = (1e-30, 1e30) if exponent == -1 else (0.2, 5.0)
            relative_scales = (self.scales / self.rms_scale).clip(*bounds).astype(np.float32)
            self.factor_cache[exponent] = relative_scales ** np.float32(exponent)
        return self.factor_cache[exponent]
