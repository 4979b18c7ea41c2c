"""The record of one benchmark run."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, Literal

ReferenceSource = Literal["table", "solution_file", "shipped", "best_run"]
Trace = Sequence[tuple[float, float]]  # (seconds, objective) at each improvement


@dataclass(frozen=True, kw_only=True)
class Measurement:
    """One run of one solver. The fields in CSV_HEADER are the JSON keys and the CSV columns.

    `gap` and `bound_gap` are fractions of `reference`. They are positive if the objective is worse
    than that value, and if the bound is better. `solver` is empty for a file that failed to load.
    `reference` is `best_known` or, without one, the objective of the file's best run.
    """

    file: str
    solver: str
    seed: int
    size: int | None = None
    best_known: float | None = None
    objective: float | None = None
    gap: float | None = None
    bound: float | None = None
    bound_gap: float | None = None
    status: str = "no_solution"
    seconds: float = 0.0
    time_limit: float | None = None
    seconds_to_target: float | None = None
    valid_share: float | None = None
    message: str = ""
    reference: float | None = None
    reference_source: ReferenceSource | None = None
    sign: int = 1  # as in Problem
    trace: Trace = ()  # for the time to a reference that is known only after all runs
    warning: str = ""  # about the file's solution file
    is_improvable: bool = False  # whether a better objective leaves `best_known` valid

    def to_dict(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in CSV_HEADER}

    @property
    def is_attempted(self) -> bool:
        """False for a baseline that was skipped, and for a file that failed to load."""
        return bool(self.solver) and (self.seconds > 0 or self.status == "error")

    @property
    def is_failure(self) -> bool:
        """Whether the run was attempted and returned no solution."""
        return self.is_attempted and self.objective is None


INTERNAL_FIELDS = ("sign", "trace", "warning", "is_improvable")
CSV_HEADER = [field.name for field in fields(Measurement) if field.name not in INTERNAL_FIELDS]


def compute_target_cost(reference: float | None, sign: int, target_gap: float) -> float:
    """Return the largest cost within `target_gap` of the objective `reference`; -inf if None."""
    return -math.inf if reference is None else sign * reference + abs(reference) * target_gap


def find_target_time(
    trace: Trace, reference: float | None, sign: int, target_gap: float
) -> float | None:
    """Return when `trace` first came within `target_gap` of `reference`, or None."""
    target_cost = compute_target_cost(reference, sign, target_gap)
    return next((seconds for seconds, value in trace if sign * value <= target_cost), None)
