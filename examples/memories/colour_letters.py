"""Recall three four-colour letters of 140 bits through 20 and 40 flipped bits."""

import numpy as np
from helpers import (
    compute_match_fraction,
    flip_bits,
    make_letters,
    plot_image_grid,
    save_or_show_figure,
)

from hopsolve.memory import ComplexHopfield

rng = np.random.default_rng(0)
patterns = make_letters()
expected = np.tile(patterns, (1000, 1, 1))
images = {"stored": patterns}
for flip_count in 20, 40:
    probes = images[f"{flip_count} flips"] = flip_bits(rng, expected, flip_count)
    for rule in ComplexHopfield.rules:
        memory = ComplexHopfield((10, 7), rule).store(patterns)
        states = memory.recall(probes, "sync").state
        print(
            f"{rule}, {flip_count} flips: {compute_match_fraction(states, expected):.1%} recalled"
        )
        if rule == "hebbian":
            images[f"recalled from {flip_count}"] = states
plot_image_grid({title: row[:3] for title, row in images.items()})
save_or_show_figure()
