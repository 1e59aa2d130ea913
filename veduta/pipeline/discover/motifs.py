"""Turn the pairs into motifs and sets of copies."""

import math
from collections.abc import Iterable

import numpy as np

from veduta.boxes import Box
from veduta.kernels.discover.grouping import Pair, group
from veduta.kernels.discover.sifting import believed
from veduta.pipeline.snapshot.versions import Versions
from veduta.storage.discoveries import COPY, LINES, Members, Pairs
from veduta.storage.postings import KEYPOINTS


def gather(versions: Versions, pairs: Pairs, min_size: int) -> Members:
    """The largest copy of a picture stands for all of them in the motifs."""
    sizes, sets = versions.sizes, _copy_sets(versions, pairs.ids[pairs.kinds == COPY])
    largest = {id: copies[0] for copies in sets for id in copies}

    def stretch(id: int) -> np.ndarray:
        return np.diag([*np.divide(sizes[largest.get(id, id)], sizes[id]), 1])

    exact, loose = list[Pair](), list[Pair]()
    for ids, score, boxes, transform, kind in zip(pairs.ids.tolist(), *pairs[1:], strict=True):
        one, other = (largest.get(id, id) for id in ids)
        if one != other or ids[0] == ids[1]:
            before, after = map(stretch, ids)
            here, there = (
                np.rint(boxes * np.tile([before.diagonal()[:2], after.diagonal()[:2]], 2))
                .astype(int)
                .tolist()
            )
            (exact if kind in (KEYPOINTS, LINES) else loose).append(
                Pair(score, (one, other), (Box(*here), Box(*there)), after @ transform / before.diagonal())
            )
    pages = _pages(versions, {id for pair in loose for id in pair.images})
    rows, number = [], 0
    for cluster in group(believed(exact, loose, pages)):
        kept = [each for each in cluster.impressions if min(each.box[2:]) >= min_size]
        if len(kept) > 1:
            number += 1
            rows += [(number, each.image, each.score, cluster.frame, each.transform) for each in kept]
    for number, copies in enumerate(sets, 1):
        rows += [(-number, id, math.inf, sizes[copies[0]], np.linalg.inv(stretch(id))) for id in copies]
    return Members.of(rows)


def _pages(versions: Versions, ids: Iterable[int]) -> set[int]:
    """Those of some images that have figures on them, and are not one figure as a photo is."""
    pages = set()
    for (shard_id, row), id in sorted((versions.places[id][0], id) for id in ids):
        shard = versions.corpus.shard(shard_id)
        if any(zone.box != shard.boxes[row] for zone in shard.figures[row]):
            pages.add(id)
    return pages


def _copy_sets(versions: Versions, copied: np.ndarray) -> list[list[int]]:
    from scipy.cluster.hierarchy import DisjointSet

    places, sizes = versions.places, versions.sizes
    sets = DisjointSet([*copied.ravel().tolist(), *(id for id, files in places.items() if len(files) > 1)])
    for one, other in copied.tolist():
        sets.merge(one, other)
    return sorted(sorted(copies, key=lambda id: (-math.prod(sizes[id]), id)) for copies in sets.subsets())
