"""A query as one network sees it, which that backbone's cues share."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial

import numpy as np
from distributed import Client, Future
from PIL import Image, ImageOps

from veduta import backbones
from veduta.boxes import Box
from veduta.kernels.deep.detector import Detector, Style, parts
from veduta.kernels.deep.patches import centres, fit_grid
from veduta.kernels.geometry.poses import (
    TILTED_POSES,
    TURNED_POSES,
    WIDE_PATCHES,
    onto_box,
    project,
    render,
    widened,
)
from veduta.pipeline.search import poses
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
from veduta.tasks.search.geometry_scan import Pose
from veduta.tasks.search.hits import Stored, rows_of

QUERY_PATCHES = 256
SMALL_PATCHES = 121
"""Of its negative, and of the matches that expansion learns from."""


class Description:
    """The network starts on the query at once, and works while the grid features train.

    To verify geometry, it also sees the query turned, tilted and in its surroundings. In a coarse pass it
    sees the query once.
    """

    def __init__(
        self, client: Client, corpus: Corpus, network: Network, query: SteeredQuery, plan: Plan
    ) -> None:
        self.client, self.corpus, self.network, self.query = client, corpus, network, query
        self.name, self.backbone = network.feature, backbones.find(network.feature)
        self.background, self.calibration = corpus.deep(self.name), corpus.calibration(self.name)
        self.embeddings = corpus.embeddings(self.name)
        self._styles, self._posed = list[list[Future]](), list[tuple[Future, np.ndarray]]()
        self._samples: dict[Place, np.ndarray] = {}
        self.describe = partial(client.submit, describe_query, network, pure=False)
        if query.trained:
            return
        for view in (query.view, *query.examples):
            self._styles.append([self.describe(*style) for style in self._renderings(view, plan)])
        picture = query.view.picture
        for box, linear, patches in self._further_poses(plan):
            image, back = render(picture.image, picture.true_size, box, linear, patches * 14**2)
            described = self.describe(image, patches, priority=-1)  # it fills the gaps in the training
            self._posed.append((described, back @ np.diag([*image.size, 1])))

    def _renderings(self, view: View, plan: Plan) -> list[tuple[Image.Image, int]]:
        """A view as it is, and as a grey negative, which keeps shapes and drops tones. Each has its patches.

        A sketch is shaded instead.
        """
        plain = view.crop(), QUERY_PATCHES
        if plan.is_coarse:
            return [plain]
        if self.query.sketch and view is self.query.view:
            return [plain, (view.shaded().crop(), QUERY_PATCHES)]
        return [plain, (ImageOps.invert(plain[0].convert("L")), SMALL_PATCHES)]

    def _further_poses(self, plan: Plan) -> list[tuple[Sequence[float], np.ndarray, int]]:
        """Each is a box, a linear map and a number of patches. The last shows the surroundings too."""
        view, verifies = self.query.view, plan.geometry != "none" and self.query.pictured
        if not (verifies and self.backbone.fit_scale) or view.angle or plan.is_coarse:
            return []
        is_known_upright = view.mirrored and not plan.mirror  # from the coarse pass that chose it
        close = TILTED_POSES if is_known_upright else TURNED_POSES + TILTED_POSES
        box = view.frame.box
        wide = box if view.mask else widened(box, view.picture.true_size)
        patches = min(round(WIDE_PATCHES * wide[2] * wide[3] / (box[2] * box[3])), QUERY_PATCHES)
        return [*((box, *pose) for pose in close), (wide, np.eye(2), patches)]

    def column(self, role: str) -> Column:
        return Column(f"{self.name}_{role}", role)

    @cached_property
    def styles(self) -> list[list[Style]]:
        """The renderings of the query and of each example, as the network sees them."""
        styles, self._styles = self.client.gather(self._styles), []
        return styles

    @cached_property
    def detector(self) -> Detector:
        query, background = self.query, self.background
        if query.trained:
            saved = Detector(**query.trained[0].state[self.name])
            return replace(saved, mean=background.mean, centre=background.centre)
        right = [self.stored(mark) for mark in query.marks if mark.view and mark.right]
        wrong = [self.stored(mark) for mark in query.marks if mark.view and not mark.right]
        return background.detector(self.styles, query.view.aspect, right, wrong, query.view.kept)

    @cached_property
    def poses(self) -> list[Pose]:
        """The patches of the query as it is, and then in each further pose.

        The wide one has the plain one's vector, so that the surroundings alone are no evidence.
        """
        if self.query.trained:
            return poses.restored(self.query.trained[0], self.name)
        view, posed, self._posed = self.query.view, self.client.gather(self._posed), []
        plain = self.styles[0][0], onto_box(view.frame.box)
        found = [poses.of_patches(patches, vector, back) for (vector, patches), back in (plain, *posed)]
        if view.mask or not posed:
            return poses.within_box(view, found)
        return [*poses.within_box(view, found[:-1]), found[-1]._replace(vector=found[0].vector)]

    def nearest(self, vectors: np.ndarray, images: int) -> VectorRequest:
        """Asks for the images that have a tile near one of some vectors."""
        return VectorRequest(self.embeddings, np.atleast_2d(vectors), images=images)

    def directions(self, images: Sequence[Stored], vector: np.ndarray) -> Steps[np.ndarray]:
        """Return the direction of each image's tile that lies nearest to a vector."""
        request = replace(self.nearest(vector, len(images)), only=rows_of(images))
        hits = yield Ask("score_vectors", self.corpus, request)
        found = {(hit.shard, hit.row): hit.direction for hit in hits}
        return np.reshape([found[image.shard, image.row] for image in images], (-1, len(vector)))

    def sampled(self, transforms: Mapping[Place, np.ndarray]) -> Steps[np.ndarray]:
        """Return (images, rows, columns, channels): the patches that a grid over the view's box lands on."""
        box, shape = self.query.view.frame.box, fit_grid((self.query.view.aspect, 1), SMALL_PATCHES)
        grid = centres(shape) / shape[::-1] * box[2:] + box[:2]
        if points := {p: project(onto, grid) for p, onto in transforms.items() if p not in self._samples}:
            rows: dict[str, list[int]] = {}
            for shard, row in points:
                rows.setdefault(shard, []).append(row)
            request = SampleRequest(self.embeddings, points, images=len(points), only=rows)
            hits = yield Ask("sample_patches", self.corpus, request)
            self._samples |= {(hit.shard, hit.row): hit.patches.reshape(*shape, -1) for hit in hits}
        return np.array([self._samples[place] for place in transforms])

    def stored(self, match: Mark) -> Style:
        """The mean vector of the row that shows a box most finely, and the patches in that box."""
        shard = self.corpus.shard(match.shard)
        row = shard.finest_row(match.row, Box(*match.box))
        embedding, region = shard.embedding(self.name, row), shard.boxes[row]
        scale = np.divide(embedding.patches.shape[1::-1], region[2:])
        corner = np.subtract(match.box[:2], region[:2])
        left, top = (scale * corner).astype(int).clip(0)
        right, bottom = np.ceil((corner + match.box[2:]) * scale).astype(int)
        return parts(embedding.vectors).mean(0) / 2, embedding.patches[top:bottom, left:right]
