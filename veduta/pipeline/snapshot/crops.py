"""Results as cropped images."""

import io
import math
import os
import re
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import PurePosixPath

from veduta.errors import InputError
from veduta.paths import user_path
from veduta.pipeline.snapshot.pictures import Indexed, original
from veduta.results.exports import aligning
from veduta.results.files import check_outside_stores, jpeg, write_file
from veduta.results.result import Found, listed
from veduta.sources import open_source

LARGEST = 4096**2
"""A crop of more pixels may be reduced, though not below this."""


def write_crops(
    results: Found | Iterable[Found],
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
    results: Sequence[Found], folder: str | os.PathLike[str] | None, aligned: bool
) -> Iterator[tuple[str, bytes]]:
    source = None if folder is None else open_source(folder)
    if source and any(match.store for result in results for match in result.matches):
        raise InputError("The matches are from several stores, so one folder cannot hold them. Leave it out.")
    for number, result in enumerate(results, 1):
        for n, match in enumerate(result.matches):
            if source is None:
                image = aligning.opened(result.thumbnails(n))
            else:
                area = math.prod(match.image_size) * LARGEST / math.prod(match.box[2:])
                image = original(source, Indexed(match.image, match.page, match.image_size), area)
            crop = aligning.aligned(image, match, result.box) if aligned else aligning.upright(image, match)
            yield f"{number}-{_plain(result.name)}-{n + 1:03}-{_plain(match.image)}.jpg", jpeg(crop, 92)


def _plain(name: str) -> str:
    """Part of a file's name that any system takes."""
    return re.sub(r"\W+", "_", PurePosixPath(name).stem)[:28]
