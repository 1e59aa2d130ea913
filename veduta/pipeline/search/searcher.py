"""Answer some queries on a cluster, so that they share each pass over the collection."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from threading import Event

from distributed import Client

from veduta.cluster.connection import computing
from veduta.pipeline.search import stages
from veduta.pipeline.search.cues import Context
from veduta.pipeline.search.limits import notes_on_limits
from veduta.pipeline.search.passes import Ask, Steps, run_together
from veduta.pipeline.search.plan import Plan
from veduta.pipeline.search.steering import SteeredQuery
from veduta.pipeline.snapshot.corpus import Corpus
from veduta.pipeline.snapshot.lookup import find_image
from veduta.pipeline.snapshot.pictures import thumbnail
from veduta.results.result import Result
from veduta.tasks.search.copy_scan import CopiesRequest


@dataclass(frozen=True)
class Searcher:
    """`on_ranking` is given the drafts of a single query's first view."""

    client: Client
    corpus: Corpus
    negatives: Corpus | None
    plan: Plan
    on_ranking: Callable[[Result], None] | None = None
    cancel: Event | None = None

    def answer(self, queries: Sequence[SteeredQuery], began: float) -> list[Result]:
        with computing():
            results = run_together(
                self.client, [self._search(query, began) for query in queries], self.cancel
            )
        return [replace(result, seconds=(time.perf_counter() - began) / len(results)) for result in results]

    def _search(self, query: SteeredQuery, began: float) -> Steps[Result]:
        """A search is run again, and deeper, while copies or close-ups crowd its list."""

        def show(draft: Result) -> None:
            if self.on_ranking:
                self.on_ranking(replace(draft, seconds=time.perf_counter() - began))

        query = yield from self._located(query)
        context = Context(self.client, (yield from self._corpus_for(query)), self.negatives, self.plan, query)
        plan = self.plan.with_notes(*notes_on_limits(context))
        result = yield from stages.search(replace(context, plan=plan), show if self.on_ranking else None)
        while _is_crowded(result, plan, context.corpus):
            plan = replace(plan, spare_images=4 * plan.depth)
            result = yield from stages.search(replace(context, plan=plan))
        return result

    def _corpus_for(self, query: SteeredQuery) -> Steps[Corpus]:
        """An image that is marked wrong is left out, with its copies."""
        wrong = [(mark.shard, mark.row) for mark in query.marks if not mark.right]
        pictures = [thumbnail(self.corpus, *place) for place in wrong]
        if self.plan.exclude_source and query.pictured:
            pictures.append(query.view.picture)
        if not pictures:
            return self.corpus
        requests = [
            CopiesRequest(picture.image, picture.size[0] / picture.size[1], images=self.corpus.images)
            for picture in pictures
        ]
        found = yield [Ask("find_copies", self.corpus, request) for request in requests]
        return self.corpus.without([*wrong, *((hit.shard, hit.row) for hits in found for hit in hits)])

    def _located(self, query: SteeredQuery) -> Steps[SteeredQuery]:
        """A mark that names only an image takes the box that the whitened template finds there."""
        if not (places := {(mark.shard, mark.row) for mark in query.marks if not mark.view}):
            return query
        plan = replace(self.plan, top=len(places), boxes=1, all_copies=True, min_score=None, miner="exact")
        plan = replace(plan, rounds=0, expand=0, geometry="none")
        context = Context(self.client, self.corpus.only(places), None, plan, replace(query, marks=()))
        found = {
            find_image(self.corpus, match): match for match in (yield from stages.search(context)).matches
        }
        marks = [
            mark.at(self.corpus, found[place]) if (place := (mark.shard, mark.row)) in found else mark
            for mark in query.marks
        ]
        return replace(query, marks=tuple(marks))


def _is_crowded(result: Result, plan: Plan, corpus: Corpus) -> bool:
    """Whether images are missing from the list, because others took several places among the candidates."""
    files = {(match.store, match.image, match.page): 1 + len(match.copies) for match in result.matches}
    if not files or (count := sum(files.values())) >= corpus.images:
        return False
    is_short = len(files) < plan.top and plan.min_score is None
    return plan.depth <= count > len(files) or (is_short and plan.depth < corpus.close_ups)
