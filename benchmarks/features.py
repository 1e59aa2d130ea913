"""The processor time and the disk space that one more image takes, for each choice of features.

usage: python benchmarks/features.py PHOTOS [--images N]
"""

import peers  # isort: skip  (sets BLAS's environment before NumPy loads)

import argparse
import tempfile
import time
from pathlib import Path

from distributed import Client

import veduta
from veduta.cluster.connection import connect
from veduta.sources.folder import list_images

CLASSICAL = "hog,filterbank,ssim"


def totals(client: Client, photos: Path, store: Path, features: str, names: list[str]) -> tuple[float, int]:
    veduta.index(photos, store, features=features, files=names, client=client)
    return time.process_time(), sum(path.stat().st_size for path in store.rglob("*") if path.is_file())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("photos", type=Path)
    parser.add_argument("--images", type=int, default=30)
    given = parser.parse_args()
    count = given.images  # fewer are added than are there, so the model is not learned again
    names = [file.name for file in list_images(given.photos).files[: 2 * count + 1]]
    print(peers.machine())
    with connect(None, 1) as client:
        for features in (CLASSICAL + more for more in ("", ",dino", ",siglip", ",dino,siglip")):
            with tempfile.TemporaryDirectory() as folder:
                (began, before), (ended, after) = (
                    totals(client, given.photos, Path(folder, "store"), features, wanted)
                    for wanted in (names[: count + 1], names)
                )
            print(f"{features}: {(ended - began) / count:.2f} s and {(after - before) / count / 1e6:.2f} MB")


if __name__ == "__main__":
    main()
