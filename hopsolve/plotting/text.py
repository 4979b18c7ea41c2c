"""User-supplied text in figures: escaping, truncation and font fallback."""

import unicodedata
from contextlib import suppress
from functools import cache

from matplotlib import font_manager
from matplotlib.artist import Artist
from matplotlib.ft2font import FT2Font
from matplotlib.text import Text

DEFAULT_FONT = "DejaVu Sans"  # bundled with matplotlib
INVALID_XML_CATEGORIES = ("Cc", "Cs", "Cn")  # control codes, lone surrogates, unassigned


def escape_text(value: object, max_length: int = 28) -> str:
    """Return `value` truncated to `max_length`, valid in XML, and not parsed as mathtext."""
    text = str(value)
    if len(text) > max_length:
        text = text[: max_length - 1] + "…"
    characters = (
        " " if unicodedata.category(character) in INVALID_XML_CATEGORIES else character
        for character in text
    )
    return "".join(characters).replace("$", r"\$")


def estimate_width_in_ems(text: str) -> float:
    return sum(1 if unicodedata.east_asian_width(character) in "WF" else 0.6 for character in text)


def find_missing_glyphs(font: FT2Font, characters: frozenset[str]) -> frozenset[str]:
    return frozenset(
        character for character in characters if not font.get_char_index(ord(character))
    )


@cache
def find_fallback_fonts(characters: frozenset[str]) -> tuple[list[str], frozenset[str]]:
    """Return the installed font families that cover `characters`, and the uncovered characters."""
    families = []
    # matplotlib's cached font list omits fonts that were installed after it was built.
    paths = sorted(font_manager.findSystemFonts())
    for path in sorted(paths, key=lambda path: "bold" in path.lower()):
        with suppress(OSError, RuntimeError):  # not a scalable font
            font = FT2Font(path)
            missing = find_missing_glyphs(font, characters)
            if missing != characters:
                font_manager.fontManager.addfont(path)
                families.append(font.family_name)
                characters = missing
    return families, characters


def assign_fallback_fonts(artist: Artist) -> frozenset[str]:
    """Add fallback fonts to the texts that need them; return the characters that no font has."""
    texts = [text for text in artist.findobj(Text) if not text.get_text().isascii()]
    characters = frozenset("".join(text.get_text() for text in texts)) - {"\n"}
    default_font = font_manager.get_font(font_manager.findfont(DEFAULT_FONT))
    characters = find_missing_glyphs(default_font, characters)
    if not characters:
        return characters
    families, missing = find_fallback_fonts(characters)
    for text in texts:
        if characters.intersection(text.get_text()):
            text.set_fontfamily([DEFAULT_FONT, *families, "sans-serif"])
    return missing
