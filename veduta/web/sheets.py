"""Turn a sheet, with its box and strokes, into a query and a mask."""

import math

import numpy as np
from PIL import Image, ImageDraw

import veduta
from veduta.boxes import inside
from veduta.web.decoding import SIDE
from veduta.web.documents import Sheet
from veduta.web.gallery import resized, scaled_query

MARGIN = 20
"""Pixels around a drawing that has no box."""
LARGEST_AREA = 16_000_000
"""A picture of more pixels is reduced before it is drawn on and searched for."""
MOST_INK = 5e9
"""Pixels that a sheet's strokes may paint, each counted as often as it is painted."""
_FILLING_SIDE = 96


def as_query(
    sheet: Sheet, picture: Image.Image | None, is_example: bool = False
) -> tuple[veduta.Query, np.ndarray]:
    """As `scaled_query`. `picture` is that of the sheet's file.

    An example can have no mask, so what is to be ignored there is smoothed away.
    """
    ink, box, least = _layer(sheet, "pen"), sheet.box, min(SIDE, max(sheet.size))
    image = picture or Image.new("L", ink.size, 255)
    if max(image.size) < least:
        image = resized(image, least)
    elif (area := math.prod(image.size)) > LARGEST_AREA:
        image = image.reduce(math.ceil(math.sqrt(area / LARGEST_AREA)))
    if extent := ink.getbbox():
        image = Image.composite(Image.new(image.mode, image.size), image, ink.resize(image.size))
        if not picture and not box:
            corners = np.reshape(extent, (2, 2)) * np.divide(sheet.size, ink.size) + [[-MARGIN], [MARGIN]]
            first, last = corners.clip(0, sheet.size)
            box = *first, *(last - first)
    if is_example and (kept := mask_of(sheet)):
        image = _smoothed_away(image, kept)
    return scaled_query(image, sheet.size, box)


def _smoothed_away(image: Image.Image, kept: Image.Image) -> Image.Image:
    """Fill what a mask leaves out from its surroundings, with no detail."""
    import cv2

    small = np.asarray(resized(image.convert("RGB"), _FILLING_SIDE))
    ignored = np.asarray(kept.resize(small.shape[1::-1], Image.Resampling.BOX)) < 255
    filling = Image.fromarray(cv2.inpaint(small, ignored.astype(np.uint8), 3, cv2.INPAINT_TELEA))
    filling = filling.resize(image.size, Image.Resampling.BICUBIC).convert(image.mode)
    return Image.composite(image, filling, kept.resize(image.size))


def mask_of(sheet: Sheet) -> Image.Image | None:
    ignored = _layer(sheet, "ignore")
    return ignored.point(lambda tone: 255 - tone) if ignored.getbbox() else None


def crop_of(image: Image.Image, box: tuple | list | None, side: int) -> Image.Image:
    x, y, width, height = box or (0, 0, *image.size)
    x, y, width, height = inside(x, y, x + width, y + height, image.size)
    crop = image.crop((x, y, x + width, y + height))
    crop.thumbnail((side, side))
    return crop


def _layer(sheet: Sheet, tool: str) -> Image.Image:
    """White where a tool's strokes lie and were not erased."""
    zoom = min(SIDE / max(sheet.size), 1)
    pen = ImageDraw.Draw(layer := Image.new("L", [max(round(side * zoom), 1) for side in sheet.size]))
    ink = 0.0
    for stroke in sheet.strokes:
        if stroke.tool in (tool, "eraser"):
            points, width = np.multiply(stroke.points, zoom), min(max(stroke.width * zoom, 1), SIDE)
            lengths = np.linalg.norm(np.diff(points, axis=0), axis=1).clip(max=2 * SIDE)
            if (ink := ink + width * (width * len(points) + lengths.sum())) > MOST_INK:
                raise veduta.InputError(
                    "The drawing has too many wide strokes. Undo some, or start a new one."
                )
            tone = 255 if stroke.tool == tool else 0
            pen.line(points.ravel().tolist(), tone, round(width))
            for point in points.tolist():
                pen.circle(point, width / 2, tone)
    return layer
