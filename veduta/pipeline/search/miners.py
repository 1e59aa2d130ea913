"""Ways to find a template's best windows in a corpus. One miner serves one search."""

from collections.abc import Sequence
from dataclasses import replace

from veduta.kernels.learn.learner import Learner
from veduta.kernels.scan.coarse import pool_template
from veduta.pipeline.search.passes import Ask, Steps
from veduta.pipeline.search.plan import Plan
from veduta.pipeline.snapshot.corpus import Corpus
from veduta.pipeline.snapshot.snapshot import Snapshot
from veduta.tasks.search.cached_shard import Codes
from veduta.tasks.search.coarse_scan import CoarseRequest
from veduta.tasks.search.grid_scan import GridRequest, Window
from veduta.tasks.search.hits import Rows, Stored, rows_of

POOL_FACTOR = 3
"""The images whose cells are scored, for each one that is ranked."""

SHORTLIST_FACTOR = 7
"""The coarse cells choose this many images for each one of the root of the collection's size."""


class ExactMiner:
    """Scores every window of every image, each time."""

    def __init__(self, corpus: Corpus, plan: Plan) -> None:
        self.corpus, self.plan, self.features = corpus, plan, plan.features

    def start(self, learner: Learner) -> Steps[None]:
        """Choose the images that `rank` and `mine` will scan, unless that is done."""
        yield from ()

    def rank(self, learner: Learner, images: int, windows: int = 1, cut: int = 0) -> Steps[list[Window]]:
        """Return the best images' best windows, the first `cut` of them with their cells."""
        request = GridRequest(learner.template(), self.features, windows, cut, images=images)
        return (yield from self._scan("rank_windows", request))

    def score(
        self, learner: Learner, images: Sequence[Stored], windows: int, cut: int
    ) -> Steps[list[Window]]:
        """As `rank`, for some images alone."""
        request = GridRequest(
            learner.template(), self.features, windows, cut, images=len(images), only=rows_of(images)
        )
        return (yield from self._scan("score_candidates", request)) if images else []

    def mine(self, learner: Learner, count: int, windows: int, spared: Rows) -> Steps[list[Window]]:
        """Return the `count` hardest windows with their cells: `windows` an image, and none from `spared`."""
        request = GridRequest(learner.template(), self.features, windows, count, images=count, without=spared)
        return (yield from self._scan("mine_negatives", request))[:count]

    def _scan(self, purpose: str, request: GridRequest) -> Steps[list[Window]]:
        return (yield Ask(purpose, self.corpus, request))


class CascadeMiner(ExactMiner):
    """The first template chooses a pool of images, and in those only the most promising windows are scored.

    So training does not grow with the collection. The pool is chosen across all shards and workers.
    """

    _pool: Rows | None = None

    def start(self, learner: Learner) -> Steps[None]:
        """The coarse cells choose a shortlist. If that is longer than the pool, its codes choose again."""
        size = POOL_FACTOR * max(self.plan.depth, self.plan.keep_out)
        if self._pool is not None or size >= (rows := self.corpus.images + self.corpus.close_ups):
            return
        length = size if self.plan.is_coarse else max(round(SHORTLIST_FACTOR * rows**0.5), size)
        template = learner.template()

        def on_coarse_cells(store: Snapshot) -> CoarseRequest:
            pooled = pool_template(store.on_codes(template, self.features))
            return CoarseRequest(pooled, images=length)

        def on_codes(store: Snapshot) -> GridRequest:
            coded = store.on_codes(template, self.features)
            return GridRequest(coded, (Codes(store.model),), images=size, only=rows_of(shortlist))

        shortlist = yield Ask("scan_coarse", self.corpus, on_coarse_cells)
        self._pool = rows_of((yield Ask("scan_codes", self.corpus, on_codes)) if length > size else shortlist)

    def _scan(self, purpose: str, request: GridRequest) -> Steps[list[Window]]:
        def guided(store: Snapshot) -> GridRequest:
            guide = Codes(store.model), store.on_codes(request.template, self.features)
            return replace(request, guide=guide, only=self._pool if request.only is None else request.only)

        return (yield Ask(purpose, self.corpus, guided))
