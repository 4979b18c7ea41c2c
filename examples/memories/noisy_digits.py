"""Recall six digits with a quarter of their pixels flipped, under each learning rule."""

import numpy as np
from helpers import (
    compute_match_fraction,
    flip_bits,
    make_digits,
    plot_image_grid,
    save_or_show_figure,
)

from hopsolve.memory import DiscreteHopfield

patterns = make_digits()
expected = np.tile(patterns, (500, 1, 1))
probes = flip_bits(np.random.default_rng(0), expected, 30)
images = {"stored": patterns, "probe": probes[:6]}
for rule in DiscreteHopfield.rules:
    memory = DiscreteHopfield((12, 10), rule).store(patterns)
    states = memory.recall(probes).state
    images[rule] = states[:6]
    recall_rate = compute_match_fraction(states, expected)
    print(f"{rule}: {6 - len(memory.unstable)} stable, {recall_rate:.1%} recalled")
plot_image_grid(images)
save_or_show_figure()
