"""A figure for a paper: the query and its matches, aligned, with captions and credits."""

import io
import json
import math
import os
import textwrap
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from PIL import Image

from veduta.errors import InputError, check_count
from veduta.paths import user_path
from veduta.results.exports.aligning import aligned_thumbnail
from veduta.results.exports.attention import query_crop
from veduta.results.files import write_file
from veduta.results.records import Match
from veduta.results.result import Found, Result
from veduta.text import printable

WIDTH, DPI, COLUMNS = 7.0, 300, 4
"""Inches, as a journal's page has them."""

_MARK = "Veduta plate"
_MARGIN, _LINE, _POINTS = 0.08, 0.125, 7  # inches, inches, and the size of the captions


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
    _lay_out(figure := Figure(dpi=DPI), panels, _credits(shown))
    about = {"Creator": _MARK, "Title": printable(result.name), "Subject": json.dumps(result.provenance)}
    figure.savefig(buffer := io.BytesIO(), format=kind, metadata=about)
    write_file(path, buffer.getvalue(), over_picture=is_plate(path))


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
    return "  ".join(f"{', '.join(own)}: {credit.rstrip('.')}." for credit, own in numbers.items() if credit)


def _lay_out(figure: Any, panels: Sequence[tuple[Image.Image, str]], credits: str) -> None:
    """Lengths are in inches, from the top left."""
    columns = min(len(panels), COLUMNS)
    wide = (WIDTH - _MARGIN) / columns - _MARGIN
    tall = wide * min(panels[0][0].height / panels[0][0].width, 1.6)
    captions = [textwrap.wrap(printable(text), int(wide * 16.5), max_lines=4) for _, text in panels]
    foot = textwrap.wrap(printable(credits), int(WIDTH * 16.5))
    step = tall + _LINE * max(map(len, captions)) + 2 * _MARGIN
    body = _MARGIN + step * math.ceil(len(panels) / columns)
    figure.set_size_inches(WIDTH, height := body + _LINE * len(foot) + _MARGIN * bool(foot))

    def write(x: float, y: float, lines: list[str]) -> None:
        figure.text(x / WIDTH, 1 - y / height, "\n".join(lines), size=_POINTS, va="top", parse_math=False)

    for n, ((picture, _), lines) in enumerate(zip(panels, captions, strict=True)):
        x, y = _MARGIN + n % columns * (wide + _MARGIN), _MARGIN + n // columns * step
        axes = figure.add_axes((x / WIDTH, 1 - (y + tall) / height, wide / WIDTH, tall / height), anchor="SW")
        axes.imshow(picture, interpolation="lanczos")
        axes.set_axis_off()
        write(x, y + tall + _MARGIN / 2, lines)
    write(_MARGIN, body, foot)
