"""Answer some queries on a cluster: narrow the collection, search each view, and merge."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from itertools import islice
from threading import Event

from distributed import Client

from veduta.pipeline import filters
from veduta.pipeline.answers import assemble
from veduta.pipeline.briefs import Brief
from veduta.pipeline.cluster import computing
from veduta.pipeline.copies import copies_of
from veduta.pipeline.detectors import detectors
from veduta.pipeline.loop import Outcome, Search
from veduta.pipeline.options import Plan
from veduta.pipeline.passes import run_together
from veduta.pipeline.pictures import find_image, thumbnail
from veduta.pipeline.source import Source
from veduta.results.records import Round
from veduta.results.result import Result
from veduta.results.text import encodable

TOPIC = "veduta"
"""Of the Dask event that each round of mining logs."""

VIEWS = 16
"""Views that share a pass. Each holds some tens of megabytes of negatives while it trains."""


def filtered(source: Source, plan: Plan) -> Source:
    if not plan.filters:
        return source
    passes, shards = (
        filters.passes(plan.filters, source.catalogue),
        [source.shard(s.id) for s in source.manifest.shards],
    )
    return source.without(
        (shard.id, row)
        for shard in shards
        for row, image in enumerate(zip(shard.names, shard.origins, strict=True))
        if not passes(*image)
    )


@dataclass(frozen=True)
class Searcher:
    """`on_ranking` is given the drafts of a single query's first view."""

    client: Client
    source: Source
    negatives: Source | None
    plan: Plan
    on_ranking: Callable[[Result], None] | None = None
    cancel: Event | None = None

    def answer(self, briefs: Sequence[Brief], began: float) -> list[Result]:
        """A search that copies crowd is run again, deeper."""
        briefs, plan = [self._located(brief) for brief in briefs], self.plan
        sources = [self._source_for(brief) for brief in briefs]
        turned = (
            (n, own) for n, brief in enumerate(briefs) for own in brief.turned(plan.mirror, plan.angles)
        )
        outcomes: list[list[Outcome]] = [[] for _ in briefs]
        with computing():
            while some := list(islice(turned, VIEWS)):
                deep = (
                    detectors(self.client, self.source, [own for _, own in some])
                    if plan.dino
                    else [None] * len(some)
                )
                searches = [
                    Search(own, plan, sources[n], self.negatives, detector, partial(self._log, own.name))
                    for (n, own), detector in zip(some, deep, strict=True)
                ]
                if self.on_ranking and not outcomes[0]:
                    searches[0].on_draft = partial(self._show, briefs[0].name, sources[0], began)
                found = run_together(self.client, [search.steps() for search in searches], self.cancel)
                for (n, _), outcome in zip(some, found, strict=True):
                    outcomes[n].append(outcome)
        results = []
        for brief, own, source in zip(briefs, outcomes, sources, strict=True):
            result = assemble(brief.name, own, plan, source)
            groups = {(match.image, match.page): 1 + len(match.copies) for match in result.matches}
            if not plan.all_copies and plan.depth <= sum(groups.values()) < source.manifest.images:
                deeper = replace(self, plan=replace(plan, room=4 * plan.room), on_ranking=None)
                (result,) = deeper.answer([brief], began)
            results.append(result)
        return [replace(result, seconds=(time.perf_counter() - began) / len(results)) for result in results]

    def _log(self, query: str, rounds: Sequence[Round]) -> None:
        self.client.log_event(TOPIC, {"query": encodable(query), "round": len(rounds), **asdict(rounds[-1])})

    def _show(self, name: str, source: Source, began: float, outcome: Outcome) -> None:
        draft = assemble(name, [outcome], self.plan.draft, source)
        if self.on_ranking:
            self.on_ranking(replace(draft, seconds=time.perf_counter() - began))

    def _source_for(self, brief: Brief) -> Source:
        """An image that is marked wrong is left out, with its copies."""
        wrong = [(mark.shard, mark.row) for mark in brief.marks if not mark.right]
        pictures = [thumbnail(self.source, *place) for place in wrong]
        pictures += [brief.view.picture] * self.plan.exclude_source
        gone = [*wrong, *(place for picture in pictures for place in copies_of(self.source, picture))]
        return self.source.without(gone) if gone else self.source

    def _located(self, brief: Brief) -> Brief:
        """A mark that names only an image takes the box that the whitened template finds there."""
        if not (places := {(mark.shard, mark.row) for mark in brief.marks if not mark.view}):
            return brief
        plan = replace(self.plan, rounds=0, expand=0, top=len(places), boxes=1, all_copies=True)
        plan = replace(plan, min_score=None, exclude_source=False, miner="exact")
        finder = Searcher(self.client, self.source.only(places), None, plan, cancel=self.cancel)
        (result,) = finder.answer([replace(brief, marks=())], 0)
        found = {find_image(self.source, match.image, match.page): match for match in result.matches}
        marks = (
            m.at(self.source, found[m.shard, m.row]) if (m.shard, m.row) in found else m for m in brief.marks
        )
        return replace(brief, marks=tuple(marks))
