"""Find the copies of a picture: among a search's results, and in a whole store."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import cache

import numpy as np

from veduta.kernels import copies
from veduta.pipeline.pictures import thumbnail
from veduta.pipeline.planning import Place
from veduta.pipeline.source import Source
from veduta.storage.images import Picture
from veduta.tasks.looking import Spot


def group_copies(source: Source, spots: Iterable[Spot], most: int) -> list[list[Spot]]:
    """Gather ranked images into the first `most` groups, each with its best image first."""
    groups: list[list[Spot]] = []
    prints, aspects = np.empty((0, copies.SIDE**2), np.uint8), np.empty(0)
    picture = cache(lambda id, row: thumbnail(source, id, row).image)
    for spot in spots:
        own, aspect = source.shard(spot.shard).fingerprints[spot.row], spot.size[0] / spot.size[1]
        for n in np.flatnonzero(copies.resemble(own, aspect, prints, aspects)):
            if copies.are_copies(
                picture(spot.shard, spot.row), picture(groups[n][0].shard, groups[n][0].row)
            ):
                groups[n].append(spot)
                break
        else:
            if len(groups) < most:
                groups.append([spot])
                prints, aspects = np.vstack([prints, own]), np.append(aspects, aspect)
    return groups


def copies_of(source: Source, picture: Picture) -> Iterator[Place]:
    own, aspect = copies.fingerprint(picture.image), picture.size[0] / picture.size[1]
    for shard in (source.shard(listed.id) for listed in source.manifest.shards):
        _, widths, heights = np.transpose(shard.frames)
        for row in np.flatnonzero(
            copies.resemble(own, aspect, shard.fingerprints, widths / heights)
        ).tolist():
            if copies.are_copies(picture.image, thumbnail(source, shard.id, row).image):
                yield shard.id, row
