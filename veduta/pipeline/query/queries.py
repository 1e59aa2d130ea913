"""What the user asks for, read and checked."""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from veduta.errors import ImageError, InputError
from veduta.images.reader import Picture, as_picture, picture_size, read_picture, with_page
from veduta.kernels.features.cells import CELL
from veduta.kernels.learn.exemplar import Frame
from veduta.pipeline.search.views import View
from veduta.text import paged

SMALLEST_BOX = 12
"""Pixels along a box's side at least."""

THINNEST_BOX = 40
"""A box's long side over its short side at most."""

LEAST_KEPT = 0.1
"""The share of a box that a mask must leave."""

_LEAST_CONTRAST = 4  # grey levels between the lightest and the darkest pixel of a box
_SLACK = 0.02  # of a side: a box that overshoots the picture by less is cut to it
_SHOWN_AREA = 1000 * 750


@dataclass(frozen=True)
class Query:
    """A picture to look for, or words, or both.

    Attributes:
        image: A file, a Pillow image or an array; or None, if there are only words.
        box: The part to look for, as (x, y, width, height) in pixels of the upright image; all of it if None.
        name: What results call it. By default the file's name, or else the words.
        text: What to look for, in words. That needs the feature siglip.
        page: The page of a PDF or a TIFF, from 1. A path may also end as in `book.pdf#3`.
    """

    image: str | os.PathLike[str] | Image.Image | np.ndarray | None
    box: Sequence[float] | None = None
    name: str | None = None
    text: str | None = None
    page: int | None = None

    @property
    def label(self) -> str:
        """The name as text."""
        if self.name not in (None, ""):
            return str(self.name)
        if self.image is None and self.text:
            return " ".join(str(self.text).split())
        name = Path(self.image).name if isinstance(self.image, str | os.PathLike) else "query"
        return paged(name, self.page)


def read_query(query: Query) -> View:
    """Read the picture at the size that its template needs."""
    source, page = with_page(as_picture(query.image, "A query"), query.page)
    try:
        size = picture_size(source, page=page)
        frame = Frame.fit(box := _check_box(query.box, size))
        picture = read_picture(
            source, page=page, area=max(math.prod(size) * (2 * CELL / frame.cell) ** 2, _SHOWN_AREA)
        )
    except ImageError as error:
        raise ImageError(
            f"Cannot use {query.image if isinstance(source, Path) else 'the image'} as a query: {error}."
        ) from error
    x, y, width, height = np.multiply(frame.box, np.tile(np.divide(picture.image.size, size), 2))
    inside = picture.image.resize(
        (64, 64), Image.Resampling.BOX, (x, y, *np.minimum((x + width, y + height), picture.image.size))
    )
    if np.ptp(np.asarray(inside.convert("L"))) < _LEAST_CONTRAST:
        where = "" if query.box is None else " inside its box"
        raise InputError(f"The query is blank{where}: there is nothing to look for.")
    return View(picture, Frame.fit(picture.to_true(box)))


def with_mask(view: View, mask: Any) -> View:
    """`mask` is a picture with the query's proportions, and is dark where the query is to be ignored."""
    if mask is None:
        return view
    try:
        read = read_picture(as_picture(mask, "A mask"), area=_SHOWN_AREA)
    except ImageError as error:
        raise ImageError(f"Cannot use the mask: {error}.") from error
    (width, height), size = read.size, view.picture.size
    shapes, slack = (size, view.picture.true_size), _SLACK + 1 / min(read.size)
    if not any(math.isclose(width / height, across / down, rel_tol=slack) for across, down in shapes):
        raise InputError(
            f"The mask is {width} x {height} pixels, and needs the proportions of the whole query image, "
            f"which is {size[0]} x {size[1]}."
        )
    plain = read.image.convert("L").point(lambda tone: 255 * (tone >= 128))
    if Picture(plain, size).true_size != view.picture.true_size:
        plain = plain.resize(view.picture.image.size, Image.Resampling.NEAREST)
    masked = replace(view, mask=View(Picture(plain, size), view.frame))
    if masked.kept(view.frame.shape).mean() < LEAST_KEPT:
        raise InputError(f"The mask leaves under {LEAST_KEPT:.0%} of the box. Its dark parts are ignored.")
    return masked


def _check_box(box: Sequence[float] | None, size: tuple[int, int]) -> tuple[float, float, float, float]:
    try:
        x, y, width, height = (0, 0, *size) if box is None else (float(value) for value in box)
    except (TypeError, ValueError):
        x = y = width = height = math.nan
    if isinstance(box, str) or not all(map(math.isfinite, (x, y, width, height))):
        raise InputError(f"A box is four numbers: x, y, width and height. Got {box!r}.")
    shown = f"{x:g},{y:g},{width:g},{height:g}"
    if (
        min(x / size[0], y / size[1]) < -_SLACK
        or max((x + width) / size[0], (y + height) / size[1]) > 1 + _SLACK
    ):
        raise InputError(
            f"The box {shown} reaches outside the query image, which is {size[0]} x {size[1]} pixels. "
            "A box is x, y, width and height."
        )
    left, top = max(x, 0), max(y, 0)
    width, height = min(x + width, size[0]) - left, min(y + height, size[1]) - top
    if min(width, height) < SMALLEST_BOX:
        raise InputError(
            f"The box {shown} is too small: its width and height need at least {SMALLEST_BOX} pixels."
        )
    if max(width, height) > THINNEST_BOX * min(width, height):
        raise InputError(
            f"The box {shown} is too thin: one side may be at most {THINNEST_BOX} times the other."
        )
    return left, top, width, height
