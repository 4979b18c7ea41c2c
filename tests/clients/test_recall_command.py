import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import typer
from PIL import Image, ImageDraw, ImageOps
from typer.testing import CliRunner

from hopsolve_cli.commands.recall import recall

app = typer.Typer(rich_markup_mode=None)
app.command()(recall)

BLACK = ["black"] * 3
COLOURED = ["#d00000", "#0050c0", "black"]
GREYS = ["#aaa", "#555", "black"]
STORED = ["0.png", "1.png", "2.png"]


@pytest.fixture(autouse=True)
def change_to_empty_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def draw_shapes(foregrounds, scale=1):
    """A disc, a triangle and a cross, 48 × 40 pixels when `scale` is 1."""
    images = [Image.new("RGB", (48 * scale, 40 * scale), "white") for _ in foregrounds]
    disc, triangle, cross = map(ImageDraw.Draw, images)
    disc.ellipse([scale * v for v in (4, 4, 34, 34)], foregrounds[0])
    triangle.polygon([scale * v for v in (24, 2, 46, 37, 8, 37)], foregrounds[1])
    for endpoints in (3, 3, 44, 36), (44, 3, 3, 36):
        cross.line([scale * v for v in endpoints], foregrounds[2], 7 * scale)
    return images


def add_noise(image, foregrounds):
    rng = np.random.default_rng(0)
    pixels = np.array(image)
    colours = np.array(
        [
            Image.new("RGB", (1, 1), foreground).getpixel((0, 0))
            for foreground in ["white", *foregrounds]
        ]
    )
    is_replaced = rng.random(pixels.shape[:2]) < 0.3
    pixels[is_replaced] = rng.choice(colours, is_replaced.sum())
    return Image.fromarray(pixels)


def run_recall(*arguments, stored=STORED, probe="probe.png", output="out.png"):
    argv = [*stored, "--probe", probe, "--output", output, *arguments]
    return CliRunner().invoke(app, argv, catch_exceptions=False)


def save_images(images, probe, convert=lambda image: image, **options):
    for image, name in zip([*images, probe], [*STORED, "probe.png"], strict=True):
        convert(image).save(name, **options)


def read_output():
    with Image.open("out.png") as image:
        return np.array(image.convert("RGB"), int)


def make_background_transparent(image, shade=0):
    layer = Image.new("RGBA", image.size, (shade,) * 3)
    layer.putalpha(ImageOps.invert(image.convert("L")))
    return layer


CONVERSIONS = {
    "RGB": lambda image: image,
    "RGBA": lambda image: image.convert("RGBA"),
    "palette": lambda image: image.quantize(),
    "grey": lambda image: image.convert("L"),
    "16-bit": lambda image: Image.fromarray(np.array(image.convert("L"), np.uint16) * 257),
    "transparent": make_background_transparent,
    "1-bit": lambda image: image.convert("1"),
}
CASES = [(BLACK, conversion) for conversion in CONVERSIONS] + [
    (GREYS, conversion) for conversion in list(CONVERSIONS)[:6]
]


@pytest.mark.parametrize(
    ("foregrounds", "conversion"),
    CASES + [(COLOURED, conversion) for conversion in list(CONVERSIONS)[:3]],
)
def test_clean_image_is_recalled_in_every_pixel_format(foregrounds, conversion):
    images = draw_shapes(foregrounds)
    save_images(images, add_noise(images[1], foregrounds), CONVERSIONS[conversion])
    result = run_recall()
    assert result.exit_code == 0
    assert not result.stderr
    assert result.stdout.endswith("recalled: 1.png\n")
    assert (read_output() == np.array(images[1])).all()


