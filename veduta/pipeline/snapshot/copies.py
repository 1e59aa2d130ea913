"""Find the copies of a picture among a search's results."""

from collections import defaultdict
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
    groups, resembled = list[list[Hit]](), defaultdict[int, list[list[Hit]]](list)
    prints = np.array([corpus.shard(hit.shard).fingerprints[hit.row] for hit in hits])
    aspects = np.array([hit.size[0] / hit.size[1] for hit in hits])
    picture = cache(lambda id, row: thumbnail(corpus, id, row).image)

    def belongs(hit: Hit, group: list[Hit]) -> bool:
        records = {_row_of(corpus, each) for each in (hit, *group)} - {None}
        is_kin = len(records) < 2 and corpus.holder(*group[0].place) is corpus.holder(*hit.place)
        return is_kin and copies.are_copies(picture(*hit.place), picture(*group[0].place))

    for n, hit in enumerate(hits):
        if group := next((group for group in resembled[n] if belongs(hit, group)), None):
            group.append(hit)
        elif len(groups) < most:
            groups.append([hit])
            for later in np.flatnonzero(copies.resemble(prints[n], aspects[n], prints[n:], aspects[n:])):
                resembled[n + int(later)].append(groups[-1])
    return groups


def _row_of(corpus: Corpus, hit: Hit) -> tuple[str, ...] | None:
    row = corpus.holder(hit.shard, hit.row).facts((hit.shard, hit.row)).row
    return row if row and any(row) else None
