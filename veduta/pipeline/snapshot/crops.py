"""Results as cropped images."""

import io
import math
import os
import re
import warnings
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import PurePosixPath

import numpy as np
from PIL import Image

from veduta.boxes import Box, inside
from veduta.errors import ImageError, InputError
from veduta.paths import user_path
from veduta.pipeline.snapshot.pictures import Indexed, read_original
from veduta.results.cropping import cropped, opened
from veduta.results.exports import aligning, plate
from veduta.results.figures import Figures
from veduta.results.files import check_outside_stores, jpeg, write_file
from veduta.results.records import Match
from veduta.results.result import Exported, Found, listed
from veduta.sources import Source, open_source
from veduta.sources.iiif.canvases import Canvas
from veduta.sources.iiif.library import Library

LARGEST_PIXELS = 4096**2
"""A crop of more pixels may be reduced, though not below this."""
PLATE_SIDE_PIXELS = 1600
MARGIN_PIXELS = 2
"""Around the part that is fetched for an aligned crop, since warping reads a little beyond its edge."""


def write_crops(
    results: Exported,
    path: str | os.PathLike[str],
    folder: str | os.PathLike[str] | None = None,
    *,
    aligned: bool = False,
) -> None:
    """Write a JPEG of each match, named by query, rank and image, into a folder or a file that ends in .zip.

    They are cut from the store's thumbnails or, given the indexed `folder`, from the files themselves. An
    `aligned` crop is warped back to the query's frame: upright, unmirrored and of the query's shape.
    Figures are cut from the files if those are still where they were indexed.
    """
    remembered = results.folder if isinstance(results, Figures) and folder is None else None
    crops, path = _crops(listed(results), folder or remembered, aligned, bool(remembered)), user_path(path)
    if path.suffix.lower() == ".zip":
        with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
            for name, content in crops:
                archive.writestr(name, content)
        write_file(path, buffer.getvalue())
        return
    check_outside_stores(path / "crops")
    try:
        path.mkdir(exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot make the folder {path}: {error.strerror}.") from error
    for name, content in crops:
        write_file(path / name, content, over_picture=True)  # only an earlier crop has such a name


def _crops(
    results: Sequence[Found], folder: str | os.PathLike[str] | None, aligned: bool, is_guessed: bool
) -> Iterator[tuple[str, bytes]]:
    for number, result in enumerate(results, 1):
        indexes = range(len(result.matches))
        for n, crop in zip(indexes, cut(result, indexes, folder, aligned, is_guessed), strict=True):
            yield (
                f"{number}-{_plain(result.name)}-{n + 1:03}-{_plain(result.matches[n].image)}.jpg",
                jpeg(crop, 92),
            )


def cut(
    result: Found,
    indexes: Iterable[int],
    folder: str | os.PathLike[str] | None,
    aligned: bool,
    is_guessed: bool = False,
) -> Iterator[Image.Image]:
    """Yield some matches' crops. If the folder `is_guessed`, a thumbnail stands in for a lost file."""
    source = None if folder is None else open_source(folder)
    if source and any(match.store for match in result.matches):
        raise InputError("The matches are from several stores, so one folder cannot hold them. Leave it out.")
    for n in indexes:
        match = result.matches[n]
        try:
            found = source and _from_source(source, match, aligned)
        except ImageError as error:
            if not is_guessed:
                raise ImageError(
                    f"Cannot read {match.image} in {source and source.location}: {error}."
                ) from error
            warnings.warn(f"{match.image} is cut from the store's smaller copy: {error}.", stacklevel=3)
            found = None
        image, placed = found or (opened(result.thumbnails(n)), match)
        if aligned and placed.transform:
            yield aligning.aligned(image, placed, result.box)
        else:
            yield cropped(image, placed.box, placed.image_size)


def from_originals(
    result: Found, indexes: Iterable[int], folder: str | os.PathLike[str] | None, longest_side: int
) -> list[Image.Image]:
    """Aligned crops from the `folder` or, by default, from where the images were indexed."""
    remembered = getattr(result.thumbnails, "folder", None) if folder is None else None
    crops = []
    for crop in cut(result, indexes, folder or remembered, aligned=True, is_guessed=bool(remembered)):
        crop.thumbnail((longest_side, longest_side), Image.Resampling.LANCZOS)
        crops.append(crop)
    return crops


def write_plate(
    result: Found,
    path: str | os.PathLike[str],
    matches: int | Sequence[int] | None = None,
    folder: str | os.PathLike[str] | None = None,
) -> None:
    """Write a query or a motif with some of its matches, as a PNG or a PDF by the path's extension.

    Args:
        matches: The ranks of those to show, from 1, or how many of the first. By default the convincing
            ones, up to seven.
        folder: The indexed images, from which the matches are cut. By default they are sought where they
            were indexed, and the store's thumbnails stand in for those that are not there.
    """
    plate.plate_kind(path := user_path(path))
    if not (indexes := plate.chosen_for_plate(result, matches)):
        warnings.warn(
            "No match is convincing, so the plate has none. Choose some by their ranks.", stacklevel=2
        )
    crops = from_originals(result, indexes, folder, PLATE_SIDE_PIXELS)
    plate.draw_plate(result, path, [result.matches[n] for n in indexes], crops)


def _from_source(source: Source, match: Match, aligned: bool) -> tuple[Image.Image, Match]:
    """Return the image, or from a library just a region, and the match as it lies in that."""
    if isinstance(source, Library) and match.canvas:
        file = source.described_file(match.image, match.canvas)
    else:
        file = source.file(match.image)
    canvas, detail = file.path, LARGEST_PIXELS / math.prod(match.box[2:])
    if isinstance(canvas, Canvas) and canvas.serves_regions and canvas.size == match.image_size:
        region = _around(match) if aligned and match.transform else match.box
        return canvas.region(region, detail * math.prod(region[2:])), _within(match, region)
    image = Indexed(match.image, match.page, match.image_size)
    return read_original(file, image, detail * math.prod(match.image_size)), match


def _around(match: Match) -> Box:
    """The part of the image that holds the match's box and its corners."""
    points = np.array([*match.corners, match.box[:2], np.add(match.box[:2], match.box[2:])])
    (left, top), (right, bottom) = points.min(0) - MARGIN_PIXELS, points.max(0) + MARGIN_PIXELS
    return inside(left, top, right, bottom, match.image_size)


def _within(match: Match, region: Box) -> Match:
    """The match, with a region in place of its whole image."""
    box = match.box._replace(x=match.box.x - region.x, y=match.box.y - region.y)
    shift = np.array([[1, 0, -region.x], [0, 1, -region.y], [0, 0, 1]])
    transform = match.transform and tuple(map(tuple, shift @ match.transform))
    return replace(match, box=box, image_size=region[2:], transform=transform, corners=())


def _plain(name: str) -> str:
    """Part of a file's name that any system takes."""
    return re.sub(r"\W+", "_", PurePosixPath(name).stem)[:28]
