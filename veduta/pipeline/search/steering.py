"""What a user says about one query: its picture, more examples, and which results were right or wrong."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePath
from typing import Any

import numpy as np
from PIL import Image

from veduta.errors import InputError
from veduta.kernels.learn.exemplar import Frame
from veduta.pipeline.search.queries import Query, read_query
from veduta.pipeline.search.views import View
from veduta.pipeline.snapshot.corpus import Corpus
from veduta.pipeline.snapshot.lookup import find_image, with_present_box
from veduta.pipeline.snapshot.pictures import indexed, with_close_ups
from veduta.results.exports.aligning import aligned_thumbnail
from veduta.results.motifs import Motif
from veduta.results.records import Match
from veduta.results.trained import Trained

MOST_EXAMPLES = 20
MOST_MARKS = 200
MOTIF_EXAMPLES = 8
"""The impressions of a motif that a search learns from."""
THINNEST_MARK = 100
"""A marked box's long side over its short side at most. An image's edge can cut a query's box thinner."""


@dataclass(frozen=True)
class Mark:
    """A judged box in the image that has a `row` in a `shard`. Without a `view` it is yet to be found."""

    shard: str
    row: int
    right: bool
    box: Sequence[int] = ()
    view: View | None = None

    def at(self, corpus: Corpus, match: Match) -> Mark:
        """Take a match's box, and turn its picture as the query is turned."""
        picture = with_close_ups(corpus.shard(self.shard), self.row)
        view = View(picture, Frame.fit(picture.to_true(match.box))).turn(-match.angle)
        return replace(self, box=match.box, view=view.mirror() if match.mirrored else view)


@dataclass(frozen=True)
class Words:
    """A text's vector by some backbone. If it is `alone`, the query's picture only illustrates it.

    From `fitting_cosine` on, that backbone's model means that an image shows what the words say.
    """

    backbone: str
    vector: np.ndarray
    alone: bool
    fitting_cosine: float


@dataclass(frozen=True)
class SteeredQuery:
    """`trained` stands in for the training, when a saved query is run."""

    name: str
    view: View
    examples: tuple[View, ...] = ()
    marks: tuple[Mark, ...] = ()
    trained: tuple[Trained, ...] = ()
    words: Words | None = None
    sketch: bool = False

    @property
    def pictured(self) -> bool:
        """Whether the user gave a picture."""
        return not (self.words and self.words.alone)

    def marked(self, right: bool) -> list[View]:
        return [mark.view for mark in self.marks if mark.view and mark.right == right]

    def turned(self, mirror: bool, angles: Sequence[float]) -> Iterable[SteeredQuery]:
        """The query for each view that is searched, the query as given first."""
        if self.trained:
            boxes = {False: self.view.frame.box, True: self.view.mirror().frame.box}
            for saved in self.trained:
                view = View(self.view.picture, saved.frame, saved.mirrored, saved.angle, saved.spread)
                yield replace(self, view=replace(view, unturned=boxes[saved.mirrored]), trained=(saved,))
            return
        for mirrored in (False, True) if mirror else (False,):
            yield from (self.posed(mirrored, angle) for angle in angles)

    def posed(self, mirrored: bool, angle: float) -> SteeredQuery:
        return self._each(lambda view: (view.mirror() if mirrored else view).turn(angle))

    def _each(self, change: Callable[..., View]) -> SteeredQuery:
        marks = tuple(replace(mark, view=mark.view and change(mark.view)) for mark in self.marks)
        return replace(self, view=change(self.view), examples=tuple(map(change, self.examples)), marks=marks)


