"""One search, from the whitened template through mining and expansion to the final ranking."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from veduta.kernels.deep import Detector
from veduta.kernels.exemplar import JITTERS, Frame, refine
from veduta.kernels.learner import Learner
from veduta.kernels.pfm import parts
from veduta.kernels.pyramid import RESOLUTION
from veduta.pipeline import expansion, fusing
from veduta.pipeline.miners import ExactMiner
from veduta.pipeline.options import MINERS, Plan
from veduta.pipeline.passes import Steps
from veduta.pipeline.source import Source
from veduta.pipeline.views import View
from veduta.results.records import Round
from veduta.storage.manifest import DINO
from veduta.tasks.looking import Spot
from veduta.tasks.scanning import Hit, best_hits, cells_of

NEGATIVES = 360, 30
"""Hardest windows to take in the first round, and in each later one.

A large first round brings the template close to its optimum. With small equal rounds it overshoots, the next
hardest windows lie far down the first ranking, and the codes must be scanned anew for each round.
"""
PAPER_NEGATIVES = 150, 150
NEGATIVES_AN_IMAGE = 2
"""At the default resolution. A finer image gives more, by its area, up to MOST_AN_IMAGE."""
MOST_AN_IMAGE = 12
FEWEST_IMAGES = 10
"""Mining needs this many images besides the likely matches."""

COST = 0.01
"""The SVM's C. A soft margin averages hundreds of negatives, so true matches among them do little harm."""
PAPER_COST = 1.0

RERANKED = 50
"""Windows that `rerank` looks at again."""

REFINED = 200
"""Windows whose boxes are refined at most."""


@dataclass
class Outcome:
    """What the search of one view learned, and what it found on the grid and among dino's patches."""

    view: View
    method: str
    on_grid: list[Spot] = field(default_factory=list)
    on_patches: list[Spot] = field(default_factory=list)
    weights: dict[str, np.ndarray] = field(default_factory=dict)
    feature_weights: dict[str, float] = field(default_factory=dict)
    rounds: list[Round] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def search(
    view: View,
    plan: Plan,
    source: Source,
    negatives: Source | None,
    detector: Detector | None,
    on_round: Callable[[list[Round]], None],
) -> Steps[Outcome]:
    """Search a store with the plan's grid features, and with dino if there is a `detector`."""
    outcome = Outcome(view, plan.method)
    if plan.features:
        yield from _on_grid(outcome, plan, source, negatives, detector, on_round)
    elif detector:
        outcome.on_patches = yield from fusing.look(detector, source, plan, [])
    if detector:
        outcome.weights[DINO] = detector.weights * np.float32(detector.scale)
    return outcome


def _on_grid(
    outcome: Outcome,
    plan: Plan,
    source: Source,
    negatives: Source | None,
    detector: Detector | None,
    on_round: Callable[[list[Round]], None],
) -> Steps[None]:
    own, view = MINERS[plan.miner](source, plan.features), outcome.view
    other = MINERS[plan.miner](negatives, plan.features) if negatives else None
    spaces = [source.space(name, view.frame.shape, plan.paper) for name in plan.features]
    positives, cost = view.positives(source.computers(plan.features)), PAPER_COST if plan.paper else COST
    learner, images = Learner(spaces, positives, cost, fuse=plan.method == "mkl"), source.manifest.images
    matches = min(plan.expand, images // expansion.IMAGES_A_MATCH)
    if plan.rounds and other is None and plan.keep_out and images < plan.keep_out + FEWEST_IMAGES:
        outcome.method, matches = "whitened", 0
        outcome.notes.append(
            f"Too few images to mine: the collection has {images}, and the best {plan.keep_out} are kept "
            "out of the negatives. The whitened template was used. Another store can supply negatives."
        )
    elif not plan.rounds and not plan.paper:
        outcome.method = "whitened"
    elif plan.rounds:
        likely = (yield from own.rank(learner, plan.keep_out)) if plan.keep_out and other is None else []
        outcome.rounds = yield from _train(learner, other or own, likely, plan, on_round)
    deviation, top = learner.deviation(), max(plan.depth, RERANKED * (plan.rerank == "pfm"))
    own_weights, cut = np.concatenate(learner.weights(), 2) / deviation, min(top * plan.boxes, REFINED)
    if detector:
        named = yield from own.rank(learner, max(top, fusing.BY_GRID))
        outcome.on_patches = yield from fusing.look(detector, source, plan, named)
        hits = yield from own.score(
            learner, outcome.on_patches or named, plan.boxes, max(cut, fusing.BY_GRID)
        )
    elif matches > 1:
        hits = yield from expansion.rank(learner, own, matches, top, plan.boxes, cut)
    else:
        hits = yield from own.rank(learner, top, plan.boxes, cut)
    hits = [hit._replace(score=hit.score / deviation) for hit in hits]
    if plan.rerank == "pfm" and hits:
        hits = _rerank(hits, own_weights, np.concatenate([space.mean for space in spaces]))
    outcome.on_grid = _spots(hits, learner, view.frame)
    outcome.weights = dict(zip(plan.features, learner.weights(), strict=True))
    outcome.feature_weights = _named(learner, plan)


def _train(
    learner: Learner,
    miner: ExactMiner,
    likely: Sequence[Hit],
    plan: Plan,
    on_round: Callable[[list[Round]], None],
) -> Steps[list[Round]]:
    """Mine and retrain until no new hard negative appears."""
    rounds: list[Round] = []
    seen: set[tuple] = set()
    first, later = PAPER_NEGATIVES if plan.paper else NEGATIVES
    area = (miner.source.manifest.settings.resolution / RESOLUTION) ** 2
    windows = min(NEGATIVES_AN_IMAGE * max(int(area), 1), MOST_AN_IMAGE)
    for _ in range(plan.rounds):
        began = time.perf_counter()
        hardest = yield from miner.mine(learner, later if rounds else first, windows, likely)
        new = [hit for hit in hardest if hit.window not in seen and hit.score > learner.margin]
        if new:
            seen.update(hit.window for hit in new)
            learner.add_negatives(cells_of(new, learner.shape))
        rounds.append(Round(time.perf_counter() - began, len(new), _named(learner, plan)))
        on_round(rounds)
        if not new:
            break
    return rounds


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


def _named(learner: Learner, plan: Plan) -> dict[str, float]:
    return dict(zip(plan.features, learner.feature_weights.tolist(), strict=True))
