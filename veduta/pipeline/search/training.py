"""Train the grid features' template against the collection's hard negatives."""

import math
import time
from dataclasses import asdict

import numpy as np

from veduta.kernels.learn.combination import FAMILY_RANK
from veduta.kernels.learn.learner import Learner
from veduta.pipeline.search.cues import Context, Draft
from veduta.pipeline.search.hash_miner import HashMiner
from veduta.pipeline.search.miners import CascadeMiner, ExactMiner
from veduta.pipeline.search.passes import Steps
from veduta.pipeline.snapshot.corpus import Corpus
from veduta.results.records import Round
from veduta.storage.shards import Place
from veduta.tasks.search.grid_scan import Window, cells_of
from veduta.tasks.search.hits import rows_of
from veduta.text import encodable

MINERS: dict[str, type[ExactMiner]] = {"codes": CascadeMiner, "exact": ExactMiner, "hash": HashMiner}

TOPIC = "veduta"
"""Of the Dask event that each round of mining logs."""

FIRST_NEGATIVES = 360
"""A large first round brings the template close to its optimum. With small equal rounds it overshoots."""
LATER_NEGATIVES = 30
PAPER_NEGATIVES = 150
COMMON_SCORE = 9
"""What a great many images score by the untrained template of a block of text. Training hides that."""
FEWEST_MINED_IMAGES = 10
"""Mining needs this many images besides the likely matches."""


def first_learner(context: Context) -> Learner:
    """The whitened template of the query, its examples and its marks, or else the one that was saved."""
    plan, query, corpus, frame = context.plan, context.query, context.corpus, context.query.view.frame
    spaces = [corpus.space(name, frame.shape, plan.paper) for name in plan.features]
    if query.trained:
        return Learner.restore(spaces, query.trained[0].state["grid"])
    features, view, kept = corpus.computers(plan.features), query.view, query.view.kept(frame.shape)
    if query.sketch:  # blank paper counts half, since a photo may have anything there
        view, kept = view.shaded(), kept * (1 + view.drawn(frame.shape)) / 2
    learner = Learner(spaces, view.positives(features), float(plan.c), plan.method == "mkl", kept)
    right, wrong = [view.like(frame, features) for view in query.examples], list[np.ndarray]()
    for mark in query.marks:
        if mark.view:
            (right if mark.right else wrong).append(mark.view.like(frame, features))
    if right or wrong:
        learner.steer(right, wrong)
    return learner


def teacher_of(context: Context) -> Corpus | None:
    """The images that give the negatives, or None if there are too few."""
    plan, corpus = context.plan, context.corpus
    if context.negatives:
        return context.negatives
    if plan.filters and corpus.images < plan.keep_out + FIRST_NEGATIVES:
        corpus = corpus.whole
    return None if plan.keep_out and corpus.images < plan.keep_out + FEWEST_MINED_IMAGES else corpus


def mine(
    context: Context, learner: Learner, miner: ExactMiner, rounds: list[Round], draft: Draft
) -> Steps[bool]:
    """Mine and retrain until no hard negative is new, adding to `rounds`. Return if the query is common."""
    plan, query, seen = context.plan, context.query, set[tuple]()
    yield from draft()
    likely, spared = list[Window](), list[Place]()
    if not context.negatives:
        likely = (yield from miner.rank(learner, plan.keep_out)) if plan.keep_out else []
        spared = [window.place for window in likely] + [mark.place for mark in query.marks if mark.right]
    is_common = len(likely) > FAMILY_RANK and likely[-1].score >= COMMON_SCORE * learner.deviation()
    mined = min(miner.corpus.images, plan.pool) - len(likely)
    windows = math.ceil(FIRST_NEGATIVES / max(mined, FEWEST_MINED_IMAGES))  # of one image at most
    for n in range(1, plan.rounds + 1):
        count = PAPER_NEGATIVES if plan.paper else LATER_NEGATIVES if rounds else FIRST_NEGATIVES
        began = time.perf_counter()
        hardest = yield from miner.mine(learner, count, windows, rows_of(spared))
        if new := [hit for hit in hardest if hit.key not in seen and hit.score > learner.margin]:
            seen.update(hit.key for hit in new)
            learner.add_negatives(cells_of(new, learner.shape))
        shares = dict(zip(plan.features, learner.feature_weights.tolist(), strict=True))
        rounds.append(Round(time.perf_counter() - began, len(new), shares))
        context.client.log_event(TOPIC, {"query": encodable(query.name), "round": n, **asdict(rounds[-1])})
        if not new or n == plan.rounds:
            break
        yield from draft()
    return is_common
