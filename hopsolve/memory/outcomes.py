"""The results, warnings and errors of storing and recalling."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from threading import Event
from typing import Any, Self

from numpy.typing import NDArray

from hopsolve.common.errors import HopsolveError, InputError

MAX_LISTED_PATTERNS = 20


@dataclass(frozen=True, eq=False, kw_only=True)
class Recall:
    """The result of a recall. For a batch, all but `unstable` and `seed` have one row per probe.

    Attributes:
        state: The final state, encoded as the stored patterns are.
        converged: Whether `state` is a fixed point.
        cycle: The period of the cycle that contains `state`, or 0.
        steps: The number of steps that changed the state.
        energy: The probe's energy, then the energy after each step. In a batch, a row that
            finishes early repeats its last value.
        unstable: The indices of the stored patterns that are not fixed points.
        seed: The seed of a random update order, or None.
    """

    state: NDArray[Any]
    converged: Any
    cycle: Any
    steps: Any
    energy: NDArray[Any]
    unstable: tuple[int, ...] = ()
    seed: int | None = None

    def remove_batch_axis(self) -> Self:
        """Return the result of a batch of one probe as that of a single probe."""
        scalars = {name: getattr(self, name).item() for name in ("converged", "cycle", "steps")}
        return replace(self, state=self.state[0], energy=self.energy[0], **scalars)


@dataclass(frozen=True, eq=False, kw_only=True)
class PairRecall(Recall):
    """The result of a BAM's recall. `state` is the layer opposite the probe.

    Attributes:
        x: The final state of layer x.
        y: The final state of layer y.
    """

    x: NDArray[Any]
    y: NDArray[Any]


class CapacityWarning(UserWarning):
    """Some stored patterns are not fixed points.

    Attributes:
        unstable: Their 0-based indices.
    """

    def __init__(self, unstable: Sequence[int]) -> None:
        super().__init__(tuple(unstable))
        self.unstable = tuple(unstable)

    def __str__(self) -> str:
        listed = ", ".join(map(str, self.unstable[:MAX_LISTED_PATTERNS]))
        if len(self.unstable) > MAX_LISTED_PATTERNS:
            listed += f" and {len(self.unstable) - MAX_LISTED_PATTERNS:,} more"
        return (
            f"these stored patterns are not stable: {listed}. "
            "They are too many or too similar for the learning rule"
        )


class Cancelled(HopsolveError):
    """The `cancel` event was set before the work was done."""


def raise_if_cancelled(cancel: Event | None) -> None:
    if cancel is not None and cancel.is_set():
        raise Cancelled("the recall was cancelled")


def require_stored_patterns[Part](part: Part | None) -> Part:
    """Return `part`, which is None until the memory holds patterns."""
    if part is None:
        raise InputError("the memory is empty; call store first")
    return part
