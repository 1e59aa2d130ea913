"""Find a snapshot's images by their versions, and follow an earlier version to the present one."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial

import numpy as np

from veduta.pipeline.snapshot.snapshot import Snapshot
from veduta.storage.lineages import Lineage
from veduta.storage.shards import Place

Places = Mapping[int, Sequence[Place]]
"""The images of each version, by name. Files with the same bytes share one."""


def lineage_of(snapshot: Snapshot) -> Lineage:
    return snapshot.once("lineage", partial(Lineage.read, snapshot.location, snapshot.manifest.lineage))


def in_name_order(snapshot: Snapshot, numbers: np.ndarray) -> np.ndarray:
    by_page = numbers[snapshot.table.frames[numbers, 0].argsort(kind="stable")]
    return by_page[snapshot.table.names[by_page].argsort(kind="stable")]


def places_by_id(snapshot: Snapshot) -> Places:
    numbers, places = in_name_order(snapshot, np.flatnonzero(snapshot.live)), dict[int, list[Place]]()
    for id, place in zip(snapshot.table.ids[numbers].tolist(), snapshot.places(numbers), strict=True):
        places.setdefault(id, []).append(place)
    return places


def names_of(snapshot: Snapshot, places: Places, ids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The name and the page of each version, in the shape of `ids`."""
    numbers = np.array([snapshot.number(places[id][0]) for id in ids.ravel().tolist()], int).reshape(
        ids.shape
    )
    return snapshot.table.names[numbers], snapshot.table.frames[numbers, 0]


def sizes_by_id(snapshot: Snapshot) -> dict[int, tuple[int, int]]:
    table = snapshot.table
    return {
        id: (width, height)
        for id, (_, width, height) in zip(table.ids.tolist(), table.frames.tolist(), strict=True)
    }


def present_versions(snapshot: Snapshot, places: Places, ids: Iterable[int]) -> dict[int, int]:
    """For each version whose picture is still in the collection, the version that shows it now."""
    lineage = lineage_of(snapshot)
    by_picture = {lineage.picture(id): id for id in sorted(places)}
    found = {id: id if id in places else by_picture.get(lineage.picture(id)) for id in ids}
    return {id: present for id, present in found.items() if present is not None}
