"""Score candidate images by every cue, and rank them by weights that follow the query."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from veduta.kernels.deep.detector import Detector
from veduta.kernels.learn import fusion
from veduta.kernels.learn.fusion import GRID, PATCHES, TOKEN
from veduta.pipeline.search.cues.expansion import IMAGES_A_MATCH
from veduta.pipeline.search.passes import Ask, Steps
from veduta.pipeline.search.plan import Plan
from veduta.pipeline.snapshot.snapshot import Snapshot
from veduta.tasks.search.backbone_scan import BackboneRequest, Spot
from veduta.tasks.search.grid_scan import Hit, rows_of

BY_TOKEN, BY_GRID = 150, 50
"""Candidates that the class tokens and the grid features name at least."""


@dataclass(frozen=True)
class Fused:
    """Places with the number of the view that found each, and dino's share of their scores."""

    spots: list[tuple[Spot, int]]
    share: float


def look(detector: Detector, snapshot: Snapshot, plan: Plan, named: Sequence[Hit]) -> Steps[list[Spot]]:
    """Return the best boxes of patches in the images that are `named`, and in those with the best tokens."""
    model = str(snapshot.manifest.model)
    near = yield Ask("scan_tokens", snapshot, BackboneRequest(detector, model, max(BY_TOKEN, plan.depth)))
    candidates = BackboneRequest(
        detector, model, len(near) + len(named), plan.boxes, rows_of([*near, *named])
    )
    return (yield Ask("slide_patches", snapshot, candidates))


def fuse(views: Sequence[tuple[list[Spot], list[Spot]]], plan: Plan, images: int) -> Fused:
    """Each view has its spots by the grid features and by the patches, best first.

    All views share one set of weights, so that their scores can be compared.
    """
    found = [
        (n, on_grid.get(image, []), boxes)
        for n, (on_grid, on_patches) in enumerate(map(_by_image, view) for view in views)
        for image, boxes in sorted(on_patches.items())
    ]
    if not found:
        return Fused([(spot, n) for n, (on_grid, _) in enumerate(views) for spot in on_grid], 0.5)
    usual = fusion.USUAL[GRID, 0]
    raw = [(grid[0].score if grid else usual, deep[0].score, deep[0].cosine) for _, grid, deep in found]
    cues = fusion.on_one_scale(np.array(raw).T)
    weights = _weights(cues, plan)
    scores = weights @ cues
    ranked: dict[tuple[str, int], int] = {}
    for k in np.argsort(-scores, kind="stable").tolist():
        ranked.setdefault(found[k][2][0].image, k)
    best = np.array(list(ranked.values()))
    directions = np.array([found[k][2][0].direction for k in best])
    order = fusion.expanded_order(scores[best], directions, min(plan.expand, images // IMAGES_A_MATCH))
    shifts = dict(
        zip((found[k][2][0].image for k in best[order]), scores[best] - scores[best[order]], strict=True)
    )
    spots = []
    for k, (n, grid, deep) in enumerate(found):
        cue = GRID if grid and cues[GRID, k] > max(cues[PATCHES, k], fusion.CHANCE) else PATCHES
        own, unit = grid if cue == GRID else deep, fusion.SPREADS[GRID, 0] / fusion.SPREADS[cue, 0]
        first = scores[k] + shifts[deep[0].image]
        spots += [(spot._replace(score=float(first - unit * (own[0].score - spot.score))), n) for spot in own]
    return Fused(spots, float(weights[PATCHES] + weights[TOKEN]))


def _weights(cues: np.ndarray, plan: Plan) -> np.ndarray:
    prior = fusion.PRIOR * [bool(plan.features), 1, 1]
    if plan.method == "mkl":
        return fusion.weigh(cues, prior)
    if plan.method == "concat":
        prior[GRID] = len(plan.features) * (prior[PATCHES] + prior[TOKEN])
    return prior / prior.sum()


def _by_image(spots: Sequence[Spot]) -> dict[tuple[str, int], list[Spot]]:
    images: dict[tuple[str, int], list[Spot]] = {}
    for spot in spots:
        images.setdefault(spot.image, []).append(spot)
    return images
