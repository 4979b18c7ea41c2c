"""The multilayer perceptron."""

from dataclasses import KW_ONLY, dataclass
from itertools import pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hopsolve.common.errors import InputError
from hopsolve.common.validation import check_choice, check_count, check_number
from hopsolve.learning.backprop_kernels import (
    ACTIVATIONS,
    IndexArray,
    Layers,
    RealArray,
    Workspace,
    run_gradient_descent,
)
from hopsolve.learning.estimators import (
    MAX_EPOCHS,
    MAX_WEIGHTS,
    Classifier,
    check_weight_count,
    validate_labels,
)

RATE_INCREASE = 1.05
RATE_DECREASE = 0.5
MIN_STALL_EPOCHS = 5
MIN_STALL_UPDATES = 60  # training stops once both pass without an improvement
MAX_CALL_WORK = 10**9  # multiplications in one kernel call, which Ctrl-C has to wait for
PREDICTION_BATCH_SIZE = 512
DIVERGENCE_LOSS = 1e6  # a mean loss above this indicates divergence


@dataclass(eq=False)
class MultilayerPerceptron(Classifier):
    """A classifier trained by back-propagation. It centres and scales the features itself.

    Args:
        hidden: The size of the hidden layer, or a tuple with the size of each.
        activation: The hidden layers' function: "relu", "tanh" or "sigmoid".
        loss: "cross-entropy" on a softmax, or "squared" on sigmoid outputs.
        batch_size: The number of samples per update, or None for all of them.
        learning_rate: The initial rate; by default derived from `batch_size` and the samples.
        momentum: The fraction of the previous update that is added to the next.
        adaptive: Whether to undo an epoch that increases the loss and halve the rate, and to
            increase the rate by 5% after any other epoch.
        steepness: λ in each neuron's f(net / λ).
        max_epochs: The limit on passes over the samples.
        tolerance: The minimum decrease of the mean loss that counts as an improvement; by default
            0.004 for "relu" with "cross-entropy", and otherwise 1e-5.
        seed: The seed of the random numbers, or None for a different run each time.

    Attributes:
        classes_: The sorted labels.
        weights_: All weights and biases, as one flat array.
        centre_: The value subtracted from each feature.
        scale_: The divisor of each centred feature.
        loss_curve_: The mean loss of each epoch.
        n_iter_: The number of epochs run.
        learning_rate_: The final learning rate.
        converged_: Whether training stopped because the loss no longer improved.
    """

    hidden: int | tuple[int, ...] = (100,)
    _: KW_ONLY
    activation: str = "relu"
    loss: str = "cross-entropy"
    batch_size: int | None = 32
    learning_rate: float | None = None
    momentum: float = 0.9
    adaptive: bool = False
    steepness: float = 1.0
    max_epochs: int = 2000
    tolerance: float | None = None

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Train on `X`, discarding any earlier fit.

        Args:
            X: The samples, of shape (samples, features).
            y: The label of each sample.

        Returns:
            This estimator.

        Raises:
            InputError: A setting or an argument is invalid, or training diverged.
        """
        samples, rng = self._start_fit(X)
        hidden = self._validate_settings()
        classes = self._encode_classes(y, len(samples))
        sizes = [samples.shape[1], *hidden, len(self.classes_)]
        weight_counts = [(fan_in + 1) * width for fan_in, width in pairwise(sizes)]
        check_weight_count(sum(weight_counts), "hidden")
        self._layers = Layers(
            sizes=np.array(sizes),
            starts=np.cumsum([0, *weight_counts]),
            activation=ACTIVATIONS.index(self.activation),
            is_squared_loss=self.loss == "squared",
            gain=float(1 / self.steepness),
        )
        # Scale by the range: the standard deviation would inflate a sparse feature.
        half_range = np.ptp(samples, axis=0) / 2
        self.centre_ = samples.mean(axis=0)
        self.scale_ = np.where(half_range, half_range, np.inf)
        self.weights_ = np.zeros(sum(weight_counts), np.float32)
        for layer in self._split_weights():
            layer[:] = rng.uniform(-1, 1, layer.shape) * np.sqrt(6 / sum(layer.shape))
        if self.loss == "squared":  # from 1/2, all outputs would saturate at 0
            self.intercepts_[-1][:] = -np.log(sizes[-1] - 1) * self.steepness
        self._train_weights(self._scale_samples(samples, np.float32), classes, rng)
        return self._finish_fit(samples)

    @property
    def coefs_(self) -> list[RealArray]:
        """Each layer's weights from its scaled inputs (rows), as views of `weights_`."""
        return [layer[:-1] for layer in self._split_weights()]

    @property
    def intercepts_(self) -> list[RealArray]:
        """Each layer's biases, as views of `weights_`."""
        return [layer[-1] for layer in self._split_weights()]

    def predict_proba(self, X: ArrayLike) -> NDArray[np.float64]:
        """Return the probabilities, with one row per sample and one column per class.

        Args:
            X: The samples, of shape (samples, features).

        Raises:
            InputError: `X` is invalid, or the estimator is not fitted.
        """
        samples = self._scale_samples(self._validate_fitted_samples(X), np.float32)
        workspace = self._allocate_workspace(min(len(samples), PREDICTION_BATCH_SIZE), np.float32)
        outputs = np.empty((len(samples), len(self.classes_)))
        classes = np.zeros(len(samples), int)
        for start in range(0, len(samples), PREDICTION_BATCH_SIZE):
            part = outputs[start : start + PREDICTION_BATCH_SIZE]
            self._compute_mean_loss(
                workspace, samples, classes, np.arange(start, start + len(part)), len(part)
            )
            part[:] = workspace.outputs[-1, : part.size].reshape(part.shape)
        return outputs / outputs.sum(axis=1, keepdims=True)

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """Return the most probable label of each sample.

        Args:
            X: The samples, of shape (samples, features).

        Raises:
            InputError: `X` is invalid, or the estimator is not fitted.
        """
        class_indices = self.predict_proba(X).argmax(axis=1)
        return self.classes_[class_indices]

    def loss_and_gradient(
        self, X: ArrayLike, y: ArrayLike, weights: ArrayLike | None = None
    ) -> tuple[float, NDArray[np.float64]]:
        """Return the mean loss and its gradient, computed in float64.

        Args:
            X: The samples, of shape (samples, features).
            y: The label of each sample.
            weights: The point of evaluation, with the layout of `weights_`, which is the default.

        Raises:
            InputError: An argument is invalid, or the estimator is not fitted.
        """
        samples = self._scale_samples(self._validate_fitted_samples(X), np.float64)
        sample_count = len(samples)
        point = np.array(self.weights_ if weights is None else weights, float)
        if point.shape != self.weights_.shape:
            raise InputError(
                f"must have the shape {self.weights_.shape}, not {point.shape}", "weights"
            )
        matches = validate_labels(y, sample_count)[:, None] == self.classes_
        if not matches.any(axis=1).all():
            raise InputError("holds a class that is not in classes_", "y")
        workspace = self._allocate_workspace(sample_count, np.float64)
        total_loss = run_gradient_descent(
            layers=self._layers,
            weights=point,
            velocity=np.zeros_like(point),
            workspace=workspace,
            samples=samples,
            classes=matches.argmax(axis=1),
            order=np.arange(sample_count),
            batch_size=sample_count,
            rate=1.0,
            momentum=0.0,
        )
        return total_loss / sample_count, workspace.gradient / sample_count

    def _validate_settings(self) -> list[Any]:
        """Validate every setting, and return the hidden layers' sizes."""
        check_choice("activation", self.activation, ACTIVATIONS)
        check_choice("loss", self.loss, ("cross-entropy", "squared"))
        check_count("batch_size", self.batch_size, maximum=2**62)
        check_count("max_epochs", self.max_epochs, maximum=MAX_EPOCHS)
        check_number("learning_rate", self.learning_rate, above=0, maximum=1e6)
        check_number("momentum", self.momentum, minimum=0, maximum=0.999)
        check_number("steepness", self.steepness, minimum=1e-3, maximum=1e3)
        check_number("tolerance", self.tolerance, minimum=0, maximum=1e6)
        hidden = list(self.hidden) if isinstance(self.hidden, tuple | list) else [self.hidden]
        for size in hidden:
            check_count("hidden", size or 0, maximum=MAX_WEIGHTS)
        return [int(size) for size in hidden]

    def _train_weights(
        self, samples: RealArray, classes: IndexArray, rng: np.random.Generator
    ) -> None:
        sample_count = len(samples)
        weights = self.weights_
        batch_size = int(min(self.batch_size or sample_count, sample_count))
        rate = float(self.learning_rate or self._estimate_learning_rate(samples, batch_size))
        workspace = self._allocate_workspace(batch_size, np.float32)
        velocity = np.zeros_like(weights)
        arguments = self._layers, weights, velocity, workspace, samples, classes
        samples_per_call = batch_size * max(1, MAX_CALL_WORK // (batch_size * len(weights)))
        max_stall_epochs = max(MIN_STALL_EPOCHS, MIN_STALL_UPDATES * batch_size / sample_count)
        # Saturating neurons cross long plateaus, which are not convergence.
        is_saturating = self.activation != "relu" or self.loss == "squared"
        tolerance = (1e-5 if is_saturating else 4e-3) if self.tolerance is None else self.tolerance
        self.loss_curve_: list[float] = []
        loss = (
            self._compute_mean_loss(
                workspace, samples, classes, np.arange(sample_count), batch_size
            )
            if self.adaptive
            else 0
        )
        best_loss = np.inf
        stall_epochs = 0
        while stall_epochs < max_stall_epochs and len(self.loss_curve_) < self.max_epochs:
            order = rng.permutation(sample_count)
            previous_weights = weights.copy() if self.adaptive else weights
            total_loss = sum(
                run_gradient_descent(
                    *arguments,
                    order[start : start + samples_per_call],
                    batch_size,
                    rate,
                    float(self.momentum),
                )
                for start in range(0, sample_count, samples_per_call)
            )
            if not self.adaptive:
                loss = total_loss / sample_count
            elif (
                new_loss := self._compute_mean_loss(workspace, samples, classes, order, batch_size)
            ) <= loss:
                loss = new_loss
                rate *= RATE_INCREASE
            else:
                weights[:] = previous_weights
                velocity[:] = 0
                rate *= RATE_DECREASE
            if not (loss < DIVERGENCE_LOSS and np.isfinite(weights).all()):
                raise InputError(
                    "training diverged. Lower the rate, or set adaptive=True", "learning_rate"
                )
            self.loss_curve_.append(loss)
            if loss < best_loss - tolerance:
                best_loss = loss
                stall_epochs = 0
            else:
                stall_epochs += 1
        self.converged_ = stall_epochs >= max_stall_epochs
        self.n_iter_ = len(self.loss_curve_)
        self.learning_rate_ = rate

    def _estimate_learning_rate(self, samples: RealArray, batch_size: int) -> float:
        """Larger batches are less noisy, and larger samples increase the loss's curvature."""
        mean_squared_norm = 1 + float(np.vecdot(samples, samples).mean())
        if self.activation == "sigmoid":  # its outputs, the next layer's samples, start near 1/2
            mean_squared_norm += self._layers.sizes[1:-1].max(initial=0) / 4
        rate = min(0.02 * batch_size**0.5, 0.3, 0.08 * min(batch_size, 64) / mean_squared_norm)
        # A sigmoid's slope is at most 1/4, so each use of one needs a larger rate.
        return rate * 4 ** ((self.activation == "sigmoid") + (self.loss == "squared"))

    def _compute_mean_loss(
        self,
        workspace: Workspace,
        samples: RealArray,
        classes: IndexArray,
        rows: IndexArray,
        batch_size: int,
    ) -> float:
        """Return the mean loss of the samples in `rows`, without updating the weights."""
        unused = workspace.gradient
        arguments = self._layers, self.weights_, unused, workspace, samples, classes
        return run_gradient_descent(*arguments, rows, batch_size, 0.0, 0.0) / len(rows)

    def _split_weights(self) -> list[RealArray]:
        parts = np.split(self.weights_, self._layers.starts[1:-1])
        widths = self._layers.sizes[1:]
        return [part.reshape(-1, width) for part, width in zip(parts, widths, strict=True)]

    def _scale_samples(self, samples: NDArray[np.float64], dtype: type) -> RealArray:
        """Centre and scale `samples` in place, and return them as `dtype`."""
        samples -= self.centre_
        samples /= self.scale_
        return samples.clip(-1e15, 1e15, out=samples).astype(dtype, copy=False)

    def _allocate_workspace(self, batch_size: int, dtype: type) -> Workspace:
        shape = len(self._layers.sizes), batch_size * int(self._layers.sizes.max())
        if shape[0] * shape[1] > 8 * MAX_WEIGHTS:
            raise InputError(
                f"{batch_size:,} samples per batch exceed the memory limit", "batch_size"
            )
        gradient: RealArray = np.empty(len(self.weights_), dtype)
        return Workspace(np.empty(shape, dtype), np.empty(shape, dtype), gradient)
