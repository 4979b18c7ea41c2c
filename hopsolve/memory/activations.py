"""The activation functions of graded neurons, v = g(x)."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

FloatArray = NDArray[np.float64]


class Activation(NamedTuple):
    output: Callable[[FloatArray], FloatArray]
    inverse: Callable[[FloatArray], FloatArray]
    integral: Callable[[FloatArray, FloatArray], FloatArray]  # of g⁻¹ from 0 to v, given x and v
    min_output: float  # the maximum output is 1
    max_slope: float
    target_input: float  # |x| of a neuron at a stored pattern, well into saturation


def compute_softplus(x: FloatArray) -> FloatArray:
    return np.maximum(x, 0) + np.log1p(np.exp(-np.abs(x)))


ACTIVATIONS = {
    "saturating-linear": Activation(
        output=lambda x: np.clip(x, -1, 1),
        inverse=lambda v: v,
        integral=lambda x, v: v * v / 2,
        min_output=-1,
        max_slope=1,
        target_input=2,
    ),
    "tanh": Activation(
        output=np.tanh,
        inverse=np.arctanh,
        integral=lambda x, v: x * (v + 1) - compute_softplus(2 * x) + np.log(2),
        min_output=-1,
        max_slope=1,
        target_input=3,
    ),
    "sigmoid": Activation(
        output=lambda x: (1 + np.tanh(x / 2)) / 2,
        inverse=lambda v: np.log(v / (1 - v)),
        integral=lambda x, v: x * v - compute_softplus(x),
        min_output=0,
        max_slope=0.25,
        target_input=6,
    ),
}
