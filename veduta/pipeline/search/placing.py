"""Say where a spot lies in its image: a transform from the query's pixels, corners, an angle and a box."""

from typing import Any

import numpy as np

from veduta.boxes import inside
from veduta.kernels.geometry.poses import affine, angle_of, corners_of, project, turn_between, turned
from veduta.pipeline.search.views import View
from veduta.pipeline.snapshot.matches import SLIGHT, placed
from veduta.tasks.search.hits import Spot

UPRIGHT = 20
"""Degrees by which a template may be turned, and still match."""


def place(spot: Spot, view: View, query: View, size: tuple[int, int]) -> dict[str, Any]:
    """Return the fields of a match in an image of some `size`. `view` is the one of `query` that found it."""
    picture, transform = query.picture, transform_of(spot, view)
    angle = angle_of(_linear_at(transform, view.outline))
    angle = view.angle if abs(turn_between(view.angle, angle)) <= SLIGHT else float(round(angle) % 360)
    mirror = np.array([[-1, 0, picture.true_size[0]], [0, 1, 0], [0, 0, 1]]) if view.mirrored else np.eye(3)
    transform = np.diag([*np.divide(size, spot.size), 1]) @ transform @ mirror
    corners = project(transform, corners_of(query.frame.box))
    transform = transform * [*np.divide(picture.true_size, picture.size), 1] / transform[2, 2]
    return placed(transform, corners, size) | {"mirrored": view.mirrored, "angle": angle}


def transform_of(spot: Spot, view: View) -> np.ndarray:
    """Without a fit, the query is turned as the view is, and stretched over the template's box."""
    if spot.transform is not None:
        return spot.transform
    reach = np.ptp(view.outline @ turned(view.angle).T, axis=0)
    linear = np.diag(np.multiply(spot.box[2:], view.spread) / reach) @ turned(view.angle)
    return affine(linear, view.outline.mean(0), corners_of(spot.box).mean(0))


def boxed(spot: Spot, view: View) -> Spot:
    """Give a spot the box in its image that the view's template covers, or none if it is turned further."""
    transform = transform_of(spot, view) @ view.back
    (left, top), _, (right, bottom), _ = project(transform, corners_of(view.frame.box))
    upright = abs(turn_between(0, angle_of(transform))) < UPRIGHT
    return spot._replace(box=inside(left, top, right, bottom, spot.size) if upright else ())


def _linear_at(transform: np.ndarray, corners: np.ndarray) -> np.ndarray:
    """The linear map that comes nearest to a perspective one, at some corners."""
    return np.linalg.lstsq(corners - corners.mean(0), project(transform, corners))[0].T
