"""The plain records that a search produces."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np

from veduta.boxes import Box
from veduta.errors import InputError
from veduta.results import notebook
from veduta.results.cropping import cropped, opened
from veduta.text import encodable

if TYPE_CHECKING:
    from PIL.Image import Image

_NOT_IN_DICTS = "image", "box", "canvas", "version", "written_date"
_TITLES = "title", "label", "titel", "titre", "titolo", "título"
_FOLIOS = "folio", "fol", "foliation", "leaf", "blatt", "feuillet"
_PAGES = "page", "pagenumber", "seite", "pagina"
_LINKS = "link", "url", "permalink", "homepage", "uri", "identifier", "source"
_CREDITS = "credit", "creditline", "attribution", "rights", "licence", "license"


@dataclass(frozen=True)
class Match:
    """One place in the collection that looks like the query.

    Attributes:
        image: The file's path, relative to the indexed folder.
        box: Where the match lies, in pixels of the original, upright image.
        score: Higher is better. An unrelated image scores about 5, and a good match 11 or more.
        image_size: Width and height of the original, upright image.
        page: The page of a PDF or a multi-page TIFF, from 1; None for any other file.
        mirrored: Whether it was the query's mirror image that matched.
        angle: Degrees by which the query, after any mirroring, was turned clockwise; from 0 to under 360.
        date: When the picture was made, from the user's table or else from EXIF. It is ISO 8601, in the
            extended form EDTF if it is approximate (`1850~`) or a span (`1801/1850`).
        position: Its latitude and longitude, likewise.
        metadata: Its row of the user's table, less the empty cells.
        copies: Other files of the same picture, which are no larger. A page is named as in `book.tif#2`.
        convincing: Whether the `probability` is high enough to believe the match.
        transform: A 3 x 3 matrix that takes (x, y, 1) in the query's pixels to the image's, up to scale.
        corners: Where the corners of the query's box land, clockwise from its top left. They may lie
            outside the image.
        store: The store that it is in, if several were searched.
        canvas: For an image from IIIF, its canvas in the form of Presentation 3. `image` is then the
            canvas's id, and boxes are in its coordinates.
        version: A number for the image's content, by which the collection knows the picture after a rename.
        probability: That this image shows what was sought, from 0 to 1. A motif's matches have none.
        evidence: The points that each piece of evidence adds to the score.
        written_date: The date as the user's table has it, such as `c. 1850`.
    """

    image: str
    box: Box
    score: float
    image_size: tuple[int, int]
    page: int | None = None
    mirrored: bool = False
    angle: float = 0.0
    date: str | None = None
    position: tuple[float, float] | None = None
    metadata: dict[str, str] = field(default_factory=dict, hash=False)
    copies: tuple[str, ...] = ()
    convincing: bool = False
    transform: tuple[tuple[float, ...], ...] | None = None
    corners: tuple[tuple[float, float], ...] = ()
    store: str | None = None
    canvas: dict[str, Any] | None = field(default=None, hash=False, repr=False)
    version: int | None = field(default=None, compare=False, repr=False)
    probability: float | None = None
    evidence: dict[str, float] = field(default_factory=dict, hash=False, repr=False)
    written_date: str | None = field(default=None, compare=False, repr=False)

    def __post_init__(self) -> None:
        x, y, width, height = self.box
        upright = (x, y), (x + width, y), (x + width, y + height), (x, y + height)
        object.__setattr__(self, "corners", self.corners or upright)

    def crop(self) -> Image:
        """What lies in the box, from the store's thumbnail. `write_crops` can cut it from the file itself."""
        return cropped(opened(self.thumbnail()), self.box, self.image_size)

    def thumbnail(self) -> bytes:
        """A reduced JPEG of the whole image, from the store."""
        if not (read := vars(self).get("_thumbnail")):
            raise InputError("Only a match that a search or a discovery has returned knows its picture.")
        return read()

    def _repr_html_(self) -> str | None:
        return show_matches("", [self]) if "_thumbnail" in vars(self) else None

    @property
    def outline(self) -> str:
        """The corners as eight numbers with spaces between."""
        return " ".join(f"{value:.1f}" for corner in self.corners for value in corner)

    @property
    def title(self) -> str:
        """From a column such as `title` or `label`, or else the image's path."""
        return next(self._cells(*_TITLES), self.image)

    @property
    def shown_date(self) -> str:
        """As it was written, unless that only says that there is none. From EXIF it has no time of day."""
        if self.written_date and (self.date or re.search(r"\d", self.written_date)):
            return self.written_date
        return (self.date or "").partition("T")[0]

    @property
    def years(self) -> tuple[int, ...]:
        """The first and the last year of the date, or nothing."""
        found = re.findall(r"(?<![\d-])\d[\dX]{3}", self.date or "")
        return (int(found[0].replace("X", "0")), int(found[-1].replace("X", "9"))) if found else ()

    @property
    def leaf(self) -> str:
        """The folio or page, from a column of such a name or else from the file."""
        if folio := next(self._cells(*_FOLIOS), ""):
            return folio if folio[0] in "fF" else f"fol. {folio}"
        page = next(self._cells(*_PAGES), self.page)
        return f"page {page}" if page else ""

    @property
    def link(self) -> str | None:
        """The web address in a column such as `link` or `url`."""
        cells = self._cells(*_LINKS)
        return next((text for text in cells if re.fullmatch(r"https?://\S+", text, re.IGNORECASE)), None)

    @property
    def credit(self) -> str:
        """What the columns `credit`, `attribution`, `rights` and `licence` say."""
        return ". ".join(self._cells(*_CREDITS))

    @property
    def citation(self) -> dict[str, str]:
        """Of the metadata, only what a caption shows."""
        cells = {"title": self.title != self.image and self.title, "link": self.link, "credit": self.credit}
        cells |= {"folio": next(self._cells(*_FOLIOS), ""), "page": next(self._cells(*_PAGES), "")}
        return {name: text for name, text in cells.items() if text}

    def _cells(self, *headings: str) -> Iterator[str]:
        cells = {
            re.sub(r"^dc(terms)?\b|[\W_]", "", name.casefold()): text for name, text in self.metadata.items()
        }
        return (cells[heading] for heading in headings if heading in cells)

    @property
    def facts(self) -> dict[str, str]:
        """What is known of the picture, as text to show. The user's own columns come last, as written."""
        facts = {"store": self.store or "", "date": self.date or "", "copies": "; ".join(self.copies)}
        if self.position:
            facts |= {"latitude": f"{self.position[0]:.6f}", "longitude": f"{self.position[1]:.6f}"}
        metadata = {
            f"metadata {c}" if c.casefold() == "copies" else c: text for c, text in self.metadata.items()
        }
        given = {column.casefold() for column in metadata}
        return {name: text for name, text in facts.items() if text and name not in given} | metadata


