"""Ways to find a template's best windows in a store. One miner serves one search."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from veduta.kernels.deep.patches import unit
from veduta.kernels.learn.learner import Learner
from veduta.kernels.scan.coarse import pool_template
from veduta.kernels.scan.windows import Template
from veduta.pipeline.search.passes import Ask, Steps
from veduta.pipeline.snapshot.snapshot import Snapshot
from veduta.tasks.search.cached_shard import Codes
from veduta.tasks.search.coarse_scan import CoarseRequest
from veduta.tasks.search.grid_scan import GridRequest, Hit
from veduta.tasks.search.hits import Rows, Stored, rows_of

POOL_BASE = 100
POOL_FACTOR = 2
"""To find the best n images, the best POOL_BASE + POOL_FACTOR * n by their codes are scored exactly."""

FIRST_DEPTH = 900
"""Images that a first scan of the codes returns at least: enough for the mining that may follow."""

TRAINED_POOL = 600
"""The least pool of a trained template. Training flattens the best scores, so the codes tell less apart."""

DRIFT = 0.99
"""The codes are scanned again once the template's cosine with the one that chose the pool is below this."""

LARGE = 1500
"""A collection of more images is searched by the cascade."""
SHORTLIST = 7
"""The coarse cells choose this many images for each one of the root of the collection's size."""
MINED = 200
"""The images at the head of the shortlist that give the negatives."""
ADDED = 100
"""Images that the coarse cells add for an expanded template."""


class ExactMiner:
    """Scores every window of every image, each time."""

    def __init__(self, snapshot: Snapshot, features: tuple[str, ...]) -> None:
        self.snapshot, self.features = snapshot, features
        self.trained = self.hasty = False

    def rank(
        self, learner: Learner, images: int, windows: int = 1, cut: int = 0, without: Rows | None = None
    ) -> Steps[list[Hit]]:
        """Return the best images' best windows, the first `cut` of them with their cells."""
        request = GridRequest(
            learner.template(), self.features, windows, cut, images=images, without=without or {}
        )
        return (yield from self._scan("rank_windows", request))

    def score(self, learner: Learner, images: Sequence[Stored], windows: int, cut: int) -> Steps[list[Hit]]:
        """As `rank`, for some images alone."""
        request = GridRequest(
            learner.template(), self.features, windows, cut, images=len(images), only=rows_of(images)
        )
        return (yield Ask("score_candidates", self.snapshot, request)) if images else []

    def mine(self, learner: Learner, count: int, windows: int, spared: Rows) -> Steps[list[Hit]]:
        """Return the `count` hardest windows with their cells: `windows` an image, and none from `spared`."""
        request = GridRequest(learner.template(), self.features, windows, count, images=count, without=spared)
        return (yield from self._scan("mine_negatives", request))[:count]

    def widen(self, learner: Learner) -> Steps[None]:
        """Look for further images, since the template has been expanded."""
        yield from ()

    def _scan(self, purpose: str, request: GridRequest) -> Steps[list[Hit]]:
        return (yield Ask(purpose, self.snapshot, request))


class CodeMiner(ExactMiner):
    """Scans the codes for a pool of images, and scores exactly only their most promising windows.

    The pool is chosen across the whole collection, so it does not depend on shards or workers. It is
    reused for as long as it suits the template.
    """

    def __init__(self, snapshot: Snapshot, features: tuple[str, ...]) -> None:
        super().__init__(snapshot, features)
        self._codes = Codes(str(snapshot.manifest.model))
        self._pool: list[Hit] = []
        self._chooser = np.zeros(0)

    def _scan(self, purpose: str, request: GridRequest) -> Steps[list[Hit]]:
        template = self.snapshot.on_codes(request.template, self.features)
        request = replace(request, guide=(self._codes, template))
        size = POOL_BASE + POOL_FACTOR * (request.images + sum(map(len, request.without.values())))
        drifted = self._has_drifted(template)
        self.trained |= drifted
        size = max(size, TRAINED_POOL) if self.trained else size
        if size < self.snapshot.manifest.images:
            if drifted or size > len(self._pool):
                depth = size if self.trained else max(size, FIRST_DEPTH)
                self._pool = yield Ask(
                    "scan_codes", self.snapshot, GridRequest(template, (self._codes,), images=depth)
                )
                self._chooser = _direction(template)
            request = replace(request, only=rows_of(self._pool[:size]))
        return (yield Ask(purpose, self.snapshot, request))

    def _has_drifted(self, template: Template) -> bool:
        return len(self._chooser) > 0 and bool(_direction(template) @ self._chooser < DRIFT)


class CascadeMiner(ExactMiner):
    """For a large collection: the coarse cells choose a shortlist, and its codes put that in order.

    All later scans take the head of that list, so training does not grow with the collection. A `hasty`
    miner, which serves one glance, takes the coarse cells' own order.
    """

    def __init__(self, snapshot: Snapshot, features: tuple[str, ...]) -> None:
        super().__init__(snapshot, features)
        self._codes, self._length = Codes(str(snapshot.manifest.model)), 0
        self._shortlist, self._added = list[Stored](), list[Stored]()

    def widen(self, learner: Learner) -> Steps[None]:
        self._added = yield self._coarse(self.snapshot.on_codes(learner.template(), self.features), ADDED)

    def _scan(self, purpose: str, request: GridRequest) -> Steps[list[Hit]]:
        template = self.snapshot.on_codes(request.template, self.features)
        size = sum(map(len, request.without.values()))
        size += MINED if purpose == "mine_negatives" else POOL_BASE + POOL_FACTOR * request.images
        if self._length < size:
            self._length = max(round(SHORTLIST * self.snapshot.manifest.images**0.5), size)
            self._shortlist = yield self._coarse(template, self._length)
            if not self.hasty:
                codes = GridRequest(
                    template, (self._codes,), images=self._length, only=rows_of(self._shortlist)
                )
                self._shortlist = yield Ask("scan_codes", self.snapshot, codes)
        pool = rows_of(self._shortlist[: request.images if self.hasty else size] + self._added)
        return (yield Ask(purpose, self.snapshot, replace(request, guide=(self._codes, template), only=pool)))

    def _coarse(self, template: Template, images: int) -> Ask:
        stored = self.snapshot.manifest.coarse
        request = CoarseRequest(self._codes.model, stored, pool_template(template), images=images)
        return Ask("scan_coarse", self.snapshot, request)


def is_large(snapshot: Snapshot) -> bool:
    return snapshot.manifest.images > LARGE


def code_miner(snapshot: Snapshot, features: tuple[str, ...]) -> ExactMiner:
    return (CascadeMiner if is_large(snapshot) else CodeMiner)(snapshot, features)


def _direction(template: Template) -> np.ndarray:
    return unit(template.weights[0].ravel().astype(float))