@pytest.mark.parametrize("foregrounds", [BLACK, COLOURED, GREYS])
@pytest.mark.parametrize("options", [{}, {"format": "JPEG", "quality": 90}])
@pytest.mark.parametrize("blend", [Image.Resampling.BOX, Image.Resampling.LANCZOS])
def test_blended_edges_do_not_enter_palette(foregrounds, options, blend):
    large = draw_shapes(foregrounds, 8)
    images = [image.resize((96, 80), blend) for image in large]
    save_images(images, add_noise(images[2], foregrounds), **options)
    result = run_recall()
    assert "are other shades" in result.stdout
    assert result.stdout.count("#") == len({"white", *foregrounds})
    assert result.stdout.endswith("recalled: 2.png\n")
    unblended = np.array(large[2].resize((96, 80), Image.Resampling.NEAREST))
    assert (np.abs(read_output() - unblended).max(axis=2) > 12).mean() < (
        0.06 if foregrounds == GREYS else 0.02
    )


def test_foreign_colours_are_unknown_pixels():
    images = draw_shapes(BLACK)
    probe = images[0].copy()
    probe.paste("red", (0, 0, 20, 40))
    save_images(images, probe)
    assert run_recall("--mode", "sync").stdout.endswith("recalled: 0.png\n")


def test_white_foreground_on_transparency_is_read():
    images = draw_shapes(BLACK)
    save_images(images, images[0], lambda image: make_background_transparent(image, 255))
    run_recall()
    assert (read_output() == 255 - np.array(images[0])).all()


def test_unstable_images_and_spurious_states_are_reported():
    images = [Image.new("1", (20, 20), 1) for _ in STORED]
    for index, image in enumerate(images):
        image.paste(0, (6 * index, 0, 6 * index + 3, 3))
    save_images(images, images[0])
    result = run_recall("--rule", "hebbian")
    assert "no stored image; the nearest is 0.png, off by 9 pixels" in result.stdout
    assert "too similar: 0.png, 1.png, 2.png" in result.stderr
    assert run_recall().stdout.endswith("recalled: 0.png\n")


def test_shades_are_reduced_only_with_colours_flag():
    ramp = Image.linear_gradient("L")
    save_images([ramp, ramp.rotate(90), Image.radial_gradient("L")], ramp)
    assert "--colours: the stored images have more than four colours" in run_recall().stderr
    assert run_recall("--colours", "2").stdout.endswith("recalled: 0.png\n")
    assert (read_output()[..., 0] == np.array(ramp) // 128 * 255).all()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"probe": "absent.png"}, "absent.png: No such file"),
        ({"probe": "text.png"}, "text.png: this is not an image"),
        ({"probe": "cut.png"}, "cut.png: image file is truncated"),
        ({"probe": "animated.gif"}, "several frames"),
        ({"probe": "huge.png"}, "more than the limit"),
        ({"probe": "small.png"}, "small.png is 5 x 4 pixels, but 0.png is 48 x 40"),
        ({"probe": "red.png"}, "--probe: most of red.png is in none of the stored colours"),
        ({"stored": ["red.png"]}, "all of one colour"),
        ({"output": "probe.png"}, "is an input file"),
        ({"output": "out.png.gz"}, "must end in .png"),
        ({"output": "absent/out.png"}, "not a "),
    ],
)
def test_invalid_input_prints_one_line_and_changes_no_file(changes, message):
    images = draw_shapes(BLACK)
    save_images(images, images[0])
    Path("text.png").write_text("hello")
    Path("cut.png").write_bytes(Path("0.png").read_bytes()[:-60])
    images[0].save("animated.gif", save_images=True, append_images=images[1:])
    Image.new("1", (3000, 3000)).save("huge.png")
    Image.new("1", (5, 4)).save("small.png")
    Image.new("RGB", (48, 40), "red").save("red.png")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    result = run_recall(**changes)
    assert result.exit_code == 2
    assert result.stderr.count("\n") == 1
    assert message in result.stderr
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_import_loads_neither_numpy_nor_pillow():
    script = "import sys, hopsolve_cli.commands.recall; print({'numpy', 'PIL'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"
