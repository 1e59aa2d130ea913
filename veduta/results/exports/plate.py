"""A figure for a paper: the query and its matches, aligned, with captions and credits."""

import io
import json
import math
import os
import textwrap
import unicodedata
import warnings
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from PIL import Image

from veduta.errors import InputError, check_count
from veduta.paths import user_path
from veduta.results.exports.aligning import aligned_thumbnail
from veduta.results.exports.attention import query_crop
from veduta.results.exports.fonts import Fonts
from veduta.results.files import write_file
from veduta.results.records import Match
from veduta.results.result import Found, Result
from veduta.text import printable

WIDTH_INCHES = 7.0
"""That of a journal's page."""
DPI = 300
COLUMNS = 4

_MARK = "Veduta plate"
_MARGIN_INCHES = 0.08
_LINE_INCHES = 0.125
_CAPTION_POINTS = 7
_LETTERS_AN_INCH = 16.5


def write_plate(result: Found, path: str | os.PathLike[str], matches: int = 7) -> None:
    """Write a query or a motif, and its first `matches`, as a PNG or a PDF by the path's extension."""
    from matplotlib.figure import Figure

    check_count("matches", matches, 1, 100)
    kind = plate_kind(path := user_path(path))
    if not isinstance(result, Found):
        raise InputError("A plate shows one result, or one motif.")
    shown = result.matches[:matches]
    panels = [(query_crop(result), f"Query: {result.name}")] if isinstance(result, Result) else []
    panels += [(aligned_thumbnail(result, n, 800), _caption(n + 1, match)) for n, match in enumerate(shown)]
    captions, credits = [printable(text) for _, text in panels], printable(_credits(shown))
    fonts = Fonts.covering("".join([*captions, credits]))
    pictures, figure = [picture for picture, _ in panels], Figure(dpi=DPI)
    _lay_out(figure, pictures, captions, credits, fonts)
    about = {"Creator": _MARK, "Title": printable(result.name), "Subject": json.dumps(result.provenance)}
    figure.savefig(buffer := io.BytesIO(), format=kind, metadata=about)
    write_file(path, buffer.getvalue(), over_picture=is_plate(path))
    if fonts.lacking:
        warnings.warn(fonts.note, stacklevel=2)


def plate_kind(path: Path) -> str:
    if (kind := path.suffix.lower()[1:]) not in ("png", "pdf"):
        raise InputError(f"A plate is a .png or a .pdf file, and not {path.name}.")
    return kind


def is_plate(path: Path) -> bool:
    """Whether a file is an earlier plate, which may be replaced as no other picture may."""
    with suppress(OSError):
        return path.stat().st_size < 10**8 and _MARK.encode() in path.read_bytes()
    return False


def _caption(number: int, match: Match) -> str:
    parts = match.title, match.page and f"page {match.page}", match.date, match.mirrored and "mirrored"
    return f"{number}. " + ", ".join(str(part) for part in parts if part)


def _credits(matches: Sequence[Match]) -> str:
    numbers: dict[str, list[str]] = {}
    for number, match in enumerate(matches, 1):
        numbers.setdefault(match.credit, []).append(str(number))
    return "  ".join(
        f"{', '.join(used)}: {credit.rstrip('.')}." for credit, used in numbers.items() if credit
    )


def _wrapped(text: str, inches: float, max_lines: int | None = None) -> list[str]:
    """A Chinese, Japanese or Korean character is as wide as two letters."""
    doubled = "".join(f"{sign}\0" if unicodedata.east_asian_width(sign) in "WF" else sign for sign in text)
    lines = textwrap.wrap(doubled, int(inches * _LETTERS_AN_INCH), max_lines=max_lines)
    return [line.replace("\0", "") for line in lines]


def _lay_out(
    figure: Any, pictures: Sequence[Image.Image], captions: Sequence[str], credits: str, fonts: Fonts
) -> None:
    """Lengths are in inches, from the top left."""
    width, margin, columns = WIDTH_INCHES, _MARGIN_INCHES, min(len(pictures), COLUMNS)
    wide = (width - margin) / columns - margin
    tall = wide * min(pictures[0].height / pictures[0].width, 1.6)
    wrapped = [_wrapped(caption, wide, max_lines=4) for caption in captions]
    foot = _wrapped(credits, width)
    step = tall + _LINE_INCHES * max(map(len, wrapped)) + 2 * margin
    body = margin + step * math.ceil(len(pictures) / columns)
    height = body + _LINE_INCHES * len(foot) + margin if foot else body
    figure.set_size_inches(width, height)
    style = {"family": fonts.families, "size": _CAPTION_POINTS, "va": "top", "parse_math": False}

    def write(x: float, y: float, lines: list[str]) -> None:
        figure.text(x / width, 1 - y / height, fonts.drawable("\n".join(lines)), **style)

    for n, (picture, lines) in enumerate(zip(pictures, wrapped, strict=True)):
        x, y = margin + n % columns * (wide + margin), margin + n // columns * step
        axes = figure.add_axes((x / width, 1 - (y + tall) / height, wide / width, tall / height), anchor="SW")
        axes.imshow(picture, interpolation="lanczos")
        axes.set_axis_off()
        write(x, y + tall + margin / 2, lines)
    write(margin, body, foot)