def as_query(
    corpus: Corpus, given: Any, box: Any, text: str | None, page: int | None
) -> tuple[Query, list[Query]]:
    """Return the query that something stands for, and any examples that come with it."""
    if isinstance(given, Motif):
        best = sorted(range(len(given.matches)), key=lambda n: -given.matches[n].score)[:MOTIF_EXAMPLES]
        first, *others = (Query(aligned_thumbnail(given, n), name=given.name) for n in best)
        return replace(first, box=box, text=text), others
    if isinstance(given, Match):
        place = find_image(corpus, given)
        picture = with_close_ups(corpus.shard(place[0]), place[1])
        given = with_present_box(corpus, given, place)
        scale = np.tile(np.divide(picture.image.size, picture.size), 2)
        box = (scale * (given.box if box is None else box)).tolist()
        return Query(picture.image, box, given.image, text), []
    if isinstance(given, Query):
        box = given.box if box is None else box
        return replace(given, box=box, text=text or given.text, page=page or given.page), []
    return Query(given, box, text=text, page=page), []


def query_record(corpus: Corpus, query: Query, steered: SteeredQuery) -> dict[str, Any]:
    """What was asked, for a result's provenance."""
    marks = []
    for mark in steered.marks:
        label, store = indexed(corpus, mark.shard, mark.row).label, corpus.holder(mark.shard, mark.row)
        image = f"{PurePath(store.location).name}:{label}" if store.name else label
        marks.append({"image": image, "right": mark.right, "box": mark.box})
    file = PurePath(query.image).name if isinstance(query.image, str | os.PathLike) else None
    record: dict[str, Any] = {"name": query.label, "file": file, "page": query.page, "text": query.text}
    record |= {"marks": marks, "examples": len(steered.examples), "masked": bool(steered.view.mask)}
    record |= {"words_alone": not steered.pictured}
    return {name: value for name, value in record.items() if value} | {"box": query.box}


def read_examples(examples: Any) -> tuple[View, ...]:
    views = []
    for n, example in enumerate(as_list("examples", examples, MOST_EXAMPLES), 1):
        try:
            views.append(read_query(example if isinstance(example, Query) else Query(example)))
        except InputError as error:
            raise InputError(f"Example {n}: {error}") from error
    return tuple(views)


def read_marks(corpus: Corpus, right: Any, wrong: Any) -> tuple[Mark, ...]:
    """An image has one mark. Their order follows from the images' names, so that it changes no result."""
    marks: dict[tuple[str, int, str], Mark] = {}
    for verdict, given in ((True, right), (False, wrong)):
        for each in as_list("right" if verdict else "wrong", given, MOST_MARKS):
            if not isinstance(each, Match | str | os.PathLike):
                raise InputError(f"A mark is a Match or an image's name, not {type(each).__name__}.")
            name = each.image if isinstance(each, Match) else os.fspath(each)
            id, row = find_image(corpus, each if isinstance(each, Match) else name)
            mark = Mark(id, row, verdict)
            key = (corpus.shard(id).names[row], corpus.shard(id).frames[row][0], id)
            if marks.get(key, mark).right != verdict:
                raise InputError(f"{name} is marked both right and wrong.")
            if isinstance(each, Match):
                match = with_present_box(corpus, each, (id, row))
                _check_box(match, corpus.shard(id).frames[row][1:])
                mark = mark.at(corpus, match)
            marks.setdefault(key, mark)
    return tuple(marks[key] for key in sorted(marks))


def _check_box(match: Match, size: Sequence[int]) -> None:
    x, y, width, height = match.box
    if not (0 <= x < x + width <= size[0] and 0 <= y < y + height <= size[1]):
        raise InputError(f"The marked box {x},{y},{width},{height} does not lie inside {match.image}.")
    if max(width, height) > THINNEST_MARK * min(width, height):
        raise InputError(f"The marked box {x},{y},{width},{height} is too thin to learn from.")


def as_list(name: str, given: Any, most: int) -> list:
    single = isinstance(given, str | np.ndarray | Image.Image) or not isinstance(given, Iterable)
    listed = [] if given is None else [given] if single else list(given)
    if len(listed) > most:
        raise InputError(f"`{name}` has {len(listed):,} images, and the limit is {most}.")
    return listed
