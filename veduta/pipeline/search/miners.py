"""Ways to find a template's best windows in a corpus. One miner serves one search."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from veduta.kernels.learn.learner import Learner
from veduta.kernels.scan.coarse import pool_template
from veduta.pipeline.search.description import Description
from veduta.pipeline.search.passes import Ask, Steps
from veduta.pipeline.search.plan import Plan
from veduta.pipeline.snapshot.corpus import Corpus
from veduta.pipeline.snapshot.snapshot import Snapshot
from veduta.storage.shards import Place
from veduta.tasks.search.backbone_scan import VectorRequest
from veduta.tasks.search.cached_shard import Codes
from veduta.tasks.search.coarse_scan import CoarseRequest
from veduta.tasks.search.grid_scan import CutRequest, GridRequest, Window
from veduta.tasks.search.hits import Rows, rows_of

SHORTLIST_FACTOR = 7
"""Without a network, the coarse cells choose this many images for each one of the root of their number."""
NEARNESS_WEIGHT = 1 / 3
"""With one, a row's vector counts this much beside its coarse cells, each in its standard deviations."""
COARSE_ROWS = 20_000
"""Of a larger collection, only about this many rows have their coarse cells scanned: the nearest."""
SAMPLED_ROWS = 16
"""So many of those are in the sample that tells how near that is."""


class ExactMiner:
    """Scores every window of every image, each time. A network of the corpus may have `seen` the query."""

    def __init__(self, corpus: Corpus, plan: Plan, seen: Sequence[Description] = ()) -> None:
        self.corpus, self.plan, self.features, self._seen = corpus, plan, plan.features, seen

    def start(self, learner: Learner) -> Steps[None]:
        """Choose the images that `rank` and `mine` will scan, unless that is done."""
        yield from ()

    def rank(self, learner: Learner, images: int, windows: int = 1, cut: int = 0) -> Steps[list[Window]]:
        """Return the best images' best windows, the first `cut` of them with their cells."""
        return self._scan(
            "rank_windows", GridRequest(learner.template(), self.features, windows, cut, images=images)
        )

    def score(self, learner: Learner, images: Sequence[Place], windows: int, cut: int) -> Steps[list[Window]]:
        """As `rank`, for some images alone."""
        request = GridRequest(learner.template(), self.features, windows, cut).among(images)
        return (yield from self._scan("score_candidates", request)) if images else []

    def mine(self, learner: Learner, count: int, windows: int, spared: Rows) -> Steps[list[Window]]:
        """Return the `count` hardest windows with their cells: `windows` an image, and none from `spared`."""
        request = GridRequest(learner.template(), self.features, windows, count, images=count, without=spared)
        return (yield from self._scan("mine_negatives", request))[:count]

    def _scan(self, purpose: str, request: GridRequest) -> Steps[list[Window]]:
        return self._ask(purpose, request, lambda _: request)

    def _ask(
        self, purpose: str, request: GridRequest, of: Callable[[Snapshot], GridRequest]
    ) -> Steps[list[Window]]:
        """Each worker cuts out its share of the windows. Any of the best that lack cells are fetched."""
        windows = yield Ask(purpose, self.corpus, of)
        best, rest = windows[: request.cut], [window._replace(cells=b"") for window in windows[request.cut :]]
        if lacking := [window for window in best if not window.cells]:
            cut = CutRequest(request, lacking).among({window.place for window in lacking})
            fetched = {window.key: window for window in (yield Ask("cut_windows", self.corpus, cut))}
            best = [fetched.get(window.key, window) for window in best]
        return best + rest


class CascadeMiner(ExactMiner):
    """The first template chooses a pool of images, and in those only the most promising windows are scored.

    So training does not grow with the collection. The pool is chosen across all shards and workers.
    """

    _pool: Rows | None = None

    def start(self, learner: Learner) -> Steps[None]:
        """The coarse cells choose the pool. Where no network proposes images too, the codes choose again."""
        plan, template = self.plan, learner.template()
        if self._pool is not None or plan.pool >= (rows := self.corpus.images + self.corpus.close_ups):
            return
        length = 0 if plan.is_coarse or plan.networks else round(SHORTLIST_FACTOR * rows**0.5)
        nearness = self._nearness(learner)
        least = (yield from self._least(nearness)) if nearness and rows > COARSE_ROWS else -math.inf

        def on_coarse_cells(store: Snapshot) -> CoarseRequest:
            pooled = pool_template(store.on_codes(template, self.features))
            return CoarseRequest(pooled, nearness, least, images=max(length, plan.pool))

        def on_codes(store: Snapshot) -> GridRequest:
            coded = store.on_codes(template, self.features)
            return GridRequest(coded, (Codes(store.model),), images=plan.pool, only=self._pool)

        self._pool = rows_of(hit.place for hit in (yield Ask("scan_coarse", self.corpus, on_coarse_cells)))
        if length > plan.pool:
            self._pool = rows_of(window.place for window in (yield Ask("scan_codes", self.corpus, on_codes)))

    def _nearness(self, learner: Learner) -> VectorRequest | None:
        """Scores rows by their vectors, on the scale of the template's scores."""
        if not self._seen:
            return None
        seen = self._seen[0]
        weight = np.float32(NEARNESS_WEIGHT * learner.deviation() / seen.calibration.cosine_spread)
        return seen.nearest(weight * seen.detector.vector)

    def _least(self, nearness: VectorRequest) -> Steps[float]:
        """What about COARSE_ROWS rows reach, as a sample tells that does not depend on the shards."""
        sample = self.corpus.sample(every=COARSE_ROWS // SAMPLED_ROWS)
        hits = yield Ask("sample_vectors", sample, replace(nearness, images=SAMPLED_ROWS))
        return hits[-1].score if len(hits) == SAMPLED_ROWS else -math.inf

    def _scan(self, purpose: str, request: GridRequest) -> Steps[list[Window]]:
        def guided(store: Snapshot) -> GridRequest:
            guide = Codes(store.model), store.on_codes(request.template, self.features)
            return replace(request, guide=guide, only=self._pool if request.only is None else request.only)

        return self._ask(purpose, request, guided)
