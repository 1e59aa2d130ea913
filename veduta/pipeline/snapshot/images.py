"""A collection's images as a list, and as a table."""

from collections.abc import Callable, Iterable
from typing import Any

from veduta.boxes import Box
from veduta.pipeline.snapshot.matches import match_in
from veduta.pipeline.snapshot.pictures import Indexed, indexed
from veduta.pipeline.snapshot.snapshot import Snapshot
from veduta.text import encodable


class Images(list[Indexed]):
    """`facts` gives those of each, in order."""

    def __init__(
        self, images: Iterable[Indexed] = (), facts: Callable[[], Iterable[dict[str, str]]] = list
    ) -> None:
        super().__init__(images)
        self.facts = facts

    def __reduce__(self) -> tuple:
        return list, (list(self),)

    def to_dataframe(self) -> Any:
        """A pandas DataFrame with a row for each image: its name, page, size, date, place and metadata."""
        from veduta.results.exports.datasets import pd, with_facts

        rows = [(encodable(image), page, *size) for image, page, size in self]
        frame = pd.DataFrame(rows, columns=["image", "page", "width", "height"]).astype({"page": "Int64"})
        return with_facts(frame, list(self.facts()))


def images_of(snapshot: Snapshot) -> Images:
    places = [place for _, place in sorted(snapshot.places.items())]
    return Images(
        (indexed(snapshot, *place) for place in places),
        lambda: (match_in(snapshot, place, box=Box(0, 0, 0, 0), score=0).facts for place in places),
    )
