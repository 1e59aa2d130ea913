"""Results as cropped images."""

import io
import math
import os
import re
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import PurePosixPath

import numpy as np
from PIL import Image

from veduta.boxes import Box
from veduta.errors import InputError
from veduta.paths import user_path
from veduta.pipeline.snapshot.pictures import Indexed, original
from veduta.results.files import check_outside_stores, jpeg, write_file
from veduta.results.records import Match
from veduta.results.result import Result, listed

LARGEST = 4096**2
"""A crop of more pixels may be reduced, though not below this."""


def write_crops(
    results: Result | Iterable[Result],
    path: str | os.PathLike[str],
    folder: str | os.PathLike[str] | None = None,
    *,
    aligned: bool = False,
) -> None:
    """Write a JPEG of each match, named by query, rank and image, into a folder or a file that ends in .zip.

    They are cut from the store's thumbnails or, given the indexed `folder`, from the files themselves. An
    `aligned` crop is warped back to the query's frame: upright, unmirrored and of the query's shape.
    """
    crops, path = _crops(listed(results), folder, aligned), user_path(path)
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
    results: Sequence[Result], folder: str | os.PathLike[str] | None, aligned: bool
) -> Iterator[tuple[str, bytes]]:
    for number, result in enumerate(results, 1):
        for n, match in enumerate(result.matches):
            if folder is None:
                image: Image.Image = Image.open(io.BytesIO(result.thumbnails(n)))
            else:
                area = math.prod(match.image_size) * LARGEST / math.prod(match.box[2:])
                image = original(folder, Indexed(match.image, match.page, match.image_size), area)
            scale = np.divide(image.size, match.image_size)
            crop = _aligned(image, scale, match, result.box) if aligned else _upright(image, scale, match.box)
            yield f"{number}-{_plain(result.query)}-{n + 1:03}-{_plain(match.image)}.jpg", jpeg(crop, 92)


def _upright(image: Image.Image, scale: np.ndarray, box: Box) -> Image.Image:
    ends = np.minimum(np.ceil(np.add(box[:2], box[2:]) * scale), image.size)
    return image.crop((*np.floor(box[:2] * scale).tolist(), *ends.tolist()))


def _aligned(image: Image.Image, scale: np.ndarray, match: Match, query: Box) -> Image.Image:
    """It has about as many pixels as the match's box. What lies outside the image is white."""
    if match.transform is None:
        return _upright(image, scale, match.box)
    step = math.sqrt(query.width * query.height / (scale * match.box[2:]).prod())
    matrix = np.diag([*scale, 1]) @ match.transform @ [[step, 0, query.x], [0, step, query.y], [0, 0, 1]]
    size, values = (
        (math.ceil(query.width / step), math.ceil(query.height / step)),
        (matrix / matrix[2, 2]).ravel(),
    )
    return image.transform(
        size, Image.Transform.PERSPECTIVE, values[:8], Image.Resampling.BICUBIC, fillcolor="white"
    )


def _plain(name: str) -> str:
    """Part of a file's name that any system takes."""
    return re.sub(r"\W+", "_", PurePosixPath(name).stem)[:28]
