"""Find images by their versions, and follow an earlier version to the present one."""

from functools import cached_property, partial

import numpy as np

from veduta.pipeline.snapshot.corpus import Corpus
from veduta.pipeline.snapshot.pictures import Indexed
from veduta.pipeline.snapshot.snapshot import Snapshot
from veduta.storage.lineages import Lineage
from veduta.storage.shards import Place


def lineage_of(*stores: Snapshot) -> Lineage:
    each = [s.once("lineage", partial(Lineage.read, s.location, s.manifest.lineage)) for s in stores]
    return each[0] if len(each) == 1 else Lineage(dict(pair for one in each for pair in one.versions.items()))


def in_name_order(snapshot: Snapshot, numbers: np.ndarray) -> np.ndarray:
    by_page = numbers[snapshot.table.frames[numbers, 0].argsort(kind="stable")]
    return by_page[snapshot.table.names[by_page].argsort(kind="stable")]


class Versions:
    """The `places` of each version in a corpus, by store and name. Files with the same bytes share one."""

    def __init__(self, corpus: Corpus) -> None:
        self.corpus, self.places = corpus, dict[int, list[Place]]()
        self.lineage = lineage_of(*corpus.stores)
        for store in corpus.scanned:
            numbers = in_name_order(store, np.flatnonzero(store.live))
            for id, place in zip(store.table.ids[numbers].tolist(), store.places(numbers), strict=True):
                self.places.setdefault(id, []).append(place)

    @cached_property
    def sizes(self) -> dict[int, tuple[int, int]]:
        return {
            id: (width, height)
            for table in (store.table for store in self.corpus.stores)
            for id, (_, width, height) in zip(table.ids.tolist(), table.frames.tolist(), strict=True)
        }

    @cached_property
    def _by_picture(self) -> dict[int, int]:
        return {self.lineage.picture(id): id for id in sorted(self.places)}

    def now(self, id: int) -> int | None:
        """The version that shows a version's picture now, or None if that has left the collection."""
        return id if id in self.places else self._by_picture.get(self.lineage.picture(id))

    def indexed(self, place: Place) -> Indexed:
        """This reads the table of images, and opens no shard."""
        store = self.corpus.holder(*place)
        number = store.number(place)
        return Indexed.of(store.table.names[number], store.table.frames[number].tolist())

    def names(self, ids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The name and the page of each version, in the shape of `ids`."""
        distinct, numbers = np.unique(ids, return_inverse=True)
        images = [self.indexed(self.places[id][0]) for id in distinct.tolist()]
        names = np.array([image.image for image in images], np.dtypes.StringDType())
        return names[numbers], np.array([image.page or 0 for image in images], int)[numbers]
