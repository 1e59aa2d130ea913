"""Lay one picture over another by a known map, and find where their details agree and where they differ.

Detail is the smaller eigenvalue of the structure tensor (Shi and Tomasi, CVPR 1994). It is high on letters
and hatching. It is low on paper and along straight lines, so rules and a page's edge count for nothing.
"""

import math
from dataclasses import dataclass

import numpy as np
from PIL import Image

from veduta.kernels.geometry.poses import project

AREA_PIXELS = 120_000
"""Pictures are compared at this size at most, which is that of a thumbnail at the default resolution."""

_WINDOW_PIXELS = 11
_BLUR_PIXELS = 1.25
_BEND_PIXELS = 41  # the window in which a bent page is taken to be flat
_BEND_STEPS = 2
_NOISE = 0.8  # the detail of grain and compression, in squared grey levels a pixel
_LOCAL_GAIN = 1.8  # how far the ratio of contrasts in one window may be from that of the whole
_AGREEING_ERROR = 0.25  # the detail of the difference, as a share of that of both pictures
_DIFFERING_ERROR = 0.5
_DARK_GREY_LEVEL = 75


@dataclass(frozen=True)
class Overlay:
    """Maps over the first picture, at the size of the comparison.

    `shared` marks what the second picture shows too. There, a pixel with detail in either picture may be
    `agreeing` or `differing`. `detailed` marks the first's detail, and `dark` what lies on or beside a dark
    area of either. `gain` is the first's contrast over the second's.
    """

    shared: np.ndarray
    detailed: np.ndarray
    agreeing: np.ndarray
    differing: np.ndarray
    dark: np.ndarray
    gain: float


def reduced(image: Image.Image, area: float = AREA_PIXELS) -> Image.Image:
    """Return a picture in grey, with no more than about `area` pixels."""
    grey, scale = image.convert("L"), math.sqrt(area / math.prod(image.size))
    if scale > 0.95:
        return grey
    return grey.resize([max(round(side * scale), 1) for side in image.size], Image.Resampling.BICUBIC)


