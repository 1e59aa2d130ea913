"""The kinds of evidence that a search weighs, one kind a file.

Each file here defines `choose(context)`, which returns its cues for one view of a query. A cue fills one
column of the table of candidates, and no later stage asks what kind of cue it was.
"""

import pkgutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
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
from veduta.pipeline.search.views import View
from veduta.pipeline.snapshot.corpus import Corpus
from veduta.results.records import Round
from veduta.results.result import Result
from veduta.storage.shards import Place
from veduta.tasks.search.hits import Hit

Draft = Callable[[], Steps[None]]
"""Shows the user a ranking by what is known so far."""


@dataclass(frozen=True)
class Context:
    """One view of a query, and where it is searched. `on_ranking` is given drafts while the cues train.

    If it is the `mirror_of` a view that has been trained, it flips what was seen in that one.
    """

    client: Client
    corpus: Corpus
    plan: Plan
    query: SteeredQuery
    negatives: Corpus | None = None
    on_ranking: Callable[[Result], None] | None = None
    mirror_of: "Context | None" = None

    @property
    def view(self) -> View:
        return self.query.view

    @property
    def verifies(self) -> bool:
        return self.plan.verifies and self.query.pictured

    @cached_property
    def descriptions(self) -> list[Description]:
        """The view as each network sees it."""
        if self.mirror_of:
            return [seen.flipped(self.query) for seen in self.mirror_of.descriptions]
        return [
            Description(self.client, self.corpus, net, self.query, self.plan) for net in self.plan.networks
        ]

    @cached_property
    def cues(self) -> list["Cue"]:
        files = sorted(module.name for module in pkgutil.iter_modules(__path__))
        return [cue for name in files for cue in import_module(f"{__name__}.{name}").choose(self)]


class Lesson(NamedTuple):
    """The matches to learn from, by their `weights`. They and their lookalikes have maps from the view."""

    weights: Mapping[Place, float]
    examples: Mapping[Place, np.ndarray]
    lookalikes: Mapping[Place, np.ndarray]

    def mean(self, values: Sequence[np.ndarray] | np.ndarray) -> np.ndarray:
        """The mean of something of each match that has a weight."""
        weights = np.array([*self.weights.values()], np.float32) + 1e-9
        return np.tensordot(weights / weights.sum(), np.array(values, np.float32), 1)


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


class Cue:
    """One kind of evidence for one view of a query. Each step yields its scans; see `passes.py`."""

    column: Column
    verifies = False
    """Whether the cue is so costly that it comes after the others, and is given the best candidates first."""
    is_common = False
    """Whether training has found the query to be closely like a great many images, as a block of text is."""

    def train(self, draft: Draft) -> Steps[None]:
        """Learn from the collection."""
        yield from ()

    def propose(self, plan: Plan) -> Steps[list[Hit]]:
        """Return the images that are worth a closer look by every cue."""
        yield from ()
        return []

    def score(self, candidates: Sequence[Place], plan: Plan) -> Steps[list[Hit]]:
        """Score the candidates, with boxes if this cue can. An unrelated one has about 0, give or take 1."""
        yield from ()
        return []

    def compare(self, placed: Mapping[Place, np.ndarray]) -> Steps[list[Hit]]:
        """Score the best images under the maps from the view that all the cues together have found."""
        yield from ()
        return []

    def taught(self, lesson: Lesson) -> Steps[Sequence["Cue"]]:
        """Return the cues that look for more images like some matches, and unlike their lookalikes."""
        yield from ()
        return []

    def model(self) -> Model:
        return Model()


def standardised(hits: Sequence[Hit], usual: float, spread: float) -> list[Hit]:
    """Put scores on the scale of a column, given their mean and standard deviation in unrelated images."""
    return [hit._replace(score=(hit.score - usual) / spread) for hit in hits]
