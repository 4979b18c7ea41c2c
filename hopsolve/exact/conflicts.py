"""Shrink an infeasible set of constraints by deletion, with any feasibility test."""

from collections.abc import Callable, Iterator

import numpy as np

from hopsolve.problems.program import Indices

# Called with the indices of constraints. Returns None if it cannot decide.
type FeasibilityTest = Callable[[Indices], bool | None]


class ConflictFilter:
    """Deletes blocks of constraints, of halving sizes, for as long as the rest is infeasible.

    Attributes:
        rows: The indices of constraints that cannot all hold, at every step.
        required: The rows without which the others are known to be feasible.
    """

    def __init__(self, rows: Indices) -> None:
        self.rows = rows
        self.required: set[int] = set()
        self.block_size = max(len(rows) // 2, 1)

    @property
    def is_irreducible(self) -> bool:
        return len(self.rows) in (1, len(self.required))

    def run_pass(self, test_feasibility: FeasibilityTest) -> Iterator[None]:
        """Try to delete each block once, yielding before each test. Then halve the blocks."""
        candidates = np.setdiff1d(self.rows, list(self.required))
        for start in range(0, len(candidates), self.block_size):
            block = candidates[start : start + self.block_size]
            yield
            remaining = np.setdiff1d(self.rows, block)
            is_feasible = test_feasibility(remaining) if len(remaining) else True
            if is_feasible is False:
                self.rows = remaining
            elif is_feasible and len(block) == 1:
                self.required.add(int(block[0]))
        self.block_size = max(min(self.block_size, len(self.rows)) // 2, 1)
