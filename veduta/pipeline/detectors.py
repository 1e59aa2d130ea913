"""Make a query's detector for dino. The network runs on the workers, so the driver needs no PyTorch."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from distributed import Client

from veduta.kernels.deep import Detector, Style, parts
from veduta.pipeline.briefs import Brief, Mark
from veduta.pipeline.source import Source
from veduta.storage.manifest import DINO
from veduta.tasks.looking import describe_query


def detectors(client: Client, source: Source, briefs: Sequence[Brief]) -> list[Detector]:
    model, deep = source.manifest.settings.versions[DINO], source.deep
    crops = [
        [] if brief.trained else [view.crop() for view in (brief.view, *brief.examples)] for brief in briefs
    ]
    described = client.gather(
        [[client.submit(describe_query, model, crop, pure=False) for crop in own] for own in crops]
    )
    made = []
    for brief, styles in zip(briefs, described, strict=True):
        if brief.trained and (saved := brief.trained[0].detector):
            made.append(replace(saved, mean=deep.mean, centre=deep.centre))
        else:
            right, wrong = (
                [_stored(source, m) for m in brief.marks if m.right is verdict and m.view]
                for verdict in (True, False)
            )
            made.append(deep.detector(styles, brief.view.aspect, right, wrong, brief.view.kept))
    return made


def _stored(source: Source, mark: Mark) -> Style:
    """A marked image's mean class token, and the patches in its box."""
    shard = source.shard(mark.shard)
    embedding, (_, *size) = shard.embedding(mark.row), shard.frames[mark.row]
    scale = np.divide(embedding.patches.shape[1::-1], size)
    (left, top), ends = (mark.box[:2] * scale).astype(int), np.add(mark.box[:2], mark.box[2:]) * scale
    right, bottom = np.ceil(ends).astype(int)
    return parts(embedding.vectors).mean(0) / 2, embedding.patches[top:bottom, left:right]
