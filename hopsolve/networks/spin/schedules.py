"""The annealing schedules of the spin dynamics, for every device.

The inertial ones were fitted by CMA-ES to the mean gap: on Gset graphs and on generated problems,
unless a comment says otherwise.
"""

from typing import Any, NamedTuple

from hopsolve.jit.types import Doubles

Ramp = tuple[float, float]  # a value at the start and at the end of a stage


def interpolate_range(ramp: Ramp, progress: Any) -> Any:
    """Return the value of `ramp` at `progress`, a number or an array in [0, 1]."""
    return ramp[0] + (ramp[1] - ramp[0]) * progress


class AnnealSchedule(NamedTuple):
    """The parameters of `update_rule` over one stage of an anneal.

    Attributes:
        drive: The factor on the field. For the stochastic rule, half the temperature over the
            root mean square of the neurons' scales.
        inertia: The factor on the momentum.
        leak: The factor on the potential. If it is (0, 0), the stochastic rule applies.
        gain: The slope of the output function.
        progress_exponent: Ramps are interpolated at the stage's progress to this power.
        restitution: The factor on the momentum of a neuron that reaches a bound.
        drive_exponent: A neuron's drive is multiplied by its relative scale to this power.
        leak_exponent: Likewise for its leak.
        initial_noise: The amplitude of the uniform noise in the initial state.
    """

    drive: Ramp
    inertia: Ramp = (0.0, 0.0)
    leak: Ramp = (0.0, 0.0)
    gain: Ramp = (1.0, 1.0)
    progress_exponent: float = 1.0
    restitution: float = 0.0
    drive_exponent: float = 0.0
    leak_exponent: float = 0.0
    initial_noise: float = 0.05

    @property
    def is_inertial(self) -> bool:
        return self.leak != (0, 0)


# For problems without fields.
SHORT_ANNEAL = AnnealSchedule(
    drive=(3.19, 3.48),
    inertia=(0.58, 0.02),
    leak=(-4.94, -1.74),
    gain=(1.1, 0.77),
    progress_exponent=1.09,
    restitution=1.17,
    drive_exponent=0.22,
    leak_exponent=0.8,
    initial_noise=0.03,
)
LONG_ANNEAL = AnnealSchedule(
    drive=(3.04, 3.04),
    inertia=(0.99, 1.11),
    leak=(-2.17, -0.61),
    gain=(0.76, 2.58),
    progress_exponent=2.54,
    restitution=-0.21,
    drive_exponent=-0.5,
    leak_exponent=0.36,
)
MAX_SHORT_ANNEAL_STEPS = 200
# For a population, whose anneals take thousands of sweeps. Fitted on generated graphs only.
DEEP_ANNEAL = AnnealSchedule(
    drive=(3.02, 3.02),
    inertia=(0.987, 1.083),
    leak=(-2.15, -0.81),
    gain=(0.88, 1.82),
    progress_exponent=1.9,
    restitution=-0.34,
    drive_exponent=-0.5,
    leak_exponent=0.28,
)
# Likewise, if a few neurons have far more couplings than the others.
HEAVY_TAILED_ANNEAL = AnnealSchedule(
    drive=(2.85, 1.72),
    inertia=(1.034, 1.02),
    leak=(-2.19, -0.75),
    gain=(0.75, 1.69),
    progress_exponent=1.7,
    drive_exponent=-0.26,
    leak_exponent=0.67,
)
MIN_HEAVY_TAILED_KURTOSIS = 2.0
# For dense couplings, with `update_leak_factor` and outputs of −1 or 1, so without a gain.
DISCRETE_ANNEAL = AnnealSchedule(
    drive=(1.02, 2.78),
    inertia=(1.009, 1.021),
    leak=(-2.135, -0.275),
    progress_exponent=0.64,
    restitution=0.33,
    initial_noise=0.1,
)
DISCRETE_START_EXPONENT = 1.5

# For fields that nearly cancel the couplings, as in penalty terms.
PENALTY_ANNEAL = AnnealSchedule(
    drive=(1.14, 1.38),
    inertia=(1.11, 0.6),
    leak=(-1.49, -0.83),
    gain=(0.82, 1.48),
    progress_exponent=0.77,
    restitution=0.5,
    initial_noise=1.0,
)
# For all other fields.
FIELD_ANNEAL = AnnealSchedule(
    drive=(1.79, 1.79), inertia=(1.05, 1.05), leak=(-2.56, 0.0), gain=(1.4, 1.4)
)

# For the stochastic rule. The low temperature of HARDENING randomises the rounding.
COOLING = AnnealSchedule(drive=(0.4, 0.05), drive_exponent=-1.0)
HARDENING = AnnealSchedule(drive=(0.08, 0.0), drive_exponent=-1.0)
QUENCH = AnnealSchedule(drive=(0.0, 0.0))

WARM_START_NOISE = 0.04  # replaces `initial_noise` when an anneal starts from an existing state
HARDENING_FRACTION = 0.12
MIN_HARDENING_STEPS = 8
MAX_QUENCH_STEPS = 50


def is_heavy_tailed(norms: Doubles) -> bool:
    """Return whether a few neurons have couplings of far larger `norms` than the others."""
    squares = (norms / (norms.max(initial=0) or 1)) ** 2
    return bool(len(norms) * (squares**2).sum() > MIN_HEAVY_TAILED_KURTOSIS * squares.sum() ** 2)


def select_deep_schedule(norms: Doubles) -> AnnealSchedule:
    """Return the schedule for long anneals without fields."""
    return HEAVY_TAILED_ANNEAL if is_heavy_tailed(norms) else DEEP_ANNEAL


def count_hardening_steps(steps: int) -> int:
    """Return the sweeps in which constraints reach their full weights, after `steps` sweeps."""
    return max(int(HARDENING_FRACTION * steps), MIN_HARDENING_STEPS)


def count_quench_steps(steps: int, has_fields: bool) -> int:
    """Return the maximum sweeps of the quench that ends an anneal of `steps` sweeps."""
    return min((3 if has_fields else 1) + steps // 32, MAX_QUENCH_STEPS)


def create_synchronous_schedule(
    min_eigenvalue: float, max_eigenvalue: float, *, has_fields: bool
) -> AnnealSchedule:
    """Return the schedule for updating all neurons at once, with `update_leak_factor`.

    The eigenvalues are those of −J over the scales. The first mode turns unstable as the leak
    starts to decay, and the time step keeps the stiffest mode stable. Penalty terms need a wider
    margin, or all neurons oscillate between the bounds.
    """
    stiffness = -min_eigenvalue / max_eigenvalue
    step_factor = 0.9 if has_fields or stiffness > 2 else 1.25
    squared_step = 2 * step_factor**2 / (1 + stiffness)
    drive = squared_step / max_eigenvalue
    return AnnealSchedule(
        drive=(drive, drive),
        inertia=(1.0, 1.0),
        leak=(-squared_step, -squared_step),
        initial_noise=1.0,
    )
