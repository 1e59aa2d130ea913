"""What a store holds."""

import math
import os
import shlex
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from veduta.kernels.features.cells import CELL
from veduta.kernels.figures.close_ups import SMALLEST_DETAIL_SHARE
from veduta.kernels.learn.exemplar import MOST_CELLS
from veduta.pipeline.snapshot.changes import Changes
from veduta.pipeline.snapshot.corpus import Corpus
from veduta.pipeline.snapshot.snapshot import Snapshot
from veduta.storage.manifest import Manifest

DECODED = (
    "The store is lean, so its decoded cells are used, which only approximate the exact ones. "
    "A new store keeps those if it is indexed with `--cells full`."
)


@dataclass(frozen=True)
class Info:
    """A summary of a store.

    Attributes:
        images: How many images can be found; each page of a PDF or a TIFF counts.
        skipped: How many files or pages could not be read.
        features: The features that are stored.
        format_version: The version of the store's layout.
        resolution: The long side, in pixels, of the finest level of a 4:3 image.
        smallest_detail: The side, in pixels of that level, of the smallest square that can be found.
        shards: How many shards are live.
        cells: How many cells their pyramids have.
        skipped_files: The name and reason for each one that was skipped.
        unread: How many pictures there are of each kind that is not read, such as camera RAW.
        changes: From `index`, the files that were `new`, `edited`, `renamed` and `removed`.
        notes: From `index`, what there is to say of the choice of files, the metadata, a large removal or
            a damaged root.
        passed_over: How many folders of deleted files, snapshots or previews were not entered, by name.
        lean: Whether the cells, patches and keypoints are packed, and so not exact.
        figures: How many figures those images have.
        close_ups: How many figures and large pictures are also stored at a finer resolution.
    """

    images: int
    skipped: int
    features: tuple[str, ...]
    format_version: int
    resolution: int
    smallest_detail: int
    shards: int
    cells: int
    skipped_files: tuple[tuple[str, str], ...]
    unread: dict[str, int]
    changes: Changes | None = field(default=None, compare=False, repr=False)
    notes: tuple[str, ...] = field(default=(), compare=False, repr=False)
    passed_over: tuple[tuple[str, int], ...] = ()
    lean: bool = False
    figures: int = 0
    close_ups: int = 0

    @property
    def smallest_share(self) -> float:
        """Of an image's long side: the smallest detail that can be found, in close-ups if there are any."""
        whole = self.smallest_detail / self.resolution
        return min(whole, SMALLEST_DETAIL_SHARE) if self.close_ups else whole


def info(store: str | os.PathLike[str]) -> Info:
    """Describe a store, without starting a cluster."""
    return summarise(Snapshot(store).manifest)


def summarise(manifest: Manifest) -> Info:
    return Info(
        images=manifest.images,
        skipped=len(manifest.skipped),
        features=manifest.settings.features,
        format_version=manifest.format_version,
        resolution=manifest.settings.resolution,
        smallest_detail=math.isqrt(MOST_CELLS) * CELL,
        shards=len(manifest.shards),
        cells=sum(shard.cells for shard in manifest.shards),
        skipped_files=manifest.skipped,
        unread=dict(manifest.unread),
        passed_over=manifest.passed_over,
        lean=manifest.settings.lean,
        figures=sum(shard.figures for shard in manifest.shards),
        close_ups=sum(shard.close_ups for shard in manifest.shards),
    )


def summarise_all(corpus: Corpus) -> Info:
    """The counts are sums, and the features are those that all stores have."""
    manifests = [store.manifest for store in corpus.scanned]
    lists: dict[str, Any] = {
        name: tuple(entry for manifest in manifests for entry in getattr(manifest, name))
        for name in ("shards", "skipped")
    }
    for name in ("unread", "passed_over"):
        lists[name] = tuple(
            sum((Counter(dict(getattr(manifest, name))) for manifest in manifests), Counter()).items()
        )
    return summarise(replace(manifests[0], settings=corpus.settings, **lists))


def index_command(location: str, source: Sequence[str]) -> str:
    """The command that takes the same images into a store again, given the `source` of its manifest."""
    folder, *flags = source or ["FOLDER"]
    return shlex.join(["veduta", "index", folder, location, *flags])
