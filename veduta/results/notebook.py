"""How results and collections show themselves in a notebook."""

from collections.abc import Iterable, Sequence

from PIL import Image, ImageDraw

from veduta.boxes import Box
from veduta.results.rendering import card, render

MATCHES, ROWS = 11, 5
"""The most that is shown, since the pictures are saved with the notebook."""

Card = tuple[Image.Image, str, str]
"""A picture, its name and a line about it."""


def show(title: str, cards: Iterable[Card], notes: Sequence[str]) -> str:
    return render("notebook.html.jinja", title=title, cards=[card(*each) for each in cards], notes=notes)


def query_card(picture: Image.Image, size: tuple[int, int], box: Box) -> Card:
    """`box` is in the pixels of a picture of some `size`, and `picture` may be a reduced copy of that."""
    picture = picture.convert("RGB")
    x, y, width, height = (value * picture.size[n % 2] / size[n % 2] for n, value in enumerate(box))
    line_width = max(picture.size) // 100 + 1
    ImageDraw.Draw(picture).rectangle((x, y, x + width, y + height), None, "#ffcf33", line_width)
    return picture, "Query", ""
