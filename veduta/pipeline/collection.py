"""An open store, and the searches on it."""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Self, Unpack

import numpy as np
from distributed import Client
from PIL import Image

from veduta.errors import InputError, VedutaError
from veduta.pipeline import loop
from veduta.pipeline.answers import assemble
from veduta.pipeline.cluster import computing, connect
from veduta.pipeline.options import MINERS, Options, Plan
from veduta.pipeline.passes import run_together
from veduta.pipeline.progress import bar
from veduta.pipeline.queries import Query, View, read_query
from veduta.pipeline.source import Source
from veduta.pipeline.summary import Info, summarise
from veduta.results.result import Result
from veduta.tasks.cache import CACHE

BATCH = 8
"""Queries that share a pass. Each holds some tens of megabytes of negatives while it trains."""

_LARGE, _FEW = 1000, 20  # a resolution, and a number of images


class Collection:
    """A store that is ready to be searched, as it was when it was opened. Make one with `veduta.open`."""

    def __init__(
        self, source: Source, client: Client | str | None, workers: int | None, progress: bool
    ) -> None:
        self._source, self._progress = source, progress
        self._connect = partial(connect, client, workers, progress=progress)
        self._client: Client | None = None
        self._lock, self._stack, self._closed = threading.Lock(), ExitStack(), False

    @property
    def info(self) -> Info:
        """What the store holds."""
        return summarise(self._source.manifest)

    def search(
        self,
        image: str | os.PathLike[str] | Image.Image | np.ndarray,
        box: Sequence[float] | None = None,
        **options: Unpack[Options],
    ) -> Result:
        """Find a picture, or the part of it in `box`: (x, y, width, height) in pixels of the upright image.

        `veduta.Options` describes the keywords.
        """
        plan, query, began = (
            self._plan(options),
            Query(image, box),
            time.perf_counter(),
        )
        return self._answer([(query, read_query(query))], plan, began)[0]

    def search_batch(
        self,
        queries: Iterable[Query],
        *,
        on_error: Callable[[Query, InputError], None] | None = None,
        **options: Unpack[Options],
    ) -> list[Result]:
        """Answer many queries, in order, as `search` would, but with shared passes over the data.

        A query that cannot be used raises its error or, given `on_error`, is passed to that and left out.
        """
        plan, queries = self._plan(options), list(queries)
        if not all(isinstance(query, Query) for query in queries):
            raise InputError("A batch is a list of veduta.Query(image, box, name).")
        results: list[Result] = []
        self._connected()
        with bar("Searching", len(queries), self._progress) as advance:
            for first in range(0, len(queries), BATCH):
                began, usable, batch = time.perf_counter(), [], queries[first : first + BATCH]
                for query in batch:
                    try:
                        usable.append((query, read_query(query)))
                    except InputError as error:
                        if on_error is None:
                            raise InputError(f"{query.label}: {error}") from error
                        on_error(query, error)
                results += self._answer(usable, plan, began)
                advance(len(batch))
        return results

    def close(self) -> None:
        """Stop the embedded cluster, if there is one. A client that was passed in stays open."""
        with self._lock:
            self._closed = True
            self._stack.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Collection of {self._source.manifest.images} images at {self._source.location}>"

    def _connected(self) -> Client:
        """The cluster starts with the first usable query, so that a mistake is reported at once."""
        with self._lock:
            if self._closed:
                raise VedutaError("The collection is closed.")
            if self._client is None:
                self._client = self._stack.enter_context(self._connect())
                self._forget_on_close(self._source)
            return self._client

    def _forget_on_close(self, source: Source) -> None:
        self._stack.callback(CACHE.forget, source.location)

    def _plan(self, options: Options) -> Plan:
        """A few large images hold enough negatives, so by default at most a quarter of those are kept out."""
        plan, manifest = Plan.of(options, self._source.features), self._source.manifest
        if (
            options.get("keep_out") is None
            and manifest.settings.resolution >= _LARGE
            and manifest.images >= _FEW
        ):
            return replace(plan, keep_out=min(plan.keep_out, manifest.images // 4))
        return plan

    def _negatives(self, plan: Plan) -> Source | None:
        if plan.negatives is None:
            return None
        source = Source(plan.negatives, self._source.preload)
        if Path(source.location).resolve() == Path(self._source.location).resolve():
            return None  # its likely matches must still be kept out
        if missing := [name for name in plan.features if name not in source.features]:
            raise InputError(f"The store of negatives, {source.location}, lacks the feature {missing[0]}.")
        self._forget_on_close(source)
        return source

    def _answer(self, queries: Sequence[tuple[Query, View]], plan: Plan, began: float) -> list[Result]:
        negatives, client, searches = self._negatives(plan), self._connected(), []
        with computing():
            for _, given in queries:
                for view in (given, given.mirror()) if plan.mirror else (given,):
                    spaces = [
                        self._source.space(name, view.frame.shape, plan.paper) for name in plan.features
                    ]
                    other = MINERS[plan.miner](negatives, plan.features) if negatives else None
                    searches.append(
                        loop.search(
                            view, plan, spaces, MINERS[plan.miner](self._source, plan.features), other
                        )
                    )
            outcomes = run_together(client, searches)
        views, seconds = 2 if plan.mirror else 1, (time.perf_counter() - began) / max(len(queries), 1)
        return [
            assemble(query.label, outcomes[n * views : (n + 1) * views], plan, self._source.location, seconds)
            for n, (query, _) in enumerate(queries)
        ]


def open(
    store: str | os.PathLike[str],
    *,
    client: Client | str | None = None,
    workers: int | None = None,
    preload: bool = True,
    progress: bool = False,
) -> Collection:
    """Open a store for searching. Close it, or use it in a `with` block.

    Args:
        store: A store that `index` wrote.
        client: A Dask client or a scheduler's address. By default a cluster is started in this process.
        workers: How many threads that cluster has. By default one a core.
        preload: The first search reads as much of the store as the workers can cache, which makes later
            ones fast. Without it, each search reads only the images that it needs.
        progress: Show the dashboard's link and progress bars on standard error.
    """
    return Collection(Source(store, preload), client, workers, progress)
