"""The fonts of this system that a text needs, for Matplotlib."""

import unicodedata
from collections.abc import Container, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

USUAL_FAMILY = "DejaVu Sans"
"""It comes with Matplotlib, and has the replacement character."""


@dataclass(frozen=True)
class Fonts:
    """The `families` to try in turn for each character, and the characters that all of them lack."""

    families: list[str]
    lacking: frozenset[str]

    @classmethod
    def covering(cls, text: str) -> Self:
        families, lacking = [], set(text)
        for family, characters in _installed():
            if found := {sign for sign in lacking if ord(sign) in characters}:
                families.append(family)
                lacking -= found
            if not lacking:
                break
        return cls([USUAL_FAMILY, *(name for name in families if name != USUAL_FAMILY)], frozenset(lacking))

    def drawable(self, text: str) -> str:
        return text.translate(dict.fromkeys(map(ord, self.lacking), "\N{REPLACEMENT CHARACTER}"))

    @property
    def note(self) -> str:
        scripts = sorted({unicodedata.name(sign, "unnamed").split()[0].lower() for sign in self.lacking})
        return (
            f"No installed font has some characters of the plate ({', '.join(scripts)}), so a mark stands "
            "for each. Install a font that has them, such as one of the Noto family."
        )


def _installed() -> Iterator[tuple[str, Container[int]]]:
    """Yield each family with its characters: the usual one, and then the system's, sans-serif first."""
    from matplotlib import font_manager

    def characters(family: str) -> Container[int]:
        wanted = font_manager.FontProperties(family=[family])
        return font_manager.get_font(font_manager.findfont(wanted, fallback_to_default=False)).get_charmap()

    yield USUAL_FAMILY, characters(USUAL_FAMILY)
    manager, files = font_manager.fontManager, set(font_manager.findSystemFonts())
    for file in files - {font.fname for font in manager.ttflist}:  # Matplotlib never renews its list.
        with suppress(OSError, RuntimeError):  # It cannot use fonts of bitmaps.
            manager.addfont(file)
    regular = (font for font in manager.ttflist if font.style == "normal" and font.weight in (400, "normal"))
    families = {
        font.name for font in regular if font.fname in files and "lastresort" not in font.fname.lower()
    }
    for family in sorted(families, key=lambda name: ("Sans" not in name, "Mono" in name, name)):
        yield family, characters(family)
