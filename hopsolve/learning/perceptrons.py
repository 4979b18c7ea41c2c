"""Rosenblatt's perceptron."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hopsolve.common.validation import check_count
from hopsolve.learning.estimators import MAX_EPOCHS, Classifier, check_weight_count
from hopsolve.learning.layer_kernels import run_perceptron_epoch


@dataclass(eq=False, kw_only=True)
class Perceptron(Classifier):
    """A linear classifier: one threshold unit for two classes, otherwise one per class.

    Training stops after an epoch without a mistake, which requires linearly separable classes.
    There is no learning rate, since from zero weights it would only scale them.

    Args:
        max_epochs: The limit on passes over the samples.
        shuffle: Whether each epoch visits the samples in a new random order.
        seed: The seed of the random numbers, or None for a different run each time.

    Attributes:
        classes_: The sorted labels.
        coef_: The weights, of shape (units, features).
        intercept_: The bias of each unit.
        mistakes_: The number of misclassified samples in each epoch.
        converged_: Whether the last epoch had no mistake.
    """

    max_epochs: int = 100
    shuffle: bool = True

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Train on `X`, discarding any earlier fit.

        Args:
            X: The samples, of shape (samples, features).
            y: The label of each sample.

        Returns:
            This estimator.

        Raises:
            InputError: A setting or an argument is invalid.
        """
        samples, rng = self._start_fit(X)
        check_count("max_epochs", self.max_epochs, maximum=MAX_EPOCHS)
        units = self._encode_classes(y, len(samples))
        unit_count = len(self.classes_)
        if unit_count == 2:
            units = units - 1
            unit_count = 1
        check_weight_count(unit_count * samples.shape[1], "y")
        self.coef_ = np.zeros((unit_count, samples.shape[1]))
        self.intercept_ = np.zeros(unit_count)
        self.mistakes_: list[int] = []
        self.converged_ = False
        while not self.converged_ and len(self.mistakes_) < self.max_epochs:
            order = rng.permutation(len(samples)) if self.shuffle else np.arange(len(samples))
            mistake_count = run_perceptron_epoch(self.coef_, self.intercept_, samples, units, order)
            self.mistakes_.append(mistake_count)
            self.converged_ = not mistake_count
        return self._finish_fit(samples)

    def decision_function(self, X: ArrayLike) -> NDArray[np.float64]:
        """Return w · x + b, of shape (samples,) for two classes and otherwise (samples, classes).

        Args:
            X: The samples, of shape (samples, features).

        Raises:
            InputError: `X` is invalid, or the estimator is not fitted.
        """
        nets = self._validate_fitted_samples(X) @ self.coef_.T + self.intercept_
        return nets[:, 0] if nets.shape[1] == 1 else nets

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """Return the label of each sample.

        Args:
            X: The samples, of shape (samples, features).

        Raises:
            InputError: `X` is invalid, or the estimator is not fitted.
        """
        nets = self.decision_function(X)
        return self.classes_[nets.argmax(axis=1) if nets.ndim == 2 else (nets >= 0).astype(int)]
