"""A collection's images at one moment, by id and by what people type."""

import hashlib
import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from starlette.exceptions import HTTPException

import veduta
from veduta.boxes import inside
from veduta.text import encodable, folded

Json = dict[str, Any]


def image_id(image: str, page: int | None) -> str:
    """An id outlives the server and updates of the store, and says nothing of paths."""
    return hashlib.sha256(ascii((image, page)).encode()).hexdigest()[:20]


class Listing:
    """An image's key is its id and its version, so it still leads to an image that was renamed or edited."""

    def __init__(self, collection: veduta.Collection) -> None:
        self.images = images = collection.images()
        ids = [image_id(own.image, own.page) for own in images]
        self.versions = [f"{images.version(n):x}" for n in range(len(images))]
        self.keys = [f"{id}.{version}" for id, version in zip(ids, self.versions, strict=True)]
        self._by_id, self._by_version = (
            {text: n for n, text in enumerate(own)} for own in (ids, self.versions)
        )
        self._paths = [folded(own.image) for own in images]
        self._texts = [_searchable(images.whole(n)) for n in range(len(images))]
        self.state = hashlib.sha256(ascii((self.keys, self._texts)).encode()).hexdigest()[:16]
        self._found = lru_cache(16)(self._matching)

    def lookup(self, key: str) -> int | None:
        """The number of the image that has this key or id, or had it before a rename or an edit."""
        id, _, version = key.partition(".")
        named = self._by_id.get(id)
        if named is not None and self.versions[named] == version:
            return named
        return self._by_version.get(version, named)

    def number(self, key: str) -> int:
        if (n := self.lookup(key)) is None:
            raise HTTPException(404, "The collection has no image with this id.")
        return n

    def find(self, name: str, text: str, offset: int, limit: int) -> Json:
        found = self._found(folded(name), _bare(text))
        return {"total": len(found), "images": [self.shown(n) for n in found[offset : offset + limit]]}

    def shown(self, n: int) -> Json:
        whole = self.images.whole(n)
        names = {"id": self.keys[n].partition(".")[0], "key": self.keys[n], "image": encodable(whole.image)}
        facts = "page", "image_size", "date", "position", "metadata", "link"
        return names | {name: getattr(whole, name) for name in facts} | {"title": encodable(whole.title)}

    def current(self, kept: Json) -> Json:
        """A match or a mark, with its image's present name and facts. It says if the image is `gone`."""
        if (n := self.lookup(kept.get("key") or kept["id"])) is None:
            return {"key": kept.get("id")} | kept | {"gone": True}
        now = self.shown(n)
        if kept.get("copies") and not now["metadata"]:  # its facts are those of a copy
            now |= {name: kept[name] for name in ("date", "position", "metadata")}
        return kept | now | _rescaled(kept, now["image_size"])

    def _matching(self, name: str, text: str) -> Sequence[int]:
        found: Sequence[int] = range(len(self.images))
        words = re.sub(r"(?:\bpage |#)0*(\d+)\b", r" page#\1# ", text).split()
        for word, texts in [*[(name, self._paths)] * bool(name), *((word, self._texts) for word in words)]:
            found = [n for n in found if word in texts[n]]
        return found


def _rescaled(kept: Json, size: tuple[int, int]) -> Json:
    """Where a match lies once its image has been replaced by a scan of another size."""
    if (zooms := np.divide(size, kept["image_size"])).tolist() == [1, 1]:
        return {}
    x, y, width, height = np.tile(zooms, 2) * [kept[name] for name in veduta.Box._fields]
    factors = {"corners": zooms, "transform": np.r_[zooms, 1][:, None]}
    pose = {name: (own * kept[name]).tolist() for name, own in factors.items() if name in kept}
    return inside(x, y, x + width, y + height, size)._asdict() | pose


def _searchable(image: veduta.Match) -> str:
    """Each page number is added between marks, so that `page 2` does not find page 20."""
    text = _bare(" ".join([image.image, f"page {image.page}" * bool(image.page), *image.facts.values()]))
    return text + "".join(f" page#{n}#" for n in re.findall(r"page[ _-]*0*(\d+)", text))


def _bare(text: str) -> str:
    """Without letter case and accents."""
    return re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", folded(text)))
