"""Keep the pairs between original impressions: none on a ghost, and each page in only one of its shots."""

import math
from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from veduta.boxes import Box
from veduta.kernels.discover.grouping import is_inside
from veduta.kernels.geometry.poses import box_around, corners_of, project
from veduta.storage.discoveries import COPY, LINES, Pairs
from veduta.storage.postings import KEYPOINTS
from veduta.tasks.discover.screening import GHOST


def without_ghosts(pairs: Pairs) -> Pairs:
    """Leave out the pairs that name a ghost, and all that end on one."""
    ghosts, kept = defaultdict[int, list[Box]](list), pairs.kinds != GHOST
    suspected = pairs.at(np.flatnonzero(np.isin(pairs.ids, pairs.ids[~kept, 1]).any(1)))
    for n in np.flatnonzero(suspected.kinds == GHOST).tolist():
        if not _fits_better_unmirrored(suspected, n):
            ghosts[suspected.ids[n, 1]].append(Box(*suspected.boxes[n, 1]))
    for n, end in np.argwhere(np.isin(pairs.ids, list(ghosts)) & (pairs.kinds != COPY)[:, None]):
        box = Box(*pairs.boxes[n, end])
        kept[n] &= not any(is_inside(box, ghost) for ghost in ghosts[pairs.ids[n, end]])
    return pairs.at(np.flatnonzero(kept))


def _fits_better_unmirrored(pairs: Pairs, suspect: int) -> bool:
    """A faint impression of a nearly symmetrical stamp also fits the mirror image of a strong one."""
    ghost, box = pairs.ids[suspect, 1], Box(*pairs.boxes[suspect, 1])
    is_between = (np.sort(pairs.ids, 1) == np.sort(pairs.ids[suspect])).all(1)
    is_better = np.isin(pairs.kinds, [KEYPOINTS, LINES]) & (pairs.scores > pairs.scores[suspect])
    rivals = pairs.at(np.flatnonzero(is_between & is_better & (np.linalg.det(pairs.transforms) > 0)))
    return any(is_inside(Box(*other), box) for other in rivals.boxes[rivals.ids == ghost])


def on_largest_copies(pairs: Pairs, sizes: Mapping[int, tuple[int, int]]) -> Pairs:
    """Move both ends of each pair to the largest copy of their picture, which may be framed otherwise.

    A pair is left out if that copy was trimmed of its figure.
    """
    moves = _to_largest(pairs.at(np.flatnonzero(pairs.kinds == COPY)), sizes)
    moved, kept = Pairs(*(values.copy() for values in pairs)), np.ones(len(pairs.ids), bool)
    for n, end in np.argwhere(np.isin(pairs.ids, list(moves)) & (pairs.kinds != COPY)[:, None]):
        largest, move = moves[pairs.ids[n, end]]
        corners = project(move, corners_of(pairs.boxes[n, end]))
        moved.ids[n, end], moved.boxes[n, end] = largest, box_around(corners)
        transform = move @ moved.transforms[n] if end else moved.transforms[n] @ np.linalg.inv(move)
        moved.transforms[n] = transform / transform[2, 2]
        kept[n] &= (corners.mean(0) > 0).all() and (corners.mean(0) < sizes[largest]).all()
    return moved.at(np.flatnonzero(kept))


def _to_largest(copies: Pairs, sizes: Mapping[int, tuple[int, int]]) -> dict[int, tuple[int, np.ndarray]]:
    """For each image that has copies, the largest of them and the map to its pixels."""
    arriving = defaultdict[int, dict[int, np.ndarray]](dict)
    for (one, other), transform in zip(copies.ids.tolist(), copies.transforms, strict=True):
        arriving[other][one], arriving[one][other] = transform, np.linalg.inv(transform)
    moves: dict[int, tuple[int, np.ndarray]] = {}
    for largest in sorted(arriving, key=lambda id: (-math.prod(sizes[id]), id)):
        if largest in moves:
            continue
        moves[largest], queue = (largest, np.eye(3)), [largest]
        for id in queue:
            for other, transform in arriving[id].items():
                if other not in moves:
                    moves[other] = largest, moves[id][1] @ transform
                    queue.append(other)
    return moves
