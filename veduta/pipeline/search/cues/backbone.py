"""A backbone's two cues: its patches, which place a box, and its image vector."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from veduta.kernels.deep.detector import Detector
from veduta.kernels.deep.patches import unit
from veduta.pipeline.search.cues import Cue, Evidence
from veduta.pipeline.search.cues.description import Description
from veduta.pipeline.search.cues.expansion import rescored
from veduta.pipeline.search.passes import Ask, Steps
from veduta.pipeline.search.placing import boxed
from veduta.pipeline.search.plan import Plan
from veduta.tasks.search.backbone_scan import PatchRequest, VectorRequest
from veduta.tasks.search.hits import Spot, Stored, rows_of

PROPOSED = 150
"""Candidates that the image vectors name at least."""

BLENDED, BLENDED_FROM, RESCORED = 8, 12, 60
"""Expansion blends in this many matches above this score, and then looks again at this many images."""

POSED = 0.9
"""What a cosine counts in another pose than the query's own, since one of many is always somewhat alike."""


@dataclass
class PatchCue(Cue):
    """A whitened template of patches, which may stretch. The first network's boxes are preferred."""

    query: Description

    def score(self, candidates: Sequence[Stored], plan: Plan) -> Steps[Evidence]:
        name, detector = self.query.name, self.query.detector
        spots = yield self._slide(detector, candidates, plan)
        template, state = {name: detector.weights * np.float32(detector.scale)}, {name: vars(detector)}
        scale = self.query.calibration.of_patches(self.query.backbone.patch_prior)
        scale = scale if self.query.network == plan.networks[0] else scale._replace(trusted=np.inf)
        return Evidence(scale, spots, plan.method, {name: 1}, template, state)

    def expand(self, scored: Evidence, leaders: Sequence[Spot], plan: Plan) -> Steps[Evidence]:
        query, most = self.query, min(plan.blended(self.query.corpus), BLENDED)
        strong = (boxed(spot, query.query.view) for spot in leaders if spot.score > BLENDED_FROM)
        matches = list(islice((spot for spot in strong if spot.box), most))
        if len(matches) < 2:
            return scored
        detector = query.background.expanded(query.detector, [query.stored(spot)[1] for spot in matches])
        spots = yield self._slide(detector, leaders[: max(plan.depth, RESCORED)], plan)
        again = {spot.image for spot in spots}
        earlier = {spot.image: spot.score for spot in reversed(scored.spots) if spot.image in again}
        spots = rescored(spots, sorted(earlier.values(), reverse=True))
        return replace(scored, spots=spots + [spot for spot in scored.spots if spot.image not in again])

    def _slide(self, detector: Detector, images: Sequence[Stored], plan: Plan) -> Ask:
        request = PatchRequest(
            self.query.embeddings, detector, plan.boxes, images=len(images), only=rows_of(images)
        )
        return Ask("slide_patches", self.query.corpus, request)


@dataclass
class VectorCue(Cue):
    """The cosine of the query's vector with that of an image's best tile. `poses` gives further vectors."""

    query: Description
    poses: Callable[[], Sequence[np.ndarray]] = list

    def propose(self, plan: Plan) -> Steps[Sequence[Stored]]:
        request = VectorRequest(self.query.embeddings, self._vectors(plan), images=max(PROPOSED, plan.depth))
        return (yield Ask("scan_vectors", self.query.corpus, request))

    def score(self, candidates: Sequence[Stored], plan: Plan) -> Steps[Evidence]:
        request = VectorRequest(
            self.query.embeddings, self._vectors(plan), images=len(candidates), only=rows_of(candidates)
        )
        spots = yield Ask("score_vectors", self.query.corpus, request)
        scale = self.query.calibration.of_vectors(self.query.backbone.vector_prior)
        return Evidence(scale, spots, plan.method, {self.query.name: 1})

    def _vectors(self, plan: Plan) -> np.ndarray:
        centre, poses = self.query.background.centre, () if plan.geometry == "none" else self.poses()
        return np.stack([self.query.detector.vector, *(POSED * unit(pose - centre) for pose in poses)])
