"""A collection's images as a list, and as a table."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from veduta.boxes import Box
from veduta.pipeline.snapshot.matches import facts_of
from veduta.pipeline.snapshot.pictures import Indexed
from veduta.pipeline.snapshot.snapshot import Snapshot
from veduta.pipeline.snapshot.versions import in_name_order, lineage_of
from veduta.results.records import Match
from veduta.storage.lineages import Lineage
from veduta.storage.shards import Place
from veduta.text import encodable


class Images(list[Indexed]):
    """The images of some stores."""

    def __init__(self, stores: Sequence[Snapshot]) -> None:
        self._stores, self._places = stores, list[tuple[Snapshot, Place]]()
        for store in stores:
            numbers = in_name_order(store, np.flatnonzero(store.live))
            self._places += [(store, place) for place in store.places(numbers)]
            rows = zip(store.table.names[numbers].tolist(), store.table.frames[numbers].tolist(), strict=True)
            self.extend(Indexed.of(name, frame).held_by(store.name) for name, frame in rows)

    def __reduce__(self) -> tuple:
        return list, (list(self),)

    def whole(self, n: int) -> Match:
        """An image with its facts, as a match whose box is all of it."""
        (store, place), box = self._places[n], Box(0, 0, *self[n].size)
        return Match(**facts_of(store, place, self[n], self.version(n)), box=box, score=0)

    def version(self, n: int) -> int:
        """A number that stays when the image's file is renamed, and changes when it is edited."""
        store, place = self._places[n]
        return int(store.table.ids[store.number(place)])

    @property
    def state(self) -> str:
        """A text that changes with the images, their facts and what a search would find."""
        return " ".join(store.state for store in self._stores)

    @cached_property
    def lineage(self) -> Lineage:
        """Which versions show one picture."""
        return lineage_of(*self._stores)

    @property
    def date_columns(self) -> set[str]:
        """The columns of the metadata from which the dates are read."""
        return {store.table.date_column for store in self._stores if store.table.date_column}

    def to_dataframe(self) -> Any:
        """A pandas DataFrame with a row for each image: its name, page, size, date, place and metadata."""
        from veduta.results.datasets import pd, with_facts

        rows = [(encodable(image), page, *size) for image, page, size in self]
        frame = pd.DataFrame(rows, columns=["image", "page", "width", "height"]).astype({"page": "Int64"})
        return with_facts(frame, [self.whole(n).facts for n in range(len(self))])
