"""Read and write image files as arrays of RGB pixels."""

import io
import warnings

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps, UnidentifiedImageError

from hopsolve.common.atomic_io import FilePath, add_path_to_errors, write_atomically
from hopsolve.common.errors import InputError

Pixels = NDArray[np.uint8]  # the last axis is red, green, blue

MAX_PIXELS = 2048 * 2048
FORMATS = ("PNG", "BMP", "GIF", "JPEG", "PPM", "TIFF", "WEBP")


def read_image(path: FilePath) -> Pixels:
    """Return the image as a viewer shows it: in its EXIF orientation, without transparency."""
    size_message = f"the image has more than the limit of {MAX_PIXELS:,} pixels; scale it down"
    with add_path_to_errors(path), warnings.catch_warnings(action="ignore"):
        try:
            with Image.open(path, formats=FORMATS) as image:
                if image.width * image.height > MAX_PIXELS:
                    raise InputError(size_message)
                if getattr(image, "is_animated", False) and image.format != "MPO":
                    raise InputError("the image has several frames; save a single frame")
                return convert_to_rgb(ImageOps.exif_transpose(image))
        except Image.DecompressionBombError:
            raise InputError(size_message) from None
        except UnidentifiedImageError:
            raise InputError(f"this is not an image in any of {', '.join(FORMATS)}") from None
        except InputError:
            raise
        except (SyntaxError, ValueError) as error:  # Pillow's errors for a corrupt file
            raise InputError(f"the image is damaged: {error}") from None


def convert_to_rgb(image: Image.Image) -> Pixels:
    if image.mode == "F":
        raise InputError("the image has floating-point pixels; save it with 8 or 16 bits")
    if image.mode.startswith("I"):  # Pillow would clip 16 bits to 8, not scale them
        levels = np.asarray(image)
        shift = 8 if levels.max() > 255 else 0
        image = Image.fromarray((levels >> shift).clip(0, 255).astype(np.uint8))
    if not image.has_transparency_data:
        return np.asarray(image.convert("RGB"))
    layer = image.convert("RGBA")
    for background in ("white", "black"):  # a white foreground needs a black background
        composite = np.asarray(
            Image.alpha_composite(Image.new("RGBA", layer.size, background), layer)
        )
        if composite.min() < 255:
            break
    return composite[..., :3]


def write_image(path: FilePath, pixels: Pixels) -> None:
    """Write `pixels` to `path` atomically, as PNG."""
    data = io.BytesIO()
    Image.fromarray(pixels).save(data, "PNG")
    write_atomically(path, data.getvalue())
