"""Scan every image's coarse pyramid, and return the best images."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from veduta.kernels.scan.coarse import Layout, best_scores, pool_codes
from veduta.kernels.scan.codes import LENGTH
from veduta.kernels.scan.score_maps import NOTHING
from veduta.kernels.scan.windows import Template
from veduta.storage.models import StoredModel
from veduta.tasks.search.cached_shard import COARSE, TABLES, CachedShard
from veduta.tasks.search.hits import Spot, best_hits
from veduta.tasks.search.scanning import Looked, Request, leaders


@dataclass(frozen=True)
class CoarseRequest(Request):
    """Where the coarse cells are not `stored`, as in release 0.2.0, they are pooled from the codes."""

    model: str
    stored: bool
    template: Template

    def best(self, parts: Sequence[Looked]) -> list[Spot]:
        best = leaders(parts, (part.found for part in parts), self.images)
        scale, offset = self.template.scale, self.template.offset
        spots = (
            cached.spot(rows[n], scale * int(scores[n]) + offset)
            for (cached, rows, scores), n in best
            if scores[n] != NOTHING
        )
        return best_hits(spots, self.images)

    def look(self, cached: CachedShard, rows: np.ndarray) -> np.ndarray:
        shard = cached.shard

        def load() -> np.ndarray:
            if self.stored:
                return shard.coarse(self.model)
            return pool_codes(StoredModel(cached.location, self.model).codes(shard), shard.levels)

        layout = cached.keep("layout", shard.levels.nbytes, TABLES, partial(Layout.of, shard.levels))
        coarse = cached.keep(("coarse", self.model), layout.cells * LENGTH, COARSE, load)
        return best_scores(coarse, layout, shard.spans[rows], self.template)
