"""Turn the pairs into motifs and sets of copies, and those into results with names and facts."""

import math
from collections.abc import Mapping, Sequence
from itertools import groupby

import numpy as np

from veduta.boxes import Box
from veduta.kernels.discover.grouping import Pair, group
from veduta.kernels.discover.sifting import believed
from veduta.kernels.geometry.poses import angle_of, corners_of, project
from veduta.pipeline.snapshot.matches import SLIGHT, Thumbnails, match_in, placed
from veduta.pipeline.snapshot.pictures import indexed
from veduta.pipeline.snapshot.snapshot import Snapshot
from veduta.pipeline.snapshot.versions import Places, lineage_of, places_by_id, present_versions, sizes_by_id
from veduta.results.motifs import Motif, Motifs
from veduta.results.records import Match
from veduta.sources.dates import date_order
from veduta.storage.discoveries import COPY, LINES, Members, Pairs
from veduta.storage.postings import KEYPOINTS
from veduta.storage.shards import Place


def gather(snapshot: Snapshot, places: Places, pairs: Pairs, min_size: int) -> Members:
    """The largest copy of a picture stands for all of them in the motifs."""
    sizes = sizes_by_id(snapshot)
    sets = _copy_sets(places, pairs.ids[pairs.kinds == COPY], sizes)
    largest = {id: own[0] for own in sets for id in own}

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
    rows, number = [], 0
    for cluster in group(believed(exact, loose)):
        if len(kept := [own for own in cluster.impressions if min(own.box[2:]) >= min_size]) > 1:
            number += 1
            rows += [(number, own.image, own.score, cluster.frame, own.transform) for own in kept]
    for number, own in enumerate(sets, 1):
        rows += [(-number, id, math.inf, sizes[own[0]], np.linalg.inv(stretch(id))) for id in own]
    return Members.of(rows)


def _copy_sets(places: Places, copied: np.ndarray, sizes: Mapping[int, tuple[int, int]]) -> list[list[int]]:
    from scipy.cluster.hierarchy import DisjointSet

    sets = DisjointSet([*copied.ravel().tolist(), *(id for id, own in places.items() if len(own) > 1)])
    for one, other in copied.tolist():
        sets.merge(one, other)
    return sorted(sorted(own, key=lambda id: (-math.prod(sizes[id]), id)) for own in sets.subsets())


def listed(
    snapshot: Snapshot, members: Members, location: str, record: dict, notes: Sequence[str] = ()
) -> Motifs:
    """Each member follows its picture, and is left out once that has left the collection."""
    places, motifs, copies = places_by_id(snapshot), [], []
    lineage, present = lineage_of(snapshot), present_versions(snapshot, places, members.ids.tolist())
    rows = (
        (number, present[id], score, frame, lineage.transform(id, present[id]) @ transform)
        for number, id, score, frame, transform in zip(*(values.tolist() for values in members), strict=True)
        if id in present
    )
    groups = {number: list(own) for number, own in groupby(rows, lambda row: row[0])}
    names: dict[int, list[str]] = {}
    for own in (own for number, own in groups.items() if number < 0):
        if len(labels := [indexed(snapshot, *place).label for row in own for place in places[row[1]]]) > 1:
            copies.append(names.setdefault(own[0][1], labels))
    for number, own in groups.items():
        if number > 0 and len(own) > 1:
            found = [
                (_match(snapshot, places[id][0], names.get(id, [])[1:], *row), places[id][0])
                for _, id, *row in own
            ]
            found.sort(key=lambda pair: date_order(pair[0].date))
            thumbnails = Thumbnails(snapshot.location, [place for _, place in found], snapshot.folder)
            motifs.append(
                Motif(number, [match for match, _ in found], Box(0, 0, *own[0][3]), thumbnails, record)
            )
    if not motifs:
        notes = [*notes, f"No figure repeats among these {snapshot.images:,} images."]
    return Motifs(motifs, sorted(copies), list(notes), f"{location}/pairs", record)


def _match(
    snapshot: Snapshot,
    place: Place,
    copies: list[str],
    score: float,
    frame: list[int],
    transform: np.ndarray,
) -> Match:
    corners = project(transform, corners_of((0, 0, *frame)))
    mirrored = bool(np.linalg.det(transform) < 0)
    angle = round(angle_of(transform * [1 - 2 * mirrored, 1, 1]))
    return match_in(
        snapshot,
        place,
        score=score,
        mirrored=mirrored,
        angle=float(angle * (SLIGHT < angle < 360 - SLIGHT)),
        copies=tuple(copies),
        convincing=True,
        **placed(transform, corners, indexed(snapshot, *place).size),
    )
