"""Turn image files into one shard."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import chain, pairwise
from pathlib import Path

import numpy as np
from PIL import Image

from veduta import backbones
from veduta.backbones import Views
from veduta.errors import DamageError, ImageError
from veduta.images import reader
from veduta.images.exif import Origin
from veduta.kernels.deep.patches import Embedding
from veduta.kernels.features.copies import fingerprint
from veduta.kernels.features.grid import GridFeature
from veduta.kernels.features.pyramid import finest_area, level_sizes, pyramid
from veduta.results.files import jpeg
from veduta.sources.listing import ImageFile
from veduta.storage.manifest import Network
from veduta.storage.shards import Entry, ImageRecord, Shard
from veduta.tasks.build.coding import write_codes

LARGEST_THUMBNAIL = 1600
"""A thumbnail has the area of the finest level, up to that of this resolution."""

_Read = tuple[Entry, list[np.ndarray], Sequence[Views | Embedding]]


@dataclass(frozen=True)
class Features:
    """What to compute: some grid features, and the patches of some networks."""

    grid: tuple[GridFeature, ...]
    networks: tuple[Network, ...]

    @property
    def versions(self) -> dict[str, str]:
        return {f.name: f.version for f in self.grid} | {n.feature: n.model for n in self.networks}

    def without(self, done: Mapping[str, str]) -> Features:
        grid = tuple(feature for feature in self.grid if done.get(feature.name) != feature.version)
        return Features(grid, tuple(n for n in self.networks if done.get(n.feature) != n.model))

    def of(
        self, image: Image.Image, sizes: Sequence[tuple[int, int]]
    ) -> tuple[list[np.ndarray], list[Views]]:
        """Return a picture's cells, and what each network needs of it."""
        views = [backbones.load(network).views(image, sizes[0]) for network in self.networks]
        return pyramid(image, sizes, self.grid) if self.grid else [], views

    def embed(self, images: Sequence[Sequence[Views | Embedding]]) -> Iterator[tuple[str, list[Embedding]]]:
        """Yield each backbone's name and embeddings. What is an embedding already stays as it is."""
        for network, views in zip(self.networks, zip(*images, strict=True), strict=True):
            fresh = [view for view in views if not isinstance(view, Embedding)]
            made = iter(backbones.load(network).embed(fresh) if fresh else ())
            yield network.feature, [view if isinstance(view, Embedding) else next(made) for view in views]


@dataclass(frozen=True)
class ShardPlan:
    """All that the task of one shard needs. If the `model` is known already, it writes the codes too.

    `stored` has, by digest, the shard and rows of files that these may be under another name or date.
    """

    location: str
    id: str
    features: Features
    resolution: int
    max_pixels: int
    files: Sequence[ImageFile]
    model: str | None
    stored: Mapping[str, tuple[str, list[int]]]


def build_shard(plan: ShardPlan) -> list[tuple[str, str]]:
    """Write the shard, unless no file is readable, and return each unreadable file with its reason."""
    read: list[_Read] = []
    lost_files: list[tuple[str, str]] = []
    lost_pages: list[tuple[str, str]] = []
    shards = cache(partial(Shard, plan.location))
    for file, inspected in _read_ahead(plan.files):
        try:
            found = inspected.result()
        except ImageError as error:
            lost_files.append((file.name, str(error)))
            continue
        with found.fetched:
            pages = _copy_file(file, found, plan, shards)
            pages, reasons = (pages, []) if pages else _read_file(file, found, plan)
        read += pages
        (lost_pages if pages else lost_files).extend((file.name, reason) for reason in reasons)
    if read:
        shard, names = Shard(plan.location, plan.id), [feature.name for feature in plan.features.grid]
        entries, pyramids, views = zip(*read, strict=True)
        for backbone, embeddings in plan.features.embed(views):
            shard.add_embeddings(backbone, embeddings)
        cells = shard.add_cells(names, pyramids)
        shard.write(entries, plan.features.versions, lost_pages, plan.max_pixels)
        if plan.model:
            write_codes(shard, plan.model, names, cells)
    return lost_files


def try_file(plan: ShardPlan, file: ImageFile) -> None:
    """Read a file as `build_shard` does, to see whether the worker survives it."""
    with suppress(ImageError), (found := _inspect(file)).fetched:
        _read_file(file, found, plan)


@dataclass(frozen=True)
class _Inspected:
    path: Path
    pages: int
    digest: str
    origin: Origin
    fetched: ExitStack


def _read_ahead(files: Sequence[ImageFile]) -> Iterator[tuple[ImageFile, Future[_Inspected]]]:
    """Yield each file with what is known of it undecoded. Taking that fetches the next one."""
    with ThreadPoolExecutor(1) as reader:
        started = (reader.submit(_inspect, file) for file in files)
        for file, (current, _) in zip(files, pairwise(chain(started, [Future()])), strict=True):
            yield file, current


def _inspect(file: ImageFile) -> _Inspected:
    with ExitStack() as stack:
        path = stack.enter_context(file.local())
        facts = reader.count_pages(path), reader.file_digest(path), reader.file_origin(path)
        return _Inspected(path, *facts, stack.pop_all())


def _copy_file(
    file: ImageFile, found: _Inspected, plan: ShardPlan, shards: Callable[[str], Shard]
) -> list[_Read]:
    """Return a file's pages from the store, if it has them all and they are whole."""
    id, rows = plan.stored.get(found.digest, ("", []))
    if len(rows) != found.pages:
        return []
    shard, pages = shards(id), list[_Read]()
    try:
        for row in rows:
            entry, cells = shard.entry(row), [shard.cells(own.name, row) for own in plan.features.grid]
            record = replace(entry.record, name=file.name, modified=file.modified)
            embeddings = [shard.embedding(network.feature, row) for network in plan.features.networks]
            pages.append((replace(entry, record=record), cells, embeddings))
    except DamageError:
        return []
    return pages


def _read_file(file: ImageFile, found: _Inspected, plan: ShardPlan) -> tuple[list[_Read], list[str]]:
    entries, reasons, paged = list[_Read](), [], found.pages > 1
    for page in range(found.pages):
        try:
            area = partial(finest_area, plan.resolution)
            picture = reader.read_picture(found.path, page=page, area=area, max_pixels=plan.max_pixels)
        except ImageError as error:
            reasons.append(f"page {page + 1}: {error}" if paged else str(error))
            continue
        record = ImageRecord(
            file.name, found.digest, (page + 1) * paged, *picture.size, file.size, file.modified
        )
        sizes, small = level_sizes(picture.size, plan.resolution), _reduced(picture.image, plan.resolution)
        entry = Entry(record, sizes, jpeg(small, 75), found.origin, fingerprint(small))
        entries.append((entry, *plan.features.of(picture.image, sizes)))
    return entries, reasons


def _reduced(image: Image.Image, resolution: int) -> Image.Image:
    scale = math.sqrt(finest_area(min(resolution, LARGEST_THUMBNAIL), image.size) / math.prod(image.size))
    scale = min(scale, 65_000 / max(image.size))  # the longest side that a JPEG can have
    if scale < 0.9 or max(image.size) > 65_000:
        image = image.resize([max(round(side * scale), 1) for side in image.size], Image.Resampling.BILINEAR)
    return image
