"""Make a large store out of perturbed copies of a small one's shards. It serves to measure speed alone.

What a search reads of every image is written anew for each copy, and shuffled, so that it matches nothing:
the coarse cells, the inverted files, the vectors and the fingerprints. What it reads of candidates is shared,
through a symbolic link to the original shard: the cells, patches, keypoints and thumbnails.
"""

import hashlib
import shutil
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import numpy as np

from veduta.pipeline.snapshot.image_table import with_image_table
from veduta.sources.catalogue import Catalogue
from veduta.storage import schema
from veduta.storage.bundles import Bundles, Scans
from veduta.storage.held import Held
from veduta.storage.manifest import Listed, Manifest, publish, read_manifest
from veduta.storage.shards import Shard


def enlarge(base: Path, store: Path, images: int) -> None:
    """The first copy is the original, so its queries keep their answers. A store that exists is grown."""
    originals = read_manifest(str(base)).shards
    if not store.exists():
        left_out = shutil.ignore_patterns("shards", "images", "catalogues", "discovery")
        shutil.copytree(base, store, ignore=left_out)
        (store / "shards").mkdir()
        for listed in originals:
            (store / "shards" / listed.id).symlink_to((base / "shards" / listed.id).absolute())
    manifest, wanted = read_manifest(str(store)), list(originals)
    while sum(listed.images for listed in wanted) < images:
        wanted.append(originals[len(wanted) % len(originals)])
    kept = manifest.shards[: len(wanted)]
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as processes:
        numbers = range(len(kept), len(wanted))
        shards = *kept, *processes.map(partial(_copy, store, manifest), wanted[len(kept) :], numbers)
    publish(str(store), replace(manifest, shards=shards, catalogue=None, image_table=None))


def _copy(store: Path, manifest: Manifest, listed: Listed, number: int) -> Listed:
    bundles, id, random = Bundles.of(str(store), manifest), f"{number:016x}", np.random.default_rng(number)
    (link := store / "shards" / id).unlink(missing_ok=True)
    link.symlink_to(listed.id)
    scans = bundles.scans(original := bundles.shard(listed.id))
    parts = vars(original.group.held).values()
    held = Held(*({path.replace(listed.id, id): value for path, value in part.items()} for part in parts))
    shard, names = Shard(str(store), id, held), [f"copy-{number}/{name}" for name in original.names]
    changed = {
        schema.NAMES: names,
        schema.DIGESTS: [hashlib.sha256(name.encode()).hexdigest() for name in names],
    }
    for variable in (schema.FINGERPRINTS, *map(schema.VECTORS.of, manifest.settings.backbones)):
        changed[variable] = random.permutation(shard.group.read(variable), axis=1)
    held.arrays |= {shard.group.path_of(variable): variable.typed(new) for variable, new in changed.items()}
    postings = {
        name: filed._replace(signatures=filed.signatures ^ random.integers(2**64, dtype=np.uint64))
        for name, filed in scans.postings.items()
    }
    bundles.write(shard, manifest.settings, Scans(np.roll(scans.coarse, number % 7 + 1, 1), postings))
    return replace(listed, id=id)


def set_catalogue(store: Path, rows: int) -> None:
    """Give each image a made-up row, and add rows that name none. With no rows, there is no catalogue."""
    manifest, random = read_manifest(location := str(store)), np.random.default_rng(0)
    names = [
        name for listed in manifest.shards for name in Bundles.of(location, manifest).shard(listed.id).names
    ]
    names += [f"absent/{n}.jpg" for n in range(rows - len(names))]
    years, printers = random.integers([[1500], [1000]], [[1950], [2000]], (2, len(names))).tolist()
    cells = {name: (f"View {n}", str(years[n]), f"Press {printers[n]}") for n, name in enumerate(names)}
    id = Catalogue(("title", "date", "printer"), cells).write(location) if rows else None
    publish(location, with_image_table(location, replace(manifest, catalogue=id)))
