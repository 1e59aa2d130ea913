"""Compare a folder with the shards of a store, and share out what is left to do."""

from __future__ import annotations

import math
from collections.abc import Sequence

from veduta.kernels.pyramid import RESOLUTION, finest_area
from veduta.pipeline.fitting import sample_names
from veduta.storage.folder import ImageFile, Listing
from veduta.storage.manifest import Listed
from veduta.storage.shards import ImageRecord, Shard

SHARD_SIZE = 256
"""Images in a shard at the default resolution: about 130 MB of cells."""


class Survey:
    """Which stored images still match their files. `waiting` are the files that no shard covers."""

    def __init__(self, listing: Listing, max_pixels: int) -> None:
        self.waiting = {(file.name, file.size, file.modified): file for file in listing.files}
        self.shards: list[Listed] = []
        self.images: dict[tuple[str, int], ImageRecord] = {}
        self.lost_pages: list[tuple[str, str]] = []
        self._unseen = tuple(f"{name}/" for name, _ in listing.skipped)
        self._max_pixels = max_pixels

    def take(self, shard: Shard, live: Listed | None = None) -> None:
        """Count the images of a complete shard whose files are unchanged and in no earlier shard.

        An image that is `live` also stays if its folder could not be looked into. A file with pages left
        out is read again under a higher pixel limit.
        """
        attributes = shard.group.attributes()
        if not attributes.get("complete"):
            return
        records, gone = shard.records(), set(live.removed) if live else None
        again = {name for name, _ in attributes["skipped"] if attributes["max_pixels"] < self._max_pixels}
        current = {
            row: record
            for row, record in enumerate(records)
            if (record.stamp in self.waiting and record.name not in again and row not in attributes["void"])
            or (gone is not None and row not in gone and f"{record.name}/".startswith(self._unseen))
        }
        if current:
            removed = tuple(row for row in range(len(records)) if row not in current)
            self.shards.append(Listed(shard.id, len(records), int(shard.cell_spans[-1, 1]), removed))
            names = {record.name for record in current.values()}
            self.lost_pages += [(name, reason) for name, reason in attributes["skipped"] if name in names]
        for row, record in current.items():
            self.images[shard.id, row] = record
            self.waiting.pop(record.stamp, None)

    def give_up(self, files: Sequence[ImageFile]) -> None:
        """Stop waiting for files that have had their turn."""
        for file in files:
            self.waiting.pop((file.name, file.size, file.modified), None)

    def unread_sample(self, resolution: int) -> list[ImageFile]:
        """The waiting files that the model would be learned from, if all that wait turn out readable."""
        names = sample_names(
            [*(r.name for r in self.images.values()), *(name for name, _, _ in self.waiting)], resolution
        )
        return [file for file in self.waiting.values() if file.name in names]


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
