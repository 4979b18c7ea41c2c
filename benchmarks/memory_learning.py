"""Time the learning networks beside scikit-learn's, with held-out accuracy, over five splits.

Usage: pip install scikit-learn; python benchmarks/memory_learning.py [DATASET...]
"""

import sys
import time
import warnings
from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np

from hopsolve.learning import MultilayerPerceptron, Perceptron

datasets, linear_model, model_selection, neural_network, preprocessing = (
    import_module(f"sklearn.{name}")
    for name in ("datasets", "linear_model", "model_selection", "neural_network", "preprocessing")
)

DATASETS: dict[str, Callable[[], Any]] = {
    "digits": partial(datasets.load_digits, return_X_y=True),
    "wine": partial(datasets.load_wine, return_X_y=True),
    "cancer": partial(datasets.load_breast_cancer, return_X_y=True),
    "synthetic": partial(datasets.make_classification, 6000, 50, n_informative=12, n_classes=5),
}
MODELS: dict[str, Callable[[int], Any]] = {
    "MultilayerPerceptron": lambda seed: MultilayerPerceptron(seed=seed),
    "MLPClassifier": lambda seed: neural_network.MLPClassifier(random_state=seed),
    "MLPClassifier, tuned": lambda seed: neural_network.MLPClassifier(
        learning_rate_init=0.01, tol=1e-3, n_iter_no_change=5, random_state=seed
    ),
    "Perceptron, 30 epochs": lambda seed: Perceptron(max_epochs=30, seed=seed),
    "scikit-learn's, 30 epochs": lambda seed: linear_model.Perceptron(
        max_iter=30, tol=None, random_state=seed
    ),
}


def compare_models(name: str) -> None:
    np.random.seed(0)
    samples, labels = DATASETS[name]()
    # scikit-learn gets the features in its preferred form: scaled, and in float32.
    scale = preprocessing.minmax_scale if name == "digits" else preprocessing.scale
    samples = scale(samples).astype(np.float32)
    for title, create_model in MODELS.items():
        create_model(0).fit(samples[::9], labels[::9])
        runs = []
        for seed in range(5):
            x, x_test, y, y_test = model_selection.train_test_split(
                samples, labels, random_state=seed
            )
            start = time.perf_counter()
            model = create_model(seed).fit(x, y)
            runs.append((time.perf_counter() - start, model.score(x_test, y_test)))
        seconds, accuracy = np.mean(runs, axis=0)
        print(f"{name}: {title}: {seconds * 1e3:.1f} ms, {accuracy:.2%}")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for dataset_name in sys.argv[1:] or DATASETS:
        compare_models(dataset_name)
