"""Join retrieval sets into one large set for quality.py. Each query's domain is the name of its own set.

usage: python benchmarks/mixed.py OUT SET... [--others PHOTOS...] [--images N]

The other photos answer no query. Crops of the last of those folders fill the collection up to N images.
"""

import argparse
import csv
import shutil
from pathlib import Path

import photos

from veduta.sources.folder import list_images


def join(out: Path, sets: list[Path], table: str) -> None:
    rows = []
    for folder in sets:
        for row in csv.DictReader((folder / table).read_text().splitlines()):
            if table == "queries.csv":
                rows.append(row | {"image": (folder / row["image"]).absolute(), "domain": folder.name})
            else:
                rows.append(row | {"image": f"{folder.name}/{row['image'].removeprefix('collection/')}"})
            rows[-1]["query"] = f"{folder.name} {row['query']}"
    with (out / table).open("w", newline="") as file:
        (writer := csv.DictWriter(file, rows[0])).writeheader()
        writer.writerows(rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("out", type=Path)
    parser.add_argument("sets", type=Path, nargs="+")
    parser.add_argument("--others", type=Path, nargs="+", default=[])
    parser.add_argument("--images", type=int, default=0)
    given = parser.parse_args()
    collection = given.out / "collection"
    for folder in (*given.sets, *given.others):
        if not (collection / folder.name).exists():
            source = folder / "collection" if (folder / "collection").is_dir() else folder
            shutil.copytree(source, collection / folder.name)
    if (lacking := given.images - len(list_images(collection).files)) > 0:
        photos.make_collection(given.others[-1:], collection / "crops", lacking)
    for table in ("queries.csv", "truth.csv"):
        join(given.out, given.sets, table)


if __name__ == "__main__":
    main()
