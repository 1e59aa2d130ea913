"""Turn one decoded picture into what a shard keeps of it: its figures, its close-ups and their features."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, cast

import numpy as np
from PIL import Image

from veduta import backbones
from veduta.backbones import Views
from veduta.boxes import Box, Zone
from veduta.images.reader import Picture
from veduta.kernels.features.grid import GridFeature
from veduta.kernels.features.pyramid import finest_area, level_sizes, levels_of_area, pyramid
from veduta.kernels.figures import page
from veduta.kernels.figures.close_ups import PAGE_RESOLUTION, frame_figures
from veduta.kernels.figures.finder import LEAST_SCORE
from veduta.results.files import LONGEST_JPEG_SIDE, jpeg
from veduta.storage import runs
from veduta.storage.manifest import Network
from veduta.storage.runs import Run
from veduta.storage.shards import Detail, Region, Shard, StoredEmbedding
from veduta.tasks.build import figures

LARGEST_THUMBNAIL = 1600
"""A thumbnail has the area of the finest level, up to that of this resolution."""
THUMBNAIL_QUALITY = 75


class RowFeatures(NamedTuple):
    """A row's cells by feature, and for each network its embedding or what the network needs to make one."""

    cells: list[Run]
    networks: list[Views | StoredEmbedding]


class Described(NamedTuple):
    """An image's regions, with the features of each. `small` is the first one's thumbnail."""

    regions: list[Region]
    rows: list[RowFeatures]
    figures: Sequence[Zone]
    small: Image.Image


@dataclass(frozen=True)
class Features:
    """What to compute: some grid features, and the patches of some networks. If `lean`, they are packed."""

    grid: tuple[GridFeature, ...]
    networks: tuple[Network, ...]
    lean: bool
    resolution: int
    close_ups: bool
    finds_figures: bool

    @property
    def versions(self) -> dict[str, str]:
        return {f.name: f.version for f in self.grid} | {n.feature: n.model for n in self.networks}

    @property
    def detail(self) -> Detail:
        return Detail(self.resolution, self.close_ups, self.finds_figures)

    def without(self, done: Mapping[str, str]) -> Features:
        grid = tuple(feature for feature in self.grid if done.get(feature.name) != feature.version)
        return replace(
            self, grid=grid, networks=tuple(n for n in self.networks if done.get(n.feature) != n.model)
        )

    def area_to_read(self, size: tuple[int, int], has_zones: bool = False) -> float:
        if self.close_ups and (self.finds_figures or has_zones):
            return finest_area(max(self.resolution, PAGE_RESOLUTION), size)
        return max(finest_area(self.resolution, size), page.AREA_PIXELS if self.finds_figures else 0)

    def describe(self, picture: Picture, zones: Sequence[Zone] | None) -> Described:
        """The user's `zones` take the place of the figures that would be found."""
        size = max(
            picture.true_size, picture.image.size, key=math.prod
        )  # a canvas may be smaller than its image
        sizes, small = level_sizes(size, self.resolution), _reduced(picture.image, self.resolution)
        regions = [Region(Box(0, 0, *picture.size), sizes, jpeg(small, THUMBNAIL_QUALITY))]
        rows = [self.of(picture.image, sizes)]
        if zones is None:
            zones = self._find_figures(picture, rows[0]) if self.finds_figures else ()
        boxes = [zone.box for zone in zones] if self.close_ups else []
        for box, area in frame_figures(
            boxes, picture.size, math.prod(picture.image.size), math.prod(sizes[0])
        ):
            levels = levels_of_area(picture.to_true(box)[2:], area)
            image = close_up(picture, box, levels[0])
            regions.append(Region(box, levels, jpeg(_reduced(image, LARGEST_THUMBNAIL), THUMBNAIL_QUALITY)))
            rows.append(self.of(image, levels))
        return Described(regions, rows, [zone for zone in zones if zone.score >= LEAST_SCORE], small)

    def _find_figures(self, picture: Picture, whole: RowFeatures) -> list[Zone]:
        """That takes the whole image's embedding, which is kept in place of its views."""
        n = [network.feature for network in self.networks].index(figures.BACKBONE)
        (seen,) = backbones.load(self.networks[n]).embed([cast(Views, whole.networks[n])])
        whole.networks[n] = StoredEmbedding(seen.patches, seen.vectors).kept(self.lean)
        return figures.find_figures(picture, self.networks[n], seen)

    def of(self, image: Image.Image, sizes: Sequence[tuple[int, int]]) -> RowFeatures:
        cells = pyramid(image, sizes, self.grid) if self.grid else ()
        return RowFeatures(
            [runs.kept_cells(run, self.lean) for run in cells],
            [backbones.load(network).views(image, sizes[0]) for network in self.networks],
        )

    def stored_in(self, shard: Shard, row: int) -> RowFeatures:
        return RowFeatures(
            [shard.cell_runs(feature.name).as_stored(row) for feature in self.grid],
            [shard.stored_embedding(network.feature, row) for network in self.networks],
        )

    def embed(self, rows: Sequence[RowFeatures]) -> Iterator[tuple[str, list[StoredEmbedding]]]:
        """Yield each backbone's name and embeddings. What is an embedding already stays as it is."""
        for n, network in enumerate(self.networks):
            given = [row.networks[n] for row in rows]
            fresh = [views for views in given if not isinstance(views, StoredEmbedding)]
            embeddings = backbones.load(network).embed(fresh) if fresh else ()
            made = (StoredEmbedding(each.patches, each.vectors).kept(self.lean) for each in embeddings)
            yield network.feature, [row if isinstance(row, StoredEmbedding) else next(made) for row in given]


def close_up(picture: Picture, box: Box, size: tuple[int, int]) -> Image.Image:
    """Return a box of the original image at some `size`."""
    scale = np.tile(np.divide(picture.image.size, picture.size), 2)
    edges = np.minimum(scale * [box.x, box.y, box.x + box.width, box.y + box.height], picture.image.size * 2)
    return picture.image.resize(size, Image.Resampling.BICUBIC, tuple(edges.tolist()))


def _reduced(image: Image.Image, resolution: int) -> Image.Image:
    scale = math.sqrt(finest_area(min(resolution, LARGEST_THUMBNAIL), image.size) / math.prod(image.size))
    scale = min(scale, LONGEST_JPEG_SIDE / max(image.size))
    if scale < 0.9 or max(image.size) > LONGEST_JPEG_SIDE:
        image = image.resize([max(round(side * scale), 1) for side in image.size], Image.Resampling.BILINEAR)
    return image
