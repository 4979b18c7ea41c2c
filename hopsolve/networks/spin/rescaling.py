"""Surrogates for a binary problem with big-M terms, whose other terms float32 would round away."""

import copy

import numpy as np

from hopsolve.jit.types import Doubles
from hopsolve.networks.big_m import BigMSplit, split_big_m
from hopsolve.problems.base import Solution
from hopsolve.problems.binary import BinaryProblem
from hopsolve.problems.quadratic import Quadratic

INITIAL_LEVEL = 2.0
MIN_LEVEL = 1.0
LEVEL_GROWTH = 2.0
LEVEL_DECAY = 0.8
MIN_SATISFIED_FRACTION = 0.25


class BigMRescaler:
    """Treats big-M terms as penalty terms, whose weight is only as large as it has to be.

    Attributes:
        scoring_problem: Has big-M terms that just outweigh all other terms together, so that it
            ranks solutions as the problem does, without cancellation.
        level: The smallest big-M term in the dynamics, over the largest ordinary field.
    """

    def __init__(self, problem: BinaryProblem, split: BigMSplit) -> None:
        self.problem = problem
        self.split = split
        total = float(abs(split.residuals).sum())
        self.scoring_problem = self.replace_coefficients(split.rescale_exactly(4 * total))
        self.big_m_problem = self.replace_coefficients(split.multiples)
        squares = self.replace_coefficients(split.residuals**2).form
        self.max_field = float(np.sqrt((squares.linear + squares.sum_couplings()).max()))
        self.level = INITIAL_LEVEL
        self.min_big_m_cost = np.inf

    def replace_coefficients(self, values: Doubles) -> BinaryProblem:
        """Return the problem with `values` as its linear terms and then its couplings."""
        size = self.problem.size
        couplings = copy.copy(self.problem.form.couplings)
        couplings.data = values[size:]
        return self.problem._replace_attributes(form=Quadratic(values[:size], couplings, 0.0))

    def create_dynamics_problem(self) -> BinaryProblem:
        return self.replace_coefficients(self.split.rescale_roughly(self.level * self.max_field))

    def adapt_level(self, solutions: list[Solution]) -> bool:
        """Raise `level` if few `solutions` minimise the big-M terms, and lower it if all do.

        Returns whether it changed.
        """
        costs = np.array([self.big_m_problem.compute_cost(solution) for solution in solutions])
        self.min_big_m_cost = min(self.min_big_m_cost, costs.min())
        satisfied_fraction = (costs < self.min_big_m_cost + self.split.resolution / 2).mean()
        previous_level = self.level
        if satisfied_fraction < MIN_SATISFIED_FRACTION:
            self.level = min(LEVEL_GROWTH * self.level, self.split.unit / self.max_field)
        elif satisfied_fraction == 1:
            self.level = max(LEVEL_DECAY * self.level, MIN_LEVEL)
        return self.level != previous_level


def create_rescaler(problem: BinaryProblem) -> BigMRescaler | None:
    """Return None if `problem` has constraints or no big-M terms."""
    if problem.rows.names:
        return None
    split = split_big_m(np.concatenate((problem.form.linear, problem.form.couplings.data)))
    if split is None:
        return None
    rescaler = BigMRescaler(problem, split)
    if split.is_commensurate or np.count_nonzero(split.multiples) <= problem.size:
        return rescaler
    # Many unrelated big terms are an objective, whose ratios matter, unless they only forbid.
    big_costs = rescaler.big_m_problem.to_binary_costs()
    is_penalty = (big_costs.linear >= 0).all() and (big_costs.couplings.data >= 0).all()
    return rescaler if is_penalty else None
