"""Samples of any depth and colour model as 8-bit grey or RGB, on white paper."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Literal

import numpy as np
from PIL import Image, ImageChops

from veduta.images.bands import Size, band_rows, regroup, shrink, trim

_WHITES = (1, 2**8 - 1, 2**10 - 1, 2**12 - 1, 2**14 - 1, 2**16 - 1, 2**32 - 1)
_OUTLIERS = 1e-4
_SAMPLED_PIXELS = 500_000


@dataclass(frozen=True)
class Layout:
    """What the channels of a (rows, columns, channels) array mean. Alpha follows the colours."""

    mode: Literal["L", "RGB", "CMYK", "LAB"]
    alpha: Literal["straight", "premultiplied"] | None = None
    inverted: bool = False
    white: int | None = None
    """The value of a full sample, or None to find it from the data."""

    @property
    def colours(self) -> int:
        return len(self.mode)

    @classmethod
    def plain(cls, channels: int, dtype: np.dtype) -> Layout:
        """Grey or RGB, with alpha if the channels are two or four."""
        white = 1 if dtype == np.bool_ else 255 if dtype == np.uint8 else None
        return cls("L" if channels < 3 else "RGB", None if channels % 2 else "straight", white=white)


def flatten(image: Image.Image) -> Image.Image:
    """An 8-bit Pillow image of any mode as L or RGB, with white behind what is transparent."""
    mode = "L" if image.mode in ("1", "L", "LA", "La") else "RGB"
    if not image.has_transparency_data:
        return image if image.mode == mode else image.convert(mode)
    image = image.convert(mode + "A")
    paper = Image.new(mode, image.size, "white")
    paper.paste(image, mask=image)
    return paper


def render(
    pieces: Callable[[], Iterable[np.ndarray]], size: Size, layout: Layout, factor: int
) -> Image.Image:
    """The reduced 8-bit image of the rows that `pieces` yields, top first.

    Where the layout names no white, the rows are read twice: first to find their range.
    """
    rows = band_rows(size[0], factor)
    if layout.white:
        levels = (0.0, float(layout.white), float(layout.white))
    else:
        step = size[0] * size[1] // _SAMPLED_PIXELS | 1
        sample = [band.reshape(-1, band.shape[2])[::step].copy() for band in regroup(pieces(), rows)]
        levels = _levels(np.concatenate(sample), layout)
    bands = (_develop(band, layout, *levels) for band in regroup(pieces(), rows))
    return trim(shrink(bands, size, factor), size, factor)


def render_array(array: np.ndarray, factor: int) -> Image.Image:
    """`render` for a whole grey or RGB array, with or without alpha."""
    array = np.atleast_3d(array)
    height, width, channels = array.shape
    return render(lambda: [array], (width, height), Layout.plain(channels, array.dtype), factor)


def _usual_white(value: float) -> float:
    """The smallest customary full scale that holds `value`, with slack for rounding and overshoot."""
    return next((white for white in _WHITES if value <= white * 1.02), value)


def _levels(pixels: np.ndarray, layout: Layout) -> tuple[float, float, float]:
    """The sample values of black, of white and of full opacity.

    Data that fill half of a customary range keep that range; others are stretched to their own.
    """
    values = pixels[:, : layout.colours].astype(np.float64)
    values = values[np.isfinite(values)]
    if not values.size:
        return 0.0, 1.0, 1.0
    low, high = map(float, np.quantile(values, [_OUTLIERS, 1 - _OUTLIERS]))
    if low == high:
        low, high = float(values.min()), float(values.max())
    white = opaque = _usual_white(high)
    if layout.alpha:
        alpha = np.nan_to_num(pixels[:, layout.colours])
        opaque = _usual_white(float(alpha.max()))
        if alpha.min() < opaque / 2 and opaque >= white:  # Ink alone says nothing of the paper's level.
            return 0.0, opaque, opaque
    if low == high or (low >= -0.02 * white and high - low >= white / 2):
        return 0.0, white, opaque
    return low, high, opaque


def _to_bytes(samples: np.ndarray, black: float, white: float) -> np.ndarray:
    if samples.dtype == np.uint8 and (black, white) == (0, 255):
        return samples
    with np.errstate(all="ignore"):
        scaled = np.subtract(samples, black, dtype=np.result_type(samples.dtype, np.float32))
        scaled *= 255 / (white - black)
        scaled += 0.5
    np.fmin(scaled, 255, out=scaled)  # This also turns NaN white.
    return np.maximum(scaled, 0, out=scaled).astype(np.uint8)


def _develop(band: np.ndarray, layout: Layout, black: float, white: float, opaque: float) -> Image.Image:
    colours = _to_bytes(band[..., : layout.colours], black, white)
    if layout.inverted:
        colours = ~colours
    image = flatten(Image.frombytes(layout.mode, (band.shape[1], band.shape[0]), colours.tobytes()))
    if not layout.alpha:
        return image
    clear = Image.fromarray(~_to_bytes(band[..., layout.colours], 0, opaque))
    if layout.alpha == "straight":
        image.paste("white", mask=clear)
    elif layout.mode != "CMYK":  # Premultiplied ink is already as thin as it shows on paper.
        image = ImageChops.add(image, clear.convert(image.mode))
    return image
