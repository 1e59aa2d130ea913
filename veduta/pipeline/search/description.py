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
from veduta.kernels.geometry.poses import TURNED_POSES, UPRIGHT_POSES, onto_box, project
from veduta.pipeline.search import poses
from veduta.pipeline.search.candidates import Column
from veduta.pipeline.search.passes import Ask, Steps
from veduta.pipeline.search.plan import Plan
from veduta.pipeline.search.steering import Mark, SteeredQuery
from veduta.pipeline.search.views import View
from veduta.pipeline.snapshot.corpus import Corpus
from veduta.storage.manifest import Network
from veduta.storage.shards import Place
from veduta.tasks.search.backbone_scan import SampleRequest
from veduta.tasks.search.describing import describe_query
from veduta.tasks.search.geometry_scan import Pose

QUERY_PATCHES = 256
SMALL_PATCHES = 121
"""Of its negative, and of the matches that expansion learns from."""


class Description:
    """The network starts on the query at once, and works while the grid features train.

    To verify geometry, it also sees the query turned and tilted. In a coarse pass it sees the query once.
    """

    def __init__(
        self, client: Client, corpus: Corpus, network: Network, query: SteeredQuery, plan: Plan
    ) -> None:
        self.client, self.corpus, self.network, self.query = client, corpus, network, query
        self.name, self.backbone = network.feature, backbones.find(network.feature)
        self.background, self.calibration = corpus.deep(self.name), corpus.calibration(self.name)
        self.embeddings = corpus.embeddings(self.name)
        self._styles, self._posed, self._ways_back = list[list[Future]](), list[Future](), list[np.ndarray]()
        self._samples: dict[Place, np.ndarray] = {}
        if query.trained:
            return
        describe = partial(client.submit, describe_query, network, pure=False)
        for view in (query.view, *query.examples):
            self._styles.append([describe(*style) for style in self._renderings(view, plan)])
        for linear, patches in self._further_poses(plan):
            image, back = poses.rendered(query.view, query.view.picture.image, linear, patches * 14**2)
            self._posed.append(describe(image, patches))
            self._ways_back.append(back @ np.diag([*image.size, 1]))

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

    def _further_poses(self, plan: Plan) -> Sequence[tuple[np.ndarray, int]]:
        view, verifies = self.query.view, plan.geometry != "none" and self.query.pictured
        if not (verifies and self.backbone.fit_scale) or view.angle or plan.is_coarse:
            return ()
        is_known_upright = view.mirrored and not plan.mirror  # from the coarse pass that chose it
        return UPRIGHT_POSES if is_known_upright else TURNED_POSES + UPRIGHT_POSES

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
        """The patches of the query as it is, and then in each further pose."""
        if self.query.trained:
            return poses.restored(self.query.trained[0], self.name)
        posed, self._posed = self.client.gather(self._posed), []
        styles = [self.styles[0][0], *posed]
        ways_back = [onto_box(self.query.view.frame.box), *self._ways_back]
        found = [
            poses.of_patches(p, vector, back) for (vector, p), back in zip(styles, ways_back, strict=True)
        ]
        return poses.within_box(self.query.view, found)

    def sampled(self, transforms: Mapping[Place, np.ndarray]) -> Steps[np.ndarray]:
        """Return (images, rows, columns, channels): the patches that a grid over the view's box lands on."""
        box, shape = self.query.view.frame.box, fit_grid((self.query.view.aspect, 1), SMALL_PATCHES)
        grid = centres(shape) / shape[::-1] * box[2:] + box[:2]
        if points := {p: project(onto, grid) for p, onto in transforms.items() if p not in self._samples}:
            rows: dict[str, list[int]] = {}
            for shard, row in points:
                rows.setdefault(shard, []).append(row)
            request = SampleRequest(self.embeddings, points, images=len(points), only=rows)
            spots = yield Ask("sample_patches", self.corpus, request)
            self._samples |= {(spot.shard, spot.row): spot.patches.reshape(*shape, -1) for spot in spots}
        return np.array([self._samples[place] for place in transforms])

    def stored(self, match: Mark) -> Style:
        """The mean vector of the row that shows a box most finely, and the patches in that box."""
        shard = self.corpus.shard(match.shard)
        row = shard.finest_row(match.row, Box(*match.box))
        embedding, region = shard.embedding(self.name, row), shard.boxes[row]
        scale, corner = (
            np.divide(embedding.patches.shape[1::-1], region[2:]),
            np.subtract(match.box[:2], region[:2]),
        )
        left, top = (scale * corner).astype(int).clip(0)
        right, bottom = np.ceil((corner + match.box[2:]) * scale).astype(int)
        return parts(embedding.vectors).mean(0) / 2, embedding.patches[top:bottom, left:right]
