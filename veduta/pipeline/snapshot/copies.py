"""Find the copies of a picture: among a search's results, and in a whole store."""

from collections.abc import Iterable, Iterator
from functools import cache

import numpy as np

from veduta.images.reader import Picture
from veduta.kernels.features import copies
from veduta.pipeline.snapshot.corpus import Corpus
from veduta.pipeline.snapshot.pictures import thumbnail
from veduta.storage.shards import Place
from veduta.tasks.search.hits import Spot


def group_copies(corpus: Corpus, spots: Iterable[Spot], most: int) -> list[list[Spot]]:
    """Gather ranked images into the first `most` groups, each with its best image first.

    Copies that the catalogue describes differently, or that two stores hold, are different things to their
    keepers, and stay apart.
    """
    groups: list[list[Spot]] = []
    prints, aspects = np.empty((0, copies.SIDE**2), np.uint8), np.empty(0)
    picture = cache(lambda id, row: thumbnail(corpus, id, row).image)
    for spot in spots:
        own, aspect = corpus.shard(spot.shard).fingerprints[spot.row], spot.size[0] / spot.size[1]
        for n in np.flatnonzero(copies.resemble(own, aspect, prints, aspects)):
            first, store = groups[n][0], corpus.holder(spot.shard, spot.row)
            records = {tuple(store.catalogue.facts(each.name).items()) for each in (spot, *groups[n])} - {()}
            kin = len(records) < 2 and corpus.holder(first.shard, first.row) is store
            if kin and copies.are_copies(picture(spot.shard, spot.row), picture(first.shard, first.row)):
                groups[n].append(spot)
                break
        else:
            if len(groups) < most:
                groups.append([spot])
                prints, aspects = np.vstack([prints, own]), np.append(aspects, aspect)
    return groups


def copies_of(corpus: Corpus, picture: Picture) -> Iterator[Place]:
    own, aspect = copies.fingerprint(picture.image), picture.size[0] / picture.size[1]
    for shard in (store.shard(listed.id) for store in corpus.scanned for listed in store.manifest.shards):
        _, widths, heights = np.transpose(shard.frames)
        for row in np.flatnonzero(
            copies.resemble(own, aspect, shard.fingerprints, widths / heights)
        ).tolist():
            if copies.are_copies(picture.image, thumbnail(corpus, shard.id, row).image):
                yield shard.id, row
