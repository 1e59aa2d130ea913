"""Results for a terminal."""

from collections.abc import Sequence
from typing import Any

from rich import box
from rich.table import Table
from rich.text import Text

from veduta.results.figures import Figures, by_kind
from veduta.results.links import Links
from veduta.results.motifs import Motifs
from veduta.results.records import Match
from veduta.results.result import Result
from veduta.text import paged, printable

_ALWAYS = ("Rank", "Image", "Box (x,y,w,h)", "Score")
_NUMBERS = ("Rank", "Page", "Score", "Probability", "Angle")


def match_table(result: Result) -> Table:
    """The matches, titled with the query's name. Other columns appear only where needed."""
    matches = result.matches
    verdict = ("" if matches else "No matches. ") if result.convincing else "No convincing match. "
    table = _table(
        title=Text(printable(result.query), style="bold", overflow="fold"),
        title_justify="left",
        caption=f"{verdict}Intent: {result.intent}.",
        caption_justify="left",
    )
    columns = {
        "Rank": [str(rank) for rank in range(1, len(matches) + 1)],
        "Image": [match.image for match in matches],
        "Page": [str(match.page or "") for match in matches],
        "Box (x,y,w,h)": [",".join(map(str, match.box)) for match in matches],
        "Score": [f"{match.score:.2f}" for match in matches],
        "Probability": [f"{match.probability:.0%}" for match in matches if match.probability is not None],
        "Convincing": ["yes" if match.convincing else "" for match in matches],
        "Mirrored": ["yes" if match.mirrored else "" for match in matches],
        "Angle": [f"{match.angle:g}" for match in matches] if any(match.angle for match in matches) else [],
        "About": [" | ".join(map(": ".join, match.facts.items())) for match in matches],
    }
    columns = {title: cells for title, cells in columns.items() if any(cells) or title in _ALWAYS}
    for title in columns:
        number = title in _NUMBERS
        table.add_column(title, justify="right" if number else "left", overflow="fold", no_wrap=number)
    for row in zip(*columns.values(), strict=True):
        table.add_row(*(Text(printable(cell)) for cell in row))
    return table


def figure_table(figures: Figures, most: int) -> Table:
    """The first few, and how many there are of each kind."""
    counts = ", ".join(f"{printable(kind.name)} {len(kind.matches):,}" for kind in by_kind(figures))
    caption = f"Figures: {counts or 'none'}."
    if len(figures) > most:
        caption += f" These are the first {most}, and --csv or --html has all."
    table = _table(caption=Text(caption), caption_justify="left")
    for title in ("Image", "Box (x,y,w,h)", "Kind", "Score"):
        table.add_column(title, overflow="fold")
    for figure in figures[:most]:
        cells = paged(figure.image, figure.page), ",".join(map(str, figure.box)), figure.kind
        table.add_row(*(Text(printable(cell)) for cell in cells), f"{figure.score:.2f}")
    return table


def impression_table(matches: Sequence[Match]) -> Table:
    table = _table("Impression", "Image", "Box (x,y,w,h)", "Date", "Score")
    for number, match in enumerate(matches, 1):
        name, date = (Text(printable(text)) for text in (paged(match.image, match.page), match.shown_date))
        table.add_row(str(number), name, ",".join(map(str, match.box)), date, f"{match.score:.1f}")
    return table


def link_table(links: Links, most: int) -> Table:
    table = _table("Source", "Target", "Motifs", "Weight")
    for link in links[:most]:
        table.add_row(
            Text(printable(link.source)), Text(printable(link.target)), str(link.motifs), f"{link.weight:.2f}"
        )
    table.caption = f"And {len(links) - most:,} more, which --csv lists." if len(links) > most else None
    return table


def motif_table(motifs: Motifs) -> Table:
    table = _table()
    for title in ("Motif", "Impressions", "Score"):
        table.add_column(title, justify="right", no_wrap=True)
    for title in ("First image", "Box (x,y,w,h)"):
        table.add_column(title, overflow="fold")
    if is_named := any(motif.label for motif in motifs):
        table.add_column("Name", overflow="fold")
    for motif in motifs:
        first = motif.matches[0]
        numbers = (str(motif.number), f"{len(motif.matches):,}", f"{motif.score:.1f}")
        texts = [paged(first.image, first.page), ",".join(map(str, first.box))]
        if is_named:
            offered = f" ({len(motif.offered):,} to review)" if motif.offered else ""
            texts.append(f"{motif.label or ''}{offered}")
        table.add_row(*numbers, *(Text(printable(text)) for text in texts))
    return table


def _table(*headings: str, **options: Any) -> Table:
    return Table(*headings, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, **options)
