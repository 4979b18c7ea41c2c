"""A BAM that associates three digits with 24-bit names, and recalls either from the other."""

import numpy as np
from helpers import (
    compute_match_fraction,
    flip_bits,
    make_digits,
    make_random_patterns,
    plot_image_grid,
    save_or_show_figure,
)

from hopsolve.memory import BAM

rng = np.random.default_rng(0)
images = make_digits()[[0, 1, 4]]
names = make_random_patterns(rng, 3, 24).reshape(3, 6, 4)
memory = BAM((12, 10), (6, 4)).store(images, names)
expected_images = np.tile(images, (500, 1, 1))
expected_names = np.tile(names, (500, 1, 1))
noisy_images = flip_bits(rng, expected_images, 30)
noisy_names = flip_bits(rng, expected_names, 4)
recalled_names = memory.recall(noisy_images).state
recalled_images = memory.recall(noisy_names, side="y").state
name_rate = compute_match_fraction(recalled_names, expected_names)
image_rate = compute_match_fraction(recalled_images, expected_images)
print(f"names from images with 30 flips: {name_rate:.1%}")
print(f"images from names with 4 flips: {image_rate:.1%}")
plot_image_grid(
    {
        "probe": [*noisy_images[:3], *noisy_names[:3]],
        "other side": [*recalled_names[:3], *recalled_images[:3]],
    }
)
save_or_show_figure()
