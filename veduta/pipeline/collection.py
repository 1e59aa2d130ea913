"""An open store, and the searches on it."""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Self, Unpack

import numpy as np
from distributed import Client
from PIL import Image

from veduta.errors import InputError, VedutaError
from veduta.kernels.deep import Detector
from veduta.pipeline import loop
from veduta.pipeline.answers import assemble
from veduta.pipeline.cluster import computing, connect
from veduta.pipeline.options import Options, Plan
from veduta.pipeline.passes import run_together
from veduta.pipeline.progress import bar
from veduta.pipeline.queries import Query, read_query
from veduta.pipeline.source import Source
from veduta.pipeline.summary import Info, summarise
from veduta.pipeline.views import View
from veduta.results.result import Result
from veduta.storage.manifest import DINO
from veduta.tasks.cache import CACHE
from veduta.tasks.looking import describe_query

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
            for first in range(0, len(queries), size := min(BATCH, max(2 * BATCH // plan.views, 1))):
                began, usable, batch = time.perf_counter(), [], queries[first : first + size]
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
        plan, manifest = Plan.of(options, self._source.manifest.settings.features), self._source.manifest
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
        negatives, client, outcomes = self._negatives(plan), self._connected(), []
        sides = [side for _, view in queries for side in ((view, view.mirror()) if plan.mirror else (view,))]
        turned = (side.turn(angle) for side in sides for angle in plan.angles)
        with computing():
            while views := list(islice(turned, 2 * BATCH)):
                searches = [
                    loop.search(view, plan, self._source, negatives, detector)
                    for view, detector in zip(views, self._detectors(client, views, plan), strict=True)
                ]
                outcomes += run_together(client, searches)
        count, seconds = plan.views, (time.perf_counter() - began) / max(len(queries), 1)
        return [
            assemble(query.label, outcomes[n * count : (n + 1) * count], plan, self._source, seconds)
            for n, (query, _) in enumerate(queries)
        ]

    def _detectors(self, client: Client, views: Sequence[View], plan: Plan) -> Sequence[Detector | None]:
        """The network runs on the workers, so the driver needs no PyTorch."""
        if not plan.dino:
            return [None] * len(views)
        model = self._source.manifest.settings.versions[DINO]
        tasks = [client.submit(describe_query, model, view.crop(), pure=False) for view in views]
        return [
            self._source.deep.detector(styles, view.aspect)
            for styles, view in zip(client.gather(tasks), views, strict=True)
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
