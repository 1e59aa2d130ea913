"""What a project keeps. These models are its format, so a field may be added, and never changed."""

import hashlib
from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Field, field_validator

from veduta.web.requests import MOST_EXAMPLES, Options, Strict, Text

File = Annotated[str, Field(pattern="^[0-9a-f]{64}$")]
Note = Annotated[str, Field(max_length=20_000)]
Side = Annotated[int, Field(ge=1, le=10**6)]
Length = Annotated[float, Field(ge=-(10**6), le=10**6)]


class Stroke(Strict):
    tool: Literal["pen", "eraser", "ignore"]
    width: Length = Field(gt=0)
    points: list[tuple[Length, Length]] = Field(min_length=1, max_length=20_000)


class Sheet(Strict):
    """A file of the project, or white paper, and what is drawn on it. Lengths are in pixels of `size`."""

    size: tuple[Side, Side]
    file: File | None = None
    page: Side | None = None
    box: tuple[Length, Length, Length, Length] | None = None
    strokes: list[Stroke] = Field([], max_length=5000)

    @property
    def is_blank(self) -> bool:
        return not (self.file or any(stroke.tool == "pen" for stroke in self.strokes))


class Place(Strict):
    """A match that is kept. `key` follows its image, whose name stands here for when that has gone."""

    model_config = ConfigDict(extra="ignore")

    key: Text
    image: Note
    page: int | None = None
    image_size: tuple[Side, Side]
    x: int
    y: int
    width: Side
    height: Side
    score: float = 0
    convincing: bool = False
    mirrored: bool = False
    angle: float = 0
    verdict: Literal["right", "wrong"] | None = None
    note: Note = ""


class Document(Strict):
    """`places` are the members of a set, or the matches of a query that have a mark or a note.

    `published` is the user's choice for a site, if they have made one.
    """

    name: Text
    note: Note = ""
    places: list[Place] = Field([], max_length=10_000)
    published: bool | None = None


class Query(Document):
    """`saved` is a trained query's file. Images that arrived after the update `seen` are shown as new."""

    sheet: Sheet | None = None
    saved: File | None = None
    text: Annotated[str, Field(max_length=1000)] = ""
    examples: list[Sheet] = Field([], max_length=MOST_EXAMPLES)
    options: Options = Options()
    order: Literal["score", "date"] = "score"
    seen: int = 0

    @field_validator("options")
    @classmethod
    def _untick_mirror(cls, options: Any) -> Any:
        """Release 0.3.0 stored False for a box that was not ticked, which leaves the choice to the search."""
        return options.model_copy(update={"mirror": options.mirror or None})

    @property
    def question(self) -> str:
        """A digest of all that is searched for, but for the marks."""
        asked = self.model_dump_json(
            include={"sheet", "saved", "text", "examples", "options"}, exclude_defaults=True
        )
        return hashlib.sha256(asked.encode()).hexdigest()[:16]

    @property
    def is_askable(self) -> bool:
        return bool(self.sheets or self.text or self.saved)

    @property
    def sheets(self) -> list[Sheet]:
        """The first is the query's picture, and the others are its examples."""
        return [sheet for sheet in (self.sheet, *self.examples) if sheet and not sheet.is_blank]


def is_published(kind: str, body: dict[str, Any]) -> bool:
    """Every search is kept, so by default only one with a match that is marked right counts as chosen."""
    if body.get("published") is not None:
        return body["published"]
    return kind == "sets" or any(place["verdict"] == "right" for place in body["places"])


class Change(Strict):
    """A document as a tab last had it from the project, and as it is there now."""

    base: Document
    mine: Document


class QueryChange(Strict):
    base: Query
    mine: Query
