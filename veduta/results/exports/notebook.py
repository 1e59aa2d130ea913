"""How results and collections show themselves in a notebook."""

from collections.abc import Iterable, Sequence
from typing import Any

from PIL import Image, ImageDraw

from veduta.results.exports.rendering import card, render
from veduta.results.records import Match
from veduta.results.result import Result

MATCHES, ROWS = 11, 5
"""The most that is shown, since the pictures are saved with the notebook."""


def show_result(result: Result, most: int = MATCHES) -> str:
    picture = result.picture.convert("RGB")
    x, y, width, height = (
        v * picture.size[n % 2] / result.picture_size[n % 2] for n, v in enumerate(result.box)
    )
    ImageDraw.Draw(picture).rectangle(
        (x, y, x + width, y + height), None, "#ffcf33", max(picture.size) // 100 + 1
    )
    return show_matches(result.query, result.matches, most, result.notes, [(picture, "Query", "")])


def show_matches(
    title: str,
    matches: Sequence[Match],
    most: int = MATCHES,
    notes: Sequence[str] = (),
    first: Iterable[tuple] = (),
) -> str:
    cards = [*first, *((match.crop(), match.title, _about(match)) for match in matches[:most])]
    return show(
        title, cards, [*notes, *[f"And {len(matches) - most:,} more matches."] * (len(matches) > most)]
    )


def show_some(found: Sequence[Any], what: str, notes: Sequence[str] = ()) -> str:
    rows = [
        show_result(own, ROWS)
        if isinstance(own, Result)
        else show_matches(f"Motif {own.number}", own.matches, ROWS)
        for own in found[:ROWS]
    ]
    return "".join(rows) + show("", [], [*notes, f"{len(found):,} {what} in all."])


def show(title: str, cards: Iterable[tuple[Image.Image, str, str]], notes: Sequence[str]) -> str:
    """Each card has a picture, a name and a line about it."""
    return render("notebook.html.jinja", title=title, cards=[card(*own) for own in cards], notes=notes)


def _about(match: Match) -> str:
    parts = f"score {match.score:.1f}", match.convincing and "convincing", match.page and f"page {match.page}"
    return ", ".join(str(part) for part in (*parts, match.date, match.store) if part)
