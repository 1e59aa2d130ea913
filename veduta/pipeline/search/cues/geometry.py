"""The cues that verify geometry: a backbone's patches, and keypoints. Neither assumes the query's pose."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from distributed import Client, Future
from PIL import Image

from veduta.kernels.deep.patches import centres, unit
from veduta.kernels.geometry import keypoints
from veduta.kernels.geometry.poses import project, render, tilted, turned
from veduta.kernels.learn.fusion import Scale
from veduta.pipeline.search.cues import Cue, Evidence
from veduta.pipeline.search.cues.description import Description
from veduta.pipeline.search.passes import Ask, Steps
from veduta.pipeline.search.plan import Plan
from veduta.pipeline.search.steering import SteeredQuery
from veduta.pipeline.snapshot.corpus import Corpus
from veduta.pipeline.snapshot.snapshot import Snapshot
from veduta.storage.postings import KEYPOINTS
from veduta.storage.shards import Place
from veduta.tasks.search.backbone_scan import Embeddings
from veduta.tasks.search.describing import describe_query
from veduta.tasks.search.geometry_scan import FEWEST_POINTS, FitRequest, Pose, VotesRequest
from veduta.tasks.search.hits import Spot, Stored, rows_of

TILT = 2.5
PATCH_POSES = (
    *((turned(degrees), 121) for degrees in range(45, 360, 45)),
    *((tilted(degrees, TILT), 100) for degrees in (0, 90)),
    (turned(0), 49),
)
"""Each pose besides the upright one, with its number of patches. The last three are the `VARIANTS`."""
KEYPOINT_POSES = ((turned(0), 300**2), *((tilted(d, TILT), 300**2 / TILT) for d in range(0, 180, 45)))
"""Each with its number of pixels. SIFT itself is blind to turns."""

CHOICES = 2
"""Words under which each of the query's descriptors is looked up."""
MOST_VERIFIED = 200


