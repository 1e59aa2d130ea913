"""What a user says about one query: its picture, more examples, and which results were right or wrong."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from veduta.kernels.learn.exemplar import Frame
from veduta.pipeline.search.views import View
from veduta.pipeline.snapshot.corpus import Corpus
from veduta.pipeline.snapshot.pictures import with_close_ups
from veduta.results.records import Match
from veduta.results.trained import Trained
from veduta.storage.shards import Place


@dataclass(frozen=True)
class Mark:
    """A judged box in the image that has a `row` in a `shard`. Without a `view` it is yet to be found."""

    shard: str
    row: int
    right: bool
    box: Sequence[int] = ()
    view: View | None = None

    @property
    def place(self) -> Place:
        return self.shard, self.row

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

    def marked(self, right: bool) -> list[Mark]:
        return [mark for mark in self.marks if mark.view and mark.right == right]

    def turned(self, mirror: bool, angles: Sequence[float]) -> Iterable[SteeredQuery]:
        """The query for each view that is searched, the query as given first."""
        if self.trained:
            boxes = {False: self.view.frame.box, True: self.view.mirror().frame.box}
            for saved in self.trained:
                view = View(self.view.picture, saved.frame, saved.mirrored, saved.angle, saved.spread)
                yield replace(self, view=replace(view, unturned=boxes[saved.mirrored]), trained=(saved,))
            return
        for mirrored in (False, True) if mirror else (False,):
            yield from (self._posed(mirrored, angle) for angle in angles)

    def _posed(self, mirrored: bool, angle: float) -> SteeredQuery:
        def posed(view: View) -> View:
            return (view.mirror() if mirrored else view).turn(angle)

        marks = tuple(replace(mark, view=mark.view and posed(mark.view)) for mark in self.marks)
        return replace(self, view=posed(self.view), examples=tuple(map(posed, self.examples)), marks=marks)
