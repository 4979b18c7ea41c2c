"""Convert between images and neurons: two colours are ∓1, and three or four are ±1±i."""

from dataclasses import dataclass
from itertools import combinations
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from hopsolve.common.errors import InputError
from hopsolve.common.validation import check_count

Pixels = NDArray[np.uint8]
ColourArray = NDArray[np.float32]

STATES = {2: np.array([-1, 1], np.int8), 4: np.array([-1 - 1j, -1 + 1j, 1 - 1j, 1 + 1j], "F")}
LUMA = np.array([299, 587, 114], np.int32)
# Distances in RGB, as fractions of the images' contrast.
SAME_COLOUR_DISTANCE = 0.1
MAX_BLEND_DISTANCE = 0.15
MAX_OUTLIER_FRACTION = 0.02  # of the foreground pixels, which may match no palette colour


@dataclass(frozen=True)
class Palette:
    """Two to four colours, from light to dark."""

    colours: Pixels
    blended_fraction: float  # of the images' pixels, which have other shades

    @classmethod
    def from_images(cls, images: Pixels, max_colours: int | None = None) -> Self:
        """Return the colours of a stack of RGB `images`, without the blends at edges.

        With `max_colours`, other colours are not an error: each counts as the nearest in the
        palette. A palette of two then holds the lightest and the darkest.
        """
        check_count("colours", max_colours, minimum=2, maximum=4)
        colours, counts, colour_indices = count_colours(images)
        if len(colours) < 2:
            raise InputError("the stored images are all of one colour, so they hold no pattern")
        contrast = np.linalg.norm(np.ptp(colours, axis=0))
        is_unblended = find_unblended_pixels(images, len(colours) <= 4, contrast)
        votes = np.bincount(colour_indices[is_unblended], minlength=len(colours))
        # The most frequent unblended colours come first, then those that no blend explains.
        palette = colours[[(votes if votes.any() else counts).argmax()]]
        if max_colours == 2:
            palette = colours[np.argsort(colours @ LUMA)[[-1, 0]]]
        foreground_count = counts[is_outside_palette(colours, palette, contrast)].sum()
        max_outliers = MAX_OUTLIER_FRACTION * foreground_count
        while len(palette) < (max_colours or 5):
            unexplained_votes = votes * is_outside_palette(colours, palette, contrast)
            residuals = match_blends(colours, palette)[1]
            outlier_count = counts[residuals > MAX_BLEND_DISTANCE * contrast].sum()
            if unexplained_votes.sum() > (max_outliers if len(colours) > 4 else 0):
                palette = np.vstack([palette, colours[unexplained_votes.argmax()]])
            elif len(palette) < 2 or outlier_count > max_outliers:
                # The most frequent of the farthest shades, since compression overshoots at edges.
                is_farthest = residuals >= residuals.max() - SAME_COLOUR_DISTANCE * contrast
                palette = np.vstack([palette, colours[(counts * is_farthest).argmax()]])
            else:
                break
        blended_fraction = (
            counts[is_outside_palette(colours, palette, contrast)].sum() / counts.sum()
        )
        if len(palette) > 4 or (blended_fraction > 0.5 and not max_colours):
            raise InputError(
                "the stored images have more than four colours or shades, as photographs do. "
                "Choose 2 or 4 to reduce them",
                "colours",
            )
        return cls(
            palette[np.lexsort([*palette.T, -(palette @ LUMA)])].astype(np.uint8), blended_fraction
        )

    @property
    def _states(self) -> NDArray[Any]:
        return STATES[2 if len(self.colours) == 2 else 4][: len(self.colours)]

    def to_states(self, pixels: Pixels, *, mark_unknown: bool = False) -> NDArray[Any]:
        """Return a neuron per pixel. With `mark_unknown`, a colour far from the palette is 0."""
        colours, _, colour_indices = count_colours(pixels)
        palette = self.colours.astype(np.float32)
        nearest, residuals = match_blends(colours, palette)
        is_foreign = mark_unknown & (
            residuals > 2 * MAX_BLEND_DISTANCE * np.linalg.norm(np.ptp(palette, axis=0))
        )
        return (self._states[nearest] * ~is_foreign)[colour_indices]

    def to_pixels(self, states: NDArray[Any]) -> Pixels:
        """Return a pixel per neuron. With three colours, the fourth state maps to the nearest."""
        return self.colours[np.abs(states[..., None] - self._states).argmin(axis=-1)]

    def __str__(self) -> str:
        return " ".join(f"#{bytes(colour).hex()}" for colour in self.colours)


