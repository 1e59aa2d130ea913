"""Run a caller's queries on a cluster, alone or in batches that share each pass over the collection."""

import io
import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path, PurePath
from threading import Event
from typing import Any

from distributed import Client
from PIL import Image

from veduta.cluster.connection import computing
from veduta.cluster.progress import bar
from veduta.errors import InputError
from veduta.options import Options
from veduta.pipeline.query import words
from veduta.pipeline.query.asking import steer
from veduta.pipeline.query.limits import notes_on_limits
from veduta.pipeline.query.negatives import open_negatives
from veduta.pipeline.query.planning import plan_of
from veduta.pipeline.query.queries import Query
from veduta.pipeline.query.saved_queries import read_saved_query
from veduta.pipeline.search.cues import Context
from veduta.pipeline.search.passes import run_together
from veduta.pipeline.search.plan import VIEWS_AT_ONCE, Plan
from veduta.pipeline.search.searcher import answer
from veduta.pipeline.search.steering import SteeredQuery
from veduta.pipeline.snapshot import filters
from veduta.pipeline.snapshot.corpus import Corpus
from veduta.pipeline.snapshot.pictures import indexed
from veduta.pipeline.snapshot.provenance import provenance
from veduta.results.files import jpeg
from veduta.results.result import Result

BATCH_QUERIES = 8
_BATCH_SIDE_PIXELS = 720


@dataclass(frozen=True)
class Runner:
    """`connect` starts the cluster, and `cached` is told each further store that its workers read."""

    corpus: Corpus
    options: Options
    connect: Callable[[], Client]
    cached: set[str]

    def one(
        self, query: Query, on_ranking: Callable[[Result], None] | None, cancel: Event | None, **steering: Any
    ) -> Result:
        def show(draft: Result) -> None:
            if on_ranking:
                on_ranking(replace(draft, seconds=time.perf_counter() - began))

        began, plan = time.perf_counter(), plan_of(self.options, self.corpus)
        steered = steer(self.connect, self.corpus, query, plan, **steering)
        with self._contexts(plan) as context_of:
            context = replace(context_of(steered), on_ranking=show if on_ranking else None)
            return self._answer([context], [_record(self.corpus, query, steered)], began, cancel)[0]

    def saved(self, file: str | os.PathLike[str]) -> Result:
        began, (steered, plan) = time.perf_counter(), read_saved_query(file, self.corpus, self.options)
        with self._contexts(plan) as context_of:
            return self._answer([context_of(steered)], [{"saved": Path(file).name}], began)[0]

    def each(
        self, queries: list[Query], on_error: Callable[[Query, InputError], None] | None, progress: bool
    ) -> Iterator[Result]:
        plan = plan_of(self.options, self.corpus)
        if not all(isinstance(query, Query) for query in queries):
            raise InputError("A batch is a list of veduta.Query(image, box, name, text).")
        queries, plan = words.dispensed(queries, plan)
        size = min(BATCH_QUERIES, max(VIEWS_AT_ONCE // plan.views, 1))
        with self._contexts(plan) as context_of, bar("Searching", len(queries), progress) as advance:
            for first in range(0, len(queries), size):
                began, contexts, records = time.perf_counter(), [], []
                for query in (batch := queries[first : first + size]):
                    try:
                        steered = steer(self.connect, self.corpus, query, plan)
                    except InputError as error:
                        if on_error is None:
                            raise InputError(f"{query.label}: {error}") from error
                        on_error(query, error)
                        continue
                    contexts.append(context_of(steered))
                    records.append(_record(self.corpus, query, steered))
                yield from map(_compact, self._answer(contexts, records, began))
                advance(len(batch))

    @contextmanager
    def _contexts(self, plan: Plan) -> Iterator[Callable[[SteeredQuery], Context]]:
        """Apply the filters and open any store of negatives. Yield what then gives a query its context."""
        corpus, notes = filters.narrowed(self.corpus, plan.filters) if plan.filters else (self.corpus, [])
        with open_negatives(corpus, plan) as negatives:
            self.cached.update(store.location for store in (negatives.stores if negatives else ()))
            client = self.connect()

            def context_of(query: SteeredQuery) -> Context:
                noted = plan.with_notes(*notes, *notes_on_limits(corpus, plan, query))
                return Context(client, corpus, noted, query, negatives)

            yield context_of

    def _answer(
        self, contexts: Sequence[Context], records: Sequence[dict], began: float, cancel: Event | None = None
    ) -> list[Result]:
        with computing():
            results = run_together(self.connect(), list(map(answer, contexts)), cancel)
        seconds = (time.perf_counter() - began) / max(len(results), 1)
        return [
            replace(result, seconds=seconds, provenance=provenance(self.corpus.stores, self.options, record))
            for result, record in zip(results, records, strict=True)
        ]


def _record(corpus: Corpus, query: Query, steered: SteeredQuery) -> dict[str, Any]:
    """What was asked, for a result's provenance."""
    marks = []
    for mark in steered.marks:
        label, store = indexed(corpus, *mark.place).label, corpus.holder(*mark.place)
        image = f"{PurePath(store.location).name}:{label}" if store.name else label
        marks.append({"image": image, "right": mark.right, "box": mark.box})
    file = PurePath(query.image).name if isinstance(query.image, str | os.PathLike) else None
    record: dict[str, Any] = {"name": query.label, "file": file, "page": query.page, "text": query.text}
    record |= {"marks": marks, "examples": len(steered.examples), "masked": bool(steered.view.mask)}
    record |= {"words_alone": not steered.pictured}
    return {name: value for name, value in record.items() if value} | {"box": query.box}


def _compact(result: Result) -> Result:
    """In a batch, the query's picture is kept small, and as a JPEG until it is looked at."""
    result.picture.thumbnail((_BATCH_SIDE_PIXELS, _BATCH_SIDE_PIXELS))
    return replace(result, picture=Image.open(io.BytesIO(jpeg(result.picture, 92))))
