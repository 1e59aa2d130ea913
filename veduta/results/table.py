"""Results for a terminal."""

from __future__ import annotations

from rich import box
from rich.table import Table
from rich.text import Text

from veduta.results.result import Result
from veduta.text import printable


def match_table(result: Result) -> Table:
    """The matches, titled with the query's name. Other columns appear only where needed."""
    paged = any(match.page is not None for match in result.matches)
    mirrored = any(match.mirrored for match in result.matches)
    turned = any(match.angle for match in result.matches)
    described = any(match.facts for match in result.matches)
    table = Table(
        title=Text(printable(result.query), style="bold", overflow="fold"),
        title_justify="left",
        caption="No convincing match."
        if not result.convincing
        else None
        if result.matches
        else "No matches.",
        caption_justify="left",
        box=box.SIMPLE_HEAD,
        show_edge=False,
        pad_edge=False,
    )
    table.add_column("Rank", justify="right", no_wrap=True)
    table.add_column("Image", overflow="fold")
    if paged:
        table.add_column("Page", justify="right", no_wrap=True)
    table.add_column("Box (x,y,w,h)", overflow="fold")
    table.add_column("Score", justify="right", no_wrap=True)
    if mirrored:
        table.add_column("Mirrored", no_wrap=True)
    if turned:
        table.add_column("Angle", justify="right", no_wrap=True)
    if described:
        table.add_column("About", overflow="fold")
    for rank, match in enumerate(result.matches, 1):
        cells = [str(rank), printable(match.image)]
        if paged:
            cells.append("" if match.page is None else str(match.page))
        cells += [",".join(map(str, match.box)), f"{match.score:.2f}"]
        if mirrored:
            cells.append("yes" if match.mirrored else "")
        if turned:
            cells.append(f"{match.angle:g}")
        if described:
            cells.append(printable(" | ".join(f"{name}: {text}" for name, text in match.facts.items())))
        table.add_row(*map(Text, cells))
    return table
