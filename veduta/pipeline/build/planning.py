"""Compare a folder with the shards of a store, and share out what is left to do."""

import math
from collections.abc import Iterable, Sequence

from veduta.kernels.features.pyramid import RESOLUTION, finest_area
from veduta.pipeline.build.fitting import sample_names
from veduta.sources.listing import Listing
from veduta.sources.zones import Zones, Zoning
from veduta.storage.manifest import Listed, Loss, Manifest, Settings
from veduta.storage.shards import ImageRecord, Place, Shard, Stamp
from veduta.tasks.build.indexing import Piece

SHARD_SIZE = 256
"""Images in a shard at the default resolution: about 130 MB of cells."""
SHARD_CELLS = SHARD_SIZE * 7500


class Survey:
    """Which stored images still match their files. `waiting` is what no shard covers, by stamp and page.

    `before` are the images that were live, whether or not they still are. `departed` are those that are
    stored but no longer count. `zones` are those that the user has just given, and `earlier_zones` those of
    the live images that must be read again.
    """

    def __init__(self, listing: Listing, settings: Settings, zones: Zones) -> None:
        self.waiting = {(file.stamp, 0): Piece(file) for file in listing.files}
        self.shards: list[Listed] = []
        self.images: dict[Place, ImageRecord] = {}
        self.before: list[ImageRecord] = []
        self.departed: dict[Place, ImageRecord] = {}
        self._unseen = tuple(f"{name}/" for name, _ in listing.skipped)
        self._listed = {file.name for file in listing.files} if listing.partial else None
        self._settings, self.zones = settings, zones
        self.earlier_zones: dict[str, dict[int, Zoning]] = {}
        self._by_size: dict[int, dict[tuple[str, int], Place]] = {}

    def offers(self, shard: Shard) -> bool:
        """Whether a complete shard has an image that is waiting."""
        return any((r.stamp, page) in self.waiting for r in shard.records for page in (0, r.page))

    def take(self, shard: Shard, live: Listed | None = None) -> None:
        """Count the images of a complete shard whose files are unchanged and in no earlier shard.

        An image that is `live` also stays if its folder or its manifest could not be looked into.
        """
        attributes = shard.group.attributes()
        if not attributes.get("complete"):
            return
        Listed.of(shard)  # reads its tables, so that damage shows before anything is counted
        records, void = shard.records, set(attributes["void"])
        were = set(range(len(records))) - set(live.removed) if live else set()
        self.before += [records[row] for row in were]
        removed = []
        for row, record in enumerate(records):
            if (row not in void and self._is_as_wanted(shard, row) and self._claim(record, shard)) or (
                row in were and self._is_unseen(record.name)
            ):
                self.images[shard.id, row] = record
            else:
                removed.append(row)
                if row in were and shard.is_zoned(row):
                    self.earlier_zones.setdefault(record.name, {})[record.page or 1] = Zoning.of(shard, row)
        if len(removed) < len(records):
            self.shards.append(Listed.of(shard, removed))
        if removed:
            self.keep_spare(shard, removed)

    def _is_as_wanted(self, shard: Shard, row: int) -> bool:
        record = shard.records[row]
        zoning = self.zones.get(record.name, {}).get(record.page or 1)
        wanted = zoning.on(record.size) if zoning else None
        has_zones = wanted is None or (shard.is_zoned(row) and shard.figures[row] == wanted)
        return has_zones and self._settings.accepts(shard.detail)

    def zones_of(self, pieces: Iterable[Piece]) -> Zones:
        names = {piece.file.name for piece in pieces} & {*self.zones, *self.earlier_zones}
        return {name: {**self.earlier_zones.get(name, {}), **self.zones.get(name, {})} for name in names}

    def _is_unseen(self, name: str) -> bool:
        return f"{name}/".startswith(self._unseen) or (self._listed is not None and name not in self._listed)

    def _claim(self, record: ImageRecord, shard: Shard) -> bool:
        if record.page:
            self._open(record.stamp, shard.pages[record.name], record.digest)
        piece = self.waiting.get(key := (record.stamp, record.page))
        return piece is not None and piece.digest in ("", record.digest) and bool(self.waiting.pop(key))

    def _open(self, stamp: Stamp, pages: int, digest: str = "") -> None:
        """Wait for each page of a file, in place of the whole."""
        if whole := self.waiting.pop((stamp, 0), None):
            self.waiting |= {(stamp, n): Piece(whole.file, n, pages, digest) for n in range(1, pages + 1)}

    def keep_spare(self, shard: Shard, rows: Iterable[int]) -> None:
        """Note images that may be copied for files that were renamed or touched, or that come back."""
        attributes = shard.group.attributes()
        has_features = attributes["features"].items() >= self._settings.versions.items()
        fitting, void = has_features and self._settings.accepts(shard.detail), set(attributes["void"])
        for row in rows:
            record, place = shard.records[row], (shard.id, row)
            self.departed[place] = record
            if fitting and row not in void:
                self._by_size.setdefault(record.file_size, {}).setdefault((record.digest, record.page), place)

    def stored_like(self, pieces: Sequence[Piece]) -> dict[tuple[str, int], Place]:
        """The spare images, by digest and page, of files that had the size of one of these."""
        sizes = {piece.file.size for piece in pieces}
        return {key: place for size in sizes for key, place in self._by_size.get(size, {}).items()}

    def give_up(self, losses: Iterable[Loss]) -> list[Loss]:
        """Stop waiting for what cannot be read. Return the losses that concern this listing."""
        found = []
        for loss in losses:
            if loss.page:
                self._open(loss.stamp, loss.pages)
            if self.waiting.pop((loss.stamp, loss.page), None):
                found.append(loss)
        return found

    def unread_sample(self, resolution: int) -> list[Piece]:
        """What waits of the files that the model would be learned from, if all turn out readable."""
        waiting = self.waiting.values()
        names = sample_names(
            [*(r.name for r in self.images.values()), *(piece.file.name for piece in waiting)], resolution
        )
        return [piece for piece in waiting if piece.file.name in names]

    def surely_removed(self) -> int:
        """How many images will leave, whatever the waiting files turn out to be."""
        files = [piece.file for piece in self.waiting.values()]
        names = {record.name for record in self.images.values()} | {file.name for file in files}
        sizes = {file.size for file in files}
        return sum(record.name not in names and record.file_size not in sizes for record in self.before)


def live_images(location: str, manifest: Manifest) -> dict[Place, ImageRecord]:
    return {
        (listed.id, row): record
        for listed in manifest.shards
        for row, record in enumerate(Shard(location, listed.id).records)
        if row not in listed.removed
    }


def shard_room(resolution: int, shard_size: int | None) -> float:
    """The weight at which a shard is full. By default it has some to spare for a few panoramas."""
    return shard_size or 1.25 * _fitting(resolution)


def divide(
    pieces: Sequence[Piece], resolution: int, shard_size: int | None, threads: int
) -> list[list[Piece]]:
    """Cut the pieces into shards of equal size.

    Unless a size is given, their number is a multiple of the threads, so that none idles at the end.
    """
    weight = sum(piece.weight for piece in pieces)
    if shard_size is None:
        count = math.ceil(weight / _fitting(resolution) / threads) * threads
    else:
        count = math.ceil(weight / shard_size)
    count = min(count, len(pieces))
    return [list(pieces[n * len(pieces) // count : (n + 1) * len(pieces) // count]) for n in range(count)]


def _fitting(resolution: int) -> int:
    return max(int(SHARD_SIZE * min(finest_area(RESOLUTION) / finest_area(resolution), 1)), 1)
