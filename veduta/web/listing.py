"""A collection's images at one moment, by id and by what people type."""

import hashlib
import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from starlette.exceptions import HTTPException

import veduta
from veduta.boxes import inside
from veduta.text import encodable, folded
from veduta.web.text_search import TextSearch

Json = dict[str, Any]

_OF_THE_CATALOGUE = "date", "position", "metadata", "shown_date", "written_date"


def image_id(image: str, page: int | None) -> str:
    """An id outlives the server and updates of the store, and says nothing of paths."""
    return hashlib.sha256(ascii((image, page)).encode()).hexdigest()[:20]


def image_key(match: veduta.Match) -> str:
    return f"{image_id(match.image, match.page)}.{match.version:x}"


class Listing:
    """An image's key is its id and its version. It leads to the same picture for good, and to no other."""

    def __init__(self, collection: veduta.Collection) -> None:
        self.images = images = collection.images()
        ids = [image_id(image.image, image.page) for image in images]
        versions = [images.version(n) for n in range(len(images))]
        self.keys = [f"{id}.{version:x}" for id, version in zip(ids, versions, strict=True)]
        self.pictures = [f"{images.lineage.picture(version):x}" for version in versions]
        self._by_id, self._by_picture = (
            {text: n for n, text in enumerate(texts)} for texts in (ids, self.pictures)
        )
        self._by_version = {version: n for n, version in enumerate(versions)}
        self.state = images.state
        self._found = lru_cache(16)(self._matching)

    def lookup(self, key: str) -> int | None:
        """The number of the image that shows a key's picture now. A bare id stands for a name."""
        named, version = self._by_id.get(key.partition(".")[0]), _version(key)
        if version is None:
            return None if "." in key else named
        picture = f"{self.images.lineage.picture(version):x}"
        if named is not None and self.pictures[named] == picture:  # among copies, the name decides
            return named
        return self._by_version.get(version, self._by_picture.get(picture))

    def number(self, key: str) -> int:
        if (n := self.lookup(key)) is None:
            raise HTTPException(404, "The collection has no image with this id.")
        return n

    def find(self, name: str, text: str, offset: int, limit: int) -> Json:
        found = self._found(folded(name), text)
        return {"total": len(found), "images": [self.shown(n) for n in found[offset : offset + limit]]}

    def with_words(self, text: str) -> Sequence[int]:
        """The numbers of the images that have each word in their name or their metadata."""
        return self._found("", text)

    def shown(self, n: int) -> Json:
        whole = self.images.whole(n)
        names = {"id": self.keys[n].partition(".")[0], "key": self.keys[n], "picture": self.pictures[n]}
        texts = {"image": encodable(whole.image), "title": encodable(whole.title)}
        facts = "page", "image_size", "date", "position", "metadata", "link", "shown_date", "written_date"
        return names | {name: getattr(whole, name) for name in facts} | texts

    def current(self, kept: Json) -> Json:
        """A match or a mark, with its image's present name and facts. It says if the image is `gone`."""
        if (n := self.lookup(kept["key"])) is None:
            return kept | {"gone": True}
        now = self.shown(n)
        if kept.get("copies") and not now["metadata"]:  # its facts are those of a copy
            now |= {name: kept[name] for name in _OF_THE_CATALOGUE if name in kept}
        return kept | now | _moved(kept, self.transform(kept["key"], kept["image_size"]), now["image_size"])

    def match(self, place: Json) -> veduta.Match:
        """A kept place as a match in its image as that is now."""
        now, whole = self.current(place), self.images.whole(self.number(place["key"]))
        box = veduta.Box(*(now[name] for name in veduta.Box._fields))
        return replace(whole, box=box, corners=(), mirrored=now["mirrored"], angle=now["angle"])

    def marks(self, places: Iterable[Json]) -> list[Json]:
        """A query's places as they are now, one for each image. A stale tab may have made a second."""
        marks: dict[str, Json] = {}
        for place in map(self.current, places):
            if (earlier := marks.get(place["key"])) is not None:
                notes = dict.fromkeys(filter(None, (earlier["note"], place["note"])))
                place = (place if place["verdict"] else earlier) | {"note": "\n".join(notes)}
            marks[place["key"]] = place
        return list(marks.values())

    def transform(self, key: str, size: Sequence[int]) -> np.ndarray:
        """The matrix from the pixels of a key's image, which had some `size`, to those of its picture now."""
        then, now = _version(key), self.images.version(n := self.number(key))
        if then is None or then == now:
            return np.diag([*np.divide(self.images[n].size, size), 1])
        return self.images.lineage.transform(then, now)

    @cached_property
    def _texts(self) -> TextSearch:
        return TextSearch(map(self.images.whole, range(len(self.images))))

    def _matching(self, name: str, text: str) -> Sequence[int]:
        found = self._texts.find(text).tolist() if text.strip() else range(len(self.images))
        return [n for n in found if name in folded(self.images[n].image)] if name else found


def _version(key: str) -> int | None:
    found = re.fullmatch(r"[^.]*\.([0-9a-f]{1,16})", key)
    return int(found[1], 16) if found else None


def _moved(kept: Json, transform: np.ndarray, size: tuple[int, int]) -> Json:
    """Where a match lies in a new scan of its picture, which may be of another size, trimmed or turned."""
    if np.array_equal(transform, np.eye(3)):
        return {}

    def project(points: Any) -> np.ndarray:
        mapped = np.c_[points, np.ones(len(points))] @ transform.T
        return mapped[:, :2] / mapped[:, 2:]

    x, y, width, height = (kept[name] for name in veduta.Box._fields)
    corners = project([(x, y), (x + width, y), (x + width, y + height), (x, y + height)])
    (left, top), (right, bottom), (across, down) = corners.min(0), corners.max(0), corners[1] - corners[0]
    quarter_turns = round(math.degrees(math.atan2(down, across)) / 90)
    moved: Json = inside(left, top, right, bottom, size)._asdict()
    moved["angle"] = (kept.get("angle", 0) + 90 * quarter_turns) % 360
    if kept.get("corners"):
        moved["corners"] = project(kept["corners"]).tolist()
    if kept.get("transform"):
        moved["transform"] = (transform @ kept["transform"]).tolist()
    return moved
