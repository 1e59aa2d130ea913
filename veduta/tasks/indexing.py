"""Turn image files into one shard."""

from __future__ import annotations

import io
import math
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from itertools import chain, pairwise
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from veduta.errors import ImageError
from veduta.kernels.features import GridFeature
from veduta.kernels.patches import Embedding
from veduta.kernels.pyramid import finest_area, level_sizes, pyramid
from veduta.storage import images
from veduta.storage.folder import ImageFile
from veduta.storage.manifest import DINO
from veduta.storage.shards import Entry, ImageRecord, Shard
from veduta.tasks import network
from veduta.tasks.coding import write_codes

LARGEST_THUMBNAIL = 1600
"""A thumbnail has the area of the finest level, up to that of this resolution."""

_Read = tuple[Entry, list[np.ndarray], Any]


@dataclass(frozen=True)
class Features:
    """What to compute: some grid features, and dino if its `model` is named."""

    grid: tuple[GridFeature, ...]
    model: str | None

    @property
    def versions(self) -> dict[str, str]:
        return {f.name: f.version for f in self.grid} | ({DINO: self.model} if self.model else {})

    def without(self, done: Mapping[str, str]) -> Features:
        grid = tuple(feature for feature in self.grid if done.get(feature.name) != feature.version)
        return Features(grid, None if done.get(DINO) == self.model else self.model)

    def of(self, image: Image.Image, sizes: Sequence[tuple[int, int]]) -> tuple[list[np.ndarray], Any]:
        """Return a picture's cells, and what `embed` needs of it."""
        views = network.load(self.model).views(image, sizes[0]) if self.model else None
        return pyramid(image, sizes, self.grid) if self.grid else [], views

    def embed(self, views: Sequence[Any]) -> list[Embedding]:
        return network.load(self.model).embed(views) if self.model else []


@dataclass(frozen=True)
class ShardPlan:
    """All that the task of one shard needs. If the `model` is known already, it writes the codes too."""

    location: str
    id: str
    features: Features
    resolution: int
    max_pixels: int
    files: Sequence[ImageFile]
    model: str | None


def build_shard(plan: ShardPlan) -> list[tuple[str, str]]:
    """Write the shard, unless no file is readable, and return each unreadable file with its reason."""
    read: list[_Read] = []
    lost_files: list[tuple[str, str]] = []
    lost_pages: list[tuple[str, str]] = []
    for file, inspected in _read_ahead(plan.files):
        pages, reasons = _read_file(file, inspected, plan)
        read += pages
        (lost_pages if pages else lost_files).extend((file.name, reason) for reason in reasons)
    if read:
        shard, names = Shard(plan.location, plan.id), [feature.name for feature in plan.features.grid]
        entries, pyramids, views = zip(*read, strict=True)
        if embeddings := plan.features.embed(views):
            shard.add_embeddings(embeddings)
        cells = shard.add_cells(names, pyramids)
        shard.write(entries, plan.features.versions, lost_pages, plan.max_pixels)
        if plan.model:
            write_codes(shard, plan.model, names, cells)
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
) -> tuple[list[_Read], list[str]]:
    try:
        count, digest = inspected.result()
    except ImageError as error:
        return [], [str(error)]
    entries, reasons = [], []
    for page in range(count):
        try:
            area = finest_area(plan.resolution)
            picture = images.read_picture(file.path, page=page, area=area, max_pixels=plan.max_pixels)
        except ImageError as error:
            reasons.append(f"page {page + 1}: {error}" if count > 1 else str(error))
            continue
        record = ImageRecord(
            file.name, digest, page + 1 if count > 1 else 0, *picture.size, file.size, file.modified
        )
        sizes = level_sizes(picture.size, plan.resolution)
        entry = Entry(record, sizes, _thumbnail(picture.image, plan.resolution))
        entries.append((entry, *plan.features.of(picture.image, sizes)))
    return entries, reasons


def _thumbnail(image: Image.Image, resolution: int) -> bytes:
    scale = math.sqrt(finest_area(min(resolution, LARGEST_THUMBNAIL)) / (image.width * image.height))
    scale = min(scale, 65_000 / max(image.size))  # the longest side that a JPEG can have
    if scale < 0.9 or max(image.size) > 65_000:
        image = image.resize([max(round(side * scale), 1) for side in image.size], Image.Resampling.BILINEAR)
    buffer = io.BytesIO()
    image.save(buffer, "JPEG", quality=75)
    return buffer.getvalue()
