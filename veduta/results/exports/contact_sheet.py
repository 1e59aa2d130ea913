"""Figures as one self-contained HTML page."""

from veduta.results.figures import Figures, by_kind
from veduta.results.files import Target
from veduta.results.rendering import card, write_page

MOST_SHOWN = 5000
"""A browser is slow with more pictures in one file."""


def write_contact_sheet(figures: Figures, path: Target) -> None:
    shown, notes = figures[:MOST_SHOWN], list(figures.notes)
    if len(figures) > MOST_SHOWN:
        notes.append(
            f"These are the first {MOST_SHOWN:,} of {len(figures):,} figures. A filter chooses others."
        )
    pictures = {figure: card(figure.crop(), "", "")[0] for figure in shown}
    write_page(
        "figures.html.jinja", path, figures=shown, kinds=by_kind(shown), pictures=pictures, remarks=notes
    )
