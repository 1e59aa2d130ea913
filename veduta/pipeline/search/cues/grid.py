"""The grid features' cue: a whitened template, trained against the collection's hard negatives."""

from collections.abc import Mapping, Sequence

import numpy as np

from veduta.kernels.learn.exemplar import JITTERS, refine
from veduta.kernels.learn.learner import BY_CHANCE, Learner
from veduta.kernels.pfm import parts
from veduta.pipeline.search import training
from veduta.pipeline.search.candidates import Column
from veduta.pipeline.search.cues import Context, Cue, Draft, Lesson, Model, standardised
from veduta.pipeline.search.passes import Steps, together
from veduta.pipeline.search.plan import Plan
from veduta.results.records import Round
from veduta.storage.shards import Place
from veduta.tasks.search.grid_scan import Window, cells_of
from veduta.tasks.search.hits import Hit, best_hits


def choose(context: Context) -> list[Cue]:
    return [GridCue(context, training.first_learner(context))] if context.plan.features else []


class GridCue(Cue):
    """Slides a learner's template over the cells."""

    def __init__(self, context: Context, learner: Learner, role: str = "grid") -> None:
        self._context, self._learner, self.column = context, learner, Column(role, role)
        self._miner = training.MINERS[context.plan.miner](context.corpus, context.plan, context.descriptions)
        self._windows, self._rounds, self._notes = list[Window](), list[Round](), list[str]()

    def train(self, draft: Draft) -> Steps[None]:
        context, plan = self._context, self._context.plan
        if context.query.trained or not plan.rounds:
            return
        if teacher := training.teacher_of(context):
            miner, seen = self._miner, () if context.negatives else context.descriptions
            if teacher is not context.corpus:
                miner = training.MINERS[plan.miner](teacher, plan, seen)
            yield from together([each.start(self._learner) for each in dict.fromkeys([self._miner, miner])])
            self.is_common = yield from training.mine(context, self._learner, miner, self._rounds, draft)
            self._learner = self._learner.without_examples()
        elif not plan.networks:
            self._notes.append(
                f"Too few images to learn from, so the matches may be rough: the collection has "
                f"{context.corpus.whole.images}. Add images, or index it with the feature dino."
            )
        if self.is_common:
            self._notes.append(
                "The query matches a great many images, as text does. "
                "If the matches are poor, box only what sets it apart."
            )

    def propose(self, plan: Plan) -> Steps[list[Hit]]:
        yield from self._miner.start(self._learner)
        self._windows = yield from self._miner.rank(
            self._learner, plan.pool, plan.boxes, plan.refined_windows
        )
        best = best_hits(self._windows, plan.depth // 2 if plan.networks else plan.depth)
        return [window.hit for window in best]

    def score(self, candidates: Sequence[Place], plan: Plan) -> Steps[list[Hit]]:
        """Beside a network, an image outside the pool is scored only if it comes to be compared."""
        wanted = set(candidates)
        ranked = self._hits([window for window in self._windows if window.place in wanted], plan)
        return ranked + (yield from self._outside_pool(() if plan.networks else candidates, plan))

    def compare(self, placed: Mapping[Place, np.ndarray]) -> Steps[list[Hit]]:
        plan = self._context.plan
        return self._outside_pool(list(placed) if plan.networks else (), plan)

    def _outside_pool(self, images: Sequence[Place], plan: Plan) -> Steps[list[Hit]]:
        pool = {window.place for window in self._windows}
        if not (others := [place for place in images if place not in pool]):
            return []
        windows = yield from self._miner.score(self._learner, others, plan.boxes, plan.refined_windows)
        return self._hits(windows, plan)

    def _hits(self, windows: Sequence[Window], plan: Plan) -> list[Hit]:
        """Lay the query's box on each window, and score it on the scale of the column.

        A window that came with its cells gets a finer box, and with `rerank` what it gains if its parts move.
        """
        learner, frame, deviation = self._learner, self._context.view.frame, self._learner.deviation()
        scores = np.array([window.score for window in windows]) / deviation
        jitters = np.tile(np.array(JITTERS[0], float), (len(windows), 1))
        if cut := [n for n, window in enumerate(windows) if window.cells]:
            cells = cells_of([windows[n] for n in cut], frame.shape)
            jitters[cut] = refine(learner.likeness(cells))
            if plan.rerank == "pfm":
                weights = np.concatenate(learner.weights(), 2) / deviation
                scores[cut] += parts.gains(weights, cells - learner.mean)
        hits = []
        for window, score, jitter in zip(windows, scores.tolist(), jitters, strict=True):
            centre = np.add((window.x, window.y), np.divide(frame.shape[::-1], 2)) - jitter[:2]
            sides = frame.extent / jitter[2:]
            box = *((centre - sides / 2) * window.cell + window.origin), *(sides * window.cell)
            hits.append(window.hit._replace(score=score, box=box))
        return standardised(hits, *BY_CHANCE)

    def taught(self, lesson: Lesson) -> Steps[Sequence[Cue]]:
        """A network's patches follow a thing better than cells do, so beside one the template stays."""
        images = [] if self._context.plan.networks else list(lesson.weights)
        if not (windows := (yield from self._miner.score(self._learner, images, 1, len(images)))):
            return []
        learner = self._learner.without_examples()
        learner.expand(cells_of(windows, learner.shape), np.array([lesson.weights[w.place] for w in windows]))
        return [GridCue(self._context, learner, "like_best_grid")]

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
