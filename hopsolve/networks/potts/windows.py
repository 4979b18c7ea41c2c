"""Choose the variables that an anneal may change, with the rest clamped."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from hopsolve.networks.potts.presolve import find_groups
from hopsolve.networks.potts.scaling import FRACTIONAL
from hopsolve.problems.program import IntegerProgram, Values

WINDOW_OCTAVES = (-2.3, -0.7)  # the range of the fraction of neurons in a window
MAX_WINDOW_NEURONS = 600
DIFFUSION_STEPS = 3

type Mask = NDArray[np.bool_]


class WindowSelector:
    """Each method returns a mask of free variables. A group is free or clamped as a whole."""

    def __init__(self, program: IntegerProgram) -> None:
        self.size = program.size
        group_rows = find_groups(program)[0]
        keys = np.where(group_rows >= 0, group_rows, len(program.rows) + np.arange(self.size))
        self.neuron_of = np.unique(keys, return_inverse=True)[1]
        self.neuron_count = int(self.neuron_of.max()) + 1
        self.incidence = abs(program.rows.matrix).sign()
        self.row_lengths = np.maximum(np.diff(self.incidence.indptr), 1)
        self.adjacency = abs(program.couplings).sign()

    def select_top(self, scores: Values, rng: np.random.Generator) -> Mask:
        """Free the neurons with the highest scores among their variables."""
        neuron_scores = 1e-12 * rng.random(self.neuron_count)
        np.maximum.at(neuron_scores, self.neuron_of, scores)
        fraction = 2 ** rng.uniform(*WINDOW_OCTAVES)
        count = int(fraction * min(self.neuron_count, 2 * MAX_WINDOW_NEURONS)) + 1
        return (neuron_scores >= np.sort(neuron_scores)[-min(count, self.neuron_count)])[
            self.neuron_of
        ]

    def select_random(self, rng: np.random.Generator) -> Mask:
        return self.select_top(rng.random(self.neuron_count)[self.neuron_of], rng)

    def select_connected(self, incumbent: Values, rng: np.random.Generator) -> Mask:
        """Free the neurons that diffusion from two random variables reaches first."""
        density, scores = np.zeros((2, self.size))
        density[rng.integers(self.size, size=2)] = 1
        for _ in range(DIFFUSION_STEPS):
            row_density = self.incidence @ density / self.row_lengths
            row_density *= rng.random(len(row_density)) ** 3
            density = row_density @ self.incidence + 0.1 * (self.adjacency @ density)
            density /= density.max() or 1
            scores += density * ((incumbent > 0) + 0.01)
        return self.select_top(scores, rng)

    def select_disagreeing(
        self, incumbent: Values, relaxed: Values, priorities: Values, rng: np.random.Generator
    ) -> Mask:
        """Free neurons that differ from the relaxation, or whose `priorities` are high."""
        distances = np.minimum(np.abs(relaxed - incumbent), 1)
        return self.select_top((distances + 0.2 * priorities) * rng.random(self.size), rng)

    def select_differing(self, solutions: Sequence[Values]) -> Mask:
        """Free only the variables on which the solutions differ."""
        return np.ptp(solutions, axis=0) > 0


def select_core(
    relaxed: Values, reduced_costs: Values, gap: float, rng: np.random.Generator
) -> Mask:
    """Free the variables of the smallest reduced costs. Those above `gap` cannot improve."""
    is_integral = np.abs(relaxed - relaxed.round()) < FRACTIONAL
    support = max(int(np.count_nonzero(relaxed > FRACTIONAL)) // 2, 5)
    count = (2 * np.count_nonzero(~is_integral) + support) * 2 ** rng.uniform(0, 1.5)
    magnitudes = np.abs(reduced_costs)
    threshold = np.sort(magnitudes[is_integral])[: int(count)].max(initial=0)
    return (magnitudes <= (1 + 1e-6) * min(threshold, gap)) | ~is_integral
