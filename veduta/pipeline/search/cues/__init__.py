"""The kinds of evidence that a search weighs."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from veduta.kernels.learn.fusion import Scale
from veduta.pipeline.search.passes import Steps
from veduta.pipeline.search.plan import Plan
from veduta.results.records import Round
from veduta.tasks.search.hits import Spot, Stored


@dataclass(frozen=True)
class Evidence:
    """What a cue says of the candidates for one view, and what it learned on the way.

    `spots` are best first within each image. `shares` divides the cue's weight among its features,
    `template` has their weights to show, and `state` has the arrays that a saved query keeps of the cue.
    It is `loose` if the query is no faithful picture, so that whatever fits it closely does so by chance.
    It is `common` if a great many images looked like the query before any training.
    A cue that alone can say what is convincing has `vouched` for a number of images.
    """

    scale: Scale
    spots: list[Spot]
    method: str
    shares: dict[str, float]
    template: dict[str, np.ndarray] = field(default_factory=dict)
    state: dict[str, dict[str, Any]] = field(default_factory=dict)
    rounds: Sequence[Round] = ()
    notes: Sequence[str] = ()
    loose: bool = False
    common: bool = False
    vouched: int | None = None

    @property
    def verifies(self) -> bool:
        """Geometry has no share in the weights. What it finds is added to the score."""
        return not self.shares

    @property
    def has_vectors(self) -> bool:
        return bool(self.spots) and self.spots[0].direction is not None


class Cue(ABC):
    """One kind of evidence for one view of a query. Each step yields its scans; see `passes.py`."""

    def train(self, draft: Callable[[], Steps[None]]) -> Steps[None]:
        """Learn from the collection. `draft` shows the user a ranking by what is known so far."""
        yield from ()

    def propose(self, plan: Plan) -> Steps[Sequence[Stored]]:
        """Return images that are worth a closer look by every cue."""
        yield from ()
        return []

    @abstractmethod
    def score(self, candidates: Sequence[Stored], plan: Plan) -> Steps[Evidence]:
        """Score the candidates and, if this cue can, place a box in each."""

    def expand(self, scored: Evidence, leaders: Sequence[Spot], plan: Plan) -> Steps[Evidence]:
        """Learn from the best images by all cues, and score them again."""
        yield from ()
        return scored
