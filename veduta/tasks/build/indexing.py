"""Turn image files into one shard."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace
from functools import cache, partial
from itertools import chain, groupby, pairwise
from pathlib import Path

from veduta.errors import BrokenImageError, DamageError, ImageError
from veduta.images import reader
from veduta.images.exif import Origin
from veduta.kernels.features.copies import fingerprint
from veduta.kernels.features.pyramid import finest_area
from veduta.sources.listing import ImageFile, Turn
from veduta.sources.zones import Zoning
from veduta.storage.bundles import Bundles
from veduta.storage.held import Held
from veduta.storage.manifest import Loss, Settings
from veduta.storage.shard_writer import ShardWriter, in_row_order
from veduta.storage.shards import Entry, ImageRecord, Place, Shard
from veduta.tasks.build.deriving import detect_keypoints, write_bundles
from veduta.tasks.build.describing import Features, RowFeatures
from veduta.tasks.build.turns import host_turns
from veduta.text import printable

FEW_PAGES = 4
"""A file with up to this many is read by the task that meets it, so that it is fetched only once."""
NAMED_FILES = 5
"""The summary names this many of the files that are embedded in a PDF."""

_Read = tuple[Entry, list[RowFeatures]]


@dataclass(frozen=True)
class Piece:
    """One `page` of a file that has `pages`, or else a whole file, which may turn out to have some.

    Its `weight` is the memory that it is expected to take, counted in ordinary photos. The files that are
    embedded in a PDF count as one more page, which is always lost, so that every summary names them.
    """

    file: ImageFile
    page: int = 0
    pages: int = 0
    digest: str = ""
    weight: float = 1


@dataclass(frozen=True)
class ShardPlan:
    """All that the task of one shard needs. If the model is known already, it writes the `bundles` too.

    The shard takes `pieces` until their weight fills its `room`. `stored` has, by digest and page, the place
    of images that these may be under another name or date. `zones` has the user's figures by name and page.
    """

    location: str
    features: Features
    max_pixels: int
    room: float
    settings: Settings
    bundles: Bundles | None
    id: str = ""
    pieces: Sequence[Piece] = ()
    stored: Mapping[tuple[str, int], Place] = field(default_factory=dict)
    zones: Mapping[str, Mapping[int, Zoning]] = field(default_factory=dict)

    def area_to_read(self, file: ImageFile) -> Callable[[tuple[int, int]], float]:
        return partial(self.features.area_to_read, has_zones=file.name in self.zones)

    def zoning_of(self, piece: Piece) -> Zoning | None:
        return self.zones.get(piece.file.name, {}).get(piece.page or 1)


@dataclass
class Outcome:
    """How many `images` a task stored, their `weight`, and the pieces that it `left` for other shards.

    What is `broken` can never be read, and what `failed` is worth another try in a later run.
    """

    images: int = 0
    weight: float = 0
    broken: list[Loss] = field(default_factory=list)
    failed: list[Loss] = field(default_factory=list)
    left: list[Piece] = field(default_factory=list)

    def leave(self, pieces: Sequence[Piece]) -> None:
        """Hand back what a full shard has no room for. It probably weighs as much as its neighbours."""
        self.left += [replace(piece, weight=self.weight / self.images) for piece in pieces]

    def lose(self, piece: Piece, error: ImageError) -> None:
        losses = self.broken if isinstance(error, BrokenImageError) else self.failed
        losses.append(Loss(piece.file.stamp, str(error), piece.page, piece.pages))

    def lose_embedded(self, piece: Piece, names: Sequence[str]) -> None:
        """The loss has a page beyond the file's true pages."""
        listed = ", ".join(printable(name) for name in names[:NAMED_FILES])
        if len(names) > NAMED_FILES:
            listed += f" and {len(names) - NAMED_FILES:,} more"
        reason = f"the files that are embedded in it are not read ({listed}); save them beside it"
        self.broken.append(Loss(piece.file.stamp, reason, piece.page, piece.pages - 1))


def build_shard(plan: ShardPlan) -> Outcome:
    """Write the shard, unless nothing is read. The pages of a long book are only counted, and left."""
    read: list[_Read] = []
    outcome, pages = Outcome(), dict[str, int]()
    shards = cache(partial(Shard, plan.location))
    files = [
        list(group) for _, group in groupby(plan.pieces, lambda piece: (piece.file.name, piece.file.path))
    ]
    inspect = partial(_inspect, plan, host_turns())
    for pieces, inspected in _read_ahead(files, inspect, lambda: outcome.weight < plan.room):
        if inspected is None:
            outcome.leave(pieces)
            continue
        try:
            found = inspected.result()
        except ImageError as error:
            for piece in pieces:
                outcome.lose(piece, error)
            continue
        with found.fetched:
            pages[pieces[0].file.name], opened = found.pages, _opened(pieces, found)
            if len(opened) > max(len(pieces), FEW_PAGES):
                outcome.left += opened
                continue
            for piece in opened:
                if found.embedded and piece.page == found.pages:
                    outcome.lose_embedded(piece, found.embedded)
                    continue
                if outcome.weight >= plan.room and (piece.page or isinstance(piece.file.path, Path)):
                    outcome.leave([piece])
                    continue
                try:
                    read.append(_copy(piece, found, plan, shards) or _read(piece, found, plan))
                except ImageError as error:
                    outcome.lose(piece, error)
                else:
                    outcome.images += 1
                    outcome.weight += _weight(read[-1][0], plan.features.resolution)
    if read:
        _write(plan, read, pages)
    return outcome


