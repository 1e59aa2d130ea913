"""A query as one network sees it, which that backbone's cues share."""

import math
from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import Self

import numpy as np
from distributed import Client, Future
from PIL import Image, ImageOps

from veduta import backbones
from veduta.boxes import Box
from veduta.cluster.workers import worker_threads
from veduta.kernels.deep.detector import Detector, Style
from veduta.kernels.deep.patches import centres, fit_grid
from veduta.kernels.geometry.matching import Pose
from veduta.kernels.geometry.poses import (
    TILTED_POSES,
    TURNED_POSES,
    WIDE_PATCHES,
    onto_box,
    project,
    render_patches,
    widened,
)
from veduta.pipeline.search.candidates import Column
from veduta.pipeline.search.passes import Ask, Steps
from veduta.pipeline.search.plan import Plan
from veduta.pipeline.search.steering import Mark, SteeredQuery
from veduta.pipeline.search.views import View
from veduta.pipeline.snapshot.corpus import Corpus
from veduta.storage.manifest import Network
from veduta.storage.shards import Place
from veduta.tasks.search.backbone_scan import SampleRequest, VectorRequest
from veduta.tasks.search.describing import describe_query

QUERY_PATCHES = 256
SMALL_PATCHES = 121
"""Of its negative, and of the matches that expansion learns from."""