class GeometryCue(Cue):
    """Scores only the best few of the other cues' candidates, and those that it proposed itself."""

    scale: Scale
    _stored: Embeddings | None = None

    def __init__(self, client: Client, feature: str, query: SteeredQuery, corpus: Corpus) -> None:
        self._client, self._feature, self._query, self._corpus = client, feature, query, corpus
        self._proposed = dict[Place, Spot]()
        self._started: list[tuple[Future, np.ndarray]] = []

    @abstractmethod
    def _describe(self) -> list[Pose]:
        """A view that is turned needs no further poses, since those of the plain view cover them."""

    @abstractmethod
    def _comparable(self, store: Snapshot, descriptors: np.ndarray) -> np.ndarray: ...

    @cached_property
    def _poses(self) -> list[Pose]:
        if not self._query.trained:
            poses, back = list(map(self._counted, self._describe())), self._query.view.back
            poses = [pose._replace(back=back @ pose.back) for pose in poses]
            return poses if any(len(pose.points) >= FEWEST_POINTS for pose in poses) else []
        state = self._query.trained[0].state.get(f"{self._feature}_poses", {})
        return [
            Pose(*(state[f"{name}_{n}"] for name in Pose._fields))
            for n in range(len(state) // len(Pose._fields))
        ]

    def propose(self, plan: Plan) -> Steps[Sequence[Stored]]:
        """Each store proposes its own best, since votes under different vocabularies do not compare."""
        stores = self._corpus.inverted(self._feature).scanned if self._poses else ()
        found = (yield [self._votes(store, plan) for store in stores]) if stores else []
        self._proposed = {(spot.shard, spot.row): spot for spots in found for spot in spots}
        return list(self._proposed.values())

    def score(self, candidates: Sequence[Stored], plan: Plan) -> Steps[Evidence]:
        images = {(own.shard, own.row): own for own in candidates[: self._shortlist(plan)]} | self._proposed
        hints, spots = {place: spot.part for place, spot in self._proposed.items()}, []
        if self._poses and images:
            rows, about = rows_of(images.values()), (hints, self.scale.usual, self._query.view.outline)
            request = FitRequest(self._stored, self._poses, *about, images=len(images), only=rows)
            spots = yield Ask("verify_geometry", self._corpus, request)
        state = {
            f"{name}_{n}": values
            for n, pose in enumerate(self._poses)
            for name, values in pose._asdict().items()
        }
        return Evidence(self.scale, spots, plan.method, {}, state={f"{self._feature}_poses": state})

    def _votes(self, store: Snapshot, plan: Plan) -> Ask:
        encode = store.vocabulary(self._feature).encode
        words = [encode(self._comparable(store, pose.descriptors), CHOICES) for pose in self._poses]
        request = VotesRequest(self._feature, store.model, words, images=_count(plan))
        return Ask("look_up_words", self._corpus.among([store]), request)

    def _finished(self) -> list[tuple[Any, np.ndarray]]:
        """What the workers have made of each pose meanwhile, with its way back."""
        started, self._started = self._started, []
        made = self._client.gather([future for future, _ in started])
        return [(own, back) for own, (_, back) in zip(made, started, strict=True)]

    def _shortlist(self, plan: Plan) -> int:
        return 5 * _count(plan) // 2

    def _render(self, image: Image.Image, linear: np.ndarray, area: float) -> tuple[Image.Image, np.ndarray]:
        return render(image, self._query.view.picture.true_size, self._query.view.frame.box, linear, area)

    def _counted(self, pose: Pose) -> Pose:
        """Drop the descriptors that lie outside the query's box, or where its mask is dark."""
        box, kept = self._query.view.frame.box, self._query.view.kept((32, 32))
        x, y = np.floor((project(pose.back, pose.points) - box[:2]) / box[2:] * 32).clip(-1, 32).astype(int).T
        counted = np.pad(kept, 1)[y + 1, x + 1]
        return pose._replace(descriptors=pose.descriptors[counted], points=pose.points[counted])


class PatchGeometryCue(GeometryCue):
    def __init__(self, upright: Description, scale: Scale) -> None:
        super().__init__(upright.client, upright.name, query := upright.query, upright.corpus)
        self.scale, self._upright, self._stored = scale, upright, upright.embeddings
        for linear, patches in () if query.trained or query.view.angle else PATCH_POSES:
            image, back = self._render(query.view.picture.image, linear, patches * 14**2)
            described = upright.client.submit(describe_query, upright.network, [image], patches, pure=False)
            self._started.append((described, back @ np.diag([*image.size, 1])))

    def _describe(self) -> list[Pose]:
        (x, y, width, height), posed = self._query.view.frame.box, self._finished()
        described = self._upright.styles[0][0], *(style for (style,), _ in posed)
        backs = np.array([[width, 0, x], [0, height, y], [0, 0, 1]]), *(back for _, back in posed)
        return [
            Pose(patches.reshape(-1, len(vector)), centres(shape), back / [*shape[::-1], 1], vector)
            for (vector, patches), back in zip(described, backs, strict=True)
            for shape in [patches.shape[:2]]
        ]

    def _comparable(self, store: Snapshot, descriptors: np.ndarray) -> np.ndarray:
        return unit(store.deep(self._feature).whiten(descriptors).astype(np.float32))

    def vectors(self) -> list[np.ndarray]:
        """Of each pose but the upright one."""
        return [pose.vector for pose in self._poses[1:]]


class KeypointCue(GeometryCue):
    """The keypoints of all renderings form one pose, whose points count in hundredths of the box's side."""

    scale = Scale(0, 0.2, prior=0, trusted=7)

    def __init__(self, client: Client, query: SteeredQuery, corpus: Corpus) -> None:
        super().__init__(client, KEYPOINTS, query, corpus)
        if query.trained or query.view.angle:
            return
        grey = query.view.picture.image.convert("L")
        for linear, area in KEYPOINT_POSES:
            image, back = self._render(grey, linear, area)
            self._started.append((client.submit(keypoints.detect, image, pure=False), back))

    def _describe(self) -> list[Pose]:
        if not (found := self._finished()):
            return []
        x, y, width, height = self._query.view.frame.box
        step, descriptors = math.sqrt(width * height) / 100, [values for (_, values), _ in found]
        points = [(project(back, places) - (x, y)) / step for (places, _), back in found]
        back = np.array([[step, 0, x], [0, step, y], [0, 0, 1]])
        return [Pose(np.concatenate(descriptors), np.concatenate(points), back, np.zeros(0))]

    def _comparable(self, store: Snapshot, descriptors: np.ndarray) -> np.ndarray:
        return keypoints.rooted(descriptors)

    def _shortlist(self, plan: Plan) -> int:
        return _count(plan) // 2


def _count(plan: Plan) -> int:
    """Images that a look-up proposes."""
    return min(max(plan.top, 20), MOST_VERIFIED)
