"""The shape of a pixel, from the resolutions across and down that a file states."""

from contextlib import suppress
from typing import Any

from PIL import Image

from veduta.images.bands import Size

_LEAST, _MOST = 1.02, 2.5  # A pixel's long side over its short one. A fax has 1.04 or 2.08.
_LEAST_DPI = 50
_DEFAULT_DPI = 72


def pixel_aspect(across: float, down: float, size: Size, *, dpi: bool) -> float:
    """A pixel's width over its height, and 1 for resolutions that make no sense.

    Programs leave one of the two at 0, 1 or 72, or fill in the picture's own size or proportions.
    """
    low, high = sorted((across, down))
    if not 0 < low * _LEAST < high <= low * _MOST or (round(across), round(down)) == size:
        return 1.0
    if dpi:
        sensible = low >= _LEAST_DPI and _DEFAULT_DPI not in (round(low), round(high))
    else:
        sensible = abs(across / down * size[1] / size[0] - 1) > 0.01
    return down / across if sensible else 1.0


def stated_aspect(image: Image.Image) -> float:
    """`pixel_aspect` of an opened file. A JPEG's EXIF does not count, since cameras fill it in at will."""
    info: dict[Any, Any] = image.info
    if image.format in ("JPEG", "MPO"):
        dpi, density = info.get("dpi") if info.get("jfif_unit") in (1, 2) else None, info.get("jfif_density")
    else:
        dpi, density = info.get("dpi"), info.get("aspect") or info.get("resolution")
    with suppress(TypeError, ValueError):
        across, down = map(float, dpi or density or ())
        return pixel_aspect(across, down, image.size, dpi=bool(dpi))
    return 1.0


def stretched(size: Size, aspect: float) -> Size:
    """The size in square pixels: the coarser side is enlarged."""
    return round(size[0] * max(aspect, 1)), round(size[1] / min(aspect, 1))
