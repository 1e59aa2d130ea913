"""Answer some queries on a cluster: narrow the collection, search each view, and merge."""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from itertools import islice

from distributed import Client

from veduta.kernels.deep import Detector
from veduta.pipeline import filters, loop
from veduta.pipeline.answers import assemble
from veduta.pipeline.cluster import computing
from veduta.pipeline.copies import copies_of
from veduta.pipeline.options import Plan
from veduta.pipeline.passes import run_together
from veduta.pipeline.source import Source
from veduta.pipeline.views import View
from veduta.results.records import Round
from veduta.results.result import Result
from veduta.results.text import encodable
from veduta.storage.manifest import DINO
from veduta.tasks.looking import describe_query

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
    client: Client
    source: Source
    negatives: Source | None
    plan: Plan

    def answer(self, queries: Sequence[tuple[str, View]], began: float) -> list[Result]:
        """Each query is a name and its view as given. A search that copies crowd is run again, deeper."""
        plan, sources = self.plan, [self._source_for(view) for _, view in queries]
        turned = (
            (side.turn(angle), source, name)
            for (name, view), source in zip(queries, sources, strict=True)
            for side in ((view, view.mirror()) if plan.mirror else (view,))
            for angle in plan.angles
        )
        outcomes: list[loop.Outcome] = []
        with computing():
            while some := list(islice(turned, VIEWS)):
                searches = [
                    loop.search(view, plan, source, self.negatives, detector, partial(self._log, name))
                    for (view, source, name), detector in zip(
                        some, self._detectors([v for v, *_ in some]), strict=True
                    )
                ]
                outcomes += run_together(self.client, searches)
        results = []
        for n, (query, source) in enumerate(zip(queries, sources, strict=True)):
            result = assemble(query[0], outcomes[n * plan.views : (n + 1) * plan.views], plan, source)
            groups = {(match.image, match.page): 1 + len(match.copies) for match in result.matches}
            if not plan.all_copies and plan.depth <= sum(groups.values()) < source.manifest.images:
                (result,) = replace(self, plan=replace(plan, room=4 * plan.room)).answer([query], began)
            results.append(result)
        return [replace(result, seconds=(time.perf_counter() - began) / len(results)) for result in results]

    def _log(self, query: str, rounds: Sequence[Round]) -> None:
        self.client.log_event(TOPIC, {"query": encodable(query), "round": len(rounds), **asdict(rounds[-1])})

    def _source_for(self, view: View) -> Source:
        return (
            self.source.without(copies_of(self.source, view.picture))
            if self.plan.exclude_source
            else self.source
        )

    def _detectors(self, views: Sequence[View]) -> Sequence[Detector | None]:
        """The network runs on the workers, so the driver needs no PyTorch."""
        if not self.plan.dino:
            return [None] * len(views)
        model = self.source.manifest.settings.versions[DINO]
        tasks = [self.client.submit(describe_query, model, view.crop(), pure=False) for view in views]
        styles = self.client.gather(tasks)
        return [self.source.deep.detector(own, view.aspect) for own, view in zip(styles, views, strict=True)]
