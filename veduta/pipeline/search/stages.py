"""Rank a store by a query's templates, and lay the query's box on what they find."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from veduta.kernels.deep.detector import Detector
from veduta.kernels.learn.exemplar import JITTERS, Frame, refine
from veduta.kernels.learn.learner import Learner
from veduta.kernels.pfm import parts
from veduta.pipeline.search import fusion
from veduta.pipeline.search.cues import expansion
from veduta.pipeline.search.cues.miners import ExactMiner
from veduta.pipeline.search.passes import Steps
from veduta.pipeline.search.plan import Plan
from veduta.pipeline.search.steering import SteeredQuery
from veduta.tasks.search.backbone_scan import Spot
from veduta.tasks.search.grid_scan import Hit, best_hits, cells_of, rows_of

RERANKED = 50
"""Windows that `rerank` looks at again."""

REFINED = 200
"""Windows whose boxes are refined at most."""


def rank(
    learner: Learner, miner: ExactMiner, detector: Detector | None, query: SteeredQuery, plan: Plan
) -> Steps[tuple[list[Spot], list[Spot]]]:
    """Return the spots on the grid, and those among dino's patches. Expansion changes the learner."""
    deviation, top = learner.deviation(), max(plan.depth, RERANKED * (plan.rerank == "pfm"))
    weights, cut = np.concatenate(learner.weights(), 2) / deviation, min(top * plan.boxes, REFINED)
    matches = min(plan.expand, miner.snapshot.manifest.images // expansion.IMAGES_A_MATCH)
    on_patches: list[Spot] = []
    right = [mark for mark in query.marks if mark.right and miner.snapshot.has(mark.shard, mark.row)]
    hits, known = (yield from miner.score(learner, right, plan.boxes, len(right))), rows_of(right)
    if detector:
        named = hits + (yield from miner.rank(learner, max(top, fusion.BY_GRID), without=known))
        on_patches = yield from fusion.look(detector, miner.snapshot, plan, named)
        hits = yield from miner.score(learner, on_patches or named, plan.boxes, max(cut, fusion.BY_GRID))
    elif matches > 1:
        hits += yield from expansion.rank(learner, miner, matches, top, plan.boxes, cut, known)
    else:
        hits += yield from miner.rank(learner, top, plan.boxes, cut, known)
    hits = [hit._replace(score=hit.score / deviation) for hit in hits]
    if plan.rerank == "pfm" and hits:
        hits = _rerank(hits, weights, learner.mean)
    return _spots(hits, learner, query.view.frame), on_patches


def _rerank(hits: Sequence[Hit], weights: np.ndarray, mean: np.ndarray) -> list[Hit]:
    """Add to the scores of the hits that have cells what they gain when the template's parts may move."""
    cut = [hit for hit in hits if hit.cells]
    gains = parts.gains(weights, cells_of(cut, (len(weights), weights.shape[1])) - mean)
    raised = [hit._replace(score=hit.score + gain) for hit, gain in zip(cut, gains.tolist(), strict=True)]
    return best_hits(raised + [hit for hit in hits if not hit.cells], len(hits))


def _spots(hits: Sequence[Hit], learner: Learner, frame: Frame) -> list[Spot]:
    """Lay the query's box on each window. Where the window came with its cells, the box is refined."""
    jitters, cut = (
        np.tile(np.array(JITTERS[0], float), (len(hits), 1)),
        [n for n, h in enumerate(hits) if h.cells],
    )
    if cut:
        jitters[cut] = refine(learner.likeness(cells_of([hits[n] for n in cut], learner.shape)))
    spots = []
    for hit, jitter in zip(hits, jitters, strict=True):
        centre = np.add((hit.x, hit.y), np.divide(frame.shape[::-1], 2)) - jitter[:2]
        sides = frame.extent / jitter[2:]
        box = np.r_[centre - sides / 2, sides] * np.tile(hit.cell, 2)
        spots.append(Spot(hit.score, hit.name, hit.page, hit.shard, hit.row, hit.size, tuple(box.tolist())))
    return spots
