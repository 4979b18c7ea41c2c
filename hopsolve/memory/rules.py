"""Learning rules. Each gives weights of rank at most twice the number of patterns."""

from collections.abc import Callable
from threading import Event

import numpy as np
from numpy.typing import NDArray

from hopsolve.common.errors import InputError
from hopsolve.memory.couplings import Couplings
from hopsolve.memory.encodings import Spins
from hopsolve.memory.outcomes import raise_if_cancelled

MAX_PERCEPTRON_EPOCHS = 2000
MAX_STALL_EPOCHS = 200  # consecutive epochs without an improvement
WIDENING_EPOCHS = 30
PERCEPTRON_MARGIN = 8  # in corrections; a larger margin gives wider basins of attraction


def train_hebbian(patterns: Spins, cancel: Event | None) -> Couplings:
    """W = Σ ξ ξᵀ."""
    return Couplings(patterns, patterns)


def train_projection(patterns: Spins, cancel: Event | None) -> Couplings:
    """W = the orthogonal projection onto the span of the patterns."""
    basis = compute_orthonormal_basis(patterns)
    return Couplings(basis, basis)


def compute_orthonormal_basis(rows: Spins) -> NDArray[np.float64]:
    vectors, singular_values, _ = np.linalg.svd(rows.T.astype(float), full_matrices=False)
    return vectors.T[
        singular_values > singular_values.max(initial=0) * max(rows.shape) * np.finfo(float).eps
    ]


def train_storkey(patterns: Spins, cancel: Event | None) -> Couplings:
    """wᵢⱼ += (ξᵢξⱼ − ξᵢhⱼᵢ − hᵢⱼξⱼ) / n for each pattern, where hᵢⱼ = Σ wᵢₖξₖ over k ≠ i, j.

    Off the diagonal that is W ← (1 + 2/n) W + (ξuᵀ + uξᵀ) / n, with u = ξ/2 − Wξ.
    """
    pattern_count, size = patterns.shape
    left = right = np.empty((0, size))
    for start in range(0, pattern_count, size):
        if start:  # the factors grow by e² in a block, and their sum would lose precision
            left = Couplings(left, right).matrix
            right = np.eye(size)
        block = patterns[start : start + size].astype(float)
        rank = len(left)
        left, right = (np.pad(factor, ((0, 2 * len(block)), (0, 0))) for factor in (left, right))
        diagonal = np.zeros(size)
        growth = 1.0
        for pattern in block:
            raise_if_cancelled(cancel)
            field = growth * (right[:rank] @ pattern @ left[:rank] - diagonal * pattern)
            growth *= 1 + 2 / size
            change = (pattern / 2 - field) / (size * growth)
            left[rank : rank + 2] = (pattern, change)
            right[rank : rank + 2] = (change, pattern)
            diagonal += 2 * pattern * change
            rank += 2
        left *= growth
        if np.abs(left).max() > 1e100:
            raise InputError(
                f"Storkey's weights overflow with {pattern_count:,} patterns", "patterns"
            )
    return Couplings(left, right)


def train_perceptron(patterns: Spins, cancel: Event | None) -> Couplings:
    """Add ξᵢξⱼ to wᵢⱼ and wⱼᵢ wherever ξᵢ (Wξ)ᵢ is below a margin, until none is.

    If that does not converge, return the weights with the fewest unstable neurons.
    """
    margin = PERCEPTRON_MARGIN * (patterns.shape[1] - 1)
    corrections = patterns.astype(np.int16)
    best_violations = (np.inf, np.inf)
    last_improvement_epoch = 0
    last_unstable_epoch = 0
    for epoch in range(MAX_PERCEPTRON_EPOCHS):
        raise_if_cancelled(cancel)
        couplings = Couplings(
            np.vstack([corrections, patterns]), np.vstack([patterns, corrections])
        )
        stabilities = couplings.compute_fields(patterns) * patterns
        is_below_margin = stabilities < margin
        violations = int(np.count_nonzero(stabilities <= 0)), int(np.count_nonzero(is_below_margin))
        if violations < best_violations:
            best_couplings = couplings
            best_violations = violations
            last_improvement_epoch = epoch
        if best_violations[0]:
            last_unstable_epoch = epoch
        # Once all patterns are stable, widening the margin may double the epoch count.
        if not is_below_margin.any() or epoch > min(
            last_improvement_epoch + MAX_STALL_EPOCHS, 2 * last_unstable_epoch + WIDENING_EPOCHS
        ):
            break
        corrections += is_below_margin * patterns
    return best_couplings


RULES: dict[str, Callable[[Spins, Event | None], Couplings]] = {
    "hebbian": train_hebbian,
    "projection": train_projection,
    "storkey": train_storkey,
    "perceptron": train_perceptron,
}
