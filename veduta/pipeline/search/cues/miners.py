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
MINED = 400
"""The images of a large collection that give the negatives."""


class ExactMiner:
    """Scores every window of every image, each time."""

    def __init__(self, snapshot: Snapshot, features: tuple[str, ...]) -> None:
        self.snapshot, self.features = snapshot, features
        self.trained = False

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


class CascadeMiner(CodeMiner):
    """For a large collection: the coarse cells choose a shortlist, and only its codes are scanned.

    Every round of mining takes the first pool, so training does not grow with the collection.
    """

    _shortlist: list = []
    _ranks = 0

    def _scan(self, purpose: str, request: GridRequest) -> Steps[list[Hit]]:
        manifest, template = self.snapshot.manifest, self.snapshot.on_codes(request.template, self.features)
        wanted, mining = request.images + sum(map(len, request.without.values())), purpose == "mine_negatives"
        size = K["mined"] if mining else K["base"] + K["factor"] * wanted
        self._ranks += not mining
        drifted = not mining and self._has_drifted(template)
        count = max(round(K["short"] * manifest.images**0.5), size)
        if rescan := (count > len(self._shortlist) or (drifted and self._ranks in K["re"])):
            coarse = CoarseRequest(self._codes.model, manifest.coarse, pool_template(template), images=count)
            self._shortlist = yield Ask("scan_coarse", self.snapshot, coarse)
        if rescan or (drifted and self._ranks in K["rc"]):
            pooled = GridRequest(template, (self._codes,), images=count, only=rows_of(self._shortlist))
            self._pool, self._chooser = (
                (yield Ask("scan_codes", self.snapshot, pooled)) if K["rc"] else self._shortlist,
                _direction(template),
            )
        request = replace(request, guide=(self._codes, template), only=rows_of(self._pool[:size]))
        return (yield Ask(purpose, self.snapshot, request))


K = dict(mined=400, base=100, factor=2, short=7, re=(2, 3), rc=(2, 3))


def code_miner(snapshot: Snapshot, features: tuple[str, ...]) -> CodeMiner:
    return (CascadeMiner if snapshot.manifest.images > LARGE else CodeMiner)(snapshot, features)


def _direction(template: Template) -> np.ndarray:
    return unit(template.weights[0].ravel().astype(float))
