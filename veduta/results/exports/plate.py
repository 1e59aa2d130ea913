"""A figure for a paper: the query and its matches, aligned, with captions and credits."""

import io
import json
import math
import textwrap
import unicodedata
import warnings
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, cast

from PIL import Image

from veduta.errors import InputError, check_count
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
USUAL_MATCHES = 7
MOST_MATCHES = 100

_MARK = "Veduta plate"
_MARGIN_INCHES = 0.08
_LINE_INCHES = 0.125
_CAPTION_POINTS = 7
_LETTERS_AN_INCH = 17.5


class _Panel(NamedTuple):
    """A long `title` is shortened. The `reference`, which has the folio and the date, never is."""

    picture: Image.Image | None
    title: str
    reference: str


def chosen_for_plate(result: Found, matches: int | Sequence[int] | None) -> list[int]:
    """The indexes of the convincing matches, of so many of the first, or of those with some ranks."""
    if not isinstance(result, Found):
        raise InputError("A plate shows one result, or one motif.")
    if matches is None:
        return [n for n, match in enumerate(result.matches) if match.convincing][:USUAL_MATCHES]
    if not isinstance(matches, list | tuple | range):
        check_count("matches", matches, 1, MOST_MATCHES)
        return list(range(len(result.matches)))[: cast(int, matches)]
    check_count("matches", len(matches), 1, MOST_MATCHES)
    for rank in matches:
        check_count("rank", rank, 1, len(result.matches))
    return [rank - 1 for rank in matches]


def draw_plate(result: Found, path: Path, shown: Sequence[Match], crops: Sequence[Image.Image]) -> None:
    """Each of the `shown` matches has its crop, which is aligned to the result's box."""
    from matplotlib.figure import Figure

    panels = [_query_panel(result)] if isinstance(result, Result) else []
    panels += [
        _Panel(crop, f"{number}. {match.title}", _reference(match))
        for number, (match, crop) in enumerate(zip(shown, crops, strict=True), 1)
    ]
    panels = [_Panel(picture, printable(title), printable(reference)) for picture, title, reference in panels]
    credits, figure = printable(_credits(shown)), Figure(dpi=DPI)
    fonts = Fonts.covering("".join([*(panel.title + panel.reference for panel in panels), credits, "…"]))
    _lay_out(figure, panels, result.box.height / result.box.width, credits, fonts)
    about = {"Creator": _MARK, "Title": printable(result.name), "Subject": json.dumps(result.provenance)}
    figure.savefig(buffer := io.BytesIO(), format=plate_kind(path), metadata=about)
    write_file(path, buffer.getvalue(), over_picture=is_plate(path))
    if fonts.lacking:
        warnings.warn(fonts.note, stacklevel=3)


def _query_panel(result: Result) -> _Panel:
    asked = result.provenance.get("query", {})
    words = f"“{asked['text']}”" if "text" in asked else ""
    if asked.get("words_alone"):
        return _Panel(None, "Query:", words)
    return _Panel(query_crop(result, 1000), f"Query: {result.name}", words)


def plate_kind(path: Path) -> str:
    if (kind := path.suffix.lower()[1:]) not in ("png", "pdf"):
        raise InputError(f"A plate is a .png or a .pdf file, and not {path.name}.")
    return kind


def is_plate(path: Path) -> bool:
    """Whether a file is an earlier plate, which may be replaced as no other picture may."""
    with suppress(OSError):
        return path.stat().st_size < 10**8 and _MARK.encode() in path.read_bytes()
    return False


def _reference(match: Match) -> str:
    return ", ".join(filter(None, (match.leaf, match.shown_date, "mirrored" if match.mirrored else "")))


def _credits(matches: Sequence[Match]) -> str:
    numbers: dict[str, list[str]] = {}
    for number, match in enumerate(matches, 1):
        numbers.setdefault(match.credit, []).append(str(number))
    return "  ".join(
        f"{', '.join(used)}: {credit.rstrip('.')}." for credit, used in numbers.items() if credit
    )


def _wrapped(text: str, inches: float, max_lines: int | None = None) -> list[str]:
    """A Chinese, Japanese or Korean character is as wide as two letters, and a capital nearly so."""
    doubled = "".join(f"{sign}\0" if unicodedata.east_asian_width(sign) in "WF" else sign for sign in text)
    letters = inches * _LETTERS_AN_INCH / (1 + 0.4 * sum(map(str.isupper, text)) / (len(text) or 1))
    lines = textwrap.wrap(doubled, int(letters))
    if max_lines and len(lines) > max_lines:
        lines[max_lines - 1 :] = [lines[max_lines - 1][: int(letters) - 2] + "…"]
    return [line.replace("\0", "") for line in lines]


def _lay_out(figure: Any, panels: Sequence[_Panel], shape: float, credits: str, fonts: Fonts) -> None:
    """Lengths are in inches, from the top left. `shape` is a picture's height over its width."""
    width, margin, columns = WIDTH_INCHES, _MARGIN_INCHES, min(len(panels), COLUMNS)
    wide = (width - margin) / max(columns, 2) - margin
    tall = wide * min(shape, 1.6)
    wrapped = [_wrapped(panel.title, wide, max_lines=3) + _wrapped(panel.reference, wide) for panel in panels]
    foot = _wrapped(credits, width)
    step = tall + _LINE_INCHES * max(map(len, wrapped)) + 2 * margin
    body = margin + step * math.ceil(len(panels) / columns)
    height = body + _LINE_INCHES * len(foot) + margin if foot else body
    figure.set_size_inches(width, height)
    style = {"family": fonts.families, "size": _CAPTION_POINTS, "va": "top", "parse_math": False}

    def write(x: float, y: float, lines: list[str]) -> None:
        figure.text(x / width, 1 - y / height, fonts.drawable("\n".join(lines)), **style)

    for n, (panel, lines) in enumerate(zip(panels, wrapped, strict=True)):
        x, y = margin + n % columns * (wide + margin), margin + n // columns * step
        if panel.picture is None:
            write(x, y, lines)
            continue
        axes = figure.add_axes((x / width, 1 - (y + tall) / height, wide / width, tall / height), anchor="SW")
        axes.imshow(panel.picture.convert("RGB"), interpolation="lanczos")
        axes.set_axis_off()
        write(x, y + tall + margin / 2, lines)
    write(margin, body, foot)