def aligned(
    first: Image.Image, second: Image.Image, transform: np.ndarray, area: float = AREA_PIXELS
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the first's grey levels, the second's at the same places, and where the second has any.

    `transform` (3 x 3) is between their unit squares. The finer picture is reduced to the other.
    """
    import cv2

    cv2.setNumThreads(0)  # Dask runs the cores
    covered = max(area_ratio(transform), 1 / math.prod(second.size))  # a pixel at least
    area = min(area, math.prod(first.size), covered * math.prod(second.size))
    first, second = reduced(first, area), reduced(second, area / covered)
    in_pixels = _to_pixels(second) @ transform @ np.linalg.inv(_to_pixels(first))
    flags = cv2.WARP_INVERSE_MAP | cv2.INTER_LINEAR
    grey = np.asarray(second, np.float32)
    laid = cv2.warpPerspective(grey, in_pixels, first.size, flags=flags, borderMode=cv2.BORDER_REPLICATE)
    shared = cv2.warpPerspective(np.ones_like(grey), in_pixels, first.size, flags=flags) > 0.99
    return np.asarray(first, np.float32), laid, shared


def area_ratio(transform: np.ndarray) -> float:
    """How much a map enlarges areas in the middle of the unit square."""
    middle, right, below = project(transform, np.array([[0.5, 0.5], [0.51, 0.5], [0.5, 0.51]]))
    return float(abs(np.linalg.det([right - middle, below - middle])) / 0.01**2)


def overlay(first: Image.Image, second: Image.Image, transform: np.ndarray) -> Overlay:
    """Compare two pictures in spite of their tones, and of a page that bends by a pixel or two."""
    import cv2

    grey, laid, shared = aligned(first, second, transform)
    shared = cv2.erode(shared.astype(np.uint8), np.ones((_WINDOW_PIXELS,) * 2), borderValue=(0,)) > 0
    one, other = _slopes(grey), _slopes(laid)
    gain = _gain(_detail(one)[shared], _detail(other)[shared])
    # Both are brought to the higher contrast, so that a faded picture keeps its details.
    one, other = one * max(1 / gain, 1), other * max(gain, 1)
    for _ in range(_BEND_STEPS):
        other = _unbent(one, other)
    details = _detail(one), _detail(other)
    local = (((details[0] + _NOISE) / (details[1] + _NOISE)) ** 0.5).clip(1 / _LOCAL_GAIN, _LOCAL_GAIN)
    total = details[0] / local + details[1] * local
    error = _detail(one / local**0.5 - other * local**0.5)
    noise = _NOISE * max(gain, 1 / gain) ** 2
    return Overlay(
        shared=shared,
        detailed=details[0] > _NOISE,
        agreeing=shared & (np.minimum(*details) > _NOISE) & (error < _AGREEING_ERROR * total),
        differing=shared & (error > _DIFFERING_ERROR * total + noise),
        dark=cv2.erode(_mean(np.minimum(grey, laid), 7), np.ones((_WINDOW_PIXELS + 10,) * 2))
        < _DARK_GREY_LEVEL,
        gain=gain,
    )


def detailed(image: Image.Image) -> np.ndarray:
    """Mark the pixels of a picture, at the size of a comparison, that have detail."""
    return _detail(_slopes(np.asarray(reduced(image), np.float32))) > _NOISE


def _to_pixels(image: Image.Image) -> np.ndarray:
    """From the unit square to OpenCV's coordinates, in which the middle of the first pixel is 0."""
    return np.array([[image.width, 0, -0.5], [0, image.height, -0.5], [0, 0, 1]])


def _mean(values: np.ndarray, side: int) -> np.ndarray:
    import cv2

    return cv2.blur(values, (side, side))


def _slopes(grey: np.ndarray) -> np.ndarray:
    """The gradient (2, rows, columns) along x and y."""
    import cv2

    smooth = cv2.GaussianBlur(grey, (0, 0), _BLUR_PIXELS)
    return np.stack([cv2.Sobel(smooth, cv2.CV_32F, dx, 1 - dx, ksize=1) for dx in (1, 0)]) / 2


def _detail(slopes: np.ndarray) -> np.ndarray:
    x, y = slopes
    xx, xy, yy = (_mean(product, _WINDOW_PIXELS) for product in (x * x, x * y, y * y))
    # A hundredth of the larger eigenvalue is what the pixel grid leaves along a slanted edge.
    return (0.49 * (xx + yy) - np.sqrt((xx - yy) ** 2 / 4 + xy * xy)).clip(0)


def _gain(details: np.ndarray, others: np.ndarray) -> float:
    """The median ratio of contrasts, in the tenth of the windows where both pictures have the most detail."""
    details, others = details[::7] + 0.01, others[::7] + 0.01
    best = np.argsort(details * others)[len(details) * 9 // 10 :]
    return float(np.median(details[best] / others[best]) ** 0.5) if len(best) else 1.0


def _unbent(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Move the `other` gradient toward the `one` by a step of Lucas and Kanade's flow, in wide windows."""
    import cv2

    x, y = (
        np.stack([cv2.Sobel(s, cv2.CV_32F, dx, 1 - dx, ksize=1) for s in one + other]) / 4 for dx in (1, 0)
    )
    error = one - other
    xx, xy, yy, xe, ye = (
        _mean(product[0] + product[1], _BEND_PIXELS)
        for product in (x * x, x * y, y * y, x * error, y * error)
    )
    damping = 0.02 * (xx + yy) + 0.1
    xx, yy = xx + damping, yy + damping
    rows, columns = np.indices(xx.shape, np.float32)
    columns += _mean(((yy * xe - xy * ye) / (xx * yy - xy * xy)).clip(-1.5, 1.5), _BEND_PIXELS // 2)
    rows += _mean(((xx * ye - xy * xe) / (xx * yy - xy * xy)).clip(-1.5, 1.5), _BEND_PIXELS // 2)
    return np.stack(
        [cv2.remap(s, columns, rows, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE) for s in other]
    )
