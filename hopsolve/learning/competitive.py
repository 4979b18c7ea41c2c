"""Winner-take-all learning."""

from dataclasses import KW_ONLY, dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hopsolve.common.errors import InputError
from hopsolve.common.validation import check_choice, check_count, check_number
from hopsolve.jit.types import Doubles
from hopsolve.learning.estimators import MAX_EPOCHS, Estimator
from hopsolve.learning.layer_kernels import run_competitive_epoch

CANDIDATE_COUNT = 4


@dataclass(eq=False)
class CompetitiveLayer(Estimator):
    """Clustering by units that compete for each sample; only the winner moves toward it.

    Args:
        units: The number of units, at most the number of samples.
        metric: "euclidean" or "cosine".
        learning_rate: The initial rate, which decreases linearly to 0.
        epochs: The number of passes over the samples.
        seed: The seed of the random numbers, or None for a different run each time.

    Attributes:
        weights_: The units' weights, of shape (units, features).
        labels_: The winning unit of each training sample.
    """

    units: int
    _: KW_ONLY
    metric: str = "euclidean"
    learning_rate: float = 0.1
    epochs: int = 20

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Train on `X`, discarding any earlier fit.

        Args:
            X: The samples, of shape (samples, features).
            y: Ignored.

        Returns:
            This estimator.

        Raises:
            InputError: A setting or an argument is invalid.
        """
        samples, rng = self._start_fit(X)
        check_choice("metric", self.metric, ("euclidean", "cosine"))
        check_number("learning_rate", self.learning_rate, above=0, maximum=1)
        check_count("epochs", self.epochs, maximum=MAX_EPOCHS)
        check_count("units", self.units, maximum=len(samples))
        samples = self._normalize_samples(samples)
        is_cosine = self.metric == "cosine"
        self.weights_ = choose_initial_weights(samples, self.units, rng)
        rate_decrement = float(self.learning_rate / self.epochs)
        for remaining_epochs in range(self.epochs, 0, -1):
            order = rng.permutation(len(samples))
            run_competitive_epoch(
                self.weights_,
                samples,
                order,
                rate_decrement * remaining_epochs,
                rate_decrement / len(samples),
                is_cosine,
            )
        self.labels_ = self._find_winners(samples)
        return self._finish_fit(samples)

    def predict(self, X: ArrayLike) -> NDArray[np.intp]:
        """Return the index of each sample's winning unit.

        Args:
            X: The samples, of shape (samples, features).

        Raises:
            InputError: `X` is invalid, or the estimator is not fitted.
        """
        return self._find_winners(self._normalize_samples(self._validate_fitted_samples(X)))

    def fit_predict(self, X: ArrayLike, y: object = None) -> NDArray[np.intp]:
        """Call `fit` with the same arguments, and return `labels_`."""
        return self.fit(X).labels_

    def _normalize_samples(self, samples: Doubles) -> Doubles:
        """Scale to unit norm for the cosine metric, so that the nearest has the largest cosine."""
        if self.metric == "euclidean":
            return samples
        norms = np.linalg.norm(samples, axis=1, keepdims=True)
        if not norms.all():
            raise InputError(f"sample {norms.argmin()} is all zeros, so it has no cosine", "X")
        return samples / norms

    def _find_winners(self, samples: Doubles) -> NDArray[np.intp]:
        centre = self.weights_.mean(axis=0)  # far from the origin, the products would cancel
        weights = self.weights_ - centre
        return ((samples - centre) @ weights.T - np.vecdot(weights, weights) / 2).argmax(axis=1)


def choose_initial_weights(samples: Doubles, unit_count: int, rng: np.random.Generator) -> Doubles:
    """Return distant samples (greedy k-means++), so that every unit can win at the start."""
    centred = samples - samples.mean(axis=0)
    squared_norms = np.vecdot(centred, centred)
    chosen = []
    min_distances = np.full(len(samples), np.inf)
    candidates = rng.integers(len(samples), size=1)
    for _ in range(unit_count):
        distances = (
            squared_norms[candidates, None] - 2 * centred[candidates] @ centred.T + squared_norms
        )
        distances = distances.clip(0, min_distances)
        best = distances.sum(axis=1).argmin()
        chosen.append(candidates[best])
        min_distances = distances[best]
        cumulative_distances = min_distances.cumsum()
        candidates = cumulative_distances.searchsorted(
            rng.random(CANDIDATE_COUNT) * cumulative_distances[-1]
        )
    return samples[chosen]
