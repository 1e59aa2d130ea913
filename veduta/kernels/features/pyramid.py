"""An image at a ladder of sizes, and the cells of each."""

from collections.abc import Iterator, Sequence

import numpy as np
from PIL import Image

from veduta.kernels.features.cells import CELL
from veduta.kernels.features.grid import GridFeature, cells_of

RESOLUTION = 400
RESOLUTIONS = 128, 8000
"""The least and the most that a store may have."""

LEVELS_PER_OCTAVE = 5
FEWEST_CELLS = 60
"""The pyramid ends here: a coarser level could not hold half of a template."""

LONGEST_STRIP = 48
"""An image up to this many times as long as it is wide stays wide enough for a template."""


def finest_area(resolution: int, size: tuple[int, int] = (4, 3)) -> float:
    """Pixels in an image's finest level: those of a 4:3 image whose long side is `resolution`.

    A panorama or a scroll gets more, which keeps its short side at half of the usual long one.
    """
    short, aspect = min(resolution, RESOLUTION) / 2, min(max(size) / min(size), LONGEST_STRIP)
    return max(resolution * resolution * 3 / 4, short * short * aspect)


def level_sizes(size: tuple[int, int], resolution: int) -> list[tuple[int, int]]:
    """Return (width, height) in pixels of each level, finest first.

    A small image is enlarged to the default resolution, and beyond that to twice its size at most.
    """
    most = max(4 * size[0] * size[1], finest_area(RESOLUTION))
    return levels_of_area(size, min(finest_area(resolution, size), most))


def levels_of_area(size: Sequence[float], finest: float) -> list[tuple[int, int]]:
    """Likewise, given the area of the finest."""
    area = size[0] * size[1]
    scale = np.sqrt(finest / area)
    sizes: list[tuple[int, int]] = []
    while area * scale**2 >= FEWEST_CELLS * CELL**2:
        sizes.append((max(round(size[0] * scale), CELL), max(round(size[1] * scale), CELL)))
        scale *= 2 ** (-1 / LEVELS_PER_OCTAVE)
    return sizes


def grid(size: tuple[int, int]) -> tuple[int, int]:
    """Return (rows, columns) of a level: the nearest whole numbers of cells."""
    return (size[1] + CELL // 2) // CELL, (size[0] + CELL // 2) // CELL


def level_pixels(image: Image.Image, sizes: Sequence[tuple[int, int]]) -> Iterator[np.ndarray]:
    """Yield each level in grey, cut or extended at the right and bottom to whole cells."""
    resized = [image.convert("L")]
    for n, size in enumerate(sizes):
        source = resized[max(n - LEVELS_PER_OCTAVE + 1, min(n, 1))]  # at most an octave larger
        resized.append(source.resize(size, Image.Resampling.BICUBIC))
        height, width = (side * CELL for side in grid(size))
        pixels = np.empty((height, width), np.float32)
        pixels[: size[1], : size[0]] = np.asarray(resized[-1])[:height, :width]
        pixels[: size[1], size[0] :] = pixels[: size[1], size[0] - 1 : size[0]]
        pixels[size[1] :] = pixels[size[1] - 1 : size[1]]
        yield pixels


def pyramid(
    image: Image.Image, sizes: Sequence[tuple[int, int]], features: Sequence[GridFeature]
) -> list[np.ndarray]:
    """Return one array (cells, channels) a feature: all levels end to end, each row by row."""
    levels = [cells_of(pixels, features) for pixels in level_pixels(image, sizes)]
    return [
        np.concatenate([a.reshape(-1, a.shape[2]) for a in arrays]) for arrays in zip(*levels, strict=True)
    ]