class Description:
    """The network starts on the query at once. It sees the further poses while the grid features train."""

    def __init__(
        self, client: Client, corpus: Corpus, network: Network, query: SteeredQuery, plan: Plan
    ) -> None:
        self._client, self.corpus, self.network, self.query = client, corpus, network, query
        self.name, self.backbone = network.feature, backbones.find(network.feature)
        self.background, self.calibration = corpus.deep(self.name), corpus.calibration(self.name)
        self.embeddings, self._samples = corpus.embeddings(self.name), dict[Place, Style]()
        views = () if query.trained else (query.view, *query.examples)
        self._styles = [self.describe(self._renderings(view, plan)) for view in views]
        self._unseen, self._posed = self._further_poses(plan), list[Future]()
        self._backs = [onto_box(query.view.frame.box)]

    def flipped(self, query: SteeredQuery) -> Self:
        """A rough description of the query's mirror image, upright and with its surroundings."""
        other, width = copy(self), query.view.picture.true_size[0]
        other.query, other._samples = query, {}
        other.styles = [[(vector, patches[:, ::-1]) for vector, patches in self.styles[0]]]
        other.detector = replace(self.detector, weights=self.detector.weights[:, ::-1].copy())
        other.poses = [pose.flipped(width) for pose in self.poses[:1] + self.poses[1:][-1:]]
        return other

    def describe(self, pictures: Sequence[tuple[Image.Image, int]], priority: int = 0) -> Future:
        return self._client.submit(describe_query, self.network, pictures, pure=False, priority=priority)

    def start_poses(self) -> None:
        """They take all of the workers' threads but one, which is left for the scans."""
        if not self._unseen:
            return
        picture, pictures = self.query.view.picture, []
        for box, linear, patches in self._unseen:
            image, back = render_patches(picture.image, picture.true_size, box, linear, patches)
            pictures.append((image, patches))
            self._backs.append(back)
        self._unseen = []
        share = math.ceil(len(pictures) / max(len(worker_threads(self._client)) - 1, 1))
        for first in range(0, len(pictures), share):
            self._posed.append(self.describe(pictures[first : first + share], priority=-1))

    def _renderings(self, view: View, plan: Plan) -> list[tuple[Image.Image, int]]:
        """A view as it is, and as a grey negative, which keeps shapes and drops tones. A sketch is shaded."""
        plain = view.crop, QUERY_PATCHES
        if plan.is_coarse:
            return [plain]
        if self.query.sketch and view is self.query.view:
            return [plain, (view.shaded().crop, QUERY_PATCHES)]
        return [plain, (ImageOps.invert(plain[0].convert("L")), SMALL_PATCHES)]

    def _further_poses(self, plan: Plan) -> list[tuple[Sequence[float], np.ndarray, int]]:
        """Each is a box, a linear map and a number of patches. The last shows the surroundings too."""
        query, view, box = self.query, self.query.view, self.query.view.frame.box
        if query.trained or view.angle or not (plan.verifies and query.pictured and self.backbone.fit_scale):
            return []
        is_known_upright = view.mirrored and not plan.mirror  # from the coarse pass that chose it
        close = TILTED_POSES if is_known_upright else TURNED_POSES + TILTED_POSES
        wide = box if view.mask else widened(box, view.picture.true_size)
        patches = min(round(WIDE_PATCHES * math.prod(wide[2:]) / math.prod(box[2:])), QUERY_PATCHES)
        return [*((box, *pose) for pose in close), (wide, np.eye(2), patches)]

    def column(self, role: str) -> Column:
        return Column(f"{self.name}_{role}", role, of_family=role.startswith("like_best"))

    @cached_property
    def styles(self) -> list[list[Style]]:
        """The renderings of the query and of each example, as the network sees them."""
        styles, self._styles = self._client.gather(self._styles), []
        return styles

    @cached_property
    def detector(self) -> Detector:
        query, background = self.query, self.background
        if query.trained:
            saved = Detector(**query.trained[0].state[self.name])
            return replace(saved, mean=background.mean, centre=background.centre)
        right, wrong = (list(map(self._stored, query.marked(right))) for right in (True, False))
        return background.detector(self.styles, query.view.aspect, right, wrong, query.view.kept)

    @cached_property
    def poses(self) -> list[Pose]:
        """The patches in each pose. The wide one has the plain vector, as surroundings are no evidence."""
        if self.query.trained:
            return self.query.trained[0].poses(self.name)
        self.start_poses()
        view, posed, self._posed = self.query.view, self._client.gather(self._posed), []
        styles = self.styles[0][0], *(style for some in posed for style in some)
        found = [Pose.of(style, back) for style, back in zip(styles, self._backs, strict=True)]
        if view.mask or not posed:
            return view.within_box(found)
        return [*view.within_box(found[:-1]), found[-1]._replace(vector=found[0].vector)]

    def nearest(self, vectors: np.ndarray, images: int = 0) -> VectorRequest:
        """Asks for the images that have a tile near one of some vectors."""
        return VectorRequest(self.embeddings, np.atleast_2d(vectors), images=images)

    def directions(self, images: Sequence[Place], vector: np.ndarray) -> Steps[np.ndarray]:
        """Return the direction of each image's tile that lies nearest to a vector."""
        hits = yield Ask("score_vectors", self.corpus, self.nearest(vector).among(images))
        found = {hit.place: hit.direction for hit in hits}
        return np.reshape([found[image] for image in images], (-1, len(vector)))

    def sampled(self, transforms: Mapping[Place, np.ndarray]) -> Steps[Mapping[Place, Style]]:
        """Return the whitened direction of the patches that a grid over the box lands on, and those."""
        box, shape = self.query.view.frame.box, fit_grid((self.query.view.aspect, 1), SMALL_PATCHES)
        grid = centres(shape) / shape[::-1] * box[2:] + box[:2]
        points = {place: project(transforms[place], grid) for place in transforms.keys() - self._samples}
        request = SampleRequest(self.embeddings, points).among(points)
        for hit in (yield Ask("sample_patches", self.corpus, request)) if points else ():
            self._samples[hit.place] = hit.direction, hit.patches.reshape(*shape, -1)
        return self._samples

    def _stored(self, mark: Mark) -> Style:
        shard = self.corpus.shard(mark.shard)
        row = shard.finest_row(mark.row, Box(*mark.box))
        return shard.embedding(self.name, row).within(mark.box, shard.boxes[row])
