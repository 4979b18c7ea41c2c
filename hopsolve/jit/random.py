"""A SplitMix64 random number generator for kernels."""

from typing import Any

import numpy as np

from hopsolve.jit.decorators import kernel_function
from hopsolve.jit.types import Keys, i64, u64


def create_random_state(rng: np.random.Generator) -> Keys:
    return rng.integers(2**63, size=1, dtype=np.uint64)


@kernel_function
def mix_bits(bits: Any) -> Any:
    """Apply SplitMix64's finaliser."""
    bits = (bits ^ (bits >> u64(30))) * u64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> u64(27))) * u64(0x94D049BB133111EB)
    return bits ^ (bits >> u64(31))


@kernel_function
def draw_uniform(state: Keys) -> float:
    """Return the next random number in [0, 1)."""
    state[0] += u64(0x9E3779B97F4A7C15)
    return float(i64(mix_bits(state[0]) >> u64(11)) * 2.0**-53)


@kernel_function
def draw_factor(state: Keys, octaves: float) -> float:
    """Return a factor whose base-2 logarithm is uniform in ±`octaves`."""
    return float(2.0 ** (octaves * (2 * draw_uniform(state) - 1)))
