"""Compare a folder with the shards of a store, and share out what is left to do."""

import math
from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby

from veduta.errors import DamageError
from veduta.kernels.deep.patches import level_grid
from veduta.kernels.features.pyramid import RESOLUTION, finest_area, grid, level_sizes
from veduta.kernels.scan import codes
from veduta.pipeline.build.fitting import sample_names
from veduta.sources.listing import ImageFile, Listing
from veduta.storage.manifest import Listed, Manifest
from veduta.storage.shards import ImageRecord, Place, Shard
from veduta.tasks.build.indexing import Features

SHARD_SIZE = 256
"""Images in a shard at the default resolution: about 130 MB of cells."""
SHARD_CELLS = SHARD_SIZE * 7500


class Survey:
    """Which stored images still match their files. `waiting` are the files that no shard covers.

    `before` are the images that were live, whether or not they still are.
    """

    def __init__(self, listing: Listing, max_pixels: int) -> None:
        self.waiting = {file.stamp: file for file in listing.files}
        self.shards: list[Listed] = []
        self.images: dict[Place, ImageRecord] = {}
        self.before: list[ImageRecord] = []
        self.lost_pages: list[tuple[str, str]] = []
        self._unseen = tuple(f"{name}/" for name, _ in listing.skipped)
        self._max_pixels = max_pixels
        self._by_size: dict[int, dict[str, tuple[str, list[int]]]] = {}

    def offers(self, shard: Shard) -> bool:
        """Whether a shard is complete, and has an image of a file that is waiting."""
        try:
            return (
                bool(self.waiting)
                and shard.group.is_complete()
                and any(r.stamp in self.waiting for r in shard.records)
            )
        except DamageError:
            return False

    def take(
        self, shard: Shard, live: Listed | None = None, versions: Mapping[str, str] | None = None
    ) -> None:
        """Count the images of a complete shard whose files are unchanged and in no earlier shard.

        An image that is `live` also stays if its folder could not be looked into. A file with pages left
        out is read again under a higher pixel limit. If the shard has the features in `versions`, its
        other live images may be copied for files that were renamed or touched.
        """
        attributes = shard.group.attributes()
        if not attributes.get("complete"):
            return
        records = shard.records
        were = set(range(len(records))) - set(live.removed) if live else set()
        self.before += [records[row] for row in were]
        again = {name for name, _ in attributes["skipped"] if attributes["max_pixels"] < self._max_pixels}
        current = {
            row: record
            for row, record in enumerate(records)
            if (record.stamp in self.waiting and record.name not in again and row not in attributes["void"])
            or (row in were and f"{record.name}/".startswith(self._unseen))
        }
        if current:
            removed = tuple(row for row in range(len(records)) if row not in current)
            self.shards.append(Listed(shard.id, len(records), int(shard.cell_spans[-1, 1]), removed))
            names = {record.name for record in current.values()}
            self.lost_pages += [(name, reason) for name, reason in attributes["skipped"] if name in names]
        for row, record in current.items():
            self.images[shard.id, row] = record
            self.waiting.pop(record.stamp, None)
        if attributes["features"] == versions:
            left = sorted(were - current.keys() - set(attributes["void"]))
            for _, pages in groupby(left, key=lambda row: records[row].name):
                first = records[(rows := list(pages))[0]]
                self._by_size.setdefault(first.file_size, {})[first.digest] = shard.id, rows

    def stored_like(self, files: Sequence[ImageFile]) -> dict[str, tuple[str, list[int]]]:
        """The shard and rows, by digest, of the files that are gone and had the size of one of these."""
        sizes = {file.size for file in files}
        return {digest: place for size in sizes for digest, place in self._by_size.get(size, {}).items()}

    def give_up(self, stamps: Iterable[tuple[str, int, int]]) -> None:
        """Stop waiting for files that have had their turn."""
        for stamp in stamps:
            self.waiting.pop(stamp, None)

    def unread_sample(self, resolution: int) -> list[ImageFile]:
        """The waiting files that the model would be learned from, if all that wait turn out readable."""
        names = sample_names(
            [*(r.name for r in self.images.values()), *(name for name, _, _ in self.waiting)], resolution
        )
        return [file for file in self.waiting.values() if file.name in names]


def live_images(location: str, manifest: Manifest) -> dict[Place, ImageRecord]:
    return {
        (listed.id, row): record
        for listed in manifest.shards
        for row, record in enumerate(Shard(location, listed.id).records)
        if row not in listed.removed
    }


def image_bytes(features: Features, resolution: int) -> int:
    """About what a large photo takes: cells, codes, a thumbnail, and the patches of a small model."""
    sizes = level_sizes((4 * resolution, 3 * resolution), resolution)
    channels = sum(feature.channels for feature in features.grid) + codes.LENGTH
    patches = math.prod(level_grid(sizes[0])) * 384 * len(features.networks)
    return sum(math.prod(grid(size)) for size in sizes) * channels + patches + math.prod(sizes[0]) // 6


def divide(
    files: Sequence[ImageFile], resolution: int, shard_size: int | None, threads: int
) -> list[list[ImageFile]]:
    """Cut the files into shards of equal size.

    Unless a size is given, their number is a multiple of the threads, so that none idles at the end.
    """
    if shard_size is None:
        fitting = max(int(SHARD_SIZE * min(finest_area(RESOLUTION) / finest_area(resolution), 1)), 1)
        count = min(math.ceil(len(files) / fitting / threads) * threads, len(files))
    else:
        count = math.ceil(len(files) / shard_size)
    return [list(files[n * len(files) // count : (n + 1) * len(files) // count]) for n in range(count)]
