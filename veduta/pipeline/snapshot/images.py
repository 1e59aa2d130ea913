"""A collection's images as a list, and as a table."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

from veduta.boxes import Box
from veduta.pipeline.snapshot.matches import match_in
from veduta.pipeline.snapshot.pictures import Indexed, indexed
from veduta.pipeline.snapshot.snapshot import Snapshot
from veduta.pipeline.snapshot.versions import lineage_of
from veduta.results.records import Match
from veduta.storage.lineages import Lineage
from veduta.storage.shards import Place
from veduta.text import encodable


class Images(list[Indexed]):
    """The images of some stores."""

    def __init__(self, stores: Sequence[Snapshot]) -> None:
        self._stores = stores
        self._places = [(store, place) for store in stores for place in live_places(store)]
        super().__init__(indexed(store, *place).held_by(store.name) for store, place in self._places)

    def __reduce__(self) -> tuple:
        return list, (list(self),)

    def whole(self, n: int) -> Match:
        """An image with its facts, as a match whose box is all of it."""
        return match_in(*self._places[n], box=Box(0, 0, *self[n].size), score=0)

    def version(self, n: int) -> int:
        """A number that stays when the image's file is renamed, and changes when it is edited."""
        store, (shard, row) = self._places[n]
        return int(store.shard(shard).ids[row])

    @cached_property
    def lineage(self) -> Lineage:
        """Which versions show one picture."""
        lineages = map(lineage_of, self._stores)
        return Lineage({id: version for lineage in lineages for id, version in lineage.versions.items()})

    @property
    def date_columns(self) -> set[str]:
        """The columns of the metadata from which the dates are read."""
        tables = [snapshot.catalogue for snapshot in self._stores]
        return {table.columns[table.roles["date"]] for table in tables if "date" in table.roles}

    def to_dataframe(self) -> Any:
        """A pandas DataFrame with a row for each image: its name, page, size, date, place and metadata."""
        from veduta.results.datasets import pd, with_facts

        rows = [(encodable(image), page, *size) for image, page, size in self]
        frame = pd.DataFrame(rows, columns=["image", "page", "width", "height"]).astype({"page": "Int64"})
        return with_facts(frame, [self.whole(n).facts for n in range(len(self))])


def live_places(store: Snapshot) -> list[Place]:
    """In order of name."""
    gone = {(listed.id, row) for listed in store.manifest.shards for row in listed.removed}
    return [place for _, place in sorted(store.places.items()) if place not in gone]
