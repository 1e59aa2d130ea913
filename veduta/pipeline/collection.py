"""An open store, and the searches on it."""

from __future__ import annotations

import io
import os
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, Unpack

import numpy as np
from distributed import Client
from PIL import Image

from veduta.cluster.connection import Where, connect
from veduta.cluster.progress import bar
from veduta.errors import InputError, VedutaError, check_count
from veduta.kernels.features.drawings import is_sketch
from veduta.options import OPTIONS, Options
from veduta.pipeline.discover.discovering import discover, last_discovery, work_of
from veduta.pipeline.search import words
from veduta.pipeline.search.plan import Plan
from veduta.pipeline.search.queries import Query, read_query, with_mask
from veduta.pipeline.search.saved_queries import read_saved_query
from veduta.pipeline.search.searcher import VIEWS, Searcher
from veduta.pipeline.search.steering import (
    MOST_EXAMPLES,
    SteeredQuery,
    as_list,
    as_query,
    query_record,
    read_examples,
    read_marks,
)
from veduta.pipeline.snapshot import filters
from veduta.pipeline.snapshot.images import Images
from veduta.pipeline.snapshot.pictures import Indexed, find_image, indexed, original, thumbnail
from veduta.pipeline.snapshot.provenance import provenance
from veduta.pipeline.snapshot.snapshot import Snapshot
from veduta.pipeline.snapshot.summary import Info, summarise
from veduta.results.files import jpeg
from veduta.results.motifs import Motif, Motifs
from veduta.results.records import Match
from veduta.results.result import Batch, Result
from veduta.sources import open_source
from veduta.sources.catalogue import CANVAS
from veduta.storage.files import locks
from veduta.storage.files.places import locate
from veduta.storage.manifest import read_manifest
from veduta.tasks.search.cache import CACHE

if TYPE_CHECKING:
    from xarray import DataTree

BATCH = 8
"""Queries that share a pass."""

Picture = str | os.PathLike[str] | Image.Image | np.ndarray

_SHOWN_AREA, _BATCH_SIDE = 2000 * 1500, 720


