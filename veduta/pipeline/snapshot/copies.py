"""Find the copies of a picture among a search's results."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from veduta.kernels.features import copies
from veduta.pipeline.snapshot.corpus import Corpus
from veduta.pipeline.snapshot.pictures import thumbnail
from veduta.tasks.search.hits import Hit


def group_copies(corpus: Corpus, hits: Sequence[Hit], most: int, apart: bool) -> list[list[Hit]]:
    """Gather the images of ranked hits into the first `most` groups of copies, or list each `apart`.

    A group has its best image first. What the matches will need of them is read ahead.
    """
    for store in corpus.stores:
        store.read_ahead(hit.place for hit in hits)
    images = [
        hit._replace(row=corpus.image_of(*hit.place)[1], close_up=0) if hit.close_up else hit for hit in hits
    ]
    groups = [[image] for image in images[:most]] if apart else _grouped(corpus, images, most)
    for store in corpus.stores:
        store.table.read_ahead(
            store.number(hit.place) for group in groups for hit in group if store.has(*hit.place)
        )
    return groups


def _grouped(corpus: Corpus, hits: Sequence[Hit], most: int) -> list[list[Hit]]:
    """Copies that the catalogue describes differently, or that two stores hold, stay apart."""
    groups: list[list[Hit]] = []
    prints, aspects = np.empty((0, copies.SIDE**2), np.uint8), np.empty(0)
    picture = cache(lambda id, row: thumbnail(corpus, id, row).image)
    for hit in hits:
        fingerprint, aspect = corpus.shard(hit.shard).fingerprints[hit.row], hit.size[0] / hit.size[1]
        for n in np.flatnonzero(copies.resemble(fingerprint, aspect, prints, aspects)):
            first, store = groups[n][0], corpus.holder(hit.shard, hit.row)
            records = {_row_of(corpus, each) for each in (hit, *groups[n])} - {None}
            kin = len(records) < 2 and corpus.holder(first.shard, first.row) is store
            if kin and copies.are_copies(picture(hit.shard, hit.row), picture(first.shard, first.row)):
                groups[n].append(hit)
                break
        else:
            if len(groups) < most:
                groups.append([hit])
                prints, aspects = np.vstack([prints, fingerprint]), np.append(aspects, aspect)
    return groups


def _row_of(corpus: Corpus, hit: Hit) -> tuple[str, ...] | None:
    row = corpus.holder(hit.shard, hit.row).facts((hit.shard, hit.row)).row
    return row if row and any(row) else None
