"""A source lists pictures with versions and facts, and yields their bytes."""

from dataclasses import dataclass

from conftest import dead_leaves

import veduta
from veduta import sources
from veduta.sources.catalogue import Catalogue
from veduta.sources.listing import ImageFile, Listing


@dataclass(frozen=True)
class Drawing:
    seed: int

    def fetch(self, folder):
        dead_leaves(self.seed).save(folder / "image.png")
        return folder / "image.png"


class Drawings:
    """`drawn:N` stands for N pictures that exist only when they are asked for."""

    def __init__(self, place):
        self.location, self._names = place, list(map(str, range(int(place.removeprefix("drawn:")))))

    def listing(self):
        facts = Catalogue(("title",), {name: (f"Leaves {name}",) for name in self._names}, self.location)
        return Listing(list(map(self.file, self._names)), {}, [], facts)

    def file(self, name):
        return ImageFile(name, Drawing(int(name)), 1, 1)


def test_it_is_indexed_updated_and_shown(client, tmp_path, monkeypatch):
    monkeypatch.setattr(sources, "SOURCES", [("drawn:", Drawings), *sources.SOURCES])
    veduta.index("drawn:2", store := tmp_path / "drawn.zarr", client=client)
    assert veduta.index("drawn:3", store, client=client).changes.new == ("2",)
    with veduta.open(store, client=client) as collection:
        best = collection.search(dead_leaves(2), (100, 60, 260, 200)).matches[0]
        assert (best.image, best.metadata) == ("2", {"title": "Leaves 2"})
        assert collection.picture("2", folder="drawn:3").tobytes() == dead_leaves(2).tobytes()
