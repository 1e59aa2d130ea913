"""The cues that verify geometry: a backbone's patches, and keypoints. Neither assumes the query's pose."""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from veduta.kernels.deep.patches import quantise, unit
from veduta.kernels.geometry import keypoints
from veduta.kernels.geometry.inverted_file import Ballot
from veduta.kernels.geometry.matching import KEYPOINTS_BY_CHANCE, Pose
from veduta.kernels.geometry.poses import KEYPOINT_POSES, onto_box, render
from veduta.pipeline.search.candidates import Column
from veduta.pipeline.search.cues import Context, Cue, Draft, Lesson, Model
from veduta.pipeline.search.description import Description
from veduta.pipeline.search.passes import Ask, Steps
from veduta.pipeline.search.plan import Plan
from veduta.pipeline.snapshot.snapshot import Snapshot
from veduta.results.trained import state_of
from veduta.storage.postings import KEYPOINTS
from veduta.storage.shards import Place
from veduta.tasks.search.describing import detect_keypoints
from veduta.tasks.search.geometry_scan import FitRequest, VotesRequest
from veduta.tasks.search.hits import Hit


def choose(context: Context) -> list[Cue]:
    if not context.verifies:
        return []
    cues: list[Cue] = [PatchFitCue(context, seen) for seen in context.descriptions if seen.backbone.fit_scale]
    if context.corpus.inverted(KEYPOINTS).stores and not context.view.angle:  # SIFT is blind to turns
        cues.append(KeypointCue(context))
    return cues


class FitCue(Cue):
    """Fits one map from the query's descriptors to an image's, in its proposals and the best candidates."""

    verifies = True
    shortlist_factor: float
    """The best candidates that are verified, for each image that is proposed."""

    def __init__(self, context: Context, seen: Description | None, by_chance: tuple[float, float]) -> None:
        self._context, self._seen, self._by_chance = context, seen, by_chance
        self._feature = seen.name if seen else KEYPOINTS
        self._corpus = context.corpus if seen else context.corpus.inverted(KEYPOINTS)
        self._hints, self._tried = dict[Place, int](), set[Place]()
        self._most_voted = list[list[Hit]]()

    @property
    def poses(self) -> list[Pose]:
        raise NotImplementedError

    def propose(self, plan: Plan) -> Steps[list[Hit]]:
        """Each store proposes its own best, since votes under different vocabularies do not compare."""
        stores = self._corpus.inverted(self._feature).scanned if self.poses else ()
        if stores and not self._most_voted:
            self._most_voted = yield [self._votes(store, plan) for store in stores]
        proposed = [hit for hits in self._most_voted for hit in hits[: self._proposed_images(plan)]]
        self._hints = {hit.place: hit.part for hit in proposed}
        return proposed

    def score(self, candidates: Sequence[Place], plan: Plan) -> Steps[list[Hit]]:
        shortlist = round(self.shortlist_factor * plan.voted_images)
        images = [place for n, place in enumerate(candidates) if n < shortlist or place in self._hints]
        if not (images := [place for place in images if place not in self._tried]):
            return []
        self._tried.update(images)
        stored = self._seen.embeddings if self._seen else None
        request = FitRequest(stored, self.poses, self._hints, self._by_chance, self._context.view.outline)
        return (yield Ask("verify_geometry", self._corpus, request.among(images))) if self.poses else []

    def model(self) -> Model:
        return Model(state_of(self.poses, self._feature))

    def _votes(self, store: Snapshot, plan: Plan) -> Ask:
        words = []
        for pose in self.poses:
            sought = pose.descriptors[pose.sought(self._context.view.outline)]
            if self._seen:
                comparable = unit(store.deep(self._feature).whiten(sought).astype(np.float32))
            else:
                comparable = keypoints.rooted(sought)
            words.append(store.vocabulary(self._feature).encode(comparable, choices=2))
        request = VotesRequest(self._feature, Ballot.of(words, by_word=True), images=plan.voted_images)
        return Ask("look_up_words", self._corpus.among([store]), request)

    def _proposed_images(self, plan: Plan) -> int:
        return plan.voted_images


class PatchFitCue(FitCue):
    shortlist_factor = 1.6
    _seen: Description

    def __init__(self, context: Context, seen: Description, taught: list[Pose] | None = None) -> None:
        assert seen.backbone.fit_scale
        super().__init__(context, seen, seen.backbone.fit_scale)
        self.column, self._taught = seen.column("fit" if taught is None else "like_best_fit"), taught

    @property
    def poses(self) -> list[Pose]:
        return self._seen.poses if self._taught is None else self._taught

    def train(self, draft: Draft) -> Steps[None]:
        """The network sees the poses while the other cues train."""
        self._seen.start_poses()
        yield from ()

    def taught(self, lesson: Lesson) -> Steps[Sequence[Cue]]:
        """The mean of the matches' patches, laid over the view, is a pose in the collection's own medium."""
        samples, view = (yield from self._seen.sampled(lesson.examples)), self._context.view
        mean = quantise(lesson.mean([samples[place][1] for place in lesson.weights]))
        pose = Pose.of((self._seen.detector.vector, mean), onto_box(view.frame.box))
        return [PatchFitCue(self._context, self._seen, view.within_box([pose]))]


class KeypointCue(FitCue):
    """Scores the root of the number of inliers that chance does not explain."""

    column = Column(KEYPOINTS, "keypoints", exact=True)
    shortlist_factor = 0.5

    def __init__(self, context: Context) -> None:
        super().__init__(context, None, KEYPOINTS_BY_CHANCE)
        if not (context.query.trained or context.mirror_of):
            picture, box = context.view.picture, context.view.frame.box
            grey = picture.image.convert("L")
            drawn = [render(grey, picture.true_size, box, *pose) for pose in KEYPOINT_POSES]
            self._detected = context.client.submit(detect_keypoints, drawn, pure=False)

    def _proposed_images(self, plan: Plan) -> int:
        return math.ceil(plan.voted_images / 2) if plan.is_frugal else plan.voted_images

    def taught(self, lesson: Lesson) -> Steps[Sequence[Cue]]:
        """Keypoints learn nothing, but now look as far as they would have without a network."""
        yield from ()
        return [self] if self._context.plan.networks else []

    @cached_property
    def poses(self) -> list[Pose]:
        """All renderings' keypoints form one pose, whose points count in hundredths of the box's side."""
        if trained := self._context.query.trained:
            return trained[0].poses(KEYPOINTS)
        if original := self._context.mirror_of:
            (cue,) = (cue for cue in original.cues if isinstance(cue, KeypointCue))
            flipped = (pose.flipped(original.view.picture.true_size[0]) for pose in cue.poses)
            return [pose._replace(descriptors=keypoints.mirrored(pose.descriptors)) for pose in flipped]
        (places, descriptors), (x, y, width, height) = self._detected.result(), self._context.view.frame.box
        self._detected.release()
        step = math.sqrt(width * height) / 100
        pose = Pose(descriptors, (places - (x, y)) / step, onto_box((x, y, step, step)), np.zeros(0))
        return self._context.view.within_box([pose])
