"""Find the rows of a collection that are worth comparing with a figure, and say which of those to try."""

from collections.abc import Callable, Sequence
from functools import cache, partial

import numpy as np

from veduta.kernels.discover.shortlists import keep_best
from veduta.kernels.geometry.inverted_file import Ballot
from veduta.storage.bundles import Bundles
from veduta.tasks.discover.descriptors import Descriptors, Sought
from veduta.tasks.discover.links import StoredImage
from veduta.tasks.search.cached_shard import CachedShard
from veduta.tasks.search.geometry_scan import VotesRequest

RANKS = 0, 1, 2, 3, 5, 9, 17, 33, 63
"""A region's partners that are tried. The leaps tie a common ornament together without trying every pair."""
MISSES = 3
"""A region is given up once this many partners have failed, or fallen far behind its best."""


def most_voted(
    collection: Sequence[CachedShard], kind: Descriptors, sought: Sequence[Sought]
) -> list[list[StoredImage]]:
    """Each seed's partners. Its own rows are among them. A faint stamp has few descriptors, so each votes."""

    @cache
    def request(store: Bundles) -> VotesRequest:
        encoded = [words for each in sought for words in kind.words(store, each)]
        return VotesRequest(kind.feature, Ballot.of(encoded, by_word=False))

    if not (seeds := sum(len(each.seeds) for each in sought)):
        return []
    return best_rows(collection, lambda cached, rows: request(cached.bundles).votes(cached, rows), seeds)


def most_alike(
    collection: Sequence[CachedShard], network: Descriptors, asking: Sequence[StoredImage]
) -> list[list[StoredImage]]:
    """Each row's partners by a network's vectors, which see what a faint close-up shows when no word does."""
    if not asking:
        return []
    vectors = np.array([network.stored.directions(image.cached, image.row)[0] for image in asking])
    return best_rows(
        collection, partial(network.stored.cosines, vectors=vectors, first_tile=True), len(asking)
    )


def best_rows(
    collection: Sequence[CachedShard],
    look: Callable[[CachedShard, np.ndarray], np.ndarray],
    questions: int,
    count: int = RANKS[-1] + 3,
) -> list[list[StoredImage]]:
    """`look` gives scores below 8, as (questions, rows). Return each question's best rows above 0."""
    best = np.zeros((questions, count, 3), np.int64)
    for n, cached in enumerate(collection):
        rows, shard = cached.live_rows(), cached.shard
        names = (shard.ids[shard.owners[rows]] >> 20) ^ np.array(shard.close_up_numbers)[rows]
        keep_best(best, np.ascontiguousarray(look(cached, rows), float), names, n, rows)
        cached.release()
    return [[StoredImage(collection[n], row) for key, n, row in ranked if key] for ranked in best.tolist()]
