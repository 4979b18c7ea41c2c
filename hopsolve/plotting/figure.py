"""The shared figure style, and saving a figure to a file."""

import io
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from cycler import cycler
from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure

from hopsolve.common.atomic_io import FilePath, write_atomically
from hopsolve.common.errors import InputError
from hopsolve.plotting.output_formats import IMAGE_SUFFIXES, check_suffix
from hopsolve.plotting.text import DEFAULT_FONT, assign_fallback_fonts, escape_text

TEXT_COLOUR = "#1f2937"
GREY = "#6b7280"
SKIPPED_COLOUR = "#b4bac4"
LIGHT_GREY = "#e5e7eb"
BLUE = "#2f4bbf"
ORANGE = "#e07b00"
GREEN = "#0d9488"
SERIES_COLOURS = [BLUE, ORANGE, GREEN, "#c2367f", "#7c5cd6", "#8a6d1d", "#38a3e0", GREY]
TOUR_COLOURMAP = LinearSegmentedColormap.from_list(
    "tour", ["#312e81", BLUE, GREEN, "#84b026", ORANGE]
)
BLUE_COLOURMAP = LinearSegmentedColormap.from_list("blue", ["#eef1fc", "#8fa5ee", BLUE, "#171554"])
DEFAULT_DPI = 150

STYLE: dict[str, Any] = {
    "font.family": [DEFAULT_FONT, "sans-serif"],
    "font.size": 9,
    "text.color": TEXT_COLOUR,
    "axes.edgecolor": "#c4c9d2",
    "axes.labelcolor": GREY,
    "axes.prop_cycle": cycler(color=SERIES_COLOURS),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 10,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "axes.formatter.limits": (-4, 9),
    "figure.constrained_layout.h_pad": 0.06,
    "figure.constrained_layout.w_pad": 0.1,
    "grid.color": LIGHT_GREY,
    "grid.linewidth": 0.6,
    "xtick.color": GREY,
    "ytick.color": GREY,
    "xtick.labelsize": 8,
    "ytick.labelsize": 8,
    "legend.fontsize": 8,
    "legend.edgecolor": LIGHT_GREY,
    "path.simplify": False,  # HTML pages zoom into paths
    "svg.fonttype": "none",  # keep text as text, for the viewer's fonts
    "pdf.fonttype": 42,
}


@contextmanager
def apply_style() -> Iterator[None]:
    with style.context(["default", STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")  # encode_image logs it once
        yield


class StyledFigure(Figure):
    """A figure that needs no GUI backend, displays in Jupyter, and is saved atomically."""

    missing_glyphs: frozenset[str] = frozenset()

    def add_heading(self, text: str) -> None:
        self.suptitle(escape_text(text, 110), x=0.008, ha="left", size=12, weight="bold")

    def encode_image(self, format: str, dpi: int = DEFAULT_DPI) -> bytes:
        if self.missing_glyphs and format != "svg":
            logging.getLogger("hopsolve").warning(
                "No installed font has %s. Install one for that script, or save a .svg or a page.",
                " ".join(sorted(self.missing_glyphs)[:5]),
            )
        buffer = io.BytesIO()
        with apply_style():
            self.savefig(buffer, format=format, dpi=dpi)
        return buffer.getvalue()

    def write_file(self, path: FilePath) -> None:
        write_atomically(path, self.encode_image(check_suffix(path, IMAGE_SUFFIXES)))

    def _repr_png_(self) -> bytes:
        return self.encode_image("png", dpi=100)


@contextmanager
def create_figure(width: float, height: float) -> Iterator[StyledFigure]:
    """Yield a figure of `width` by `height` inches; the style applies within the block."""
    with apply_style():
        figure = StyledFigure((width, height), layout="constrained")
        yield figure
        figure.missing_glyphs = assign_fallback_fonts(figure)


def get_root_figure(axes: object) -> Figure:
    """Return the figure of the caller's `ax`."""
    if not isinstance(axes, Axes):
        raise InputError(f"must be a matplotlib Axes, not {type(axes).__name__}", "ax")
    figure = axes.get_figure(root=True)
    assert figure is not None
    return figure


def write_figure(figure: Figure, path: FilePath) -> None:
    """Save atomically. A figure that the caller created keeps the caller's style."""
    if isinstance(figure, StyledFigure):
        return figure.write_file(path)
    figure.savefig(buffer := io.BytesIO(), format=check_suffix(path, IMAGE_SUFFIXES))
    write_atomically(path, buffer.getvalue())


def draw_placeholder(axes: Axes, text: str) -> None:
    """Show `text` instead of a chart that has no data."""
    axes.text(0.5, 0.5, text, color=GREY, ha="center", va="center", transform=axes.transAxes)
    axes.set(xticks=[], yticks=[])
