"""The batch interface between the search and a device. Each replica of a batch is one restart."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from hopsolve.core.context import SolveContext
from hopsolve.jit.types import Doubles, Floats
from hopsolve.networks.spin.graph import State
from hopsolve.networks.spin.network import ScaledNetwork
from hopsolve.networks.spin.schedules import AnnealSchedule


class AnnealTask(NamedTuple):
    """One batch of anneals.

    Attributes:
        schedule: The schedule of the main stage, which a quench follows.
        steps: The sweeps of the main stage.
        replica_count: The replicas to report, at most the device's `replica_count`.
        field_scales: (the device's `replica_count`,): each replica's factor on the field.
        start_progress: Where in the schedule to start. If it is positive, the replicas start from
            `warm_start`, or without one from their final states in the previous batch.
        warm_start: The initial state of every replica, before noise is added.
        deadline: In `SolveContext.elapsed_seconds`. The anneal takes fewer steps to end by then.
        initial_outputs: (`replica_count`, neurons), of −1, 0 or 1: replaces `warm_start` with a
            start for each replica. Only a search with a population sets it.
        allows_resampling: Whether the device may replace replicas with copies of better ones as
            they cool, which makes the best replica better and all of them alike.
    """

    schedule: AnnealSchedule
    steps: int
    replica_count: int
    field_scales: Floats
    start_progress: float
    warm_start: State | None
    deadline: float
    initial_outputs: NDArray[np.int8] | None = None
    allows_resampling: bool = False


class Batch(NamedTuple):
    """The final states of a batch. They must stay readable until the annealer's next batch.

    Attributes:
        costs: (replicas,), in cost units, without penalty terms.
        violations: (replicas, constraints), as `compute_violations` of the penalties gives them.
        steps: The sweeps that the main stage took.
        get_state: Returns a new array with the state of the replica at an index.
    """

    costs: Doubles
    violations: Doubles
    steps: int
    get_state: Callable[[int], State]


class Annealer(Protocol):
    """Runs one batch at a time, and returns early once the context's `stop_flag` is set."""

    @property
    def sweep_seconds(self) -> float:
        """The estimated duration of one sweep of all replicas."""

    def run_anneal(self, task: AnnealTask) -> Batch: ...


class Device(Protocol):
    """One network, loaded on the hardware that anneals it."""

    @property
    def replica_count(self) -> int:
        """The maximum size of a batch."""

    @property
    def annealer_count(self) -> int:
        """The maximum number of annealers. Each runs on a thread of its own."""

    def create_annealer(self) -> Annealer: ...


DeviceFactory = Callable[[ScaledNetwork, SolveContext], Device]
