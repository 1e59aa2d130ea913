"""The cue of a text: how near its vector lies to each image's."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from veduta.kernels.learn.fusion import Scale
from veduta.pipeline.search.cues import Cue, Evidence
from veduta.pipeline.search.cues.backbone import PROPOSED
from veduta.pipeline.search.passes import Ask, Steps
from veduta.pipeline.search.plan import Plan
from veduta.pipeline.search.steering import Words
from veduta.pipeline.snapshot.corpus import Corpus
from veduta.tasks.search.backbone_scan import VectorRequest
from veduta.tasks.search.hits import Spot, Stored, rows_of

SCALE = Scale(0, 0.013, prior=4)


@dataclass
class WordsCue(Cue):
    words: Words
    corpus: Corpus

    def propose(self, plan: Plan) -> Steps[Sequence[Spot]]:
        return (yield Ask("scan_words", self.corpus, self._request(max(PROPOSED, plan.depth))))

    def score(self, candidates: Sequence[Stored], plan: Plan) -> Steps[Evidence]:
        request = replace(self._request(len(candidates)), only=rows_of(candidates))
        spots = yield Ask("score_words", self.corpus, request)
        fitting = self.words.fitting_cosine
        state = {"words": {"vector": self.words.vector, "alone": float(self.words.alone), "fitting": fitting}}
        evidence = Evidence(SCALE, spots, plan.method, {self.words.backbone: 1}, state=state)
        if not self.words.alone:
            return evidence
        note = "The best image for the words stands in as the query's picture."
        return replace(evidence, notes=[note], vouched=sum(spot.score >= fitting for spot in spots))

    def _request(self, images: int) -> VectorRequest:
        stored = replace(self.corpus.embeddings(self.words.backbone), centred=False)
        return VectorRequest(stored, self.words.vector[None], images=images)
