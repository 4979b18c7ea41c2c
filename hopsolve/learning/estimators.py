"""scikit-learn's estimator protocol, and the validation of samples and labels."""

from dataclasses import dataclass, fields
from importlib import import_module
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hopsolve.common.arrays import to_finite_array
from hopsolve.common.errors import InputError
from hopsolve.common.validation import check_choice, check_count

MAX_EPOCHS = 10**7
MAX_WEIGHTS = 2**27


@dataclass(eq=False, kw_only=True)
class Estimator:
    """Settings are dataclass fields, validated by `fit`. Fitted attributes end in an underscore."""

    seed: int | None = 0

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the settings by name. `deep` is ignored, since no setting is an estimator."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def set_params(self, **settings: Any) -> Self:
        """Change `settings`, and return this estimator.

        Raises:
            InputError: A name is not a setting.
        """
        for name, value in settings.items():
            check_choice("setting", name, self.get_params())
            setattr(self, name, value)
        return self

    def __sklearn_tags__(self) -> Any:
        utils = import_module("sklearn.utils")  # only scikit-learn calls this
        is_classifier = isinstance(self, Classifier)
        return utils.Tags(
            estimator_type="classifier" if is_classifier else "clusterer",
            target_tags=utils.TargetTags(required=is_classifier),
            classifier_tags=utils.ClassifierTags() if is_classifier else None,
        )

    def _start_fit(self, X: ArrayLike) -> tuple[NDArray[np.float64], np.random.Generator]:
        """Discard any earlier fit, and return a copy of the samples and a random generator."""
        for field in fields(self):
            if getattr(self, field.name) is None and "None" not in str(field.type):
                raise InputError("must not be None", field.name)
        check_count("seed", self.seed, minimum=0, maximum=2**63 - 1)
        for name in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, name)
        return validate_samples(X), np.random.default_rng(self.seed)

    def _finish_fit(self, samples: NDArray[Any]) -> Self:
        self.n_features_in_: int = samples.shape[1]
        return self

    def _validate_fitted_samples(self, X: ArrayLike) -> NDArray[np.float64]:
        if not hasattr(self, "n_features_in_"):
            raise InputError(f"this {type(self).__name__} is not fitted; call fit first")
        samples = validate_samples(X)
        expected_count = self.n_features_in_
        if samples.shape[1] != expected_count:
            raise InputError(
                f"has {samples.shape[1]} features, but the training samples had {expected_count}",
                "X",
            )
        return samples


class Classifier(Estimator):
    classes_: NDArray[Any]

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        raise NotImplementedError

    def score(self, X: ArrayLike, y: ArrayLike) -> float:
        """Return the fraction of the samples that are classified correctly.

        Args:
            X: The samples, of shape (samples, features).
            y: The true label of each sample.

        Raises:
            InputError: An argument is invalid, or the estimator is not fitted.
        """
        predicted = self.predict(X)
        return float(np.mean(predicted == validate_labels(y, len(predicted))))

    def _encode_classes(self, y: ArrayLike, sample_count: int) -> NDArray[np.int64]:
        try:
            self.classes_, class_indices = np.unique(
                validate_labels(y, sample_count), return_inverse=True
            )
        except TypeError:
            raise InputError(
                "mixes labels that cannot be sorted, or has missing labels", "y"
            ) from None
        if len(self.classes_) < 2:
            raise InputError("must hold at least two classes", "y")
        return class_indices.astype(np.int64)


def validate_samples(X: ArrayLike) -> NDArray[np.float64]:
    samples = to_finite_array(X, "X")
    if samples.ndim != 2 or not samples.size:
        shape = f"(samples, features), with at least one of each, not {samples.shape}"
        raise InputError(f"must have the shape {shape}", "X")
    return samples


def validate_labels(y: ArrayLike, sample_count: int) -> NDArray[Any]:
    try:
        labels = np.asarray(y)
    except ValueError:
        raise InputError("must be a flat list of labels", "y") from None
    if labels.shape not in ((sample_count,), (sample_count, 1)):
        raise InputError(
            f"must hold a label for each of {sample_count:,} samples, not {labels.shape}", "y"
        )
    if labels.dtype.kind == "f" and not (np.isfinite(labels) & (labels == labels.round())).all():
        raise InputError("must hold classes, not fractions or NaN", "y")
    return labels.ravel()


def check_weight_count(weight_count: int, parameter: str) -> None:
    if weight_count > MAX_WEIGHTS:
        raise InputError(f"needs {weight_count:,} weights; the limit is {MAX_WEIGHTS:,}", parameter)
