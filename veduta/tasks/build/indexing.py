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

from PIL import Image

from veduta import backbones
from veduta.backbones import Views
from veduta.errors import BrokenImageError, DamageError, ImageError
from veduta.images import reader
from veduta.images.exif import Origin
from veduta.kernels.features.copies import fingerprint
from veduta.kernels.features.grid import GridFeature
from veduta.kernels.features.pyramid import finest_area, level_sizes, pyramid
from veduta.results.files import jpeg
from veduta.sources.listing import ImageFile, Turn
from veduta.storage import runs
from veduta.storage.manifest import Loss, Network
from veduta.storage.models import StoredModel
from veduta.storage.runs import Run
from veduta.storage.shards import Entry, ImageRecord, Place, Shard, StoredEmbedding
from veduta.tasks.build.coding import write_coarse
from veduta.tasks.build.turns import host_turns
from veduta.text import printable

LARGEST_THUMBNAIL = 1600
"""A thumbnail has the area of the finest level, up to that of this resolution."""
FEW_PAGES = 4
"""A file with up to this many is read by the task that meets it, so that it is fetched only once."""
NAMED_FILES = 5
"""The summary names this many of the files that are embedded in a PDF."""

_Read = tuple[Entry, list[Run], Sequence[Views | StoredEmbedding]]


@dataclass(frozen=True)
class Features:
    """What to compute: some grid features, and the patches of some networks. If `lean`, they are packed."""

    grid: tuple[GridFeature, ...]
    networks: tuple[Network, ...]
    lean: bool

    @property
    def versions(self) -> dict[str, str]:
        return {f.name: f.version for f in self.grid} | {n.feature: n.model for n in self.networks}

    def without(self, done: Mapping[str, str]) -> Features:
        grid = tuple(feature for feature in self.grid if done.get(feature.name) != feature.version)
        return Features(grid, tuple(n for n in self.networks if done.get(n.feature) != n.model), self.lean)

    def of(self, image: Image.Image, sizes: Sequence[tuple[int, int]]) -> tuple[list[Run], list[Views]]:
        """Return a picture's cells, and what each network needs of it."""
        views = [backbones.load(network).views(image, sizes[0]) for network in self.networks]
        features = pyramid(image, sizes, self.grid) if self.grid else ()
        return [runs.kept_cells(cells, self.lean) for cells in features], views

    def embed(
        self, images: Sequence[Sequence[Views | StoredEmbedding]]
    ) -> Iterator[tuple[str, list[StoredEmbedding]]]:
        """Yield each backbone's name and embeddings. What is an embedding already stays as it is."""
        for network, views in zip(self.networks, zip(*images, strict=True), strict=True):
            fresh = [view for view in views if not isinstance(view, StoredEmbedding)]
            embeddings = backbones.load(network).embed(fresh) if fresh else ()
            made = (StoredEmbedding(each.patches, each.vectors).kept(self.lean) for each in embeddings)
            yield (
                network.feature,
                [each if isinstance(each, StoredEmbedding) else next(made) for each in views],
            )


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
    """All that the task of one shard needs. If the `model` is known already, it writes the coarse cells too.

    The shard takes `pieces` until their weight fills its `room`. `stored` has, by digest and page, the place
    of images that these may be under another name or date.
    """

    location: str
    features: Features
    resolution: int
    max_pixels: int
    room: float
    model: str | None
    id: str = ""
    pieces: Sequence[Piece] = ()
    stored: Mapping[tuple[str, int], Place] = field(default_factory=dict)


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
                    outcome.weight += _weight(read[-1][0], plan.resolution)
    if read:
        shard, names = Shard(plan.location, plan.id), [feature.name for feature in plan.features.grid]
        entries, pyramids, views = zip(*read, strict=True)
        for backbone, embeddings in plan.features.embed(views):
            shard.add_embeddings(backbone, embeddings)
        shard.add_cells(names, pyramids)
        shard.write(entries, plan.features.versions, pages)
        if plan.model:
            cells = ([runs.cells_in(run) for run in image] for image in pyramids)
            write_coarse(shard, StoredModel(plan.location, plan.model), cells)
    return outcome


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
        path = stack.enter_context(piece.file.local(partial(finest_area, plan.resolution), turn))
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
    """Return an image from the store, if it is there and whole."""
    if (place := plan.stored.get((found.digest, piece.page))) is None:
        return None
    shard, row = shards(place[0]), place[1]
    try:
        entry, cells = shard.entry(row), [shard.cell_runs(f.name).as_stored(row) for f in plan.features.grid]
        embeddings = [shard.stored_embedding(network.feature, row) for network in plan.features.networks]
    except DamageError:
        return None
    record = replace(entry.record, name=piece.file.name, modified=piece.file.modified)
    return replace(entry, record=record), cells, embeddings


def _read(piece: Piece, found: _Inspected, plan: ShardPlan) -> _Read:
    file, area = piece.file, partial(finest_area, plan.resolution)
    picture = file.read(found.path, piece.page, area, plan.max_pixels)
    size = max(picture.true_size, picture.image.size, key=math.prod)  # a canvas may be smaller than its image
    record = ImageRecord(file.name, found.digest, piece.page, *picture.size, file.size, file.modified)
    sizes, small = level_sizes(size, plan.resolution), _reduced(picture.image, plan.resolution)
    entry = Entry(record, sizes, jpeg(small, 75), found.origin, fingerprint(small))
    return entry, *plan.features.of(picture.image, sizes)


def _weight(entry: Entry, resolution: int) -> float:
    """1 for a photo, and more for a panorama or a scroll."""
    return finest_area(resolution, entry.sizes[0]) / finest_area(resolution)


def _reduced(image: Image.Image, resolution: int) -> Image.Image:
    scale = math.sqrt(finest_area(min(resolution, LARGEST_THUMBNAIL), image.size) / math.prod(image.size))
    scale = min(scale, 65_000 / max(image.size))  # the longest side that a JPEG can have
    if scale < 0.9 or max(image.size) > 65_000:
        image = image.resize([max(round(side * scale), 1) for side in image.size], Image.Resampling.BILINEAR)
    return image
