"""Scan every image's coarse pyramid, and return the best images."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from veduta.kernels.scan.coarse import Layout, best_scores, pool_codes
from veduta.kernels.scan.codes import LENGTH
from veduta.kernels.scan.score_maps import NOTHING
from veduta.kernels.scan.windows import Template
from veduta.tasks.search.cached_shard import COARSE, TABLES, CachedShard
from veduta.tasks.search.hits import Rows, Spot
from veduta.tasks.search.image_scan import Wanted, leading_rows, whole_image


@dataclass(frozen=True)
class CoarseRequest:
    """Where the coarse cells are not `stored`, as in release 0.2.0, they are pooled from the codes."""

    model: str
    stored: bool
    template: Template
    images: int
    only: Rows | None = None

    def spots(self, wanted: Wanted) -> Iterator[Spot]:
        scores = [self._scores(cached, rows) for cached, rows in wanted]
        for n, row in leading_rows(wanted, scores, self.images):
            if (score := int(scores[n][row])) != NOTHING:
                yield whole_image(wanted[n][0], row, score * self.template.scale + self.template.offset)

    def _scores(self, cached: CachedShard, rows: np.ndarray) -> np.ndarray:
        shard, scores = cached.shard, np.full(cached.listed.images, NOTHING)

        def load() -> np.ndarray:
            return (
                shard.coarse(self.model) if self.stored else pool_codes(shard.codes(self.model), shard.levels)
            )

        layout = cached.keep("layout", shard.levels.nbytes, TABLES, partial(Layout.of, shard.levels))
        coarse = cached.keep(("coarse", self.model), layout.cells * LENGTH, COARSE, load)
        scores[rows] = best_scores(coarse, layout, shard.spans[rows], self.template)
        return scores
