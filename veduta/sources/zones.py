"""The user's own figures, from a table or from layout files, tied to the images that they name."""

import math
import os
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from veduta.boxes import Zone, inside
from veduta.errors import InputError
from veduta.kernels.features import copies
from veduta.paths import user_path
from veduta.sources.catalogue import stem
from veduta.sources.layouts import Labelled, kind_of, read_layouts
from veduta.sources.sheets import Table
from veduta.sources.tables import read_boxes
from veduta.storage.shards import ImageRecord, Shard
from veduta.text import folded, paged, plain_path

SLACK = 0.02
"""By this share of a side, a zone may overshoot its image, and a page's proportions may differ."""


@dataclass(frozen=True)
class Zoning:
    """One image's figures. They count in its pixels, or else on a page of some `size`.

    Those that were stored have the `fingerprint` of their picture, so that another of its name gets none.
    """

    figures: tuple[Labelled, ...]
    size: tuple[float, float] | None = None
    fingerprint: np.ndarray | None = field(default=None, compare=False)

    @classmethod
    def of(cls, shard: Shard, image: int) -> "Zoning":
        figures = tuple((*zone.box, zone.kind) for zone in shard.figures[image])
        return cls(figures, shard.records[image].size, shard.fingerprints[image])

    def may_be_of(self, picture: Image.Image) -> bool:
        if self.fingerprint is None:
            return True
        return bool(copies.resemble(copies.fingerprint(picture), 1, self.fingerprint[None], np.ones(1))[0])

    def on(self, size: tuple[int, int]) -> list[Zone] | None:
        """Return the zones in an image's pixels, or None if they cannot be of that image."""
        page = self.size or size
        across, down = size[0] / page[0], size[1] / page[1]
        if not math.isclose(across, down, rel_tol=SLACK):
            return None
        zones = []
        for x, y, width, height, kind in self.figures:
            shares = x / page[0], y / page[1], (x + width) / page[0], (y + height) / page[1]
            if not self.size and not all(-SLACK <= share <= 1 + SLACK for share in shares):
                return None
            box = inside(x * across, y * down, (x + width) * across, (y + height) * down, size)
            zones.append(Zone(box, kind, 1.0))
        return sorted(set(zones), key=lambda zone: (zone.box.y, zone.box.x, zone))


Zones = Mapping[str, Mapping[int, Zoning]]
"""By an image's name and its page, which is 1 in a file without pages."""


class _Named(NamedTuple):
    """Zones as given. The first of the `names` that fits counts, and `folders` may tell twins apart."""

    names: Sequence[str]
    page: int
    zoning: Zoning
    folders: Sequence[str] = ()


def read_zones(given: Table, images: Collection[str]) -> tuple[Zones, list[str]]:
    """Return the zones of some images, and a note on any that name none of them."""
    path = user_path(given) if isinstance(given, str | os.PathLike) else None
    is_layout = path and (path.is_dir() or path.suffix.lower() == ".xml")
    entries = list(_of_layouts(path) if path and is_layout else _of_table(given))
    if not entries:
        raise InputError(f"There is no ALTO or PAGE file in {path}.")
    lookup, zones, strays = _Lookup(images), defaultdict[str, dict[int, Zoning]](dict), []
    for entry in entries:
        if (image := lookup.find(entry)) is None:
            strays.append(entry.names[0])
        elif (known := zones[image].get(entry.page)) is None:
            zones[image][entry.page] = entry.zoning
        elif not is_layout:
            zones[image][entry.page] = Zoning((*known.figures, *entry.zoning.figures))
        elif len(entry.zoning.figures) > len(known.figures):  # an export may have a page in both formats
            zones[image][entry.page] = entry.zoning
    if not zones:
        raise InputError(
            f"No zone names an image. The first has {strays[0]!r}, and images are like {min(images)!r}."
        )
    note = "Images that have zones but are not in the collection: {:,}, such as {}."
    return dict(zones), [note.format(len(set(strays)), strays[0])] if strays else []


def misfits(zones: Zones, images: Iterable[ImageRecord]) -> list[str]:
    """A note on the zones that were left out."""
    sizes = {(image.name, image.page or 1): image.size for image in images if image.name in zones}
    names = {name for name, _ in sizes}
    unfit = [
        paged(name, page if page > 1 else None)
        for name in sorted(names)
        for page, zoning in zones[name].items()
        if (name, page) not in sizes or zoning.on(sizes[name, page]) is None
    ]
    note = "Images whose zones were left out, since they do not fit its size or its pages: {:,}, such as {}."
    return [note.format(len(unfit), unfit[0])] if unfit else []


def _of_table(table: Table) -> Iterator[_Named]:
    for image, page, box, label in read_boxes(table):
        if box and max(box[2:]) <= 1:
            raise InputError(
                f"A zone of {image} is {box[2]:g} x {box[3]:g}. Give boxes in pixels, not in shares."
            )
        file, _, number = image.rpartition("#")
        kind = (kind_of(label) if label.casefold().partition(":")[0].endswith("zone") else label) or label
        zoning = Zoning(((*box, kind or "picture"),) if box else ())
        if page is None and file and number.isdecimal():
            yield _Named([file], int(number), zoning)
        else:
            yield _Named([image], page or 1, zoning)


def _of_layouts(path: Path) -> Iterator[_Named]:
    files = (
        sorted(file for file in path.rglob("*") if file.suffix.lower() == ".xml") if path.is_dir() else [path]
    )
    for file in (file for file in files if not file.name.startswith(".")):
        for page, layout in enumerate(read_layouts(file), 1):
            names = [name for name in (layout.image, file.stem) if name]
            yield _Named(names, page, Zoning(layout.figures, layout.size), file.parent.parts)


class _Lookup:
    """Finds an image by its path or the end of that, in any case, with any extension or none."""

    def __init__(self, images: Collection[str]) -> None:
        self._images, self._by_stem = set(images), defaultdict[str, list[str]](list)
        for image in images:
            self._by_stem[stem(_parts(image)[-1])].append(image)

    def find(self, entry: _Named) -> str | None:
        for name in entry.names:
            if name in self._images and not entry.folders:
                return name
            file = _parts(name)[-1]
            if not (found := self._by_stem.get(file) or self._by_stem.get(stem(file))):
                continue
            fits = {image: _fit(_parts(image), _parts(name), entry.folders) for image in found}
            best, *others = (image for image in sorted(found) if fits[image] == max(fits.values()))
            if others:
                raise InputError(f"The zones name {name}, which may be {best} or {others[0]}. Give its path.")
            if not _contradicts(_parts(best), _parts(name)) or entry.folders:
                return best
        return None


def _parts(path: str) -> list[str]:
    return [part for part in folded(plain_path(path)).split("/") if part not in ("", ".")] or [""]


def _fit(image: list[str], name: list[str], folders: Sequence[str]) -> tuple[int, int, bool]:
    shared = sum(folder == given for folder, given in zip(image[-2::-1], name[-2::-1], strict=False))
    return shared, len(set(image[:-1]) & set(map(folded, folders))), image[-1] == name[-1]


def _contradicts(image: list[str], name: list[str]) -> bool:
    """Whether a name's folders are not the image's, as with the same file name in another book."""
    return any(folder != given for folder, given in zip(image[-2::-1], name[-2::-1], strict=False))
