"""A picture as horizontal bands, so that a huge one is reduced without being held whole."""

import math
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np
from PIL import Image

BAND_PIXELS = 2_000_000

Size = tuple[int, int]


class Frame(NamedTuple):
    """What a header says of a picture, and how to decode it."""

    size: Size
    """Width and height as stored."""
    orientation: int
    """The EXIF code of the turn that sets it upright."""
    decode: Callable[[int], Image.Image]
    """Gives the picture as stored, in mode L or RGB, with its sides reduced by at most the given factor."""
    aspect: float = 1.0
    """A stored pixel's width over its height."""


def band_rows(width: int, factor: int = 1) -> int:
    """The height of a band: a multiple of the reduction factor."""
    return max(BAND_PIXELS // (width * factor), 1) * factor


def regroup(pieces: Iterable[np.ndarray], rows: int) -> Iterator[np.ndarray]:
    """The same rows of pixels in bands of `rows`; the last band may be shorter."""
    held: list[np.ndarray] = []
    wanted = rows
    for piece in pieces:
        while len(piece):
            held.append(piece[:wanted])
            piece, wanted = piece[wanted:], wanted - len(held[-1])
            if not wanted:
                yield np.concatenate(held) if len(held) > 1 else held[0]
                held, wanted = [], rows
    if held:
        yield np.concatenate(held)


def shrink(bands: Iterable[Image.Image], size: Size, factor: int) -> Image.Image:
    """Join bands of `band_rows` rows into one image, each `factor` x `factor` block averaged."""
    parts = [band.reduce(factor) if factor > 1 else band for band in bands]
    if len(parts) == 1:
        return parts[0]
    whole = Image.new(parts[0].mode, (math.ceil(size[0] / factor), math.ceil(size[1] / factor)))
    for number, part in enumerate(parts):
        whole.paste(part, (0, number * parts[0].height))
    return whole


def finish(image: Image.Image, size: Size, scale: int, factor: int) -> Image.Image:
    """Complete the reduction of an image that its decoder has reduced by `scale`."""
    rest = factor // scale
    return trim(image.reduce(rest) if rest > 1 else image, size, scale * rest)


def trim(image: Image.Image, size: Size, factor: int) -> Image.Image:
    """Resample a reduced image whose last blocks overhang the frame of `size`, to span it exactly."""
    extent = (size[0] / factor, size[1] / factor)
    return (
        image if extent == image.size else image.resize(image.size, Image.Resampling.LANCZOS, (0, 0, *extent))
    )
