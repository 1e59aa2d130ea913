"""The cue of a text: how near its vector lies to each image's."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from veduta.kernels.learn.combination import CONVINCING
from veduta.pipeline.search.candidates import Column
from veduta.pipeline.search.cues import Context, Cue, Model, standardised
from veduta.pipeline.search.passes import Ask, Steps
from veduta.pipeline.search.plan import Plan
from veduta.pipeline.search.steering import Words
from veduta.pipeline.snapshot.corpus import Corpus
from veduta.storage.shards import Place
from veduta.tasks.search.backbone_scan import VectorRequest
from veduta.tasks.search.hits import Hit, Key, whole_of

SPREAD = 0.013
"""The standard deviation of a text's cosine with unrelated images."""


def choose(context: Context) -> list[Cue]:
    return [WordsCue(context.query.words, context.corpus)] if context.query.words else []


class WordsCue(Cue):
    column = Column("words", "words", weight=3)

    def __init__(self, words: Words, corpus: Corpus) -> None:
        self._words, self._corpus, self._cosines = words, corpus, dict[Key, float]()
        self._request = VectorRequest(
            replace(corpus.embeddings(words.backbone), centred=False), words.vector[None]
        )

    def propose(self, plan: Plan) -> Steps[list[Hit]]:
        return (yield Ask("scan_words", self._corpus, replace(self._request, images=plan.pool)))

    def score(self, candidates: Sequence[Place], plan: Plan) -> Steps[list[Hit]]:
        hits = yield Ask("score_words", self._corpus, self._request.among(candidates))
        self._cosines |= {whole_of(hit.image): hit.score for hit in sorted(hits, key=lambda s: s.score)}
        return standardised(hits, self._words.fitting_cosine / 2, SPREAD)

    def model(self) -> Model:
        """Words alone are judged by their cosines, since the other cues learned from the matches."""
        words = self._words
        state = {"vector": words.vector, "alone": float(words.alone), "fitting": words.fitting_cosine}
        if not words.alone:
            return Model({"words": state}, {words.backbone: 1})
        margins = (np.sort([*self._cosines.values(), -1])[::-1] - words.fitting_cosine) / SPREAD
        odds = CONVINCING / (1 - CONVINCING) * np.exp(margins)
        note = "The best image for the words stands in as the query's picture."
        return Model({"words": state}, {words.backbone: 1}, notes=[note], probabilities=odds / (1 + odds))
