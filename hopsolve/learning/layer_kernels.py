"""One training epoch for each single-layer network."""

import numpy as np
from numpy.typing import NDArray

from hopsolve.jit.decorators import kernel
from hopsolve.jit.types import Doubles

IndexArray = NDArray[np.int64]


@kernel
def run_perceptron_epoch(
    weights: Doubles, biases: Doubles, samples: Doubles, units: IndexArray, order: IndexArray
) -> int:
    """w += d x wherever d (w · x + b) ≤ 0; d is +1 for the sample's unit, else −1.

    Return the number of misclassified samples.
    """
    mistake_count = 0
    for row in order:
        sample = samples[row]
        is_misclassified = False
        for unit in range(len(weights)):
            target = 1.0 if units[row] == unit else -1.0
            net = biases[unit]
            for i in range(len(sample)):
                net += weights[unit, i] * sample[i]
            if target * net <= 0:
                is_misclassified = True
                biases[unit] += target
                for i in range(len(sample)):
                    weights[unit, i] += target * sample[i]
        mistake_count += is_misclassified
    return mistake_count


@kernel
def run_competitive_epoch(
    weights: Doubles,
    samples: Doubles,
    order: IndexArray,
    rate: float,
    decay: float,
    normalize: bool,
) -> None:
    """Move the nearest unit toward each sample, w += rate (x − w), and optionally normalise it."""
    for row in order:
        sample = samples[row]
        winner = weights[0]
        min_distance = np.inf
        for unit in range(len(weights)):
            squared_norm = 0.0
            for i in range(len(sample)):
                squared_norm += (weights[unit, i] - sample[i]) ** 2
            if squared_norm < min_distance:
                winner = weights[unit]
                min_distance = squared_norm
        squared_norm = 0.0
        for i in range(len(sample)):
            winner[i] += rate * (sample[i] - winner[i])
            squared_norm += winner[i] ** 2
        if normalize and squared_norm:
            for i in range(len(sample)):
                winner[i] /= np.sqrt(squared_norm)
        rate -= decay
