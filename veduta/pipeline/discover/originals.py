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
    """Leave out the pairs that name a ghost, and all that end on one.

    A faint impression of a nearly symmetrical stamp is no ghost, if it fits its source better unmirrored.
    """
    ghosts, kept = defaultdict[int, list[Box]](list), pairs.kinds != GHOST
    is_unmirrored = np.isin(pairs.kinds, [KEYPOINTS, LINES]) & (np.linalg.det(pairs.transforms) > 0)
    rivals = defaultdict[tuple[int, int], list[tuple[float, Box]]](list)  # by an image and its partner
    for n, end in np.argwhere(np.isin(pairs.ids, pairs.ids[~kept, 1]) & is_unmirrored[:, None]):
        rivals[pairs.ids[n, end], pairs.ids[n, 1 - end]].append((pairs.scores[n], Box(*pairs.boxes[n, end])))
    for n in np.flatnonzero(~kept):
        (source, image), box = pairs.ids[n], Box(*pairs.boxes[n, 1])
        if not any(
            score > pairs.scores[n] and is_inside(other, box) for score, other in rivals[image, source]
        ):
            ghosts[image].append(box)
    for n, end in np.argwhere(np.isin(pairs.ids, list(ghosts)) & (pairs.kinds != COPY)[:, None]):
        box = Box(*pairs.boxes[n, end])
        kept[n] &= not any(is_inside(box, ghost) for ghost in ghosts[pairs.ids[n, end]])
    return pairs.at(np.flatnonzero(kept))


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
