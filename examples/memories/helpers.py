"""Patterns and plotting functions for the examples."""

import sys

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.colors import ListedColormap

# The digits are offset from one another, since the Hebbian rule needs patterns that overlap little.
DIGITS = """
.......... .......... ...####### .......... .......... .########.
.######### .......... ...####### ########.. .......... .########.
.######### ..####.... ........## ########.. ##.....##. .###......
.##.....## .#####.... ........## ......##.. ##.....##. .###......
.##.....## .#####.... ........## ......##.. ##.....##. .########.
.##.....## ..####.... ...####### ########.. ##.....##. .########.
.##.....## ..####.... ...####### ########.. #########. .###..###.
.##.....## ..####.... ...##..... ......##.. #########. .###..###.
.##.....## ..####.... ...##..... ......##.. .......##. .########.
.######### ..####.... ...##..... ......##.. .......##. .########.
.######### ..####.... ...####### ########.. .......##. ..........
.......... ..####.... ...####### ########.. .......##. ..........
"""
LETTER_A = """
..###..
.#####.
###.###
##...##
##...##
#######
#######
##...##
##...##
##...##
"""
COLOURS = ListedColormap(["white", "#e69f00", "#0072b2", "black"])


def parse_glyphs(ascii_art):
    """Return booleans of the shape (glyph, row, column)."""
    rows = [[list(word) for word in line.split()] for line in ascii_art.strip().splitlines()]
    return np.array(rows).swapaxes(0, 1) == "#"


def make_digits():
    """Return 0, 1, 2, 3, 4 and 6 on 12 × 10 pixels, as ±1."""
    return np.where(parse_glyphs(DIGITS), 1, -1)


def make_letters():
    """Return an A of 7 × 10 pixels in each of three colours, on a background of the fourth."""
    return np.array(
        [
            np.where(parse_glyphs(LETTER_A)[0], colour, -1 - 1j)
            for colour in (-1 + 1j, 1 - 1j, 1 + 1j)
        ]
    )


def make_random_patterns(rng, count, n, complex_valued=False):
    parts = rng.choice([-1.0, 1.0], (count, 2 * n if complex_valued else n))
    return parts.view(complex) if complex_valued else parts


def flip_bits(rng, patterns, flip_count):
    """Return copies with exactly `flip_count` bits flipped in each; a complex neuron has two."""
    array = patterns.astype(np.result_type(patterns, float))
    parts = array.reshape(len(array), -1).view(float)
    signs = np.tile(np.where(np.arange(parts.shape[1]) < flip_count, -1, 1), (len(parts), 1))
    return (parts * rng.permuted(signs, axis=1)).view(array.dtype).reshape(array.shape)


def compute_match_fraction(states, patterns):
    return (states == patterns).reshape(len(states), -1).all(axis=1).mean()


def plot_image_grid(rows):
    """Plot one titled row of images for each entry of `rows`."""
    width = max(map(len, rows.values()))
    _, grid = plt.subplots(len(rows), width, figsize=(0.8 * width + 1.3, len(rows)))
    for axes, (title, images) in zip(grid, rows.items(), strict=True):
        axes[0].set_ylabel(title, rotation=0, ha="right", va="center")
        for ax, image in zip(axes, images, strict=True):
            if np.iscomplexobj(image):
                ax.imshow(2 * (image.real > 0) + (image.imag > 0), COLOURS, vmin=0, vmax=3)
            else:
                ax.imshow(image, "Greys", vmin=-1, vmax=1)
            ax.set(xticks=[], yticks=[])


def save_or_show_figure():
    """Save the figure to the file named on the command line, or show it."""
    plt.tight_layout()
    if len(sys.argv) > 1:
        plt.savefig(sys.argv[1], dpi=80)
    else:
        plt.show()
    plt.close()
