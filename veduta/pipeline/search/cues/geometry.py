"""The cues that verify geometry: a backbone's patches, and keypoints. Neither assumes the query's pose."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from functools import cached_property, partial
from itertools import starmap

import numpy as np
from distributed import Future

from veduta.kernels.deep.patches import quantise, unit
from veduta.kernels.geometry import keypoints
from veduta.kernels.geometry.poses import KEYPOINT_POSES, onto_box, project, render
from veduta.pipeline.search import poses
from veduta.pipeline.search.candidates import Column
from veduta.pipeline.search.cues import Context, Cue, Example, Model, mean_of, standardised
from veduta.pipeline.search.description import Description
from veduta.pipeline.search.passes import Ask, Steps
from veduta.pipeline.search.plan import Plan
from veduta.pipeline.snapshot.snapshot import Snapshot
from veduta.storage.postings import KEYPOINTS
from veduta.storage.shards import Place
from veduta.tasks.search.backbone_scan import Embeddings
from veduta.tasks.search.geometry_scan import FitRequest, Pose, VotesRequest
from veduta.tasks.search.hits import Hit, Ranked, Stored, rows_of

MOST_PROPOSED_IMAGES = 200


def choose(context: Context) -> list[Cue]:
    if not context.verifies:
        return []
    cues: list[Cue] = [PatchFitCue(context, seen) for seen in context.descriptions if seen.backbone.fit_scale]
    if context.corpus.inverted(KEYPOINTS).stores and not context.query.view.angle:  # SIFT is blind to turns
        cues.append(KeypointCue(context))
    return cues


class FitCue(Cue):
    """Fits one map from the query's descriptors to an image's, in the best candidates and its proposals."""

    verifies = True
    shortlist_factor: float
    """The candidates that are verified, for each image that is proposed."""

    def __init__(
        self, context: Context, feature: str, stored: Embeddings | None, usual: float, spread: float
    ):
        self._context, self._feature, self._stored = context, feature, stored
        self._corpus = context.corpus if stored else context.corpus.inverted(feature)
        self._usual, self._spread = usual, spread
        self._proposed: dict[Place, Hit] = {}

    @property
    @abstractmethod
    def poses(self) -> list[Pose]: ...

    @abstractmethod
    def comparable(self, store: Snapshot, descriptors: np.ndarray) -> np.ndarray:
        """The descriptors as a store's vocabulary takes them."""

    def propose(self, plan: Plan) -> Steps[Sequence[Ranked]]:
        """Each store proposes its own best, since votes under different vocabularies do not compare."""
        stores = self._corpus.inverted(self._feature).scanned if self.poses else ()
        found = (yield [self._votes(store, plan) for store in stores]) if stores else []
        self._proposed = {(hit.shard, hit.row): hit for hits in found for hit in hits}
        return list(self._proposed.values())

    def score(self, candidates: Sequence[Stored], plan: Plan) -> Steps[list[Hit]]:
        shortlist = candidates[: round(self.shortlist_factor * _proposed_images(plan))]
        images = {(image.shard, image.row): image for image in shortlist} | self._proposed
        if not (self.poses and images):
            return []
        hints = {place: hit.part for place, hit in self._proposed.items()}
        about = hints, self._usual, self._context.query.view.outline
        request = FitRequest(
            self._stored, self.poses, *about, images=len(images), only=rows_of(images.values())
        )
        return standardised((yield Ask("verify_geometry", self._corpus, request)), self._usual, self._spread)

    def model(self) -> Model:
        return Model(poses.state_of(self.poses, self._feature))

    def _votes(self, store: Snapshot, plan: Plan) -> Ask:
        encode, outline = store.vocabulary(self._feature).encode, self._context.query.view.outline
        sought = [pose.descriptors[pose.sought(outline)] for pose in self.poses]
        words = [encode(self.comparable(store, descriptors), choices=2) for descriptors in sought]
        request = VotesRequest(self._feature, words, images=_proposed_images(plan))
        return Ask("look_up_words", self._corpus.among([store]), request)


class PatchFitCue(FitCue):
    shortlist_factor = 2.5

    def __init__(self, context: Context, seen: Description, taught: list[Pose] | None = None) -> None:
        assert seen.backbone.fit_scale
        super().__init__(context, seen.name, seen.embeddings, *seen.backbone.fit_scale)
        self.column = seen.column("fit" if taught is None else "like_best_fit")
        self._seen, self._taught = seen, taught

    @property
    def poses(self) -> list[Pose]:
        return self._seen.poses if self._taught is None else self._taught

    def taught(self, examples: Sequence[Example], lookalikes: Sequence[Example]) -> Steps[Sequence[Cue]]:
        """The mean of the matches' patches, laid over the view, is a pose in the collection's own medium."""
        seen, view = self._seen, self._context.query.view
        mean = mean_of((yield from seen.sampled({each.place: each.transform for each in examples})), examples)
        pose = poses.of_patches(quantise(mean), seen.detector.vector, onto_box(view.frame.box))
        return [PatchFitCue(self._context, seen, poses.within_box(view, [pose]))]

    def comparable(self, store: Snapshot, descriptors: np.ndarray) -> np.ndarray:
        return unit(store.deep(self._feature).whiten(descriptors).astype(np.float32))


class KeypointCue(FitCue):
    """Scores the root of the number of inliers that chance does not explain."""

    column = Column(KEYPOINTS, "keypoints")
    shortlist_factor = 0.5

    def __init__(self, context: Context) -> None:
        super().__init__(context, KEYPOINTS, None, usual=0, spread=0.2)
        self._detected: list[tuple[Future, np.ndarray]] = []
        if not context.query.trained:
            view = context.query.view
            draw = partial(render, view.picture.image.convert("L"), view.picture.true_size, view.frame.box)
            for image, back in starmap(
                draw, KEYPOINT_POSES[:1] if context.plan.is_coarse else KEYPOINT_POSES
            ):
                self._detected.append((context.client.submit(keypoints.detect, image, pure=False), back))

    @cached_property
    def poses(self) -> list[Pose]:
        """All renderings' keypoints form one pose, whose points count in hundredths of the box's side."""
        query = self._context.query
        if query.trained:
            return poses.restored(query.trained[0], KEYPOINTS)
        detected, self._detected = self._context.client.gather(self._detected), []
        x, y, width, height = query.view.frame.box
        step = math.sqrt(width * height) / 100
        places = [project(back, found) for (found, _), back in detected]
        descriptors = np.concatenate([found for (_, found), _ in detected])
        back = np.array([[step, 0, x], [0, step, y], [0, 0, 1]])
        return poses.within_box(
            query.view, [Pose(descriptors, (np.concatenate(places) - (x, y)) / step, back, np.zeros(0))]
        )

    def comparable(self, store: Snapshot, descriptors: np.ndarray) -> np.ndarray:
        return keypoints.rooted(descriptors)


def _proposed_images(plan: Plan) -> int:
    """As many as are listed, and a third of those that are ranked at least."""
    return min(max(plan.top, plan.depth // 3), MOST_PROPOSED_IMAGES)
