"""Open stores, and the searches on them."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext
from functools import lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, Unpack

import numpy as np
from distributed import Client
from PIL import Image

from veduta.cluster.connection import Where, connect
from veduta.errors import InputError, VedutaError, check_count
from veduta.options import OPTIONS, Options
from veduta.paths import Folder
from veduta.pipeline.discover.decisions import Decisions, Grouping, outcome
from veduta.pipeline.discover.discovering import discover, last_discovery, work_of
from veduta.pipeline.discover.motif_catalogue import MotifCatalogue
from veduta.pipeline.query import words
from veduta.pipeline.query.marks import MOST_EXAMPLES, as_list, as_query
from veduta.pipeline.query.queries import Query
from veduta.pipeline.query.running import Runner
from veduta.pipeline.snapshot.corpus import Corpus
from veduta.pipeline.snapshot.figures import list_figures
from veduta.pipeline.snapshot.images import Images
from veduta.pipeline.snapshot.lookup import find_image
from veduta.pipeline.snapshot.pictures import indexed, original, with_close_ups
from veduta.pipeline.snapshot.snapshot import Snapshot
from veduta.pipeline.snapshot.summary import Info, summarise_all
from veduta.results.figures import Figures
from veduta.results.links import Links, link
from veduta.results.motifs import Motif, Motifs
from veduta.results.projects import project_folder
from veduta.results.records import Match
from veduta.results.result import Batch, Result
from veduta.sources import open_source
from veduta.sources.catalogue import CANVAS
from veduta.storage.files import locks
from veduta.tasks.search.cache import CACHE
from veduta.text import folded

if TYPE_CHECKING:
    from xarray import DataTree

Picture = str | os.PathLike[str] | Image.Image | np.ndarray

_SHOWN_AREA = 2000 * 1500


class Collection:
    """One store or several, ready to be searched, as they were when opened. Make one with `veduta.open`."""

    def __init__(
        self,
        location: str | Mapping[str, str],
        client: Where,
        workers: int | None,
        preload: bool,
        progress: bool,
    ) -> None:
        names: Mapping[str, str | None] = location if isinstance(location, Mapping) else {location: None}
        self._open = lambda: Corpus([Snapshot(store, preload, name) for store, name in names.items()])
        self._progress = progress
        with ExitStack() as stack:
            for store in names:
                stack.enter_context(locks.reader(store))
            self._corpus = self._open()
            self._readers, self._stack = stack.pop_all(), ExitStack()
        self._connect: Callable[..., AbstractContextManager[Client]] = partial(
            connect, client, workers, progress=progress, brief=not preload
        )
        self._client: Client | None = None
        self._source = lru_cache(2)(open_source)
        self._lock, self._closed, self._cached = threading.Lock(), False, set(names)

    @property
    def info(self) -> Info:
        """What the collection holds."""
        return summarise_all(self._corpus)

    @property
    def columns(self) -> tuple[str, ...]:
        """The columns of the metadata."""
        names = (name for store in self._corpus.stores for name in store.table.columns)
        return tuple(name for name in dict.fromkeys(names) if name != CANVAS)

    def column(self, name: str) -> str:
        """Return the heading of the column that has a name in any letter case."""
        for heading in self.columns:
            if folded(heading) == folded(str(name)):
                return heading
        has = (
            f"They have: {', '.join(self.columns)}."
            if self.columns
            else "`veduta index --metadata` adds a table."
        )
        raise InputError(f"The store's metadata have no column {name!r}. {has}")

    @property
    def folder(self) -> str | None:
        """Where the images were indexed, if that is a folder of this machine."""
        return self._corpus.folder

    def project_folder(self, given: Folder = None) -> Path:
        """Return the folder of a project, which by default is NAME.veduta beside the store."""
        if given is None and len(self._corpus.stores) > 1:
            raise InputError("Several stores have no project by default. Name a folder with `project`.")
        folder = project_folder(self._corpus.stores[0].location, given)
        if given is not None and not folder.is_dir():
            raise InputError(f"There is no project at {folder}. To begin one there, make that folder.")
        return folder

    def images(self) -> Images:
        """Return the `image`, `page` and `size` of each image, as a list in order of name."""
        return Images(self._corpus.scanned)

    def picture(
        self,
        image: str | Match,
        page: int | None = None,
        folder: Folder = None,
        *,
        full: bool = False,
        pixels: int = _SHOWN_AREA,
    ) -> Image.Image:
        """Return an image's thumbnail with its close-ups or, given the indexed `folder`, its file.

        A large file is reduced, though not below so many `pixels`, unless it is asked for in `full`. A match,
        or an entry of `images`, stands for its whole image.
        """
        id, row = find_image(self._corpus, image, page)
        if folder is None:
            return with_close_ups(self._corpus.shard(id), row, pixels).image
        source = self._source(os.fspath(folder))
        return original(source, indexed(self._corpus, id, row), None if full else pixels)

    def refresh(self) -> bool:
        """Take up what `index` has changed since the store was opened, and return whether it has."""
        before = self._corpus.stores
        if not any(store.is_outdated() for store in before):
            return False
        self._corpus = self._open()
        for old, new in zip(before, self._corpus.stores, strict=True):
            CACHE.forget_shards(old.location, old.shard_ids - new.shard_ids)
        return True

    def release(self) -> None:
        """Stop keeping `compact` from deleting what this collection reads, as in a bucket.

        After a compaction a call may then fail, until `refresh` is called.
        """
        self._readers.close()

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
        query, more = as_query(self._corpus, image, box, text, page)
        more += as_list("examples", examples, MOST_EXAMPLES)
        return self._runner(options).one(
            query, on_ranking, cancel, examples=more, mask=mask, right=right, wrong=wrong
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
        return self._runner(options).one(query, on_ranking, cancel, right=right, wrong=wrong)

    def search_saved(self, file: str | os.PathLike[str], **options: Unpack[Options]) -> Result:
        """Run a query that `save_query` wrote, from any store with the same features. Nothing is trained."""
        return self._runner(options).saved(file)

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
        yield from self._runner(options).each(list(queries), on_error, self._progress)

    def figures(
        self, kind: str | Sequence[str] | None = None, *, min_size: int = 0, **filters: Any
    ) -> Figures:
        """Return the pictures, ornaments, initials and stamps that `index` has found, or was given as zones.

        Args:
            kind: Only those of one kind, or of several.
            min_size: Leave out the boxes with a side of fewer pixels.
            filters: `include`, `exclude`, `date`, `where` and `near`, as for a search.
        """
        check_count("min_size", min_size, 0, 10**6)
        return list_figures(self._corpus, kind, min_size, _given_filters("A list of figures", filters))

    def discover(
        self,
        top: int = 200,
        *,
        mirror: bool = False,
        min_size: int = 0,
        features: str | Sequence[str] | None = None,
        work: Folder = None,
        project: Folder = None,
        **filters: Any,
    ) -> Motifs:
        """Find the figures that repeat, and return the best `top`. A later run searches only new images.

        Args:
            mirror: Also join a figure with its mirror image.
            min_size: Leave out the boxes with a side of fewer pixels.
            features: Without a backbone among these, only the keypoints are matched. By default all.
            work: The Zarr folder that keeps the pairs. By default `discovery`, inside a single store.
            project: Whose corrections bind the motifs. By default the project beside the store, if any.
            filters: `include`, `exclude`, `date`, `where` and `near`, as for a search.
        """
        check_count("top", top, 1, 10**6)
        check_count("min_size", min_size, 0, 10**6)
        chosen = _given_filters("A discovery", filters)
        where = self._for_long_job, self._corpus, work_of(self._corpus, work), self._progress
        owned = self._corrections(project)
        found = discover(
            *where, features=features, mirror=bool(mirror), min_size=min_size, chosen=chosen, owned=owned
        )
        return found[:top]

    def motifs(self, work: Folder = None, project: Folder = None) -> Motifs:
        """Return all that the last discovery found, with the project's corrections. This writes nothing."""
        return last_discovery(self._corpus, work_of(self._corpus, work), self._corrections(project))

    def motif_catalogue(self, project: Folder = None, work: Folder = None) -> MotifCatalogue:
        """Return what corrects the motifs, and keeps each step in the project."""
        return MotifCatalogue(lambda: self._corpus, work_of(self._corpus, work), self.project_folder(project))

    def links(self, by: str, project: Folder = None, work: Folder = None) -> Links:
        """Join the values of a column, such as books or printers, by the motifs that they share."""
        column, motifs = self.column(by), self.motifs(work, project)
        return link(motifs, column, motifs.provenance)

    def pyramid(self, image: str, page: int | None = None) -> DataTree:
        """Return an image's features: `level_0` and on, from the finest, and the patches of each backbone.

        Each feature has the dimensions `y`, `x` and `NAME_channel`, in pixels of the original image.
        """
        from veduta.pipeline.snapshot.pyramids import labelled_pyramid

        return labelled_pyramid(self._corpus, image, page)

    def close(self) -> None:
        """Stop the embedded cluster, if there is one. A client that was passed in stays open."""
        with self._lock:
            self._closed = True
            with self._readers:
                self._stack.close()
            for location in self._cached if self._client else ():
                CACHE.forget(location)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        locations = ", ".join(store.location for store in self._corpus.stores)
        return f"<Collection of {self._corpus.images} images at {locations}>"

    def _repr_html_(self) -> str:
        from veduta.results.notebook import MATCHES, show

        images, info = self.images(), self.info
        shown = range(0, len(images), len(images) // MATCHES + 1)
        cards = [(self.picture(images.whole(n), pixels=1), images[n].label, "") for n in shown]
        about = f"The features are {', '.join(info.features)}, at a resolution of {info.resolution}."
        return show(f"A collection of {info.images:,} images", cards, [about])

    def _corrections(self, project: Folder) -> dict[str, Grouping]:
        if project is None and len(self._corpus.stores) > 1:
            return {}
        return outcome(Decisions(self.project_folder(project)).steps())

    def _connected(self) -> Client:
        """The cluster starts with the first usable query."""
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

    def _runner(self, options: Options) -> Runner:
        """A search keeps its corpus, whatever `refresh` does meanwhile."""
        return Runner(self._corpus, options, self._connected, self._cached)


def _given_filters(what: str, given: Mapping[str, Any]) -> dict[str, Any]:
    if unknown := [name for name in given if name not in OPTIONS or not OPTIONS[name].filters]:
        raise TypeError(f"{what} has no option {unknown[0]!r}.")
    return {name: value for name, value in given.items() if value not in (None, (), [])}
