"""A backbone's cues: its patches, which place a box, and its image vector. Both can learn from matches."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from veduta.kernels.deep import details
from veduta.kernels.deep.detector import Detector
from veduta.kernels.deep.patches import unit
from veduta.kernels.learn.combination import OTHER_POSE_SHARE
from veduta.pipeline.search.cues import Context, Cue, Example, Model, mean_of, standardised
from veduta.pipeline.search.description import Description
from veduta.pipeline.search.passes import Ask, Steps
from veduta.pipeline.search.plan import Plan
from veduta.tasks.search.backbone_scan import DetailRequest, PatchRequest
from veduta.tasks.search.hits import Hit, Ranked, Stored, rows_of

PROPOSED_FACTOR = 2
"""The image vectors name this many candidates for each one that is ranked."""


def choose(context: Context) -> list[Cue]:
    return [cue(description) for description in context.descriptions for cue in (PatchCue, VectorCue)]


class PatchCue(Cue):
    """A whitened template of patches, which may stretch."""

    def __init__(self, seen: Description, taught: Detector | None = None) -> None:
        self.column = seen.column("like_best_patches" if taught else "patches")
        self._seen, self._taught, self.verifies = seen, taught, taught is not None

    def score(self, candidates: Sequence[Stored], plan: Plan) -> Steps[list[Hit]]:
        seen, images = self._seen, candidates[: plan.depth] if self.verifies else candidates
        detector = self._taught or seen.detector
        request = PatchRequest(
            seen.embeddings, detector, plan.boxes, images=len(images), only=rows_of(images)
        )
        hits = yield Ask("slide_patches", seen.corpus, request)
        if seen.network != plan.networks[0]:  # a further network's coarser patches would only blur the boxes
            hits = [hit._replace(box=()) for hit in hits]
        return standardised(hits, seen.calibration.usual, seen.calibration.spread)

    def taught(self, examples: Sequence[Example], lookalikes: Sequence[Example]) -> Steps[Sequence[Cue]]:
        seen, whiten = self._seen, self._seen.background.whiten
        patches = yield from seen.sampled({each.place: each.transform for each in (*examples, *lookalikes)})
        summaries = np.array([details.summary(region, whiten) for region in patches])
        direction = mean_of(summaries[: len(examples)], examples)
        if lookalikes:
            direction -= summaries[len(examples) :].mean(0)
        count = sum(example.weight for example in examples)
        mean = mean_of(patches[: len(examples)], examples)
        detector = seen.background.expanded(seen.detector, mean, share=count / (count + 1))
        return [PatchCue(seen, detector), DetailCue(seen, unit(direction))]

    def model(self) -> Model:
        name, detector = self._seen.name, self._seen.detector
        return Model({name: vars(detector)}, {name: 1}, {name: detector.weights * np.float32(detector.scale)})


class DetailCue(Cue):
    """The few patches of an image that are most like the matches, and least like their lookalikes."""

    def __init__(self, seen: Description, direction: np.ndarray) -> None:
        self.column, self._seen, self._direction = seen.column("like_best_details"), seen, direction

    def score(self, candidates: Sequence[Stored], plan: Plan) -> Steps[list[Hit]]:
        seen, rows = self._seen, rows_of(candidates)
        request = DetailRequest(seen.embeddings, self._direction, images=len(candidates), only=rows)
        return standardised((yield Ask("find_details", seen.corpus, request)), *details.BY_CHANCE)


class VectorCue(Cue):
    """The cosine of the query's vector, in any of its poses, with that of an image's best tile."""

    def __init__(self, seen: Description, taught: np.ndarray | None = None) -> None:
        self.column = seen.column("vector" if taught is None else "like_best_vector")
        self._seen, self._taught = seen, taught

    def propose(self, plan: Plan) -> Steps[Sequence[Ranked]]:
        request = self._seen.nearest(self._vectors(plan), PROPOSED_FACTOR * plan.depth)
        return (yield Ask("scan_vectors", self._seen.corpus, request))

    def score(self, candidates: Sequence[Stored], plan: Plan) -> Steps[list[Hit]]:
        request = replace(self._seen.nearest(self._vectors(plan), len(candidates)), only=rows_of(candidates))
        hits = yield Ask("score_vectors", self._seen.corpus, request)
        return standardised(hits, 0, self._seen.calibration.cosine_spread)

    def taught(self, examples: Sequence[Example], lookalikes: Sequence[Example]) -> Steps[Sequence[Cue]]:
        seen = self._seen
        vectors = yield from seen.directions([example.image for example in examples], seen.detector.vector)
        return [VectorCue(seen, unit(mean_of(vectors, examples)))]

    def model(self) -> Model:
        return Model(shares={self._seen.name: 1})

    def _vectors(self, plan: Plan) -> np.ndarray:
        if self._taught is not None:
            return self._taught[None]
        seen = self._seen
        others = [] if plan.geometry == "none" else seen.poses[1:]
        posed = [OTHER_POSE_SHARE * unit(pose.vector - seen.background.centre) for pose in others]
        return np.stack([seen.detector.vector, *posed])
