"""A backbone's two cues: its patches, which place a box, and its image vector."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from distributed import Client

from veduta import backbones
from veduta.kernels.deep.detector import Detector, Style, parts
from veduta.pipeline.search.cues import Cue, Evidence
from veduta.pipeline.search.passes import Ask, Steps
from veduta.pipeline.search.plan import Plan
from veduta.pipeline.search.steering import Mark, SteeredQuery
from veduta.pipeline.snapshot.snapshot import Snapshot
from veduta.storage.manifest import Network
from veduta.tasks.search.backbone_scan import BackboneRequest, describe_query
from veduta.tasks.search.hits import Stored, rows_of

PROPOSED = 150
"""Candidates that the image vectors name at least."""


class Description:
    """A query as a network sees it. That runs on the workers, so the driver needs no PyTorch."""

    def __init__(self, client: Client, snapshot: Snapshot, network: Network, query: SteeredQuery) -> None:
        self.name, self.backbone = network.feature, backbones.find(network.feature)
        self._client, self._snapshot, self._query = client, snapshot, query
        views = () if query.trained else (query.view, *query.examples)
        self._styles = [client.submit(describe_query, network, view.crop(), pure=False) for view in views]

    @cached_property
    def detector(self) -> Detector:
        query, deep = self._query, self._snapshot.deep(self.name)
        if query.trained:
            return replace(Detector(**query.trained[0].state[self.name]), mean=deep.mean, centre=deep.centre)
        right, wrong = (
            [self._stored(m) for m in query.marks if m.right is v and m.view] for v in (True, False)
        )
        styles, self._styles = self._client.gather(self._styles), []
        return deep.detector(styles, query.view.aspect, right, wrong, query.view.kept)

    def ask(self, purpose: str, images: int, only: Sequence[Stored] | None = None, boxes: int = 0) -> Ask:
        model, rows = str(self._snapshot.manifest.model), None if only is None else rows_of(only)
        return Ask(
            purpose, self._snapshot, BackboneRequest(self.name, self.detector, model, images, boxes, rows)
        )

    def _stored(self, mark: Mark) -> Style:
        """A marked image's mean vector, and the patches in its box."""
        shard = self._snapshot.shard(mark.shard)
        embedding, (_, *size) = shard.embedding(self.name, mark.row), shard.frames[mark.row]
        scale = np.divide(embedding.patches.shape[1::-1], size)
        (left, top), ends = (mark.box[:2] * scale).astype(int), np.add(mark.box[:2], mark.box[2:]) * scale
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


@dataclass
class VectorCue(Cue):
    """The cosine of the query's vector with that of an image's best tile."""

    query: Description

    def propose(self, plan: Plan) -> Steps[Sequence[Stored]]:
        return (yield self.query.ask("scan_vectors", max(PROPOSED, plan.depth)))

    def score(self, candidates: Sequence[Stored], plan: Plan) -> Steps[Evidence]:
        spots = yield self.query.ask("score_vectors", len(candidates), candidates)
        return Evidence(self.query.backbone.vector_scale, spots, plan.method, {self.query.name: 1})
