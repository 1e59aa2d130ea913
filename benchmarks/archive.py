"""What an archive costs: a small update, planning 100,000 files, and scans of 200 megapixels.

usage: python benchmarks/archive.py PHOTOS... --work DIR [--images 10000]

The collection is made of crops of the photos. DIR needs about 8 GB.
"""

import peers  # isort: skip  (sets BLAS's environment before NumPy loads)

import argparse
import os
import shutil
import tempfile
import time
from pathlib import Path

import photos
import stopwatch
from PIL import Image

import veduta
from veduta.cluster.connection import connect
from veduta.kernels.features.pyramid import RESOLUTION
from veduta.pipeline.build.planning import Survey, divide
from veduta.sources.folder import list_images


def update(folder: Path, store: Path) -> None:
    """All three runs share a cluster whose kernels are loaded, so start-up counts in none."""
    names = [file.name for file in list_images(folder).files]
    most = len(names) - len(names) // 100
    with connect(None, 2, processes=True) as client:
        veduta.index(folder, store.with_name("warm.zarr"), files=names[:20], client=client)
        full, more, idle = (
            peers.seconds(lambda some=some: veduta.index(folder, store, files=some, client=client))
            for some in (names[:most], None, None)
        )
    print(f"Index of {most:,}: {full:.1f} s. Adding 1%: {more:.2f} s, {more / full:.1%} of that. ", end="")
    print(f"Nothing changed: {idle:.2f} s", flush=True)


def planning(folder: Path, photo: Path) -> None:
    header = photo.read_bytes()[:1000]
    for n in range(100_000):
        if n % 250 == 0:
            (subfolder := folder / f"box-{n // 10_000}" / f"folder-{n // 250}").mkdir(parents=True)
        (subfolder / f"{n}.jpg").write_bytes(header)
    began = time.perf_counter()
    survey = Survey(list_images(folder), {})
    survey.unread_sample(RESOLUTION)
    shards = divide(list(survey.waiting.values()), RESOLUTION, None, 2)
    print(
        f"Listing and planning {len(survey.waiting):,} files: {time.perf_counter() - began:.1f} s, ", end=""
    )
    print(f"{len(shards)} shards", flush=True)


def huge_scans(work: Path, photo: Path) -> None:
    with Image.open(photo) as small:
        scan = small.convert("RGB").resize((16_400, 12_300))
    kinds = {
        "baseline.jpg": {},
        "progressive.jpg": {"progressive": True},
        "lzw.tif": {"compression": "tiff_lzw"},
    }
    for name, options in (kinds | {"plain.tif": {}}).items():
        (folder := work / name).mkdir()
        scan.save(folder / name, **options)
        with stopwatch.limited_cluster("2GB", 1) as client:
            before = client.run(os.getpid)
            veduta.index(folder, folder / "store.zarr", client=client)
            assert client.run(os.getpid) == before, "the worker was restarted"
            peak = stopwatch.peak_memory(client)
            with veduta.open(folder / "store.zarr", client=client) as collection:
                match = collection.search(photo, (100, 75, 250, 200)).matches[0]
        overlap = match.box.overlap(veduta.Box(3280, 2460, 8200, 6560))
        print(f"{name} of 202 megapixels: the worker peaks at {peak / 1e6:.0f} MB; box overlap {overlap:.2f}")
        shutil.rmtree(folder)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("photos", type=Path, nargs="+")
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--images", type=int, default=10_000)
    given = parser.parse_args()
    print(peers.machine())
    photos.make_collection(given.photos, folder := given.work / "photos", given.images)
    with tempfile.TemporaryDirectory(dir=given.work) as scratch:
        update(folder, Path(scratch, "store.zarr"))
        planning(Path(scratch, "many"), photo := folder / "00/00000.jpg")
        huge_scans(Path(scratch), photo)


if __name__ == "__main__":
    main()
