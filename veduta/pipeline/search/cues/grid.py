"""The grid features' cue: a whitened template, trained against the collection's hard negatives."""

import time
from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import asdict
from functools import cached_property

import numpy as np
from distributed import Client

from veduta.kernels.features.pyramid import RESOLUTION
from veduta.kernels.learn import fusion, verdict
from veduta.kernels.learn.exemplar import JITTERS, refine
from veduta.kernels.learn.learner import Learner
from veduta.pipeline.search.cues import Cue, Evidence, expansion
from veduta.pipeline.search.cues.hash_miner import HashMiner
from veduta.pipeline.search.cues.miners import ExactMiner, code_miner
from veduta.pipeline.search.passes import Steps
from veduta.pipeline.search.plan import Plan
from veduta.pipeline.search.steering import SteeredQuery
from veduta.pipeline.snapshot.corpus import Corpus
from veduta.results.records import Round
from veduta.tasks.search.grid_scan import Hit, cells_of
from veduta.tasks.search.hits import Spot, Stored, rows_of
from veduta.text import encodable

MINERS: dict[str, Callable[..., ExactMiner]] = {"codes": code_miner, "exact": ExactMiner, "hash": HashMiner}

TOPIC = "veduta"
"""Of the Dask event that each round of mining logs."""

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

BLANK = 0.5
"""What blank paper counts in a sketch. A photo may have anything there."""

PROPOSED = 50
"""Images that are proposed at least, where other cues or a reranking look at them."""
REFINED = 200
"""Windows whose boxes are refined at most."""