def _write(plan: ShardPlan, read: Sequence[_Read], pages: Mapping[str, int]) -> None:
    shard, features = Shard(plan.location, plan.id, Held()), plan.features
    writer, rows = ShardWriter(shard), in_row_order(image for _, image in read)
    for backbone, embeddings in features.embed(rows):
        writer.add_embeddings(backbone, embeddings)
    writer.add_cells([feature.name for feature in features.grid], [row.cells for row in rows])
    writer.complete([entry for entry, _ in read], features.versions, pages, features.detail)
    detect_keypoints(shard, plan.settings.lean)
    if plan.bundles:
        write_bundles(plan.bundles, shard, plan.settings)


def try_piece(plan: ShardPlan, piece: Piece) -> None:
    """Read a piece as `build_shard` does, to see whether the worker survives it."""
    with suppress(ImageError), (found := _inspect(plan, host_turns(), piece)).fetched:
        for page in opened if len(opened := _opened([piece], found)) <= FEW_PAGES else ():
            with suppress(ImageError):
                _read(page, found, plan)


@dataclass(frozen=True)
class _Inspected:
    path: Path
    pages: int
    digest: str
    origin: Origin
    embedded: Sequence[str]
    fetched: ExitStack


def _read_ahead(
    files: Sequence[list[Piece]], inspect: Callable[[Piece], _Inspected], wanted: Callable[[], bool]
) -> Iterator[tuple[list[Piece], Future[_Inspected] | None]]:
    """Yield each file's pieces with what is known of it undecoded. Taking that fetches the next one."""
    with ThreadPoolExecutor(1) as reader:
        started = (reader.submit(inspect, pieces[0]) if wanted() else None for pieces in files)
        for pieces, (current, _) in zip(files, pairwise(chain(started, [None])), strict=True):
            yield pieces, current


def _inspect(plan: ShardPlan, turn: Turn, piece: Piece) -> _Inspected:
    with ExitStack() as stack:
        path = stack.enter_context(piece.file.local(plan.area_to_read(piece.file), turn))
        pages, digest = reader.count_pages(path), piece.digest or reader.file_digest(path)
        if embedded := reader.embedded_files(path):
            pages += 1
        return _Inspected(path, pages, digest, reader.file_origin(path), embedded, stack.pop_all())


def _opened(pieces: list[Piece], found: _Inspected) -> list[Piece]:
    """Put its pages in place of a whole file that has some."""
    if pieces[0].page or not found.pages:
        return pieces
    return [Piece(pieces[0].file, page + 1, found.pages, found.digest) for page in range(found.pages)]


def _copy(piece: Piece, found: _Inspected, plan: ShardPlan, shards: Callable[[str], Shard]) -> _Read | None:
    """Return an image from the store, if it is there and whole, with the zones that are wanted."""
    if (place := plan.stored.get((found.digest, piece.page))) is None:
        return None
    shard, image = shards(place[0]), place[1]
    try:
        entry = shard.entry(image)
        rows = [plan.features.stored_in(shard, row) for row in shard.rows_of(image)]
    except DamageError:
        return None
    zoning = plan.zoning_of(piece)
    zones = zoning.on(entry.record.size) if zoning and zoning.fingerprint is None else None
    if zones is not None and not (entry.zoned and zones == entry.figures):
        return None
    record = replace(entry.record, name=piece.file.name, modified=piece.file.modified)
    return replace(entry, record=record), rows


def _read(piece: Piece, found: _Inspected, plan: ShardPlan) -> _Read:
    file = piece.file
    picture = file.read(found.path, piece.page, plan.area_to_read(file), plan.max_pixels)
    record = ImageRecord(file.name, found.digest, piece.page, *picture.size, file.size, file.modified)
    zoning = plan.zoning_of(piece)
    zones = zoning.on(picture.size) if zoning and zoning.may_be_of(picture.image) else None
    regions, rows, figures, small = plan.features.describe(picture, zones)
    return Entry(record, regions, found.origin, fingerprint(small), figures, zoned=zones is not None), rows


def _weight(entry: Entry, resolution: int) -> float:
    """1 for a photo, and more for a panorama, a scroll or an image with close-ups."""
    whole, *close_ups = (region.sizes[0] for region in entry.regions)
    return (finest_area(resolution, whole) + sum(map(math.prod, close_ups))) / finest_area(resolution)