def count_colours(pixels: Pixels) -> tuple[ColourArray, NDArray[np.intp], NDArray[np.intp]]:
    """Return the distinct colours, their counts, and each pixel's index among them."""
    codes = pixels[..., 0].astype(np.uint32) << 16
    codes |= pixels[..., 1].astype(np.uint32) << 8 | pixels[..., 2]
    unique_codes, counts = np.unique(codes, return_counts=True)
    colours = (unique_codes[:, None] >> np.array([16, 8, 0]) & 255).astype(np.float32)
    return colours, counts, unique_codes.searchsorted(codes)


def find_unblended_pixels(
    images: Pixels, has_few_colours: bool, contrast: Any
) -> NDArray[np.bool_]:
    """Return a mask of the pixels that are not blends of their neighbours.

    These lie in uniform areas or, with `has_few_colours`, are local extrema of brightness.
    """
    luma = images @ LUMA
    minimum = maximum = np.pad(luma, ((0, 0), (1, 1), (1, 1)), "edge")
    for _ in range(2):  # over 3 × 3 pixels: along the rows, then the columns
        minimum = reduce_triples(np.minimum, minimum).swapaxes(1, 2)
        maximum = reduce_triples(np.maximum, maximum).swapaxes(1, 2)
    if has_few_colours:
        return (luma == minimum) | (luma == maximum)
    return maximum - minimum <= LUMA.sum() * contrast * SAME_COLOUR_DISTANCE / 4


def reduce_triples(operation: np.ufunc, array: NDArray[Any]) -> NDArray[Any]:
    """Apply `operation` to each three consecutive entries along axis 1."""
    return operation(operation(array[:, :-2], array[:, 1:-1]), array[:, 2:])


def compute_distances(colours: ColourArray, others: ColourArray) -> ColourArray:
    return np.linalg.norm(colours - others, axis=-1)


def is_outside_palette(
    colours: ColourArray, palette: ColourArray, contrast: Any
) -> NDArray[np.bool_]:
    """Return a mask of the `colours` that differ from every colour of `palette`."""
    return (
        np.min([compute_distances(colours, colour) for colour in palette], axis=0)
        > SAME_COLOUR_DISTANCE * contrast
    )


def match_blends(
    colours: ColourArray, palette: ColourArray
) -> tuple[NDArray[np.intp], ColourArray]:
    """Fit each colour as a blend of two of `palette`; return the dominant index and the residual.

    The nearest colour would be wrong: a grey between black and white is nearer to red.
    """
    dominant = np.zeros(len(colours), np.intp)
    residuals = compute_distances(colours, palette[0])
    min_costs = np.full(len(colours), np.inf)
    for first, second in combinations(range(len(palette)), 2):
        direction = palette[second] - palette[first]
        fraction = ((colours - palette[first]) @ direction / (direction @ direction)).clip(0, 1)
        residual = compute_distances(colours, palette[first] + fraction[:, None] * direction)
        endpoint = np.where(fraction > 0.5, second, first)
        # Among blends on one line, prefer the one with the nearest endpoint.
        cost = residual + 0.1 * compute_distances(colours, palette[endpoint])
        is_better = cost < min_costs
        dominant[is_better] = endpoint[is_better]
        residuals[is_better] = residual[is_better]
        min_costs[is_better] = cost[is_better]
    return dominant, residuals
