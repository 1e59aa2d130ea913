"""Find the copies of a picture among a search's results."""

from collections.abc import Iterable
from functools import cache

import numpy as np

from veduta.kernels.features import copies
from veduta.pipeline.snapshot.corpus import Corpus
from veduta.pipeline.snapshot.pictures import thumbnail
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
            records = {_row_of(corpus, each) for each in (spot, *groups[n])} - {None}
            kin = len(records) < 2 and corpus.holder(first.shard, first.row) is store
            if kin and copies.are_copies(picture(spot.shard, spot.row), picture(first.shard, first.row)):
                groups[n].append(spot)
                break
        else:
            if len(groups) < most:
                groups.append([spot])
                prints, aspects = np.vstack([prints, own]), np.append(aspects, aspect)
    return groups


def _row_of(corpus: Corpus, spot: Spot) -> tuple[str, ...] | None:
    row = corpus.holder(spot.shard, spot.row).facts((spot.shard, spot.row)).row
    return row if row and any(row) else None
