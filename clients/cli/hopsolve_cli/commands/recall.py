"""`hopsolve recall`: restore a damaged image from a memory of clean ones."""

from pathlib import Path
from typing import Annotated, Any

import typer
lazy import numpy as np
lazy from numpy.typing import NDArray

from hopsolve.common.errors import InputError
from hopsolve_cli import flags
from hopsolve_cli.flags import create_option
lazy from hopsolve.formats.images import Pixels, read_image, write_image
lazy from hopsolve.jit.decorators import warn_when_compiling
lazy from hopsolve.memory import Recall
lazy from hopsolve.memory.discrete import create_memory
lazy from hopsolve.memory.palettes import Palette
lazy from hopsolve_cli.output import print_message, to_printable
lazy from hopsolve_cli.output_paths import check_output_path

MAX_STORED_PIXELS = 2**24


def recall(
    stored: Annotated[list[Path], typer.Argument(help="Images of one size, in 2 to 4 colours.")],
    probe: Annotated[Path, create_option("FILE", "The damaged image.")],
    output: Annotated[Path, create_option("FILE", "Save the recalled image as .png.")],
    # The Hebbian rule fails on images, since their common background correlates them.
    rule: Annotated[
        str, create_option("NAME", "projection (default), hebbian, storkey or perceptron.")
    ] = "projection",
    mode: Annotated[str, create_option("NAME", "async (default) or sync.")] = "async",
    colours: Annotated[
        int | None, create_option("N", "Reduce the images to 2, 3 or 4 colours.")
    ] = None,
    max_steps: Annotated[int | None, create_option("N", "Stop after this many steps.")] = None,
) -> None:
    """Store images in a Hopfield memory, and recall one from a damaged copy."""
    with flags.report_errors(), warn_when_compiling():
        if output.suffix.lower() != ".png":
            raise InputError(f"{output} must end in .png", "output")
        check_output_path(output, [".png"], [*stored, probe])
        images = read_image_stack([*stored, probe])
        palette = Palette.from_images(images[:-1], colours)
        patterns = palette.to_states(images[:-1])
        probe_state = palette.to_states(images[-1], mark_unknown=True)
        if (probe_state == 0).mean() > 0.5:
            raise InputError(
                f"most of {probe} is in none of the stored colours, {palette}", "probe"
            )
        memory = create_memory(patterns, rule).store(patterns, warn=False)
        result = memory.recall(probe_state, mode, max_steps=max_steps)
        write_image(output, palette.to_pixels(result.state))
    blend_note = (
        f"; {palette.blended_fraction:.1%} of the stored pixels are other shades, taken as these"
    )
    typer.echo(f"colours:  {palette}{blend_note if palette.blended_fraction else ''}")
    print_result(result, probe_state, patterns, stored)


def read_image_stack(paths: list[Path]) -> Pixels:
    """Return the images at `paths`, which must have one size."""
    images = [read_image(paths[0])]
    height, width, _ = images[0].shape
    if (len(paths) - 1) * height * width > MAX_STORED_PIXELS:
        raise InputError(
            f"{len(paths) - 1:,} images of {width} x {height} are over the limit of "
            f"{MAX_STORED_PIXELS:,} pixels in all"
        )
    for path in paths[1:]:
        images.append(read_image(path))
        if images[-1].shape != images[0].shape:
            size = f"{images[-1].shape[1]} x {images[-1].shape[0]}"
            raise InputError(f"{path} is {size} pixels, but {paths[0]} is {width} x {height}")
    return np.stack(images)


def print_result(
    result: Recall, probe_state: NDArray[Any], patterns: NDArray[Any], stored: list[Path]
) -> None:
    status = "converged" if result.converged else "in a cycle" if result.cycle else "not converged"
    changed_count = (result.state != probe_state).sum()
    typer.echo(f"network:  {status}; steps {result.steps}, pixels changed {changed_count:,}")
    distances = (patterns != result.state).sum(axis=(1, 2))
    name = to_printable(stored[distances.argmin()])
    distance = distances.min()
    description = (
        f"no stored image; the nearest is {name}, off by {distance:,} pixels" if distance else name
    )
    typer.echo(f"recalled: {description}")
    if result.unstable:
        names = ", ".join(str(stored[index]) for index in result.unstable)
        print_message(f"warning: not stable, as the images are too many or too similar: {names}")
