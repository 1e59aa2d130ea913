"""Find the rows of a collection that are worth comparing with a figure, and say which of those to try."""

from collections.abc import Callable, Sequence
from functools import cache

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
    return best_rows(collection, lambda cached, rows: request(cached.bundles).look(cached, rows), seeds)


def most_alike(
    collection: Sequence[CachedShard], network: Descriptors, asking: Sequence[StoredImage]
) -> list[list[StoredImage]]:
    """Each row's partners by a network's vectors, which see what a faint close-up shows when no word does."""
    if not asking:
        return []
    stored, vectors = network.stored, []
    for image in asking:
        directions, starts = stored.directions(image.cached)
        vectors.append(directions[starts[image.row]])

    def look(cached: CachedShard, rows: np.ndarray) -> np.ndarray:
        directions, starts = stored.directions(cached)
        # A matrix product would round a row by its place in the shard.
        return np.einsum("rc,vc->rv", directions[starts[rows]], vectors).clip(0)

    return best_rows(collection, look, len(asking))


def best_rows(
    collection: Sequence[CachedShard],
    look: Callable[[CachedShard, np.ndarray], np.ndarray],
    questions: int,
    count: int = RANKS[-1] + 3,
) -> list[list[StoredImage]]:
    """`look` scores some rows from 0 to 8 for each of some `questions`. Return each one's best rows."""
    best = np.zeros((questions, count, 3), np.int64)
    for n, cached in enumerate(collection):
        rows, shard = cached.live_rows(), cached.shard
        names = (shard.ids[shard.owners[rows]] >> 20) ^ np.array(shard.close_up_numbers)[rows]
        keep_best(best, np.ascontiguousarray(look(cached, rows).T, float), names, n, rows)
        cached.release()
    return [[StoredImage(collection[n], row) for key, n, row in ranked if key] for ranked in best.tolist()]