class GridCue(Cue):
    """`weights` are the template's before it is expanded, in standard deviations of the score."""

    def __init__(
        self, client: Client, query: SteeredQuery, plan: Plan, corpus: Corpus, negatives: Corpus | None
    ) -> None:
        self._client, self._query, self._plan, self._negatives = client, query, plan, negatives
        self._corpus, self._miner = corpus, MINERS[plan.miner](corpus, plan.features)
        self._method, self._rounds, self._notes = plan.method, list[Round](), list[str]()
        self._common = False

    def train(self, draft: Callable[[], Steps[None]]) -> Steps[None]:
        plan, teacher = self._plan, self._corpus
        if plan.filters and plan.rounds and teacher.images < plan.keep_out + NEGATIVES[0]:
            teacher = teacher.whole  # the filters leave too few images to give a round's negatives
        images = teacher.images
        if self._query.trained:
            self._miner.trained = plan.method != "whitened"
        elif plan.rounds and not self._negatives and plan.keep_out and images < plan.keep_out + FEWEST_IMAGES:
            self._method = "whitened"
            self._notes.append(
                f"Too few images to mine: the collection has {images}, and the best {plan.keep_out} are kept "
                "out of the negatives. The whitened template was used. Another store can supply negatives."
            )
        elif plan.rounds:
            yield from self._mine(self._negatives or teacher, draft)
        elif not plan.paper:
            self._method = "whitened"

    def propose(self, plan: Plan) -> Steps[Sequence[Stored]]:
        """Where this cue is alone, the proposal is the ranking, and its best matches expand the template."""
        learner, miner, self._miner.hasty = self.learner, self._miner, plan.hasty
        self._state, self._deviation = learner.state(), learner.deviation()
        self.weights = np.concatenate(learner.weights(), 2) / self._deviation
        top = max(plan.depth, PROPOSED * (plan.rerank != "none"))
        self._cut = cut = min(top * plan.boxes, REFINED)
        matches = plan.blended(self._corpus) * (not self._notes)
        right = [mark for mark in self._query.marks if mark.right and self._corpus.has(mark.shard, mark.row)]
        self._hits, known = (yield from miner.score(learner, right, plan.boxes, len(right))), rows_of(right)
        if plan.networks:
            self._hits += yield from miner.rank(learner, max(top, PROPOSED), without=known)
        elif matches > 1:
            self._hits += yield from expansion.rank(learner, miner, matches, top, plan.boxes, cut, known)
        else:
            self._hits += yield from miner.rank(learner, top, plan.boxes, cut, known)
        return self._hits

    def score(self, candidates: Sequence[Stored], plan: Plan) -> Steps[Evidence]:
        learner, hits = self.learner, self._hits
        if plan.networks:
            hits = yield from self._miner.score(learner, candidates, plan.boxes, max(self._cut, PROPOSED))
        template, state = dict(zip(plan.features, learner.weights(), strict=True)), {"grid": self._state}
        learned = self._shares(), template, state, list(self._rounds), self._notes
        return Evidence(fusion.GRID, self._spots(hits), self._method, *learned, common=self._common)

    @cached_property
    def learner(self) -> Learner:
        plan, query, frame = self._plan, self._query, self._query.view.frame
        spaces = [self._corpus.space(name, frame.shape, plan.paper) for name in plan.features]
        if query.trained:
            return Learner.restore(spaces, query.trained[0].state["grid"])
        features = self._corpus.computers(plan.features)
        cost, kept = float(plan.c), query.view.kept(frame.shape)
        view = query.view
        if query.sketch:
            view, kept = view.shaded(), kept * (BLANK + (1 - BLANK) * view.drawn(frame.shape))
        learner = Learner(spaces, view.positives(features), cost, plan.method == "mkl", kept)
        right, wrong = (
            [view.like(frame, features) for view in views]
            for views in ([*query.examples, *query.marked(True)], query.marked(False))
        )
        if right or wrong:
            learner.steer(right, wrong)
        return learner

    def _mine(self, teacher: Corpus, draft: Callable[[], Steps[None]]) -> Steps[None]:
        """Mine and retrain until no new hard negative appears."""
        plan, learner, own, seen = self._plan, self.learner, self._miner, set[tuple]()
        miner = own if teacher is self._corpus else MINERS[plan.miner](teacher, plan.features)
        sparing = bool(plan.keep_out) and not self._negatives
        # A draft may share the miner's pool only if that would be made anyway.
        self._miner, self._method = own if sparing and miner is own else copy(own), "whitened"
        yield from draft()
        likely = (yield from miner.rank(learner, plan.keep_out)) if sparing else []
        untrained = np.array([hit.score for hit in likely]) / learner.deviation()
        self._common = verdict.matches_everything(untrained, verdict.COMMON)
        spared = rows_of(
            [*likely, *(mark for mark in self._query.marks if mark.right and not self._negatives)]
        )
        (first, later), self._method = PAPER_NEGATIVES if plan.paper else NEGATIVES, plan.method
        area = (miner.corpus.settings.resolution / RESOLUTION) ** 2
        windows = min(NEGATIVES_AN_IMAGE * max(int(area), 1), MOST_AN_IMAGE)
        for n in range(plan.rounds):
            if n:
                yield from draft()
            began = time.perf_counter()
            hardest = yield from miner.mine(learner, later if n else first, windows, spared)
            if new := [hit for hit in hardest if hit.window not in seen and hit.score > learner.margin]:
                seen.update(hit.window for hit in new)
                learner.add_negatives(cells_of(new, learner.shape))
            self._rounds.append(done := Round(time.perf_counter() - began, len(new), self._shares()))
            self._client.log_event(
                TOPIC, {"query": encodable(self._query.name), "round": n + 1, **asdict(done)}
            )
            if not new:
                break
        self._miner = own

    def _shares(self) -> dict[str, float]:
        return dict(zip(self._plan.features, self.learner.feature_weights.tolist(), strict=True))

    def _spots(self, hits: Sequence[Hit]) -> list[Spot]:
        """Lay the query's box on each window. Where the window came with its cells, the box is refined."""
        frame = self._query.view.frame
        jitters = np.tile(np.array(JITTERS[0], float), (len(hits), 1))
        spots = []
        if cut := [n for n, hit in enumerate(hits) if hit.cells]:
            jitters[cut] = refine(self.learner.likeness(cells_of([hits[n] for n in cut], frame.shape)))
        for hit, jitter in zip(hits, jitters, strict=True):
            centre = np.add((hit.x, hit.y), np.divide(frame.shape[::-1], 2)) - jitter[:2]
            sides = frame.extent / jitter[2:]
            box = tuple((np.r_[centre - sides / 2, sides] * np.tile(hit.cell, 2)).tolist())
            spots.append(
                Spot(
                    hit.score / self._deviation,
                    hit.name,
                    hit.page,
                    hit.shard,
                    hit.row,
                    hit.size,
                    box,
                    hit.cells,
                )
            )
        return [spot._replace(rigid=spot.score) for spot in spots]
