"""Online tuning of the factor on the field, which differs between the replicas of a batch."""

import math

import numpy as np

from hopsolve.jit.types import Doubles, Floats
from hopsolve.networks.spin import schedules
from hopsolve.networks.spin.network import ScaledNetwork
from hopsolve.networks.spin.schedules import AnnealSchedule

ELITE_QUANTILE = 0.25
CENTRE_RANGE = (-4, 12)
RADIUS_RANGE = (0.4, 4)


class FieldScaleTuner:
    """A range of field scales for one schedule, recentred on the best replicas of each round.

    Attributes:
        centre: The base-2 logarithm of the middle scale.
        radius: Half the width of the range, as a base-2 logarithm. 0 disables tuning.
        elite_energy: The mean energy of the best replicas of the last round.
    """

    def __init__(self, schedule: AnnealSchedule, centre: float = 0, radius: float = 0) -> None:
        self.schedule = schedule
        self.centre = centre
        self.radius = radius
        self.elite_energy = math.inf

    def get_log_scales(self, replica_count: int) -> Doubles:
        """Return the scales from the centre outwards, as a partial batch uses only the first."""
        indices = np.arange(replica_count)
        offsets = (indices + 1) // 2 * (-1.0) ** indices
        return self.centre + self.radius * offsets / (replica_count / 2)

    def get_field_scales(self, replica_count: int) -> Floats:
        return np.exp2(self.get_log_scales(replica_count)).astype(np.float32)

    def update_range(self, energies: Doubles, replica_count: int) -> None:
        """Learn from the `energies` of consecutive batches of `replica_count` replicas."""
        is_elite = energies <= np.sort(energies)[int(ELITE_QUANTILE * (len(energies) - 1))]
        self.elite_energy = float(energies[is_elite].mean())
        if not self.radius:
            return
        log_scales = np.resize(self.get_log_scales(replica_count), len(energies))
        shift = float(log_scales[is_elite].mean() - self.centre)
        growth = 1.2 if abs(shift) > self.radius / 2 else 0.7
        self.centre = min(max(self.centre + shift, CENTRE_RANGE[0]), CENTRE_RANGE[1])
        self.radius = min(max(self.radius * growth, RADIUS_RANGE[0]), RADIUS_RANGE[1])


def create_tuners(network: ScaledNetwork) -> list[FieldScaleTuner]:
    """Return a tuner for each schedule that suits `network`."""
    if network.temperature is not None:
        drive = min(network.temperature / 2 / network.rms_scale, 1e30)
        return [FieldScaleTuner(schedules.COOLING._replace(drive=(drive, drive)))]
    if not network.has_fields:
        schedule = schedules.SHORT_ANNEAL if network.is_inertial else schedules.COOLING
        return [FieldScaleTuner(schedule)]
    if not network.is_inertial:
        return [FieldScaleTuner(schedules.COOLING, centre=1.5, radius=2.5)]
    return [
        FieldScaleTuner(schedule, centre=0.8, radius=1.8)
        for schedule in (schedules.FIELD_ANNEAL, schedules.PENALTY_ANNEAL)
    ]
