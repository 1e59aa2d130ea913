"""Ways to find a template's best windows in a corpus. One miner serves one search."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from veduta.kernels.deep.patches import unit
from veduta.kernels.learn.learner import Learner
from veduta.kernels.scan.coarse import pool_template
from veduta.kernels.scan.windows import Template
from veduta.pipeline.search.passes import Ask, Steps
from veduta.pipeline.snapshot.corpus import Corpus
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

    def __init__(self, corpus: Corpus, features: tuple[str, ...]) -> None:
        self.corpus, self.features = corpus, features
        self.trained = self.is_coarse = False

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
        return (yield Ask("score_candidates", self.corpus, request)) if images else []

    def mine(self, learner: Learner, count: int, windows: int, spared: Rows) -> Steps[list[Hit]]:
        """Return the `count` hardest windows with their cells: `windows` an image, and none from `spared`."""
        request = GridRequest(learner.template(), self.features, windows, count, images=count, without=spared)
        return (yield from self._scan("mine_negatives", request))[:count]

    def widen(self, learner: Learner) -> Steps[None]:
        """Look for further images, since the template has been expanded."""
        yield from ()

    def _scan(self, purpose: str, request: GridRequest) -> Steps[list[Hit]]:
        return (yield Ask(purpose, self.corpus, request))


class _OnCodes:
    """A template as it reads each store's codes, and the scans that use it."""

    def __init__(self, corpus: Corpus, template: Template, features: tuple[str, ...]) -> None:
        self._corpus = corpus
        self._of: Callable[[Snapshot], Template] = cache(lambda store: store.on_codes(template, features))

    @property
    def direction(self) -> np.ndarray:
        return unit(self._of(self._corpus.scanned[0]).weights[0].ravel().astype(float))

    def coarse(self, images: int) -> Ask:
        def request(store: Snapshot) -> CoarseRequest:
            return CoarseRequest(
                store.model, store.manifest.coarse, pool_template(self._of(store)), images=images
            )

        return Ask("scan_coarse", self._corpus, request)

    def codes(self, images: int, only: Rows | None = None) -> Ask:
        def request(store: Snapshot) -> GridRequest:
            return GridRequest(self._of(store), (Codes(store.model),), images=images, only=only)

        return Ask("scan_codes", self._corpus, request)

    def guided(self, purpose: str, request: GridRequest) -> Ask:
        return Ask(
            purpose, self._corpus, lambda store: replace(request, guide=(Codes(store.model), self._of(store)))
        )


class CodeMiner(ExactMiner):
    """Scans the codes for a pool of images, and scores exactly only their most promising windows.

    The pool is chosen across the whole collection, so it does not depend on shards or workers. It is
    reused for as long as it suits the template.
    """

    def __init__(self, corpus: Corpus, features: tuple[str, ...]) -> None:
        super().__init__(corpus, features)
        self._pool: list[Hit] = []
        self._chooser = np.zeros(0)

    def _scan(self, purpose: str, request: GridRequest) -> Steps[list[Hit]]:
        template = _OnCodes(self.corpus, request.template, self.features)
        size = POOL_BASE + POOL_FACTOR * (request.images + sum(map(len, request.without.values())))
        drifted = len(self._chooser) > 0 and bool(template.direction @ self._chooser < DRIFT)
        self.trained |= drifted
        size = max(size, TRAINED_POOL) if self.trained else size
        if size < self.corpus.images:
            if drifted or size > len(self._pool):
                self._pool = yield template.codes(size if self.trained else max(size, FIRST_DEPTH))
                self._chooser = template.direction
            request = replace(request, only=rows_of(self._pool[:size]))
        return (yield template.guided(purpose, request))


class CascadeMiner(ExactMiner):
    """For a large collection: the coarse cells choose a shortlist, and its codes put that in order.

    All later scans take the head of that list, so training does not grow with the collection. A miner
    for a coarse pass takes the coarse cells' own order.
    """

    def __init__(self, corpus: Corpus, features: tuple[str, ...]) -> None:
        super().__init__(corpus, features)
        self._length = 0
        self._shortlist, self._added = list[Stored](), list[Stored]()

    def widen(self, learner: Learner) -> Steps[None]:
        self._added = yield _OnCodes(self.corpus, learner.template(), self.features).coarse(ADDED)

    def _scan(self, purpose: str, request: GridRequest) -> Steps[list[Hit]]:
        template = _OnCodes(self.corpus, request.template, self.features)
        size = sum(map(len, request.without.values()))
        size += MINED if purpose == "mine_negatives" else POOL_BASE + POOL_FACTOR * request.images
        if self._length < size:
            self._length = max(round(SHORTLIST * self.corpus.images**0.5), size)
            self._shortlist = yield template.coarse(self._length)
            if not self.is_coarse:
                self._shortlist = yield template.codes(self._length, rows_of(self._shortlist))
        pool = rows_of(self._shortlist[: request.images if self.is_coarse else size] + self._added)
        return (yield template.guided(purpose, replace(request, only=pool)))


def is_large(corpus: Corpus) -> bool:
    return corpus.images > LARGE


def code_miner(corpus: Corpus, features: tuple[str, ...]) -> ExactMiner:
    return (CascadeMiner if is_large(corpus) else CodeMiner)(corpus, features)