class Collection:
    """A store that is ready to be searched, as it was when it was opened. Make one with `veduta.open`."""

    def __init__(
        self, location: str, client: Where, workers: int | None, preload: bool, progress: bool
    ) -> None:
        with ExitStack() as stack:
            stack.enter_context(locks.reader(location))
            self._snapshot, self._progress = Snapshot(location, preload), progress
            self._stack = stack.pop_all()
        self._connect: Callable[..., AbstractContextManager[Client]] = partial(
            connect, client, workers, progress=progress, brief=not preload
        )
        self._client: Client | None = None
        self._source = lru_cache(2)(open_source)
        self._lock, self._closed, self._cached = threading.Lock(), False, {location}

    @property
    def info(self) -> Info:
        """What the store holds."""
        return summarise(self._snapshot.manifest)

    @property
    def columns(self) -> tuple[str, ...]:
        """The columns of the store's metadata."""
        return tuple(name for name in self._snapshot.catalogue.columns if name != CANVAS)

    def images(self) -> Images:
        """Return the `image`, `page` and `size` of each image, as a list in order of name."""
        return Images({None: self._snapshot})

    def picture(
        self,
        image: str | Match,
        page: int | None = None,
        folder: str | os.PathLike[str] | None = None,
        *,
        full: bool = False,
    ) -> Image.Image:
        """Return an image's thumbnail or, given the indexed `folder`, its file.

        A large file is reduced, unless it is asked for in `full`. A match, or an entry of `images`, stands
        for its whole image.
        """
        if isinstance(image, Match | Indexed):
            return self.picture(image.image, image.page, folder, full=full)
        id, row = find_image(self._snapshot, image, page)
        if folder is None:
            return thumbnail(self._snapshot, id, row).image
        source = self._source(os.fspath(folder))
        return original(source, indexed(self._snapshot, id, row), None if full else _SHOWN_AREA)

    def refresh(self) -> bool:
        """Take up what `index` has changed since the store was opened, and return whether it has."""
        if changed := read_manifest(self._snapshot.location) != self._snapshot.manifest:
            self._snapshot = Snapshot(self._snapshot.location, self._snapshot.preload)
        return changed

    def search(
        self,
        image: Picture | Query | Match | Motif | None,
        box: Sequence[float] | None = None,
        *,
        page: int | None = None,
        text: str | None = None,
        examples: Iterable[Picture | Query] = (),
        mask: Picture | None = None,
        right: Iterable[Match | str] = (),
        wrong: Iterable[Match | str] = (),
        on_ranking: Callable[[Result], None] | None = None,
        cancel: threading.Event | None = None,
        **options: Unpack[Options],
    ) -> Result:
        """Find a picture, or the part of it in `box`: (x, y, width, height) in pixels of the upright image.

        A match of this collection stands for what lies in its box, and a motif for its best impressions.
        The other keywords are `veduta.Options`, which the manual and `veduta search --help` describe.

        Args:
            page: The page of a PDF or a TIFF, from 1.
            text: Words that the matches should fit as well. That needs the feature siglip.
            examples: More pictures of the same thing. A `Query` gives one a box.
            mask: A picture with the proportions of `image`. Where it is dark or False, the query is ignored.
            right, wrong: Earlier matches, or names of the collection's images, to learn from. The wrong
                ones are left out of the results.
            on_ranking: Is given a first ranking at once, and another after each round but the last.
            cancel: Once this is set, the search raises `veduta.Cancelled` before its next pass.
        """
        query, more = as_query(self._snapshot, image, box, text, page)
        more += as_list("examples", examples, MOST_EXAMPLES)
        return self._answer(
            query, options, on_ranking, cancel, examples=more, mask=mask, right=right, wrong=wrong
        )

    def search_text(
        self,
        text: str,
        *,
        right: Iterable[Match | str] = (),
        wrong: Iterable[Match | str] = (),
        on_ranking: Callable[[Result], None] | None = None,
        cancel: threading.Event | None = None,
        **options: Unpack[Options],
    ) -> Result:
        """Find what some words describe, with a box in each image. The store needs the feature siglip.

        The best image for the words becomes the result's picture. The keywords are those of `search`.
        """
        query = Query(None, text=words.checked(text))
        return self._answer(query, options, on_ranking, cancel, right=right, wrong=wrong)

    def search_saved(self, file: str | os.PathLike[str], **options: Unpack[Options]) -> Result:
        """Run a query that `save_query` wrote, from any store with the same features. Nothing is trained."""
        began, snapshot = time.perf_counter(), self._snapshot
        steered, plan = read_saved_query(file, snapshot, options)
        with self._searcher(snapshot, plan) as searcher:
            (result,) = searcher.answer([steered], began)
        return replace(result, provenance=provenance(snapshot, options, {"saved": Path(file).name}))

    def search_batch(
        self,
        queries: Iterable[Query],
        *,
        on_error: Callable[[Query, InputError], None] | None = None,
        **options: Unpack[Options],
    ) -> Batch:
        """Answer many queries, in order, as `search` would, but with shared passes over the data.

        A query that cannot be used raises its error or, given `on_error`, is passed to that and left out.
        """
        return Batch(self.search_each(queries, on_error=on_error, **options))

    def search_each(
        self,
        queries: Iterable[Query],
        *,
        on_error: Callable[[Query, InputError], None] | None = None,
        **options: Unpack[Options],
    ) -> Iterator[Result]:
        """As `search_batch`, but yield each result when it is ready, and keep none."""
        snapshot, queries = self._snapshot, list(queries)
        plan = Plan.of(options, snapshot.manifest.settings, snapshot.manifest.images)
        if not all(isinstance(query, Query) for query in queries):
            raise InputError("A batch is a list of veduta.Query(image, box, name, text).")
        queries, plan = words.dispensed(queries, plan)
        with (
            self._searcher(snapshot, plan) as searcher,
            bar("Searching", len(queries), self._progress) as advance,
        ):
            for first in range(0, len(queries), size := min(BATCH, max(VIEWS // plan.views, 1))):
                began, usable, batch = time.perf_counter(), [], queries[first : first + size]
                for query in batch:
                    try:
                        usable.append((query, self._steered(snapshot, query, plan)))
                    except InputError as error:
                        if on_error is None:
                            raise InputError(f"{query.label}: {error}") from error
                        on_error(query, error)
                found = searcher.answer([steered for _, steered in usable], began)
                for (query, steered), result in zip(usable, found, strict=True):
                    record = provenance(snapshot, options, query_record(snapshot, query, steered))
                    yield _compact(replace(result, provenance=record))
                advance(len(batch))

    def discover(
        self,
        top: int = 200,
        *,
        mirror: bool = False,
        min_size: int = 0,
        features: str | Sequence[str] | None = None,
        work: str | os.PathLike[str] | None = None,
        **filters: Any,
    ) -> Motifs:
        """Find the figures that repeat, and return the best `top`. A later run searches only new images.

        Args:
            mirror: Also join a figure with its mirror image.
            min_size: Leave out the boxes with a side of fewer pixels.
            features: Without a backbone among these, only the keypoints are matched. By default all.
            work: The Zarr folder that keeps the pairs. By default `discovery`, inside the store.
            filters: `include`, `exclude`, `date`, `where` and `near`, as for a search.
        """
        check_count("top", top, 1, 10**6)
        check_count("min_size", min_size, 0, 10**6)
        if unknown := [name for name in filters if name not in OPTIONS or not OPTIONS[name].filters]:
            raise TypeError(f"A discovery has no option {unknown[0]!r}.")
        chosen = {name: value for name, value in filters.items() if value not in (None, (), [])}
        where = self._for_long_job, self._snapshot, work_of(self._snapshot, work), self._progress
        return discover(*where, features=features, mirror=bool(mirror), min_size=min_size, chosen=chosen)[
            :top
        ]

    def motifs(self, work: str | os.PathLike[str] | None = None) -> Motifs:
        """Return all that the last discovery found, without searching or writing."""
        return last_discovery(self._snapshot, work_of(self._snapshot, work))

    def pyramid(self, image: str, page: int | None = None) -> DataTree:
        """Return an image's features: `level_0` and on, from the finest, and the patches of each backbone.

        Each feature has the dimensions `y`, `x` and `NAME_channel`, in pixels of the original image.
        """
        from veduta.pipeline.snapshot.pyramids import labelled_pyramid

        return labelled_pyramid(self._snapshot, image, page)

    def close(self) -> None:
        """Stop the embedded cluster, if there is one. A client that was passed in stays open."""
        with self._lock:
            self._closed = True
            self._stack.close()
            for location in self._cached if self._client else ():
                CACHE.forget(location)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Collection of {self._snapshot.manifest.images} images at {self._snapshot.location}>"

    def _repr_html_(self) -> str:
        from veduta.results.exports.notebook import MATCHES, show

        images, info = self.images(), self.info
        cards = [(self.picture(*own[:2]), own.label, "") for own in images[:: len(images) // MATCHES + 1]]
        about = f"The features are {', '.join(info.features)}, at a resolution of {info.resolution}."
        return show(f"A collection of {info.images:,} images", cards, [about])

    def _connected(self) -> Client:
        """The cluster starts with the first usable query, so that a mistake is reported at once."""
        with self._lock:
            if self._closed:
                raise VedutaError("The collection is closed.")
            if self._client is None:
                self._client = self._stack.enter_context(self._connect())
            return self._client

    def _for_long_job(self, many: bool) -> AbstractContextManager[Client]:
        """Threads wait for each other's Python, so `many` tasks get processes, unless a cluster runs."""
        if many and self._client is None and not self._closed:
            return self._connect(processes=True)
        return nullcontext(self._connected())

    def _answer(
        self,
        query: Query,
        options: Options,
        on_ranking: Callable[[Result], None] | None,
        cancel: threading.Event | None,
        **steering: Any,
    ) -> Result:
        """A search keeps its snapshot, whatever `refresh` does meanwhile."""
        snapshot, began = self._snapshot, time.perf_counter()
        plan = Plan.of(options, snapshot.manifest.settings, snapshot.manifest.images)
        steered = self._steered(snapshot, query, plan, **steering)
        with self._searcher(snapshot, plan) as searcher:
            (result,) = replace(searcher, on_ranking=on_ranking, cancel=cancel).answer([steered], began)
        return replace(
            result, provenance=provenance(snapshot, options, query_record(snapshot, query, steered))
        )

    def _steered(
        self,
        snapshot: Snapshot,
        query: Query,
        plan: Plan,
        examples: Iterable[Picture | Query] = (),
        mask: Picture | None = None,
        right: Iterable[Match | str] = (),
        wrong: Iterable[Match | str] = (),
    ) -> SteeredQuery:
        alone = query.image is None and query.text is not None
        if alone and (query.box is not None or mask is not None):
            raise InputError("A box or a mask needs a picture, and there are only words.")
        view = None if alone else with_mask(read_query(query), mask)
        others, marks, said = read_examples(examples), read_marks(snapshot, right, wrong), None
        if query.text is not None:
            text, network = words.checked(query.text), words.reader(snapshot, plan)
            said = words.read(self._connected(), network, text, alone)
            if alone:
                view, marks = words.illustrate(self._connected(), snapshot, plan, said, marks)
        assert view
        sketch = not alone and is_sketch(view.crop())
        return SteeredQuery(query.label, view, others, marks, words=said, sketch=sketch)

    @contextmanager
    def _searcher(self, snapshot: Snapshot, plan: Plan) -> Iterator[Searcher]:
        if plan.filters:
            snapshot, notes = filters.narrowed(snapshot, plan.filters)
            plan = plan.but(notes=(*notes, *plan.notes))
        with ExitStack() as stack:
            negatives = None if plan.negatives is None else locate(plan.negatives)
            if negatives is None or Path(negatives).resolve() == Path(snapshot.location).resolve():
                other = None  # the likely matches of the store itself must still be kept out
            else:
                stack.enter_context(locks.reader(negatives))
                other = Snapshot(negatives, snapshot.preload)
                if missing := [name for name in plan.features if name not in other.features]:
                    raise InputError(f"The store of negatives, {negatives}, lacks the feature {missing[0]}.")
                self._cached.add(negatives)
            yield Searcher(self._connected(), snapshot, other, plan)


def _compact(result: Result) -> Result:
    """In a batch, the query's picture is kept small, and as a JPEG until it is looked at."""
    result.picture.thumbnail((_BATCH_SIDE, _BATCH_SIDE))
    return replace(result, picture=Image.open(io.BytesIO(jpeg(result.picture, 92))))
