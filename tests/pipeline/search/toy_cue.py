"""A whole cue in one file. It favours the images whose names end in 7."""

from veduta.pipeline.search.candidates import Column
from veduta.pipeline.search.cues import Cue
from veduta.tasks.search.hits import Hit


def choose(context):
    return [LuckyCue(context.corpus)]


class LuckyCue(Cue):
    column = Column("lucky", "lucky", weight=2)

    def __init__(self, corpus):
        self._corpus = corpus

    def score(self, candidates, plan):
        yield from ()
        hits = []
        for id, row in candidates:
            shard = self._corpus.shard(id)
            name, (page, *size) = shard.names[row], shard.frames[row]
            hits.append(Hit(3 * name.endswith("7.png"), name, page, id, row, tuple(size)))
        return hits
