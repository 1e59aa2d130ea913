"""A backbone's cues: its patches, which place a box, and its image vector. Both can learn from matches."""

from collections.abc import Sequence

import numpy as np

from veduta.kernels.deep import details
from veduta.kernels.deep.detector import Detector
from veduta.kernels.deep.patches import unit
from veduta.kernels.learn.combination import OTHER_POSE_SHARE
from veduta.pipeline.search.cues import Context, Cue, Lesson, Model, standardised
from veduta.pipeline.search.description import Description
from veduta.pipeline.search.passes import Ask, Steps
from veduta.pipeline.search.plan import Plan
from veduta.storage.shards import Place
from veduta.tasks.search.backbone_scan import DetailRequest, PatchRequest
from veduta.tasks.search.hits import Hit


def choose(context: Context) -> list[Cue]:
    return [cue(seen) for seen in context.descriptions for cue in (PatchCue, VectorCue)]


class PatchCue(Cue):
    """A whitened template of patches, which may stretch."""

    def __init__(self, seen: Description, taught: Detector | None = None) -> None:
        self.column = seen.column("like_best_patches" if taught else "patches")
        self._seen, self._taught, self.verifies = seen, taught, taught is not None

    def score(self, candidates: Sequence[Place], plan: Plan) -> Steps[list[Hit]]:
        seen, images = self._seen, candidates[: plan.depth // 2] if self.verifies else candidates
        request = PatchRequest(seen.embeddings, self._taught or seen.detector, plan.boxes)
        hits = yield Ask("slide_patches", seen.corpus, request.among(images))
        if seen.network != plan.networks[0]:  # a further network's coarser patches would only blur the boxes
            hits = [hit._replace(box=()) for hit in hits]
        return standardised(hits, seen.calibration.usual, seen.calibration.spread)

    def taught(self, lesson: Lesson) -> Steps[Sequence[Cue]]:
        seen, count = self._seen, sum(lesson.weights.values())
        samples = yield from seen.sampled({**lesson.examples, **lesson.lookalikes})
        directions, patches = zip(*(samples[place] for place in lesson.weights), strict=True)
        direction = lesson.mean(directions)
        if lesson.lookalikes:
            direction -= np.mean([samples[place][0] for place in lesson.lookalikes], 0)
        detector = seen.background.expanded(seen.detector, lesson.mean(patches), share=count / (count + 1))
        return [PatchCue(seen, detector), DetailCue(seen, unit(direction))]

    def model(self) -> Model:
        name, detector = self._seen.name, self._seen.detector
        return Model({name: vars(detector)}, {name: 1}, {name: detector.weights * np.float32(detector.scale)})


class DetailCue(Cue):
    """The few patches of an image that are most like the matches, and least like their lookalikes."""

    def __init__(self, seen: Description, direction: np.ndarray) -> None:
        self.column, self._seen, self._direction = seen.column("like_best_details"), seen, direction

    def score(self, candidates: Sequence[Place], plan: Plan) -> Steps[list[Hit]]:
        request = DetailRequest(self._seen.embeddings, self._direction).among(candidates)
        return standardised((yield Ask("find_details", self._seen.corpus, request)), *details.BY_CHANCE)


class VectorCue(Cue):
    """The cosine of the query's vector, in any of its poses, with that of an image's best tile."""

    def __init__(self, seen: Description, taught: np.ndarray | None = None) -> None:
        self.column = seen.column("vector" if taught is None else "like_best_vector")
        self._seen, self._taught = seen, taught

    def propose(self, plan: Plan) -> Steps[list[Hit]]:
        request = self._seen.nearest(self._vectors(plan), plan.nearest_images)
        return (yield Ask("scan_vectors", self._seen.corpus, request))

    def score(self, candidates: Sequence[Place], plan: Plan) -> Steps[list[Hit]]:
        request = self._seen.nearest(self._vectors(plan)).among(candidates)
        hits = yield Ask("score_vectors", self._seen.corpus, request)
        return standardised(hits, 0, self._seen.calibration.cosine_spread)

    def taught(self, lesson: Lesson) -> Steps[Sequence[Cue]]:
        vectors = yield from self._seen.directions(list(lesson.weights), self._seen.detector.vector)
        return [VectorCue(self._seen, unit(lesson.mean(vectors)))]

    def model(self) -> Model:
        return Model(shares={self._seen.name: 1})

    def _vectors(self, plan: Plan) -> np.ndarray:
        if self._taught is not None:
            return self._taught
        others = self._seen.poses[1:] if plan.verifies else []
        posed = [OTHER_POSE_SHARE * unit(pose.vector - self._seen.background.centre) for pose in others]
        return np.stack([self._seen.detector.vector, *posed])
