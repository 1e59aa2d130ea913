"""Answer some queries on a cluster: narrow the collection, search each view, and merge."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from threading import Event

from distributed import Client

from veduta.cluster.connection import computing
from veduta.pipeline.search import stages
from veduta.pipeline.search.cues import Evidence
from veduta.pipeline.search.cues.miners import is_large
from veduta.pipeline.search.passes import run_together
from veduta.pipeline.search.plan import Plan
from veduta.pipeline.search.steering import SteeredQuery
from veduta.pipeline.search.views import View
from veduta.pipeline.snapshot.copies import copies_of
from veduta.pipeline.snapshot.corpus import Corpus
from veduta.pipeline.snapshot.lookup import find_image
from veduta.pipeline.snapshot.pictures import thumbnail
from veduta.results.result import Result

VIEWS = 16
"""Views that share a pass. Each holds some tens of megabytes of negatives while it trains."""

BEST_TURNED = 2
"""The turned views that are searched in full in a large collection. The others get a glance."""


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
        """A search is run again at the angle that its fits agree on, and deeper if copies crowd it."""
        queries, plan = [self._located(query) for query in queries], self.plan
        corpora = [self._corpus_for(query) for query in queries]
        views, evidence = [list[View]() for _ in queries], [list[list[Evidence]]() for _ in queries]

        def search(posed: Iterator[tuple[int, SteeredQuery]]) -> None:
            while some := list(islice(posed, VIEWS)):
                searches = []
                for n, own in some:
                    shown = self.on_ranking and not views[0]
                    show = partial(self._show, own, corpora[n], began) if shown else None
                    cues = stages.choose_cues(self.client, own, plan, corpora[n], self.negatives)
                    searches.append(stages.search_view(*cues, own.view, plan, show))
                    views[n].append(own.view)
                for (n, _), found in zip(some, run_together(self.client, searches, self.cancel), strict=True):
                    evidence[n].append(found)

        with computing():
            sifted = list(map(self._sifted, queries, corpora))
            search((n, own) for n, (chosen, _) in enumerate(sifted) for own in chosen)
            for n, (_, glanced) in enumerate(sifted):
                views[n] += [view for view, _ in glanced]
                evidence[n] += [found for _, found in glanced]
            turning = plan.geometry != "none" and plan.angles == (0,)
            turns = {
                n: stages.turn(evidence[n], plan) for n, q in enumerate(queries) if turning and not q.trained
            }
            search(
                (n, queries[n].posed(views[n][view].mirrored, angle))
                for n, (view, angle) in turns.items()
                if angle
            )
        results = []
        for n, (query, corpus) in enumerate(zip(queries, corpora, strict=True)):
            noted = plan.but(notes=(*plan.notes, *stages.notes_on_keypoints(query, plan, corpus)))
            result = stages.conclude(query.name, views[n], evidence[n], noted, corpus)
            groups = {
                (match.store, match.image, match.page): 1 + len(match.copies) for match in result.matches
            }
            if not plan.all_copies and plan.depth <= sum(groups.values()) < corpus.images:
                deeper = replace(self, plan=plan.but(room=4 * plan.room), on_ranking=None)
                (result,) = deeper.answer([query], began)
            results.append(result)
        return [replace(result, seconds=(time.perf_counter() - began) / len(results)) for result in results]

    def _sifted(
        self, query: SteeredQuery, corpus: Corpus
    ) -> tuple[list[SteeredQuery], list[tuple[View, list[Evidence]]]]:
        """Return the views to search in full, and the others with what a glance at them has found."""
        plan, posed = self.plan, list(query.turned(self.plan.mirror, self.plan.angles))
        turned = [own for own in posed if own.view.angle]
        if len(turned) <= 2 * BEST_TURNED or plan.miner != "codes" or not is_large(corpus):
            return posed, []
        cues = (stages.choose_cues(self.client, own, plan.glance, corpus, None)[0] for own in turned)
        glances = [stages.glance(each, own.view, plan) for each, own in zip(cues, turned, strict=True)]
        found = zip(run_together(self.client, glances, self.cancel), turned, strict=True)
        ranked = sorted(found, key=lambda pair: -pair[0][0])
        chosen = [own for own in posed if not own.view.angle] + [own for _, own in ranked[:BEST_TURNED]]
        return chosen, [(own.view, evidence) for (_, evidence), own in ranked[BEST_TURNED:]]

    def _show(self, query: SteeredQuery, corpus: Corpus, began: float, evidence: list[Evidence]) -> None:
        draft = stages.conclude(query.name, [query.view], [evidence], self.plan.draft, corpus)
        if self.on_ranking:
            self.on_ranking(replace(draft, seconds=time.perf_counter() - began))

    def _corpus_for(self, query: SteeredQuery) -> Corpus:
        """An image that is marked wrong is left out, with its copies."""
        wrong = [(mark.shard, mark.row) for mark in query.marks if not mark.right]
        pictures = [thumbnail(self.corpus, *place) for place in wrong]
        pictures += [query.view.picture] * (self.plan.exclude_source and query.pictured)
        gone = [*wrong, *(place for picture in pictures for place in copies_of(self.corpus, picture))]
        return self.corpus.without(gone) if gone else self.corpus

    def _located(self, query: SteeredQuery) -> SteeredQuery:
        """A mark that names only an image takes the box that the whitened template finds there."""
        if not (places := {(mark.shard, mark.row) for mark in query.marks if not mark.view}):
            return query
        plan = self.plan.but(rounds=0, expand=0, top=len(places), boxes=1, all_copies=True)
        plan = plan.but(geometry="none", min_score=None, exclude_source=False, miner="exact")
        finder = Searcher(self.client, self.corpus.only(places), None, plan, cancel=self.cancel)
        (result,) = finder.answer([replace(query, marks=())], 0)
        found = {find_image(self.corpus, match): match for match in result.matches}
        marks = (
            m.at(self.corpus, found[m.shard, m.row]) if (m.shard, m.row) in found else m for m in query.marks
        )
        return replace(query, marks=tuple(marks))
