"""Find a snapshot's images by their versions, and follow an earlier version to the present one."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial

import numpy as np

from veduta.pipeline.snapshot.pictures import indexed
from veduta.pipeline.snapshot.snapshot import Snapshot
from veduta.storage.lineages import Lineage
from veduta.storage.shards import Place

Places = Mapping[int, Sequence[Place]]
"""The images of each version, by name. Files with the same bytes share one."""


def lineage_of(snapshot: Snapshot) -> Lineage:
    return snapshot.once("lineage", partial(Lineage.read, snapshot.location, snapshot.manifest.lineage))


def places_by_id(snapshot: Snapshot) -> Places:
    places: dict[int, list[Place]] = {}
    for listed in snapshot.manifest.shards:
        for row in listed.live_images:
            places.setdefault(int(snapshot.shard(listed.id).ids[row]), []).append((listed.id, row))
    return {id: sorted(copies, key=lambda place: indexed(snapshot, *place)) for id, copies in places.items()}


def names_of(snapshot: Snapshot, places: Places, ids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The name and the page of each version, in the shape of `ids`."""
    images = [indexed(snapshot, *places[id][0]) for id in ids.ravel().tolist()]
    names = np.array([image.image for image in images], np.dtypes.StringDType())
    return names.reshape(ids.shape), np.reshape([image.page or 0 for image in images], ids.shape)


def present_versions(snapshot: Snapshot, places: Places, ids: Iterable[int]) -> dict[int, int]:
    """For each version whose picture is still in the collection, the version that shows it now."""
    lineage = lineage_of(snapshot)
    by_picture = {lineage.picture(id): id for id in sorted(places)}
    found = {id: id if id in places else by_picture.get(lineage.picture(id)) for id in ids}
    return {id: present for id, present in found.items() if present is not None}
