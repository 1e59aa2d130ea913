"""Scan every image's coarse pyramid, and return the best images."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from veduta.kernels.scan.coarse import best_scores
from veduta.kernels.scan.score_maps import NOTHING
from veduta.kernels.scan.windows import Template
from veduta.tasks.search.cached_shard import CachedShard
from veduta.tasks.search.hits import Hit, best_hits
from veduta.tasks.search.scanning import Looked, Request, leaders


@dataclass(frozen=True)
class CoarseRequest(Request):
    template: Template

    def best(self, parts: Sequence[Looked]) -> list[Hit]:
        best = leaders(parts, (part.found for part in parts), self.images)
        scale, offset = self.template.scale, self.template.offset
        hits = (
            cached.hit(rows[n], scale * int(scores[n]) + offset)
            for (cached, rows, scores), n in best
            if scores[n] != NOTHING
        )
        return best_hits(hits, self.images)

    def reads(self, cached: CachedShard, rows: np.ndarray) -> list[Callable[[], object]]:
        return [cached.fetch_scans]

    def look(self, cached: CachedShard, rows: np.ndarray) -> np.ndarray:
        return best_scores(cached.scans().coarse, cached.layout(), cached.shard.spans[rows], self.template)
