"""How discovery's time grows, and how often its motifs show one brand.

usage: python benchmarks/discovery.py growth PHOTOS... --work DIR [--images N...] [--features NAMES]
       python benchmarks/discovery.py ornament PHOTO --work DIR [--images N...] [--features NAMES]
       python benchmarks/discovery.py brands STORE SET

`growth` makes its collections of crops of the photos, with as many crops of each photo at every size.
`ornament` prints the photo on every page.
"""

import peers  # isort: skip  (sets BLAS's environment before NumPy loads)

import argparse
import shutil
from functools import partial
from itertools import combinations
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import photos
import stopwatch
from PIL import Image
from sets import RetrievalSet, group_of

import veduta
from veduta.kernels.discover.grouping import is_inside
from veduta.samples import pages


def growth(folder: Path, paths: list[Path], work: Path, counts: list[int], features: str | None) -> None:
    """Indexing and discovery run on the same two workers of 1.5 GB, whose kernels are loaded beforehand."""
    files, times = [path.relative_to(folder).as_posix() for path in paths], []
    with stopwatch.limited_cluster("1.5GB") as client:
        for count in (16, *counts):
            shutil.rmtree(store := work / f"{count}.zarr", ignore_errors=True)
            index = partial(veduta.index, folder, store, files=files[:count], features=features)
            indexing = peers.seconds(partial(index, client=client))
            with veduta.open(store, client=client) as collection:
                times.append(peers.seconds(collection.discover))
                sizes = [len(motif.matches) for motif in collection.motifs()]
            print(f"{count:,} images: index {indexing:.0f} s, discover {times[-1]:.0f} s, ", end="")
            print(f"{len(sizes):,} motifs, the largest in {max(sizes, default=0):,} images", flush=True)
        peak = stopwatch.peak_memory(client)
    print(f"Growth {times[-1] / times[1]:.1f}-fold; a worker's peak {peak / 1e9:.2f} GB")


def print_ornament(photo: Path, folder: Path, count: int) -> list[Path]:
    block, random = pages.woodcut(Image.open(photo), (130, 130)), np.random.default_rng(0)
    folder.mkdir(parents=True, exist_ok=True)
    paths = [folder / f"{n:05}.jpg" for n in range(count)]
    for n, path in enumerate(paths):
        place = int(random.integers(15, 155)), int(random.integers(15, 275))
        pages.page(n, {place: block}, random.uniform(0, 0.2)).save(path, quality=85)
    return paths


def brands(store: Path, data: RetrievalSet) -> None:
    truth = {
        image: (group_of(q), boxes) for q, images in data.truth.items() for image, boxes in images.items()
    }

    def brand(match: veduta.Match) -> str | None:
        name, boxes = truth.get(match.image, (None, ()))
        return name if any(is_inside(match.box, box) for box in boxes) else None

    with veduta.open(store) as collection, TemporaryDirectory() as work:
        for features in ("hog", *sorted({"dino"} & set(collection.info.features))):
            motifs = collection.discover(50, features=features, work=work)
            pairs = [(brand(a), brand(b)) for motif in motifs for a, b in combinations(motif.matches, 2)]
            right, mixed = (
                sum(bool(a and b and (a == b) == same) for a, b in pairs) for same in (True, False)
            )
            print(f"{features}: {len(motifs)} motifs with {len(pairs)} pairs, of which ", end="")
            print(f"{right / len(pairs):.1%} lie on one brand's logo, and {mixed / len(pairs):.1%} on two")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("what", choices=["growth", "ornament", "brands"])
    parser.add_argument("paths", type=Path, nargs="+")
    parser.add_argument("--work", type=Path, default=Path("scratch"))
    parser.add_argument("--images", type=int, nargs="+", default=[1000, 10_000])
    parser.add_argument("--features")
    given = parser.parse_args()
    folder = given.work / "images"
    print(peers.machine())
    if given.what == "brands":
        brands(given.paths[0], RetrievalSet(given.paths[1]))
        return
    if given.what == "growth":
        paths = photos.make_collection(given.paths, folder, max(given.images))
    else:
        paths = print_ornament(given.paths[0], folder, max(given.images))
    growth(folder, paths, given.work, given.images, given.features)


if __name__ == "__main__":
    main()
