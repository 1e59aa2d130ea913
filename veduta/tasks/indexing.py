"""Turn image files into one shard."""

from __future__ import annotations

import io
import math
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from itertools import chain, pairwise
from pathlib import Path

from PIL import Image

from veduta.errors import ImageError
from veduta.kernels.pyramid import finest_area, level_sizes, pyramid
from veduta.storage import images
from veduta.storage.folder import ImageFile
from veduta.storage.manifest import Settings
from veduta.storage.shards import Entry, ImageRecord, Shard
from veduta.tasks.coding import write_codes

LARGEST_THUMBNAIL = 1600
"""A thumbnail has the area of the finest level, up to that of this resolution."""


@dataclass(frozen=True)
class ShardPlan:
    """All that the task of one shard needs. If the `model` is known already, it writes the codes too."""

    location: str
    id: str
    settings: Settings
    max_pixels: int
    files: Sequence[ImageFile]
    model: str | None


def build_shard(plan: ShardPlan) -> list[tuple[str, str]]:
    """Write the shard, unless no file is readable, and return each unreadable file with its reason."""
    entries: list[Entry] = []
    lost_files: list[tuple[str, str]] = []
    lost_pages: list[tuple[str, str]] = []
    for file, inspected in _read_ahead(plan.files):
        pages, reasons = _read_file(file, inspected, plan)
        entries += pages
        (lost_pages if pages else lost_files).extend((file.name, reason) for reason in reasons)
    if entries:
        shard, features = Shard(plan.location, plan.id), plan.settings.features
        cells = shard.write(entries, features, lost_pages, plan.max_pixels)
        if plan.model:
            write_codes(shard, plan.model, features, cells)
    return lost_files


def _read_ahead(files: Sequence[ImageFile]) -> Iterator[tuple[ImageFile, Future[tuple[int, str]]]]:
    """Yield each file with its number of pages and its digest. Taking those fetches the next from disk."""
    with ThreadPoolExecutor(1) as reader:
        started = (reader.submit(_inspect, file.path) for file in files)
        for file, (current, _) in zip(files, pairwise(chain(started, [Future()])), strict=True):
            yield file, current


def _inspect(path: Path) -> tuple[int, str]:
    return images.count_pages(path), images.file_digest(path)


def _read_file(
    file: ImageFile, inspected: Future[tuple[int, str]], plan: ShardPlan
) -> tuple[list[Entry], list[str]]:
    try:
        count, digest = inspected.result()
    except ImageError as error:
        return [], [str(error)]
    entries, reasons = [], []
    for page in range(count):
        try:
            area = finest_area(plan.settings.resolution)
            picture = images.read_picture(file.path, page=page, area=area, max_pixels=plan.max_pixels)
        except ImageError as error:
            reasons.append(f"page {page + 1}: {error}" if count > 1 else str(error))
            continue
        record = ImageRecord(
            file.name, digest, page + 1 if count > 1 else 0, *picture.size, file.size, file.modified
        )
        sizes = level_sizes(picture.size, plan.settings.resolution)
        cells = pyramid(picture.image, sizes, plan.settings.features)
        entries.append(Entry(record, sizes, cells, _thumbnail(picture.image, plan.settings.resolution)))
    return entries, reasons


def _thumbnail(image: Image.Image, resolution: int) -> bytes:
    scale = math.sqrt(finest_area(min(resolution, LARGEST_THUMBNAIL)) / (image.width * image.height))
    scale = min(scale, 65_000 / max(image.size))  # the longest side that a JPEG can have
    if scale < 0.9 or max(image.size) > 65_000:
        image = image.resize([max(round(side * scale), 1) for side in image.size], Image.Resampling.BILINEAR)
    buffer = io.BytesIO()
    image.save(buffer, "JPEG", quality=75)
    return buffer.getvalue()
