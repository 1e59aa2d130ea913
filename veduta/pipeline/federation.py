"""Several stores as one collection. Each is searched on its own, and the matches are ranked together.

Scores compare because each counts how far a match stands above an unrelated image of its own store.
"""

import os
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, nullcontext, suppress
from dataclasses import dataclass, replace
from typing import Any

from PIL import Image

from veduta.cluster.connection import Where
from veduta.errors import InputError
from veduta.options import OPTIONS
from veduta.pipeline.collection import Collection
from veduta.pipeline.search.queries import Query
from veduta.pipeline.search.steering import MOST_EXAMPLES, MOST_MARKS, as_list, as_query
from veduta.pipeline.snapshot.images import Images
from veduta.pipeline.snapshot.pictures import find_image
from veduta.pipeline.snapshot.summary import Info
from veduta.results.records import Match
from veduta.results.result import Result
from veduta.sources.dates import date_order
from veduta.storage.files.places import locate


class Federation(Collection):
    """The first store owns the cluster. By default a search uses the features that all of them have."""

    def __init__(
        self,
        stores: Sequence[str | os.PathLike[str]],
        client: Where,
        workers: int | None,
        preload: bool,
        progress: bool,
    ) -> None:
        names = {locate(store): os.fspath(store) for store in stores}
        if not names:
            raise InputError("The list of stores is empty.")
        super().__init__(next(iter(names)), client, workers, preload, progress)
        self._members: dict[str, Collection] = {}
        with ExitStack() as stack:
            stack.callback(self.close)
            for location, name in names.items():
                member = self._stack.enter_context(
                    Collection(location, None, None, preload, progress and len(names) < 2)
                )
                member._connect = lambda **_: nullcontext(self._connected())
                self._members[name] = member
            stack.pop_all()

    @property
    def info(self) -> Info:
        each = [member.info for member in self._members.values()]
        sums: dict[str, Any] = {
            name: sum(getattr(own, name) for own in each) for name in ("images", "skipped", "shards", "cells")
        }
        shared = tuple(name for name in each[0].features if all(name in own.features for own in each))
        skipped = tuple(entry for own in each for entry in own.skipped_files)
        return replace(each[0], features=shared, skipped_files=skipped, **sums)

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for member in self._members.values() for name in member.columns))

    def images(self) -> Images:
        return Images({name: member._snapshot for name, member in self._members.items()})

    def picture(self, image: Any, page: int | None = None, folder: Any = None, **more: Any) -> Image.Image:
        return self._holder(image, page).picture(image, page, folder, **more)

    def pyramid(self, image: str, page: int | None = None) -> Any:
        return self._holder(image, page).pyramid(image, page)

    def refresh(self) -> bool:
        return any([member.refresh() for member in self._members.values()])  # noqa: C419 (all must refresh)

    def search(self, image: Any, box: Any = None, **given: Any) -> Result:
        if isinstance(image, Match):
            image, box = as_query(self._holder(image)._snapshot, image, box, None, None)[0], None
        return super().search(image, box, **given)

    def search_saved(self, file: str | os.PathLike[str], **options: Any) -> Result:
        return _merged({name: m.search_saved(file, **options) for name, m in self._members.items()}, options)

    def search_each(
        self, queries: Iterable[Query], *, on_error: Any = None, **options: Any
    ) -> Iterator[Result]:
        queries, (own, notes) = list(queries), self._shared(options)
        reports = [on_error, *[on_error and (lambda *_: None)] * (len(self._members) - 1)]
        each = [
            m.search_each(queries, on_error=r, **own)
            for m, r in zip(self._members.values(), reports, strict=True)
        ]
        for results in zip(*each, strict=True):
            yield _merged(dict(zip(self._members, results, strict=True)), options, notes)

    def discover(self, *_: Any, **__: Any) -> Any:
        raise InputError("A discovery works on one store. Open that alone, or index the images together.")

    motifs = discover

    def __repr__(self) -> str:
        return f"<Collection of {self.info.images} images in {len(self._members)} stores>"

    def _answer(
        self, query: Query, options: Any, on_ranking: Any, cancel: threading.Event | None, **steering: Any
    ) -> Result:
        """A mark goes to its own store, and a right match is an example in the others."""
        marks = {key: as_list(key, steering.pop(key, ()), MOST_MARKS) for key in ("right", "wrong")}
        holders = {key: [self._holder(mark) for mark in own] for key, own in marks.items()}
        results, (own, notes) = {}, self._shared(options)
        for name, member in self._members.items():
            mine = {
                key: [m for m, h in zip(marks[key], holders[key], strict=True) if h is member]
                for key in marks
            }
            examples = [*steering.get("examples", ())] + [
                as_query(holder._snapshot, mark, None, None, None)[0]
                for mark, holder in zip(marks["right"], holders["right"], strict=True)
                if holder is not member and isinstance(mark, Match)
            ]
            results[name] = member._answer(
                query, own, None, cancel, **steering | mine | {"examples": examples[:MOST_EXAMPLES]}
            )
        return _merged(results, options, notes)

    def _shared(self, options: Any) -> tuple[Any, list[str]]:
        every, shared = {name for m in self._members.values() for name in m.info.features}, self.info.features
        if options.get("features") or options.get("paper") or len(every) == len(shared):
            return options, []
        if not shared:
            raise InputError("The stores have no feature in common, so their scores would not compare.")
        note = f"Features that some stores lack were left out: {', '.join(sorted(every - set(shared)))}."
        return options | {"features": shared}, [note]

    def _holder(self, image: Any, page: int | None = None) -> Collection:
        if (member := self._members.get(getattr(image, "store", ""))) is not None:
            return member
        name, page = (image.image, image.page) if hasattr(image, "image") else (image, page)
        holders = {}
        for store, member in self._members.items():
            with suppress(InputError):
                find_image(member._snapshot, name, page)
                holders[store] = member
        if len(holders) != 1:
            where = (
                f"is in several stores: {', '.join(holders)}. Give a match"
                if holders
                else "is in none of the stores"
            )
            raise InputError(f"The image {name!r} {where}.")
        return holders.popitem()[1]


@dataclass(frozen=True)
class _Thumbnails:
    places: Sequence[tuple[Callable[[int], bytes], int]]

    def __call__(self, index: int) -> bytes:
        read, own = self.places[index]
        return read(own)


def _merged(results: dict[str, Result], options: Any, notes: Sequence[str] = ()) -> Result:
    """Each match keeps the verdict of its own store. The rest is that of the store with the best match."""
    found = [
        (replace(m, store=name), (own.thumbnails, n))
        for name, own in results.items()
        for n, m in enumerate(own.matches)
    ]
    found.sort(key=lambda pair: -pair[0].score)
    images = list(dict.fromkeys((m.store, m.image, m.page) for m, _ in found))
    kept = set(images[: options.get("top") or OPTIONS["top"].default])
    found = [pair for pair in found if (pair[0].store, pair[0].image, pair[0].page) in kept]
    best = results[str(found[0][0].store)] if found else next(iter(results.values()))
    if options.get("sort") == "date":
        found.sort(key=lambda pair: date_order(pair[0].date))
    stores = [store for own in results.values() for store in own.provenance["stores"]]
    return replace(
        best,
        matches=[match for match, _ in found],
        thumbnails=_Thumbnails([place for _, place in found]),
        notes=[*notes, *best.notes],
        convincing=any(own.convincing for own in results.values()),
        seconds=sum(own.seconds for own in results.values()),
        provenance=best.provenance | {"stores": stores},
    )
