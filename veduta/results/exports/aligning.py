"""Warp a match back to the frame of its query or motif, and show where two such pictures differ."""

import math
from contextlib import suppress

import numpy as np
from PIL import Image, ImageOps

from veduta.boxes import Box
from veduta.results.cropping import cropped, opened
from veduta.results.records import Match
from veduta.results.result import Found

_ONLY_FIRST, _ONLY_SECOND = np.array([(214, 60, 20), (0, 110, 220)]) / 255


def aligned(image: Image.Image, match: Match, frame: Box) -> Image.Image:
    """It has about as many pixels as the match's box has in `image`. What lies outside the image is white."""
    if match.transform is None:
        return cropped(image, match.box, match.image_size)
    scale = np.divide(image.size, match.image_size)
    step = math.sqrt(frame.width * frame.height / (scale * match.box[2:]).prod())
    size = math.ceil(frame.width / step), math.ceil(frame.height / step)
    matrix = np.diag([*scale, 1]) @ match.transform @ [[step, 0, frame.x], [0, step, frame.y], [0, 0, 1]]
    values = (matrix / matrix[2, 2]).ravel()[:8]
    return image.transform(
        size, Image.Transform.PERSPECTIVE, values, Image.Resampling.BICUBIC, fillcolor="white"
    )


def aligned_thumbnail(found: Found, index: int, side: int | None = None) -> Image.Image:
    """With a `side`, all of one query's or motif's come in one size, which has that as its longer."""
    crop = aligned(opened(found.thumbnails(index)), found.matches[index], found.box)
    size = [max(round(extent * (side or 0) / max(found.box[2:])), 1) for extent in found.box[2:]]
    return crop.convert("RGB").resize(size, Image.Resampling.LANCZOS) if side else crop


def difference(first: Image.Image, second: Image.Image) -> Image.Image:
    """Ink that only the first has is red, that only the second has is blue, and that both have is grey."""
    import cv2

    one, other = (
        1 - np.asarray(ImageOps.autocontrast(picture.convert("L"), (2, 10)), np.float32) / 255
        for picture in (first, second)
    )
    with suppress(cv2.error):  # pictures that are too unlike stay as the match has laid them
        steps = cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 20, 1e-4
        warp = cv2.findTransformECC(one, other, np.eye(2, 3, dtype=np.float32), cv2.MOTION_AFFINE, steps)[1]
        other[:] = cv2.warpAffine(other, warp, first.size, flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)
    shared = np.minimum(one, other)[..., None]
    apart = (one[..., None] - shared) * (1 - _ONLY_FIRST) + (other[..., None] - shared) * (1 - _ONLY_SECOND)
    return Image.fromarray((255 * (1 - 0.55 * shared - 1.2 * apart).clip(0, 1)).astype(np.uint8))
