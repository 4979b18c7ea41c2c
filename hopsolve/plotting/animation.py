"""Animate the neuron outputs of a restart beside its energy terms."""

import base64
import io
from typing import Any

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from PIL import Image

from hopsolve.common.atomic_io import FilePath, write_atomically
from hopsolve.core.frames import Recording
from hopsolve.plotting.charts import draw_energy_history
from hopsolve.plotting.figure import TEXT_COLOUR, create_figure
from hopsolve.plotting.neurons import list_neuron_views
from hopsolve.plotting.output_formats import ANIMATION_SUFFIXES, check_suffix

FIGURE_SIZE = (11, 4.2)  # inches, at 100 dpi
FRAME_MILLISECONDS = 120
LAST_FRAME_MILLISECONDS = 2000


def to_data_uri(data: bytes, format: str) -> str:
    return f"data:image/{format};base64,{base64.b64encode(data).decode()}"


def encode_image(image: Image.Image, format: str, **options: Any) -> bytes:
    image.save(buffer := io.BytesIO(), format, **options)
    return buffer.getvalue()


def render_frames(recording: Recording) -> list[Image.Image]:
    """Return one image per frame. The static artists are drawn once and blitted."""
    with create_figure(*FIGURE_SIZE) as figure:
        canvas: Any = FigureCanvasAgg(figure)  # its blitting methods have no type annotations
        views = list_neuron_views(recording)
        width_ratios = 0.5 + 0.7 * len(views), 1
        left, right = figure.subfigures(1, 2, squeeze=False, width_ratios=width_ratios)[0]
        panels = left.subplots(1, len(views), squeeze=False)[0]
        frame_setters = [draw(axes, recording) for draw, axes in zip(views, panels, strict=True)]
        cursors = [
            axes.axvline(recording.steps[0], color=TEXT_COLOUR, lw=0.8)
            for axes in draw_energy_history(right, recording)
        ]
        title = left.suptitle("Neurons", x=0.01, ha="left", size=10)
        animated_artists = [*(set_frame(0) for set_frame in frame_setters), *cursors, title]
        for artist in animated_artists:
            artist.set_animated(True)
        canvas.draw()
        background = canvas.copy_from_bbox(figure.bbox)
        images = []
        for frame_index, step in enumerate(recording.steps):
            canvas.restore_region(background)
            title.set_text(f"Neurons at {recording.step_name} {step:,} of {recording.steps[-1]:,}")
            for set_frame in frame_setters:
                set_frame(frame_index)
            for cursor in cursors:
                cursor.set_xdata([step, step])
            for artist in animated_artists:
                figure.draw_artist(artist)
            images.append(Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB"))
    return images


class Animation:
    """The first restart of a tour network, as `Result.animate` returns it. It plays in Jupyter.

    Attributes:
        frames: One Pillow image per frame.
    """

    def __init__(self, recording: Recording) -> None:
        self.frames = render_frames(recording)

    def encode_gif(self) -> bytes:
        """Return the bytes of a looping GIF."""
        # A shared palette prevents flicker in static regions and keeps the file small.
        samples = [*map(np.asarray, self.frames[:: max(len(self.frames) // 4, 1)])]
        palette = Image.fromarray(np.vstack(samples)).quantize(255, Image.Quantize.MAXCOVERAGE)
        first, *rest = (
            frame.quantize(palette=palette, dither=Image.Dither.NONE) for frame in self.frames
        )
        durations = [FRAME_MILLISECONDS] * len(rest) + [LAST_FRAME_MILLISECONDS]
        return encode_image(
            first, "gif", save_all=True, append_images=rest, duration=durations, loop=0
        )

    def encode_frame_uris(self) -> list[str]:
        """Return each frame as a WebP data URI."""
        return [
            to_data_uri(encode_image(frame, "webp", quality=80, method=1), "webp")
            for frame in self.frames
        ]

    def write_file(self, path: FilePath) -> None:
        """Save the animation atomically.

        Args:
            path: A .gif file.

        Raises:
            InputError: `path` has another suffix or cannot be written.
        """
        check_suffix(path, ANIMATION_SUFFIXES)
        write_atomically(path, self.encode_gif())

    def _repr_html_(self) -> str:
        source = to_data_uri(self.encode_gif(), "gif")
        return f'<img alt="Neuron outputs during the first restart" src="{source}">'
