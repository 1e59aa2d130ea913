"""Write a new shard, or add features to one that is complete."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from typing import TypeVar

import numpy as np

from veduta.kernels.features.pyramid import grid
from veduta.storage import schema
from veduta.storage.runs import Run, write_runs
from veduta.storage.shards import Detail, Entry, Region, Shard, StoredEmbedding

T = TypeVar("T")


def in_row_order(images: Iterable[Sequence[T]]) -> list[T]:
    """Given something for each region of each image, return it for each row of their shard."""
    each = list(images)
    return [whole for whole, *_ in each] + [close_up for _, *others in each for close_up in others]


class ShardWriter:
    """Takes the features first. `complete` or `extend` then tells readers that they are there."""

    def __init__(self, shard: Shard) -> None:
        self._group = shard.group
        self._packings: dict[str, dict[str, int]] = {}

    def add_cells(self, features: Sequence[str], images: Sequence[Sequence[Run]]) -> None:
        """Store each row's cells, which are one run a feature."""
        for feature, cells in zip(features, zip(*images, strict=True), strict=True):
            self._packings |= write_runs(self._group, schema.CELLS.of(feature), cells)

    def add_embeddings(self, backbone: str, images: Sequence[StoredEmbedding]) -> None:
        patches, vectors = zip(*images, strict=True)
        self._packings |= write_runs(self._group, schema.PATCHES.of(backbone), patches)
        self._group.add(schema.VECTORS.of(backbone), np.concatenate(vectors))
        self._group.add(schema.GRIDS.of(backbone), [(*i.patches.shape[:2], len(i.vectors)) for i in images])

    def extend(self, versions: Mapping[str, str], void: Iterable[int]) -> None:
        """Record features that were added later, and the rows that did not get them."""
        old = self._group.attributes()
        self._group.update(
            features=old["features"] | dict(versions),
            void=sorted({*old["void"], *void}),
            packings=old.get("packings", {}) | self._packings,
        )

    def complete(
        self, entries: Sequence[Entry], versions: Mapping[str, str], pages: Mapping[str, int], detail: Detail
    ) -> None:
        """Finish a new shard. `pages` says how many each file with pages has in all."""
        regions = in_row_order(entry.regions for entry in entries)
        ends = np.cumsum([(len(region.sizes), len(region.thumbnail)) for region in regions], 0)
        close_ups = [(n, *region.box) for n, entry in enumerate(entries) for region in entry.regions[1:]]
        figures = [(n, zone) for n, entry in enumerate(entries) for zone in entry.figures]
        self._add_images(entries, ends[: len(entries)])
        self._add_regions(regions)
        if close_ups:
            self._group.add(schema.CLOSE_UPS, np.c_[close_ups, ends[len(entries) :]])
        if figures:
            self._group.add(schema.FIGURES, [(n, *zone.box, round(1000 * zone.score)) for n, zone in figures])
            self._group.add(schema.FIGURE_KINDS, [zone.kind for _, zone in figures])
        paged = [entry.record.name for entry in entries if entry.record.page]
        self._group.complete(
            features=dict(versions),
            pages={name: pages[name] for name in paged},
            void=[],
            packings=self._packings,
            detail=asdict(detail),
            close_ups=len(close_ups),
            figures=len(figures),
            zoned=[n for n, entry in enumerate(entries) if entry.zoned],
        )

    def _add_images(self, entries: Sequence[Entry], ends: np.ndarray) -> None:
        """`ends` has where each image's levels and its thumbnail end."""
        records = [entry.record for entry in entries]
        facts = [(r.page, r.width, r.height, r.file_size, r.modified) for r in records]
        self._group.add(schema.NAMES, [record.name for record in records])
        self._group.add(schema.DIGESTS, [record.digest for record in records])
        self._group.add(schema.DATES, [entry.origin.date for entry in entries])
        self._group.add(schema.POSITIONS, [entry.origin[1:] for entry in entries])
        self._group.add(schema.FINGERPRINTS, [entry.fingerprint for entry in entries])
        self._group.add(schema.IMAGES, np.c_[facts, ends])

    def _add_regions(self, regions: Sequence[Region]) -> None:
        sizes = [size for region in regions for size in region.sizes]
        grids = np.array([grid(size) for size in sizes])
        first_cells = grids.prod(1).cumsum() - grids.prod(1)
        thumbnails = b"".join(region.thumbnail for region in regions)
        self._group.add(schema.LEVELS, np.c_[first_cells, grids, sizes])
        self._group.add(schema.THUMBNAILS, np.frombuffer(thumbnails, np.uint8))
