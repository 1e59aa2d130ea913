"""Make a query's detector for dino. The network runs on the workers, so the driver needs no PyTorch."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from distributed import Client

from veduta.kernels.deep.detector import Detector, Style, parts
from veduta.pipeline.search.steering import Mark, SteeredQuery
from veduta.pipeline.snapshot.snapshot import Snapshot
from veduta.storage.manifest import DINO
from veduta.tasks.search.backbone_scan import describe_query


def detectors(client: Client, snapshot: Snapshot, queries: Sequence[SteeredQuery]) -> list[Detector]:
    model, deep = snapshot.manifest.settings.versions[DINO], snapshot.deep
    crops = [
        [] if query.trained else [view.crop() for view in (query.view, *query.examples)] for query in queries
    ]
    described = client.gather(
        [[client.submit(describe_query, model, crop, pure=False) for crop in own] for own in crops]
    )
    made = []
    for query, styles in zip(queries, described, strict=True):
        if query.trained and (saved := query.trained[0].detector):
            made.append(replace(saved, mean=deep.mean, centre=deep.centre))
        else:
            right, wrong = (
                [_stored(snapshot, m) for m in query.marks if m.right is verdict and m.view]
                for verdict in (True, False)
            )
            made.append(deep.detector(styles, query.view.aspect, right, wrong, query.view.kept))
    return made


def _stored(snapshot: Snapshot, mark: Mark) -> Style:
    """A marked image's mean class token, and the patches in its box."""
    shard = snapshot.shard(mark.shard)
    embedding, (_, *size) = shard.embedding(mark.row), shard.frames[mark.row]
    scale = np.divide(embedding.patches.shape[1::-1], size)
    (left, top), ends = (mark.box[:2] * scale).astype(int), np.add(mark.box[:2], mark.box[2:]) * scale
    right, bottom = np.ceil(ends).astype(int)
    return parts(embedding.vectors).mean(0) / 2, embedding.patches[top:bottom, left:right]
