"""The update rules of one neuron, whose output v is in [−1, 1].

The field f is half of the energy decrease when v goes from −1 to 1, over the neuron's scale.

    inertial:    y ← inertia·y + leak·x + drive·f;   x ← clip(x + y);   v = clip(gain·x)
    stochastic:  v ← −v  if  f·v < drive·noise

Every device compiles these functions itself, so they are undecorated and use only float32
arithmetic and the `simd_*` globals. Operands are SIMD vectors on a CPU and scalars on a GPU.
"""

from typing import Any

import numpy as np

from hopsolve.jit.simd import simd_abs, simd_max, simd_min, simd_select

ZERO = np.float32(0)
LOWER_BOUND = np.float32(-1)
UPPER_BOUND = np.float32(1)


def update_inertial(
    potential: Any, momentum: Any, driven_field: Any, inertia: Any, leak: Any, restitution: Any
) -> tuple[Any, Any]:
    """Return the next potential and momentum.

    `driven_field` and `leak` include the neuron's own factors. A potential that crosses a bound is
    clipped to it, and its momentum is multiplied by `restitution`.
    """
    velocity = inertia * momentum + leak * potential + driven_field
    unclipped = potential + velocity
    return (
        simd_min(simd_max(unclipped, LOWER_BOUND), UPPER_BOUND),
        simd_select(simd_abs(unclipped) > UPPER_BOUND, restitution * velocity, velocity),
    )


def compute_output(potential: Any, gain: Any) -> Any:
    """Return the output of an inertial neuron: a piecewise linear sigmoid of its potential."""
    return simd_min(simd_max(gain * potential, LOWER_BOUND), UPPER_BOUND)


def update_stochastic(output: Any, field: Any, threshold: Any) -> tuple[Any, Any]:
    """Return the next output, −1 or 1, and whether it flipped.

    `threshold` is drive·noise. Exponential noise gives the Metropolis rule, logistic noise the
    Gibbs rule, and zero a quench.
    """
    spin = simd_select(output > ZERO, UPPER_BOUND, LOWER_BOUND)
    is_flipped = field * spin < threshold
    return simd_select(is_flipped, ZERO - spin, spin), is_flipped


def update_leak_factor(factor: Any, potential: Any, feedback: Any, rate: Any) -> Any:
    """Return a neuron's own factor on the leak, which decays from 1 to about 0 over an anneal.

    `rate` is 1 / (sweeps left). `feedback` slows the decay near the bounds, which keeps neurons
    from freezing there (generalised simulated bifurcation, arXiv 2508.17655).
    """
    return factor - (UPPER_BOUND - feedback * potential * potential) * factor * rate
