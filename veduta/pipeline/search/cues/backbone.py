"""A backbone's two cues: its patches, which place a box, and its image vector."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from distributed import Client

from veduta import backbones
from veduta.kernels.deep.detector import Detector, Style, parts
from veduta.pipeline.search.cues import Cue, Evidence
from veduta.pipeline.search.cues.expansion import IMAGES_A_MATCH, rescored
from veduta.pipeline.search.passes import Ask, Steps
from veduta.pipeline.search.plan import Plan
from veduta.pipeline.search.steering import Mark, SteeredQuery
from veduta.pipeline.snapshot.snapshot import Snapshot
from veduta.storage.manifest import Network
from veduta.tasks.search.backbone_scan import BackboneRequest, describe_query
from veduta.tasks.search.hits import Spot, Stored, rows_of

PROPOSED = 150
"""Candidates that the image vectors name at least."""

BLENDED, BLENDED_FROM, RESCORED = 8, 12, 60
"""Expansion blends in this many matches above this score, and then looks again at this many images."""


class Description:
    """A query as a network sees it. That runs on the workers, so the driver needs no PyTorch."""

    def __init__(self, client: Client, snapshot: Snapshot, network: Network, query: SteeredQuery) -> None:
        self.name, self.backbone = network.feature, backbones.find(network.feature)
        self._client, self.snapshot, self._query = client, snapshot, query
        views = () if query.trained else (query.view, *query.examples)
        self._styles = [client.submit(describe_query, network, view.crop(), pure=False) for view in views]

    @cached_property
    def styles(self) -> list[list[Style]]:
        """Each rendering of the query and of each example, the plain one first."""
        styles, self._styles = self._client.gather(self._styles), []
        return styles

    @cached_property
    def detector(self) -> Detector:
        query, deep = self._query, self.snapshot.deep(self.name)
        if query.trained:
            return replace(Detector(**query.trained[0].state[self.name]), mean=deep.mean, centre=deep.centre)
        right, wrong = (
            [self.stored(m) for m in query.marks if m.right is v and m.view] for v in (True, False)
        )
        return deep.detector(self.styles, query.view.aspect, right, wrong, query.view.kept)

    def ask(
        self,
        purpose: str,
        images: int,
        only: Sequence[Stored] | None = None,
        boxes: int = 0,
        detector: Detector | None = None,
    ) -> Ask:
        model, rows = str(self.snapshot.manifest.model), None if only is None else rows_of(only)
        request = BackboneRequest(self.name, detector or self.detector, model, images, boxes, rows)
        return Ask(purpose, self.snapshot, request)

    def stored(self, match: Mark | Spot) -> Style:
        """An image's mean vector, and the patches in a box that lies inside it."""
        shard = self.snapshot.shard(match.shard)
        embedding, (_, *size) = shard.embedding(self.name, match.row), shard.frames[match.row]
        scale = np.divide(embedding.patches.shape[1::-1], size)
        (left, top), ends = (scale * match.box[:2]).astype(int), np.add(match.box[:2], match.box[2:]) * scale
        right, bottom = np.ceil(ends).astype(int)
        return parts(embedding.vectors).mean(0) / 2, embedding.patches[top:bottom, left:right]


@dataclass
class PatchCue(Cue):
    """A whitened template of patches, which may stretch."""

    query: Description

    def score(self, candidates: Sequence[Stored], plan: Plan) -> Steps[Evidence]:
        name, detector = self.query.name, self.query.detector
        spots = yield self.query.ask("slide_patches", len(candidates), candidates, plan.boxes)
        template, state = {name: detector.weights * np.float32(detector.scale)}, {name: vars(detector)}
        return Evidence(self.query.backbone.patch_scale, spots, plan.method, {name: 1}, template, state)

    def expand(self, scored: Evidence, leaders: Sequence[Spot], plan: Plan) -> Steps[Evidence]:
        query, most = self.query, min(plan.expand, self.query.snapshot.manifest.images // IMAGES_A_MATCH)
        matches = [spot for spot in leaders if spot.box and spot.score > BLENDED_FROM][: min(most, BLENDED)]
        if len(matches) < 2:
            return scored
        blended = [query.stored(spot)[1] for spot in matches]
        detector = query.snapshot.deep(query.name).expanded(query.detector, blended)
        best = leaders[: max(plan.depth, RESCORED)]
        spots = yield query.ask("slide_patches", len(best), best, plan.boxes, detector)
        again = {spot.image for spot in spots}
        earlier = {spot.image: spot.score for spot in reversed(scored.spots) if spot.image in again}
        spots = rescored(spots, sorted(earlier.values(), reverse=True))
        return replace(scored, spots=spots + [spot for spot in scored.spots if spot.image not in again])


@dataclass
class VectorCue(Cue):
    """The cosine of the query's vector with that of an image's best tile."""

    query: Description

    def propose(self, plan: Plan) -> Steps[Sequence[Stored]]:
        return (yield self.query.ask("scan_vectors", max(PROPOSED, plan.depth)))

    def score(self, candidates: Sequence[Stored], plan: Plan) -> Steps[Evidence]:
        spots = yield self.query.ask("score_vectors", len(candidates), candidates)
        return Evidence(self.query.backbone.vector_scale, spots, plan.method, {self.query.name: 1})
