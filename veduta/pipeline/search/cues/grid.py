"""One search, from the whitened template through mining to the final ranking."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass, field, replace

import numpy as np

from veduta.kernels.deep.detector import Detector
from veduta.kernels.features.pyramid import RESOLUTION
from veduta.kernels.learn.learner import Learner
from veduta.pipeline.search import fusion, stages
from veduta.pipeline.search.cues.miners import ExactMiner
from veduta.pipeline.search.passes import Steps
from veduta.pipeline.search.plan import MINERS, Plan
from veduta.pipeline.search.steering import SteeredQuery
from veduta.pipeline.search.views import View
from veduta.pipeline.snapshot.snapshot import Snapshot
from veduta.results.records import Round
from veduta.results.trained import Trained
from veduta.storage.manifest import DINO
from veduta.tasks.search.backbone_scan import Spot
from veduta.tasks.search.grid_scan import cells_of, rows_of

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


@dataclass
class Outcome:
    """What the search of one view learned, and what it found on the grid and among dino's patches."""

    view: View
    method: str
    trained: Trained
    on_grid: list[Spot] = field(default_factory=list)
    on_patches: list[Spot] = field(default_factory=list)
    weights: dict[str, np.ndarray] = field(default_factory=dict)
    feature_weights: dict[str, float] = field(default_factory=dict)
    rounds: list[Round] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


@dataclass
class Search:
    """Searches a store with the plan's grid features, and with dino if there is a `detector`.

    `on_round` is told of the rounds so far, and `on_draft` of a ranking before each round.
    """

    query: SteeredQuery
    plan: Plan
    snapshot: Snapshot
    negatives: Snapshot | None
    detector: Detector | None
    on_round: Callable[[Sequence[Round]], None]
    on_draft: Callable[[Outcome], None] | None = None

    def __post_init__(self) -> None:
        self._rounds: list[Round] = []

    def steps(self) -> Steps[Outcome]:
        plan, notes, method = self.plan, [], self.plan.method
        if not plan.features:
            outcome = self._outcome(None, method)
            if self.detector:
                outcome.on_patches = yield from fusion.look(self.detector, self.snapshot, plan, [])
            return outcome
        learner, miner = self._learner(), MINERS[plan.miner](self.snapshot, plan.features)
        images = self.snapshot.manifest.images
        if self.query.trained:
            miner.trained = method != "whitened"
        elif plan.rounds and not self.negatives and plan.keep_out and images < plan.keep_out + FEWEST_IMAGES:
            method, plan = "whitened", replace(plan, expand=0)
            notes.append(
                f"Too few images to mine: the collection has {images}, and the best {plan.keep_out} are kept "
                "out of the negatives. The whitened template was used. Another store can supply negatives."
            )
        elif plan.rounds:
            yield from self._train(learner, miner)
        elif not plan.paper:
            method = "whitened"
        return replace((yield from self._ranked(learner, miner, method, plan)), notes=notes)

    def _learner(self) -> Learner:
        plan, query, frame = self.plan, self.query, self.query.view.frame
        spaces = [self.snapshot.space(name, frame.shape, plan.paper) for name in plan.features]
        if query.trained:
            return Learner.restore(spaces, query.trained[0].arrays)
        features = self.snapshot.computers(plan.features)
        cost, kept = PAPER_COST if plan.paper else COST, query.view.kept(frame.shape)
        learner = Learner(spaces, query.view.positives(features), cost, plan.method == "mkl", kept)
        right, wrong = (
            [view.like(frame, features) for view in views]
            for views in ([*query.examples, *query.marked(True)], query.marked(False))
        )
        if right or wrong:
            learner.steer(right, wrong)
        return learner

    def _train(self, learner: Learner, own: ExactMiner) -> Steps[None]:
        """Mine and retrain until no new hard negative appears."""
        plan, seen = self.plan, set[tuple]()
        miner = MINERS[plan.miner](self.negatives, plan.features) if self.negatives else own
        sparing = bool(plan.keep_out) and miner is own
        drafter = own if sparing else copy(own)  # a draft may share the pool only if it would be made anyway
        yield from self._draft(learner, drafter, "whitened")
        likely = (yield from own.rank(learner, plan.keep_out)) if sparing else []
        spared = rows_of([*likely, *(mark for mark in self.query.marks if mark.right and miner is own)])
        first, later = PAPER_NEGATIVES if plan.paper else NEGATIVES
        area = (miner.snapshot.manifest.settings.resolution / RESOLUTION) ** 2
        windows = min(NEGATIVES_AN_IMAGE * max(int(area), 1), MOST_AN_IMAGE)
        for n in range(plan.rounds):
            if n:
                yield from self._draft(learner, drafter, plan.method)
            began = time.perf_counter()
            hardest = yield from miner.mine(learner, later if n else first, windows, spared)
            new = [hit for hit in hardest if hit.window not in seen and hit.score > learner.margin]
            if new:
                seen.update(hit.window for hit in new)
                learner.add_negatives(cells_of(new, learner.shape))
            self._rounds.append(Round(time.perf_counter() - began, len(new), self._named(learner)))
            self.on_round(self._rounds)
            if not new:
                break

    def _draft(self, learner: Learner, miner: ExactMiner, method: str) -> Steps[None]:
        if self.on_draft:
            self.on_draft((yield from self._ranked(learner, miner, method, self.plan.draft)))

    def _ranked(self, learner: Learner, miner: ExactMiner, method: str, plan: Plan) -> Steps[Outcome]:
        outcome = self._outcome(learner, method)
        outcome.on_grid, outcome.on_patches = yield from stages.rank(
            learner, miner, self.detector, self.query, plan
        )
        outcome.weights = dict(zip(plan.features, learner.weights(), strict=True)) | outcome.weights
        outcome.feature_weights = self._named(learner)
        return outcome

    def _outcome(self, learner: Learner | None, method: str) -> Outcome:
        view, detector = self.query.view, self.detector
        trained = Trained(
            view.frame, view.mirrored, view.angle, view.spread, learner.state() if learner else {}, detector
        )
        weights = {DINO: detector.weights * np.float32(detector.scale)} if detector else {}
        return Outcome(view, method, trained, weights=weights, rounds=list(self._rounds))

    def _named(self, learner: Learner) -> dict[str, float]:
        return dict(zip(self.plan.features, learner.feature_weights.tolist(), strict=True))
