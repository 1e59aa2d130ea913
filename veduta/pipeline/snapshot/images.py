"""A collection's images as a list, and as a table."""

from collections.abc import Mapping
from typing import Any

from veduta.boxes import Box
from veduta.pipeline.snapshot.matches import match_in
from veduta.pipeline.snapshot.pictures import Indexed, indexed
from veduta.pipeline.snapshot.snapshot import Snapshot
from veduta.results.records import Match
from veduta.text import encodable


class Images(list[Indexed]):
    """The images of some stores. The key None stands for a store that was opened alone."""

    def __init__(self, stores: Mapping[Any, Snapshot]) -> None:
        self._stores = stores
        self._places = [(name, place) for name in stores for _, place in sorted(stores[name].places.items())]
        super().__init__(indexed(stores[name], *place) for name, place in self._places)

    def __reduce__(self) -> tuple:
        return list, (list(self),)

    def whole(self, n: int) -> Match:
        """An image with its facts, as a match whose box is all of it."""
        name, place = self._places[n]
        return match_in(self._stores[name], place, box=Box(0, 0, *self[n].size), score=0, store=name)

    def version(self, n: int) -> int:
        """A number that stays when the image's file is renamed, and changes when it is edited."""
        name, (shard, row) = self._places[n]
        return int(self._stores[name].shard(shard).ids[row])

    @property
    def date_columns(self) -> set[str]:
        """The columns of the metadata from which the dates are read."""
        tables = [snapshot.catalogue for snapshot in self._stores.values()]
        return {table.columns[table.roles["date"]] for table in tables if "date" in table.roles}

    def to_dataframe(self) -> Any:
        """A pandas DataFrame with a row for each image: its name, page, size, date, place and metadata."""
        from veduta.results.exports.datasets import pd, with_facts

        rows = [(encodable(image), page, *size) for image, page, size in self]
        frame = pd.DataFrame(rows, columns=["image", "page", "width", "height"]).astype({"page": "Int64"})
        return with_facts(frame, [self.whole(n).facts for n in range(len(self))])
