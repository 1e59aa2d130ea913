"""The cue that a backbone adds for a free-hand sketch."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from veduta.kernels.deep import sketch
from veduta.kernels.deep.patches import fit_grid, pool
from veduta.kernels.features.drawings import ink
from veduta.pipeline.search.cues import Context, Cue, Model, standardised
from veduta.pipeline.search.description import Description
from veduta.pipeline.search.passes import Ask, Steps
from veduta.pipeline.search.plan import Plan
from veduta.storage.shards import Place
from veduta.tasks.search.backbone_scan import PatchRequest
from veduta.tasks.search.hits import Hit


def choose(context: Context) -> list[Cue]:
    return [SketchCue(seen) for seen in context.descriptions if context.query.sketch]


class SketchCue(Cue):
    """Whitened patches that may each move a little."""

    def __init__(self, seen: Description) -> None:
        self.column, self._seen = seen.column("sketch"), seen

    def score(self, candidates: Sequence[Place], plan: Plan) -> Steps[list[Hit]]:
        seen, cells, weights = self._seen, self._state["cells"], self._state["weights"]
        whiten, step = seen.background.whiten, seen.backbone.sketch_step
        detector = sketch.SketchDetector(cells, weights, seen.detector.aspect, whiten, step)
        request = PatchRequest(seen.embeddings, detector, plan.boxes).among(candidates)
        return standardised((yield Ask("match_sketch", seen.corpus, request)), *sketch.BY_CHANCE)

    def model(self) -> Model:
        return Model({self.column.name: self._state}, {self._seen.name: 1})

    @cached_property
    def _state(self) -> dict[str, np.ndarray]:
        seen = self._seen
        if seen.query.trained:
            return seen.query.trained[0].state[self.column.name]
        view, patches = seen.query.view, np.mean([patches for _, patches in seen.styles[0]], 0)
        shape = fit_grid((view.aspect, 1), sketch.CELLS)
        strokes = pool(ink(view.crop)[..., None].astype(np.float32), shape)[..., 0] * view.kept(shape)
        cells, weights = sketch.sketch_cells(patches, strokes, seen.background.whiten)
        return {"cells": cells, "weights": weights}
