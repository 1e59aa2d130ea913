"""Estimate the disk space that the waiting files will take, from the headers of a few of them."""

import math
from collections import defaultdict
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path
from random import Random
from statistics import fmean

import numpy as np
from dask.utils import format_bytes

from veduta import backbones
from veduta.boxes import Box
from veduta.errors import ImageError
from veduta.images import formats, reader
from veduta.images.bands import Size
from veduta.kernels.deep.patches import level_grid
from veduta.kernels.features.pyramid import finest_area, grid, level_sizes, levels_of_area
from veduta.kernels.figures.close_ups import frame_figures
from veduta.kernels.geometry import keypoints
from veduta.kernels.learn import background
from veduta.kernels.packing import Packing
from veduta.kernels.scan import codes
from veduta.sources.iiif.canvases import Canvas
from veduta.sources.listing import ImageFile
from veduta.storage import runs
from veduta.tasks.build.describing import LARGEST_THUMBNAIL, Features
from veduta.tasks.build.indexing import Piece

SAMPLE_FILES = 40
"""This many PDFs are looked at, as many TIFFs, and as many other pictures."""
FETCHED_FILES = 3
"""Of PDFs that are not on this machine, this many are fetched."""
MOST_FETCHED_BYTES = 50_000_000

_PAGE_SIZE = 2480, 3508
"""A4 at 300 dpi, which stands for any page."""
_PDF_BYTES_A_PAGE = 300_000
_PIXELS_A_FILE_BYTE = 4
_THUMBNAIL_BYTES_A_PIXEL = 0.17
_KEYPOINTS_FOUND_SHARE = 0.8
_POSTING_BYTES = 12
_PLACE_BYTES = 8
_PATCH_CHANNELS = 384
"""Those of a small network."""
_PADDING_BYTES_A_SHARD = {True: 200_000, False: 900_000}
"""The last chunk of each array is stored whole. It is smaller if the store is lean."""
_VOCABULARY_BYTES = 400_000
_NETWORK_MODEL_BYTES = 2_000_000


def forecast(pieces: Collection[Piece], features: Features, threads: int, new_model: bool) -> str:
    """In words. Headers do not tell a page of text from a large picture, whose close-up takes much more."""
    least, most = forecast_bytes(pieces, features, threads, new_model)
    if most < 1.2 * least:
        return f"about {format_bytes((least + most) // 2)} of disk"
    text, pictures = format_bytes(least), format_bytes(most)
    return f"from {text} of disk if they are text, to about {pictures} if they are pictures"


def forecast_bytes(pieces: Collection[Piece], features: Features, threads: int, new_model: bool) -> list[int]:
    """About how much a store grows when so many threads read these pieces, and perhaps learn a model.

    The first figure holds if no image has a figure, and the second if each is one.
    """
    pages, files = 0.0, defaultdict[str, list[ImageFile]](list)
    for piece in pieces:
        if piece.page:
            pages += 1
        else:
            files[_kind(piece.file)].append(piece.file)
    if books := files.pop("PDF", None):
        pages += _pages(books)
    images, total = pages, pages * _image_bytes(_PAGE_SIZE, features)
    for kind, alike in files.items():
        sample = _sample(alike, SAMPLE_FILES)
        count = (
            len(alike) * fmean(_count_pages(file) or 1 for file in sample) if kind == "TIFF" else len(alike)
        )
        images += count
        total += count * np.mean([_image_bytes(_size(file), features) for file in sample], 0)
    total += min(threads, images // 3) * _PADDING_BYTES_A_SHARD[features.lean]
    return np.rint(total + _model_bytes(features) if new_model else total).astype(int).tolist()


def _kind(file: ImageFile) -> str:
    """A kind of file that has pages which can be counted, or else "picture"."""
    kind = formats.kind_by_suffix("." + file.name.rpartition(".")[2])
    if kind == "PDF" and not isinstance(file.path, Canvas):
        return "PDF"
    return "TIFF" if kind == "TIFF" and isinstance(file.path, Path) else "picture"


def _model_bytes(features: Features) -> int:
    offsets = (2 * background.TILE - 1) ** 2
    covariances = 4 * offsets * sum(feature.channels**2 for feature in features.grid)
    return covariances + _VOCABULARY_BYTES + _NETWORK_MODEL_BYTES * len(features.networks)


def _image_bytes(size: Size, features: Features) -> np.ndarray:
    """Without a close-up, and with any that all of it would get."""
    levels = level_sizes(size, features.resolution)
    thumbnail = min(math.prod(size), finest_area(min(features.resolution, LARGEST_THUMBNAIL), size))
    figures = [Box(0, 0, *size)] if features.close_ups and features.finds_figures else []
    framings = frame_figures(figures, size, math.prod(size), math.prod(levels[0]))
    close_up = sum(_row_bytes(levels_of_area(size, area), area, features) for _, area in framings)
    return _row_bytes(levels, thumbnail, features) + np.array([0.0, close_up])


def _row_bytes(levels: Sequence[Size], thumbnail_pixels: float, features: Features) -> int:
    """Cells, coarse cells, a thumbnail, keypoints and patches."""

    def kept(vectors: int, packing: Packing) -> int:
        return packing.size(vectors) if features.lean else vectors * packing.channels

    grids = [grid(level) for level in levels]
    cells = sum(map(math.prod, grids))
    coarse_cells = sum(((rows + 1) // 2 + 2) * ((columns + 1) // 2 + 1) for rows, columns in grids)
    total = sum(kept(cells, runs.cell_packing(feature.channels)) for feature in features.grid)
    total += coarse_cells * codes.LENGTH // 2
    total += round(thumbnail_pixels * _THUMBNAIL_BYTES_A_PIXEL)
    found = round(
        min(thumbnail_pixels / keypoints.PIXELS_A_KEYPOINT, keypoints.MOST) * _KEYPOINTS_FOUND_SHARE
    )
    total += kept(found, runs.keypoint_packing(keypoints.LENGTH)) + found * (_PLACE_BYTES + _POSTING_BYTES)
    patches = math.prod(level_grid(levels[0]))
    for network in features.networks:
        total += kept(patches, runs.patch_packing(_PATCH_CHANNELS))
        if backbones.find(network.feature).fit_scale:
            total += patches * _POSTING_BYTES
    return total


def _sample(files: Sequence[ImageFile], count: int) -> list[ImageFile]:
    return Random(0).sample(files, min(count, len(files)))


def _size(file: ImageFile) -> Size:
    """A picture that is elsewhere is not fetched, but judged by its length."""
    if isinstance(file.path, Canvas):
        return file.path.size
    if isinstance(file.path, Path):
        with suppress(ImageError):
            return reader.picture_size(file.path)
    side = max(math.isqrt(file.size * _PIXELS_A_FILE_BYTE // 12), reader.MIN_SIDE)
    return 4 * side, 3 * side


def _pages(books: Sequence[ImageFile]) -> float:
    """The pages of these PDFs. Those that are not opened have as many to a byte as the others."""
    sample = _sample(books, SAMPLE_FILES)
    if not isinstance(books[0].path, Path):
        sample = [file for file in sample if file.size <= MOST_FETCHED_BYTES][:FETCHED_FILES]
    pages, length = sum(map(_count_pages, sample)), sum(file.size for file in sample)
    return sum(file.size for file in books) / (length / pages if pages else _PDF_BYTES_A_PAGE)


def _count_pages(file: ImageFile) -> int:
    with suppress(ImageError), file.local() as path:
        return reader.count_pages(path)
    return 0
