"""The cue that a backbone adds for a free-hand sketch."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from veduta.kernels.deep.patches import fit_grid, pool
from veduta.kernels.deep.sketch import CELLS, SketchDetector, sketch_cells
from veduta.kernels.features.drawings import ink
from veduta.kernels.learn.fusion import Scale
from veduta.pipeline.search.cues import Cue, Evidence
from veduta.pipeline.search.cues.description import Description
from veduta.pipeline.search.passes import Ask, Steps
from veduta.pipeline.search.plan import Plan
from veduta.tasks.search.backbone_scan import PatchRequest
from veduta.tasks.search.hits import Stored, rows_of

USUAL, SPREAD = 0.08, 0.02
"""Of a mean cosine between whitened patches, which depends little on the network."""


@dataclass
class SketchCue(Cue):
    """Whitened patches that may each move a little."""

    query: Description

    def score(self, candidates: Sequence[Stored], plan: Plan) -> Steps[Evidence]:
        own, key = self.query, f"{self.query.name}_sketch"
        state = own.query.trained[0].state[key] if own.query.trained else self._describe()
        parts = state["cells"], state["weights"], own.detector.aspect
        detector = SketchDetector(*parts, own.background.whiten, own.backbone.sketch_step)
        request = PatchRequest(
            own.embeddings, detector, plan.boxes, images=len(candidates), only=rows_of(candidates)
        )
        spots = yield Ask("match_sketch", own.corpus, request)
        scale = Scale(USUAL, SPREAD, own.backbone.sketch_prior)
        return Evidence(scale, spots, plan.method, {own.name: 1}, state={key: state}, loose=True)

    def _describe(self) -> dict[str, np.ndarray]:
        view, patches = self.query.query.view, np.mean([patches for _, patches in self.query.styles[0]], 0)
        shape = fit_grid((view.aspect, 1), CELLS)
        strokes = pool(ink(view.crop())[..., None].astype(np.float32), shape)[..., 0] * view.kept(shape)
        cells, weights = sketch_cells(patches, strokes, self.query.background.whiten)
        return {"cells": cells, "weights": weights}
