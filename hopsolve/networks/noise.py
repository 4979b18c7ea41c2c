"""Tables of noise that kernels read at random offsets, in place of drawing variates."""

from collections.abc import Callable
from functools import cache
from typing import Literal

import numpy as np

from hopsolve.jit.simd import LANES
from hopsolve.jit.types import Doubles, Floats

type Distribution = Literal["uniform", "exponential", "logistic", "gumbel"]

QUANTILE_FUNCTIONS: dict[Distribution, Callable[[Doubles], Doubles]] = {
    "uniform": lambda u: 2 * u - 1,
    "exponential": lambda u: -np.log(u),
    "logistic": lambda u: np.log(u / (1 - u)),
    "gumbel": lambda u: -np.log(-np.log(u)),
}


@cache
def get_noise_table(distribution: Distribution, offset_count: int = 1 << 12) -> Floats:
    """Return evenly spaced quantiles, shuffled, with a full vector after every offset."""
    size = offset_count + LANES
    probabilities = (np.random.default_rng(0).permutation(size) + 0.5) / size
    return QUANTILE_FUNCTIONS[distribution](probabilities).astype(np.float32)
