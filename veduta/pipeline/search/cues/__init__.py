"""The kinds of evidence that a search weighs, one kind a file.

Each file here defines `choose(context)`, which returns its cues for one view of a query. A cue fills one
column of the table of candidates, and no later stage asks what kind of cue it was.
"""

import pkgutil
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np
from distributed import Client

from veduta.pipeline.search.candidates import Column
from veduta.pipeline.search.description import Description
from veduta.pipeline.search.passes import Steps
from veduta.pipeline.search.plan import Plan
from veduta.pipeline.search.steering import SteeredQuery
from veduta.pipeline.snapshot.corpus import Corpus
from veduta.results.records import Round
from veduta.storage.shards import Place
from veduta.tasks.search.hits import Hit, Ranked, Stored

Draft = Callable[[], Steps[None]]
"""Shows the user a ranking by what is known so far."""


@dataclass(frozen=True)
class Context:
    """One view of a query, and where it is searched."""

    client: Client
    corpus: Corpus
    negatives: Corpus | None
    plan: Plan
    query: SteeredQuery

    @cached_property
    def descriptions(self) -> list[Description]:
        """The view as each network sees it."""
        return [
            Description(self.client, self.corpus, net, self.query, self.plan) for net in self.plan.networks
        ]

    @property
    def verifies(self) -> bool:
        return self.plan.geometry != "none" and self.query.pictured

    @property
    def right(self) -> list[Stored]:
        """The searched images that the user has marked as right, and their close-ups."""
        marks = [mark for mark in self.query.marks if mark.right and self.corpus.has(mark.shard, mark.row)]
        return [replace(m, row=row) for m in marks for row in self.corpus.shard(m.shard).rows_of(m.row)]


class Example(NamedTuple):
    """A match to compare or to learn from. Its `transform` takes the view's pixels to the image's."""

    image: Hit
    transform: np.ndarray
    weight: float

    @property
    def place(self) -> Place:
        return self.image.shard, self.image.row


@dataclass(frozen=True)
class Model:
    """What a cue has learned. `state` is what a saved query keeps of it, and the rest is shown to the user.

    `shares` divides the cue's weight among its features, and `template` has their weights by cell. A cue that
    alone can say how many images are right gives their `probabilities`, the highest first.
    """

    state: dict[str, dict[str, Any]] = field(default_factory=dict)
    shares: dict[str, float] = field(default_factory=dict)
    template: dict[str, np.ndarray] = field(default_factory=dict)
    method: str | None = None
    rounds: Sequence[Round] = ()
    notes: Sequence[str] = ()
    probabilities: np.ndarray | None = None


class Cue(ABC):
    """One kind of evidence for one view of a query. Each step yields its scans; see `passes.py`."""

    column: Column
    verifies = False
    """Whether the cue is so costly that it is given only the best candidates, after the others."""
    is_common = False
    """Whether training has found the query to be closely like a great many images, as a block of text is."""

    def train(self, draft: Draft) -> Steps[None]:
        """Learn from the collection."""
        yield from ()

    def propose(self, plan: Plan) -> Steps[Sequence[Ranked]]:
        """Return the images that are worth a closer look by every cue."""
        yield from ()
        return []

    @abstractmethod
    def score(self, candidates: Sequence[Stored], plan: Plan) -> Steps[list[Hit]]:
        """Score the candidates, and place boxes in them if this cue can.

        An unrelated image should score about 0, give or take 1.
        """

    def compare(self, placed: Sequence[Example]) -> Steps[list[Hit]]:
        """Score the best images once more, where all the cues together have placed the query."""
        yield from ()
        return []

    def taught(self, examples: Sequence[Example], lookalikes: Sequence[Example]) -> Steps[Sequence["Cue"]]:
        """Return the cues that look for more images like some matches, and unlike some others."""
        yield from ()
        return []

    def model(self) -> Model:
        return Model()


def choose_cues(context: Context) -> list[Cue]:
    files = sorted(module.name for module in pkgutil.iter_modules(__path__))
    return [cue for name in files for cue in import_module(f"{__name__}.{name}").choose(context)]


def mean_of(values: np.ndarray, examples: Sequence[Example]) -> np.ndarray:
    """The mean of something of each example, which counts by its weight."""
    return np.average(values, 0, [example.weight + 1e-9 for example in examples]).astype(np.float32)


def standardised(hits: Sequence[Hit], usual: float, spread: float) -> list[Hit]:
    """Put scores on the scale of a column, given their mean and standard deviation in unrelated images."""
    return [hit._replace(score=(hit.score - usual) / spread) for hit in hits]
