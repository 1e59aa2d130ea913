"""Scan the images' coarse pyramids, and return the best images."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from veduta.kernels.scan.coarse import best_scores
from veduta.kernels.scan.score_maps import NOTHING
from veduta.kernels.scan.windows import Template
from veduta.tasks.search.backbone_scan import VectorRequest
from veduta.tasks.search.cached_shard import CachedShard
from veduta.tasks.search.hits import Hit, best_hits
from veduta.tasks.search.scanning import Looked, Request, leaders


@dataclass(frozen=True)
class CoarseRequest(Request):
    """Asks for the images with the best windows, to whose scores their `nearness` is added.

    Rows that are less near than `least` are not scanned.
    """

    template: Template
    nearness: VectorRequest | None = None
    least: float = -math.inf

    def reads(self, cached: CachedShard, rows: np.ndarray) -> list[Callable[[], object]]:
        if not self._reads_singly(cached):
            return [partial(cached.fetch_scans, with_coarse=True)]
        spans = cached.shard.spans[rows[self._nearness(cached, rows) >= self.least]]
        return [partial(cached.coarse, first, end) for first, end in cached.layout().bounds(spans).tolist()]

    def look(self, cached: CachedShard, rows: np.ndarray) -> np.ndarray:
        nearness, sums = self._nearness(cached, rows), np.full(len(rows), NOTHING)
        if (is_near := nearness >= self.least).any():
            sums[is_near] = self._scanned(cached, rows[is_near])
        scores = self.template.scale * sums + self.template.offset + nearness
        return np.where(sums == NOTHING, -np.inf, scores)

    def best(self, parts: Sequence[Looked]) -> list[Hit]:
        best = leaders(parts, (part.found for part in parts), self.images)
        hits = (
            cached.hit(rows[n], float(scores[n])) for (cached, rows, scores), n in best if scores[n] > -np.inf
        )
        return best_hits(hits, self.images)

    def _nearness(self, cached: CachedShard, rows: np.ndarray) -> np.ndarray:
        return self.nearness.look(cached, rows) if self.nearness else np.zeros(len(rows))

    def _reads_singly(self, cached: CachedShard) -> bool:
        return self.least > -math.inf and not cached.has_whole_scans

    def _scanned(self, cached: CachedShard, rows: np.ndarray) -> np.ndarray:
        layout, spans = cached.layout(), cached.shard.spans[rows]
        bounds = layout.bounds(spans)
        if not self._reads_singly(cached):
            return best_scores(cached.scans(with_coarse=True).coarse, bounds, layout, spans, self.template)
        parts = [cached.coarse(first, end) for first, end in bounds.tolist()]
        starts = np.cumsum([0, *map(len, parts)])
        bounds = np.c_[starts[:-1], starts[1:]]
        return best_scores(np.concatenate(parts), bounds, layout, spans, self.template)
