"""Processor time to read a catalogue, tie it to images, write the summary's notes and store it.

    python benchmarks/catalogue.py [--rows N] [--against FOLDER]

FOLDER holds the source of release 0.2.0, which is then timed in turns with this one.
"""

import argparse
import csv
import operator
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

DATES = {
    "varied": "{y}|{y}-{m:02}-{d:02}|{d}.{m}.{y}|{d} May {y}|c. {y}|[{y}?]|{y}-{z}|between {y} and {z}"
    "|{decade}-|{decade}0s|19th century|after {y}|n.d.||{number}",
    "ISO": "{y}-{m:02}-{d:02}",
}


def image(n: int) -> str:
    return f"box-{n // 500}/{n:06}.jpg"


def write_table(path: Path, rows: int, forms: str, bare: bool) -> None:
    pick = random.Random(0).randint
    with path.open("w", newline="") as file:
        table = csv.writer(file)
        table.writerow(["image", "title", "subject", "date", "latitude", "longitude"])
        for n in range(rows):
            y, form = pick(1500, 1950), forms.split("|")[pick(0, forms.count("|"))]
            date = form.format(
                y=y,
                z=y + pick(1, 50),
                m=pick(1, 12),
                d=pick(1, 28),
                decade=y // 10,
                number=pick(10**4, 45000),
            )
            name, place = (
                image(n).split("/")[1] if bare else image(n),
                [pick(0, 9 * 10**6) / 1e5 for _ in "ne"],
            )
            table.writerow([name, f"View {n}, from the west", "bridges; canals", date, *place])


def measure(path: Path, rows: int) -> float:
    images = list(map(image, range(rows)))
    try:
        from veduta.pipeline.build.cataloguing import Moves, notes, tie
        from veduta.sources.catalogue import Catalogue, read_catalogue
        from veduta.sources.catalogue_keys import check

        digests = {name: f"{n:064x}" for n, name in enumerate(images)}

        def tied(table):
            return tie(table, Moves({}, digests, digests, operator.eq), Catalogue((), {}))[0]
    except ModuleNotFoundError:  # release 0.2.0
        from veduta.pipeline.cataloguing import check, tie
        from veduta.pipeline.cataloguing import warnings as notes
        from veduta.pipeline.changes import Changes
        from veduta.storage.catalogue import read_catalogue

        def tied(table):
            return tie(table, images, Changes(tuple(images), (), {}, (), 0), fresh=True)

    began = time.process_time()
    check(table := read_catalogue(path, "/photos"), images)
    notes(table := tied(table), images)
    with tempfile.TemporaryDirectory() as store:
        table.write(store)
    return time.process_time() - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--against", type=Path)
    parser.add_argument("--table", type=Path, help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.table:
        print(measure(given.table, given.rows))
        return
    sources = [Path(__file__).parents[1], *[given.against] * bool(given.against)]
    with tempfile.TemporaryDirectory() as folder:
        for dates, bare in ("varied", False), ("ISO", False), ("ISO", True):
            write_table(path := Path(folder, "table.csv"), given.rows, DATES[dates], bare)
            command = [sys.executable, __file__, "--table", path, "--rows", str(given.rows)]
            now, *old = (
                float(subprocess.check_output(command, env=os.environ | {"PYTHONPATH": str(source)}))
                for source in sources
            )
            ratio = "".join(f", against {seconds:.2f} s: {now / seconds:.2f} times" for seconds in old)
            print(f"{dates} dates, keyed by {'file name' if bare else 'path'}: {now:.2f} s{ratio}")


if __name__ == "__main__":
    main()
