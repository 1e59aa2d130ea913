"""A view's local descriptors in several poses, and how a saved query keeps them."""

from collections.abc import Sequence

import numpy as np

from veduta.kernels.deep.patches import centres
from veduta.kernels.geometry.poses import project
from veduta.pipeline.search.views import View
from veduta.results.trained import Trained
from veduta.tasks.search.geometry_scan import FEWEST_POINTS, Pose

_MASK_SIDE = 32


def of_patches(patches: np.ndarray, vector: np.ndarray, back: np.ndarray) -> Pose:
    """`back` takes the unit square that the patches cover to the view's pixels."""
    rows, columns, channels = patches.shape
    return Pose(patches.reshape(-1, channels), centres((rows, columns)), back / [columns, rows, 1], vector)


def within_box(view: View, poses: Sequence[Pose]) -> list[Pose]:
    """Drop the descriptors that lie outside the view's box or under its mask, and undo the view's turn."""
    box, counted = view.frame.box, np.pad(view.kept((_MASK_SIDE, _MASK_SIDE)), 1)
    found = []
    for pose in poses:
        places = (project(pose.back, pose.points) - box[:2]) / box[2:] * _MASK_SIDE
        x, y = np.floor(places).clip(-1, _MASK_SIDE).astype(int).T + 1
        kept = counted[y, x]
        found.append(Pose(pose.descriptors[kept], pose.points[kept], view.back @ pose.back, pose.vector))
    return found if any(len(pose.points) >= FEWEST_POINTS for pose in found) else []


def state_of(poses: Sequence[Pose], feature: str) -> dict[str, dict[str, np.ndarray]]:
    arrays = {f"{name}_{n}": array for n, pose in enumerate(poses) for name, array in pose._asdict().items()}
    return {f"{feature}_poses": arrays}


def restored(trained: Trained, feature: str) -> list[Pose]:
    arrays = trained.state.get(f"{feature}_poses", {})
    count = len(arrays) // len(Pose._fields)
    return [Pose(*(arrays[f"{name}_{n}"] for name in Pose._fields)) for n in range(count)]
