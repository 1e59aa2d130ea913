"""Results as downloads."""

import io
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal
from urllib.parse import quote

from fastapi import Response

import veduta
from veduta.results.result import Found, listed
from veduta.web.gallery import Gallery
from veduta.web.listing import image_id

Export = Literal[
    "results.csv", "coco.json", "annotations.json", "crops.zip", "results.html", "plate.pdf", "query.npz"
]
_TYPES = {".csv": "text/csv", ".json": "application/json", ".html": "text/html", ".pdf": "application/pdf"}


def written(write: Callable[[Any, Path], object], found: Any, name: str) -> bytes:
    with TemporaryDirectory() as folder:
        write(found, path := Path(folder, name))
        return path.read_bytes()


def download(content: bytes, name: str, note: str = "") -> Response:
    headers = {"Content-Disposition": f'attachment; filename="veduta-{name}"'}
    headers |= {"Veduta-Note": quote(note, errors="replace")} if note else {}
    return Response(content, 200, headers, _TYPES.get(Path(name).suffix, "application/zip"))


def as_jpeg(content: bytes, lasting: bool = False) -> Response:
    """A `lasting` address changes when its picture does."""
    return Response(
        content, 200, {"Cache-Control": "private, max-age=86400" if lasting else "no-cache"}, "image/jpeg"
    )


class Exports:
    def __init__(self, gallery: Gallery, image_url: str | None) -> None:
        self._gallery = gallery
        self._writers: dict[Export, Callable[[Any, Path], None]] = {
            "results.csv": veduta.write_csv,
            "coco.json": veduta.write_coco,
            "annotations.json": partial(veduta.write_annotations, image_url=image_url),
            "results.html": veduta.write_html,
            "plate.pdf": veduta.write_plate,
            "query.npz": veduta.save_query,
        }

    def file(self, found: Any, name: Export) -> Response:
        if name != "crops.zip":
            return download(written(self._writers[name], found, name), name)
        own, missing, listing = listed(found), list[str](), self._gallery.listing
        gone = [
            m.image for each in own for m in each.matches if listing.lookup(image_id(m.image, m.page)) is None
        ]
        try:
            content = written(partial(veduta.write_crops, folder=self._gallery.folder), own, name)
        except veduta.InputError:
            best = [replace(each, thumbnails=partial(self._best, each, missing)) for each in own]
            content = written(veduta.write_crops, best, name)
        notes = {
            "The folder lacks {}, so the store's small copy was cropped.": [
                n for n in missing if n not in gone
            ],
            "The collection no longer has {}, so that crop may be blank.": gone,
        }
        return download(
            content, name, " ".join(text.format(_some(names)) for text, names in notes.items() if names)
        )

    def _best(self, found: Found, missing: list[str], n: int) -> bytes:
        try:
            picture = self._gallery.collection.picture(
                found.matches[n], None, self._gallery.folder, full=True
            )
        except veduta.InputError:
            missing.append(found.matches[n].image)
            return found.thumbnails(n)
        picture.save(buffer := io.BytesIO(), "TIFF")
        return buffer.getvalue()


def _some(names: list[str]) -> str:
    return ", ".join(names[:3]) + f" and {len(names) - 3} more" * (len(names) > 3)
