"""Draw a query's box as it would look turned, or seen at a slant (Morel and Yu's ASIFT, 2009)."""

import math
from collections.abc import Sequence
from typing import TypeVar

import numpy as np
from PIL import Image

from veduta.boxes import Box, inside
from veduta.kernels.learn.exemplar import surroundings

Degrees = TypeVar("Degrees", float, np.ndarray)


def turned(degrees: float) -> np.ndarray:
    """The linear map that turns a picture clockwise."""
    cosine, sine = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    return np.array([[cosine, -sine], [sine, cosine]])


def tilted(degrees: float, factor: float) -> np.ndarray:
    """The linear map that foreshortens a picture along one direction."""
    return turned(degrees) @ np.diag([1 / factor, 1]) @ turned(-degrees)


_PATCH_SIDE_PIXELS = 14
PATCH_TILT = 4.0
KEYPOINT_TILT = 2.5
"""Foreshortenings. Patches bear a slant better than keypoints do, so their poses lie further apart."""
TURNED_POSES = tuple((turned(degrees), 121) for degrees in range(45, 360, 45))
TILTED_POSES = tuple((tilted(degrees, PATCH_TILT), 100) for degrees in (0, 90))
"""What a network sees besides the query itself, each with its number of patches."""
WIDE_PATCHES = 64
"""Those inside the box, when it is seen with its surroundings."""
KEYPOINT_POSES = (
    (turned(0), 300**2),
    *((tilted(degrees, KEYPOINT_TILT), 300**2 / KEYPOINT_TILT) for degrees in range(0, 180, 45)),
)
"""What SIFT sees, each with its number of pixels. It is blind to turns."""


def mirroring(width: float, mirrored: bool) -> np.ndarray:
    """The map between a picture of some width and its mirror image, or else none. It is its own inverse."""
    return np.array([[-1, 0, width], [0, 1, 0], [0, 0, 1]]) if mirrored else np.eye(3)


def affine(linear: np.ndarray, point: np.ndarray, onto: np.ndarray) -> np.ndarray:
    """The 3 x 3 matrix with a `linear` part that takes one point onto another."""
    matrix = np.eye(3)
    matrix[:2, :2], matrix[:2, 2] = linear, onto - linear @ point
    return matrix


def render(
    image: Image.Image, size: tuple[int, int], box: Sequence[float], linear: np.ndarray, area: float
) -> tuple[Image.Image, np.ndarray]:
    """Return about `area` pixels that hold the box's ellipse under a linear map, and the way back (3 x 3).

    `image` may be a reduced copy of the picture, whose `size` the box refers to.
    """
    import cv2

    cv2.setNumThreads(0)  # Dask runs the cores
    centre, extent = np.add(box[:2], np.divide(box[2:], 2)), np.hypot(*(linear * box[2:]).T)
    sides = np.rint(extent * math.sqrt(area / extent.prod())).clip(2).astype(int)
    back = np.linalg.inv(linear) * (extent / sides)
    coarse, fine = np.linalg.svd(back, compute_uv=False)
    halves, over = (np.abs(back) @ sides / 2 / fine).astype(int) + 3, round(coarse / fine)
    canvas = surroundings(image, size, centre.tolist(), fine, halves.tolist())
    on_canvas = affine(back / fine / over, (sides * over - 1) / 2, halves - 0.5)  # from middles of pixels
    flags = cv2.WARP_INVERSE_MAP | cv2.INTER_LINEAR
    drawn = cv2.warpAffine(np.asarray(canvas), on_canvas[:2], (sides * over).tolist(), flags=flags)
    return Image.fromarray(drawn).reduce(over), affine(back, sides / 2, centre)


def render_patches(
    image: Image.Image, size: tuple[int, int], box: Sequence[float], linear: np.ndarray, patches: int
) -> tuple[Image.Image, np.ndarray]:
    """As `render`, for a network. The way back starts from the unit square."""
    drawn, back = render(image, size, box, linear, patches * _PATCH_SIDE_PIXELS**2)
    return drawn, back @ np.diag([*drawn.size, 1])


def widened(box: Sequence[float], size: tuple[int, int]) -> Box:
    """A box with its surroundings: half of its mean side all round, as far as the picture reaches."""
    (x, y, width, height), margin = box, math.sqrt(box[2] * box[3]) / 2
    return inside(x - margin, y - margin, x + width + margin, y + height + margin, size)


def project(transform: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Map points (n, 2) by a 3 x 3 matrix."""
    mapped = points @ transform[:, :2].T + transform[:, 2]
    return mapped[:, :2] / mapped[:, 2:]


def onto_box(box: Sequence[float]) -> np.ndarray:
    """The map from the unit square to a box."""
    x, y, width, height = box
    return np.array([[width, 0, x], [0, height, y], [0, 0, 1]], float)


def corners_of(box: Sequence[float]) -> np.ndarray:
    """Clockwise from the top left."""
    return np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) * box[2:] + np.array(box[:2], float)


def ellipse_in(box: Sequence[float]) -> np.ndarray:
    """Points on the ellipse that fills a box. Unlike its corners, they reach no further when turned."""
    angles = np.linspace(0, 2 * np.pi, 24, endpoint=False)
    return (1 + np.c_[np.cos(angles), np.sin(angles)]) / 2 * box[2:] + np.array(box[:2], float)


def box_around(points: np.ndarray) -> Box:
    corner, extent = np.rint([points.min(0), np.ptp(points, axis=0).clip(1)]).astype(int).tolist()
    return Box(*corner, *extent)


def angle_of(transform: np.ndarray) -> float:
    """Degrees clockwise of the turn that is nearest to a map's linear part."""
    (a, b), (c, d) = transform[:2, :2]
    return math.degrees(math.atan2(c - b, a + d)) % 360


def angle_under(transform: np.ndarray, corners: np.ndarray) -> float:
    """As `angle_of`, for a map that may be a homography, by what it does to some corners."""
    return angle_of(np.linalg.lstsq(corners - corners.mean(0), project(transform, corners))[0].T)


def turn_between(first: Degrees, second: Degrees) -> Degrees:
    """The shortest turn from one angle to another, from -180 to 180."""
    return (second - first + 180) % 360 - 180
