"""Results as CSV."""

import csv
import os
import re
from collections.abc import Iterable, Sequence
from types import SimpleNamespace
from typing import TextIO

from veduta.results.figures import COLUMNS as FIGURE_COLUMNS
from veduta.results.figures import Figures
from veduta.results.files import write_file
from veduta.results.links import Link, Links
from veduta.results.records import Match
from veduta.results.result import Exported, as_figures, as_motifs, listed
from veduta.text import encodable

COLUMNS = ("query", "rank", "image", "x", "y", "width", "height", "score", "page", "mirrored", "angle")
MOTIF_COLUMNS = ("motif", *COLUMNS[2:])
LAST_COLUMNS = ("convincing", "corners", "probability")


def write_csv(results: Exported | Links, file: str | os.PathLike[str] | TextIO) -> None:
    """Write one row a match, a figure or a link, to a path or an open text file.

    A path gets UTF-8, with the byte order mark that Excel needs if any name is outside ASCII. A name that a
    spreadsheet would run as a formula gets a prefix: `./` for an image, an apostrophe for a query.

    Raises:
        InputError: The path cannot be written. An earlier file there is kept.
    """
    if isinstance(results, Links):
        write_rows(_link_rows(results), file)
        return
    if (figures := as_figures(results)) is not None:
        write_rows(_figure_rows(figures), file)
        return
    listing = listed(results)
    if (motifs := as_motifs(results, listing)) is not None:
        numbered = [((motif.number,), match) for motif in motifs for match in motif.matches]
        header, *rows = _rows(MOTIF_COLUMNS, numbered, LAST_COLUMNS[:-1])
        if any(motif.label for motif in motifs):
            names = [as_text(motif.label or "", "'") for motif in motifs for _ in motif.matches]
            header = [*header, "motif name"]
            rows = [[*row, name] for row, name in zip(rows, names, strict=True)]
        write_rows([header, *rows], file)
    else:
        ranked = [((as_text(r.name, "'"), n), match) for r in listing for n, match in enumerate(r.matches, 1)]
        write_rows(_rows(COLUMNS, ranked, LAST_COLUMNS), file)


def _rows(first: Sequence[str], matches: Sequence[tuple[tuple, Match]], last: Sequence[str]) -> list[list]:
    """Each match comes with the cells that go before its own. Its facts stand before the `last` columns."""
    extra, titles = _fact_columns((match for _, match in matches), taken=(*first, *last))
    rows: list[list] = [[*first, *titles, *last]]
    for cells, match in matches:
        place = [as_text(match.image, "./"), *match.box, f"{match.score:.4f}", match.page]
        pose, facts = ["true" if match.mirrored else "false", f"{match.angle:g}"], match.facts
        probability = "" if match.probability is None else f"{match.probability:.4f}"
        verdict = ["true" if match.convincing else "false", match.outline, probability][: len(last)]
        rows.append([*cells, *place, *pose, *(_cell(facts.get(name, "")) for name in extra), *verdict])
    return rows


def _link_rows(links: Links) -> list[list]:
    rows = [
        [_cell(source), _cell(target), motifs, f"{weight:.4f}"] for source, target, motifs, weight in links
    ]
    return [[*Link._fields], *rows]


def _figure_rows(figures: Figures) -> list[list]:
    extra, titles = _fact_columns(figures, taken=FIGURE_COLUMNS)
    rows: list[list] = [[*FIGURE_COLUMNS, *titles]]
    for figure in figures:
        cells = [
            as_text(figure.image, "./"),
            *figure.box,
            _cell(figure.kind),
            f"{figure.score:.3f}",
            figure.page,
        ]
        facts = figure.facts
        rows.append([*cells, *(_cell(facts.get(name, "")) for name in extra)])
    return rows


def _fact_columns(matches: Iterable[Match], taken: Sequence[str]) -> tuple[list[str], list[str]]:
    """The names of the facts that any match has, and their headings."""
    names = list(dict.fromkeys(name for match in matches for name in match.facts))
    return names, [f"metadata {name}" if name.casefold() in taken else as_text(name, "'") for name in names]


def _cell(text: str) -> str:
    """A negative number stays a number."""
    return text if re.fullmatch(r"-\d+([.,]\d+)?", text) else as_text(text, "'")


def write_rows(rows: Sequence[Sequence[object]], file: str | os.PathLike[str] | TextIO) -> None:
    lines: list[str] = []  # csv quotes a carriage return only if its own lines end in one
    csv.writer(SimpleNamespace(write=lines.append)).writerows(rows)
    text = "".join(line.removesuffix("\r\n") + "\n" for line in lines)
    if isinstance(file, str | os.PathLike):
        write_file(file, text.encode("utf-8" if text.isascii() else "utf-8-sig"))
    else:
        file.write(text)


def as_text(name: str, prefix: str) -> str:
    """Give a name a prefix if a spreadsheet would run it as a formula."""
    formula = name.lstrip().startswith(("=", "+", "-", "@"))
    return (prefix if formula else "") + encodable(name)
