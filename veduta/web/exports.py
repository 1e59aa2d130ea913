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
        try:
            return download(
                written(partial(veduta.write_crops, folder=self._gallery.folder), found, name), name
            )
        except veduta.InputError:
            missing: list[str] = []
            best = [replace(own, thumbnails=partial(self._best, own, missing)) for own in listed(found)]
            content = written(veduta.write_crops, best, name)
        shown = ", ".join(missing[:3]) + f" and {len(missing) - 3} more" * (len(missing) > 3)
        note = f"The folder lacks {shown}, so the store's small copy was cropped."
        return download(content, name, note * bool(missing))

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