def show_matches(
    title: str,
    matches: Sequence[Match],
    most: int = notebook.MATCHES,
    notes: Sequence[str] = (),
    first: Sequence[notebook.Card] = (),
) -> str:
    """The HTML with which a notebook shows some matches, after any `first` cards."""
    cards = [*first, *((match.crop(), match.title, _about(match)) for match in matches[:most])]
    more = [f"And {len(matches) - most:,} more matches."] if len(matches) > most else []
    return notebook.show(title, cards, [*notes, *more])


def _about(match: Match) -> str:
    parts = f"score {match.score:.1f}", match.convincing and "convincing", match.page and f"page {match.page}"
    return ", ".join(str(part) for part in (*parts, match.date, match.store) if part)


def pictured(matches: Iterable[Match], thumbnails: Callable[[int], bytes]) -> None:
    """Tell each match where its picture is. That is no field, so that `asdict` gives only plain values."""
    for n, match in enumerate(matches if callable(thumbnails) else ()):
        vars(match).setdefault("_thumbnail", partial(thumbnails, n))


@dataclass(frozen=True)
class Round:
    """One round of mining hard negatives and retraining.

    Attributes:
        seconds: How long the round took.
        negatives: How many new hard negatives it found.
        feature_weights: Each feature's share of the template afterwards.
    """

    seconds: float
    negatives: int
    feature_weights: dict[str, float]


def match_dicts(matches: Iterable[Match]) -> list[dict[str, Any]]:
    return [
        {"rank": rank, "image": encodable(match.image), **plain(match.box._asdict())}
        | plain({name: value for name, value in asdict(match).items() if name not in _NOT_IN_DICTS})
        for rank, match in enumerate(matches, 1)
    ]


def plain(content: dict[str, Any]) -> dict[str, Any]:
    """The same in the types of JSON."""
    return msgspec.json.decode(msgspec.json.encode(content, enc_hook=np.generic.item))
