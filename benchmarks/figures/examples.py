"""The pages and pictures that the finder of figures is fitted on."""

import csv
import random
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont, ImageOps

from veduta.boxes import Box, Zone

PICTURE_SETS = "scenes", "views", "logos", "artworks", "sketches", "watermarks", "rephotos"
PICTURES_A_FOLDER = 50
ALBUM_SETS = "logos", "artworks", "rephotos"
ALBUMS = 40
SPARSE_ALBUMS = 60
"""Leaves that are mostly mount. They only teach what a page is."""
MOUNTS = "#101010", "#35302b", "#5a5a55", "#8d7f6a", "#c9bfa8", "#e6dfcf", "#f6f1e4", "#ffffff"
KIND_OF_ZONE = {"DropCapitalZone": "initial", "StampZone": "stamp"}
ORNAMENT_ASPECT, ORNAMENT_AREA_SHARE = 2.3, 0.03
"""The published zones do not tell ornaments from pictures. One that is this long or this small is taken."""


@dataclass(frozen=True)
class Example:
    """An image of some `origin`. Those of one `group` are held out together.

    If its `zones` are not `complete`, only the bands above and below them are known to have no figure.
    """

    name: str
    origin: str
    group: str
    image: Image.Image
    is_page: bool = True
    zones: list[Zone] = field(default_factory=list)
    complete: bool = True


def examples_in(data: Path) -> Iterator[Example]:
    marks = list(_marks(data / "marks"))
    yield from marks
    yield from _motifs(data / "motifs")
    photos = [file for name in ALBUM_SETS for file in _spaced(data / name / "collection", 100)]
    yield from (_album(photos, seed) for seed in range(ALBUMS))
    for seed in range(ALBUMS, ALBUMS + SPARSE_ALBUMS):
        yield replace(_album(photos, seed, shrink=0.7), origin="sparse albums", zones=[], complete=False)
    for name in PICTURE_SETS:
        for folder in ("collection", "queries"):
            for file in _spaced(data / name / folder, PICTURES_A_FOLDER):
                yield Example(f"{name}/{folder}/{file.name}", name, file.name, _read(file), is_page=False)
    for page in marks:  # a woodcut or an initial that was cut out is one figure
        for x, y, width, height in (zone.box for zone in page.zones if min(zone.box[2:]) > 100):
            crop = page.image.crop((x, y, x + width, y + height))
            yield Example(f"{page.name}/{x},{y}", "crops", page.group, crop, is_page=False)


def _marks(folder: Path) -> Iterator[Example]:
    rows = defaultdict(list)
    for row in _rows(folder / "zones.csv"):
        rows[row["image"]].append(row)
    for file in sorted(folder.glob("*/*.jpg")):
        image, zones = _read(file), []
        for row in rows[file.name]:
            *_, width, height = box = _box(row)
            is_long = max(width, height) > ORNAMENT_ASPECT * min(width, height)
            is_small = width * height < ORNAMENT_AREA_SHARE * image.width * image.height
            graphic = "ornament" if is_long or is_small else "picture"
            zones.append(Zone(box, KIND_OF_ZONE.get(row["label"], graphic), 1))
        yield Example(file.name, "marks", file.name.partition("_")[0], image, zones=zones)


def _motifs(folder: Path) -> Iterator[Example]:
    """Only the figures that repeat have a box."""
    whole = [row for row in _rows(folder / "queries.csv") if row["domain"] != "detail"]
    domains, rows = {row["query"]: row["domain"] for row in whole}, defaultdict(list)
    for row in (*whole, *_rows(folder / "truth.csv")):
        if row["query"] in domains:
            rows[Path(row["image"]).name].append(row)
    for file in sorted(folder.glob("*/*.jpg")):
        zones = [Zone(box, "picture", 1) for box in dict.fromkeys(map(_box, rows[file.name]))]
        group = rows[file.name][0]["query"].rsplit("-", 1)[0] if zones else file.name
        yield Example(file.name, "motifs", group, _read(file), zones=zones, complete=False)


def _album(photos: list[Path], seed: int, shrink: float = 1) -> Example:
    """Photos on a mount, in rows, some with captions."""
    chance = random.Random(seed)
    size = chance.choice([(1600, 1200), (1200, 1600), (1700, 1100)])
    columns, rows, mount = chance.randint(1, 4), chance.randint(1, 3), chance.choice(MOUNTS)
    page, zones = Image.new("RGB", size, mount), []
    slot, has_captions = (size[0] // columns, size[1] // rows), chance.random() < 0.5
    for left, top in ((x * slot[0], y * slot[1]) for x in range(columns) for y in range(rows)):
        share = shrink * chance.uniform(0.6, 0.8 if has_captions or columns * rows == 1 else 0.98)
        photo = ImageOps.contain(_read(chance.choice(photos)), [int(side * share) for side in slot])
        photo = photo.convert(chance.choice(["L", "RGB"]))
        x, y = left + chance.randint(0, slot[0] - photo.width), top + (slot[1] - photo.height) // 2
        page.paste(photo, (x, y))
        zones.append(Zone(Box(x, y, *photo.size), "picture", 1))
        if has_captions:
            words = f"Plate {chance.randint(1, 99)}. View from the north, {chance.randint(1850, 1950)}"
            ink = "white" if mount in MOUNTS[:3] else "black"
            ImageDraw.Draw(page).text((x, y + photo.height + 12), words, ink, ImageFont.load_default(20))
    return Example(f"album-{seed}", "albums", f"album-{seed}", page, zones=zones)


def _spaced(folder: Path, most: int) -> list[Path]:
    files = sorted(folder.iterdir())
    return files[:: -(-len(files) // most)]


def _read(file: Path) -> Image.Image:
    with Image.open(file) as image:
        return image.convert("RGB")


def _rows(file: Path) -> list[dict[str, str]]:
    return list(csv.DictReader(file.read_text("utf-8-sig").splitlines()))


def _box(row: dict[str, str]) -> Box:
    return Box(*(round(float(row[name])) for name in Box._fields))
