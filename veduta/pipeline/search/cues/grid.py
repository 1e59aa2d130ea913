"""The grid features' cue: a whitened template, trained against the collection's hard negatives."""

from collections.abc import Sequence

import numpy as np

from veduta.kernels.learn.exemplar import JITTERS, refine
from veduta.kernels.learn.learner import BY_CHANCE, Learner
from veduta.kernels.pfm import parts
from veduta.pipeline.search import training
from veduta.pipeline.search.candidates import Column
from veduta.pipeline.search.cues import Context, Cue, Draft, Example, Model, standardised
from veduta.pipeline.search.passes import Steps, together
from veduta.pipeline.search.plan import Plan
from veduta.results.records import Round
from veduta.storage.shards import Place
from veduta.tasks.search.grid_scan import Window, cells_of
from veduta.tasks.search.hits import Hit, Ranked, Stored

MOST_REFINED_WINDOWS = 200


def choose(context: Context) -> list[Cue]:
    return [GridCue(context)] if context.plan.features else []


class TemplateCue(Cue):
    """Slides a learner's template over the cells."""

    def __init__(self, context: Context, learner: Learner, role: str) -> None:
        self._context, self._learner, self.column = context, learner, Column(role, role)
        self._miner = training.MINERS[context.plan.miner](context.corpus, context.plan)
        self._windows: dict[Place, list[Window]] = {}

    def propose(self, plan: Plan) -> Steps[Sequence[Ranked]]:
        self._windows = {}
        yield from self._miner.start(self._learner)
        windows = yield from self._miner.rank(self._learner, plan.depth, plan.boxes, _refined_windows(plan))
        self._keep(windows)
        return windows

    def score(self, candidates: Sequence[Stored], plan: Plan) -> Steps[list[Hit]]:
        others = [image for image in candidates if (image.shard, image.row) not in self._windows]
        self._keep((yield from self._miner.score(self._learner, others, plan.boxes, _refined_windows(plan))))
        windows = [
            window for image in candidates for window in self._windows.get((image.shard, image.row), ())
        ]
        return standardised(self._hits(windows, plan), *BY_CHANCE)

    def _keep(self, windows: Sequence[Window]) -> None:
        for window in windows:
            self._windows.setdefault((window.shard, window.row), []).append(window)

    def _hits(self, windows: Sequence[Window], plan: Plan) -> list[Hit]:
        """Lay the query's box on each window, and score it in standard deviations of an ordinary one.

        A window that came with its cells gets a finer box, and with `rerank` what it gains if its parts move.
        """
        learner, frame, deviation = self._learner, self._context.query.view.frame, self._learner.deviation()
        scores = np.array([window.score for window in windows]) / deviation
        jitters = np.tile(np.array(JITTERS[0], float), (len(windows), 1))
        if cut := [n for n, window in enumerate(windows) if window.cells]:
            cells = cells_of([windows[n] for n in cut], frame.shape)
            jitters[cut] = refine(learner.likeness(cells))
            if plan.rerank == "pfm":
                scores[cut] += parts.gains(
                    np.concatenate(learner.weights(), 2) / deviation, cells - learner.mean
                )
        hits = []
        for window, score, jitter in zip(windows, scores.tolist(), jitters, strict=True):
            centre = np.add((window.x, window.y), np.divide(frame.shape[::-1], 2)) - jitter[:2]
            sides = frame.extent / jitter[2:]
            box = np.r_[centre - sides / 2, sides] * np.tile(window.cell, 2) + (*window.origin, 0, 0)
            hits.append(window.hit._replace(score=score, box=tuple(box.tolist())))
        return hits


class GridCue(TemplateCue):
    def __init__(self, context: Context) -> None:
        super().__init__(context, training.first_learner(context), "grid")
        self._rounds: list[Round] = []
        self._notes: list[str] = []

    def train(self, draft: Draft) -> Steps[None]:
        context, plan = self._context, self._context.plan
        if context.query.trained or not plan.rounds:
            return
        if teacher := training.teacher_of(context):
            miner = self._miner if teacher is context.corpus else training.MINERS[plan.miner](teacher, plan)
            yield from together([each.start(self._learner) for each in dict.fromkeys([self._miner, miner])])
            yield from draft()
            self.is_common = yield from training.mine(context, self._learner, miner, self._rounds, draft)
            if self.is_common:
                self._notes.append(
                    "The query matches a great many images, as text does. "
                    "If the matches are poor, box only what sets it apart."
                )
            self._learner = self._learner.without_examples()
        elif not plan.networks:
            self._notes.append(
                f"Too few images to learn from, so the matches may be rough: the collection has "
                f"{context.corpus.whole.images}. Add images, or index it with the feature dino."
            )

    def taught(self, examples: Sequence[Example], lookalikes: Sequence[Example]) -> Steps[Sequence[Cue]]:
        """A network's patches follow a thing better than cells do, so beside one the template stays."""
        if self._context.plan.networks:
            return []
        weights = {(example.image.shard, example.image.row): example.weight for example in examples}
        images = [example.image for example in examples]
        if not (windows := (yield from self._miner.score(self._learner, images, 1, len(images)))):
            return []
        learner = self._learner.without_examples()
        learner.expand(cells_of(windows, learner.shape), np.array([weights[h.shard, h.row] for h in windows]))
        return [TemplateCue(self._context, learner, "like_best_grid")]

    def model(self) -> Model:
        plan, learner = self._context.plan, self._learner
        is_whitened = not (self._rounds or plan.paper or self._context.query.trained)
        return Model(
            state={"grid": learner.state()},
            shares=dict(zip(plan.features, learner.feature_weights.tolist(), strict=True)),
            template=dict(zip(plan.features, learner.weights(), strict=True)),
            method="whitened" if is_whitened else plan.method,
            rounds=list(self._rounds),
            notes=self._notes,
        )


def _refined_windows(plan: Plan) -> int:
    return min(plan.depth * plan.boxes, MOST_REFINED_WINDOWS)
