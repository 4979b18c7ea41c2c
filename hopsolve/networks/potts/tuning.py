"""Adapt the anneal's parameters to the problem, from the ranks of the replicas."""

import copy
from typing import Self

import numpy as np

from hopsolve.jit.simd import LANES
from hopsolve.networks.potts.annealer import AnnealOutput
from hopsolve.problems.program import Values

# In octaves, in the order of DEFAULT_PARAMETERS.
INITIAL_SPREADS = np.array([2.0, 1.5, 2.0, 1.0, 1.0, 1.0])
MIN_SPREADS = np.array([0.4, 0.6, 0.8, 0.6, 0.6, 0.5])
MAX_OFFSETS = np.array([40, 12, 16, 4, 5, 6])
INFEASIBLE_DRIFT = np.array([0, 0, 0.7, 0, 0, 0])  # per anneal, until there is a solution
MAX_STALLED_ANNEALS = 8  # that reach no fewer violated rows, before the means are drawn again
SPREAD_DECAY = 0.9
SELECTED_LANES = 5
LEARNING_RATE = 0.6


class ParameterTuner:
    """An evolution strategy whose population is the lanes of one anneal."""

    def __init__(self) -> None:
        self.means = np.zeros(len(INITIAL_SPREADS))
        self.spreads = INITIAL_SPREADS
        self.min_violated = np.inf
        self.stalled_anneals = 0

    def copy_state(self) -> Self:
        return copy.copy(self)

    def draw_exponents(self, rng: np.random.Generator) -> Values:
        """Return (LANES, parameters) offsets from the defaults, in mirrored pairs."""
        offsets = self.spreads * rng.standard_normal((LANES // 2, len(self.means)))
        return self.means + np.concatenate((offsets, -offsets))

    def restart_if_stalled(self, output: AnnealOutput, rng: np.random.Generator) -> None:
        """Leave parameters under which the search for a first solution makes no progress."""
        self.stalled_anneals += 1
        if (violated := float(output.lane_violations.min())) < self.min_violated:
            self.min_violated = violated
            self.stalled_anneals = 0
        if self.stalled_anneals >= MAX_STALLED_ANNEALS:
            self.means = INITIAL_SPREADS * rng.standard_normal(len(self.means))
            self.spreads = INITIAL_SPREADS
            self.min_violated = np.inf

    def update_means(self, exponents: Values, output: AnnealOutput, is_solved: bool) -> None:
        """Move towards the best lanes. Lanes that tie pull equally, and so cancel out."""
        keys = np.column_stack((output.lane_costs.astype(float).round(3), output.lane_violations))
        _, ties, counts = np.unique(keys, axis=0, return_inverse=True, return_counts=True)
        rank_weights = np.maximum(SELECTED_LANES - np.arange(LANES), 0)
        weights = (np.add.reduceat(rank_weights, counts.cumsum() - counts) / counts)[ties]
        move = np.average(exponents - exponents.mean(axis=0), axis=0, weights=weights)
        means = self.means + LEARNING_RATE * move
        if not is_solved and counts[0] > LANES // 4:  # the ranks give no direction
            means += INFEASIBLE_DRIFT
        self.means = means.clip(-MAX_OFFSETS, MAX_OFFSETS)
        is_far = np.abs(move) > 0.8 * self.spreads
        spreads = np.where(is_far, self.spreads / SPREAD_DECAY, self.spreads * SPREAD_DECAY)
        self.spreads = spreads.clip(MIN_SPREADS, 2 * INITIAL_SPREADS)
