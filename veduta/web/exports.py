"""Results as downloads."""

import io
from collections.abc import Callable, Sequence
from contextlib import suppress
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
    "results.csv",
    "coco.json",
    "annotations.json",
    "crops.zip",
    "results.html",
    "plate.pdf",
    "query.npz",
    "places.geojson",
    "map.html",
    "then-and-now.html",
]
_TYPES = {
    ".csv": "text/csv",
    ".json": "application/json",
    ".html": "text/html",
    ".pdf": "application/pdf",
    ".geojson": "application/geo+json",
    ".graphml": "application/xml",
}
_EXPORT_BYTES = 150_000_000
"""The memory that is set aside for an export of thumbnails."""


def written(write: Callable[[Any, Path], object], found: Any, name: str) -> bytes:
    with TemporaryDirectory() as folder:
        write(found, path := Path(folder, name))
        return path.read_bytes()


def download(content: bytes, name: str, note: str = "") -> Response:
    headers = {"Content-Disposition": f'attachment; filename="veduta-{name}"'}
    headers |= {"Veduta-Note": quote(note, errors="replace")} if note else {}
    return Response(content, 200, headers, _TYPES.get(Path(name).suffix, "application/zip"))


def framed(page: Response) -> Response:
    """A written page, for a frame of the page. Its scripts run apart, and can ask nothing of the server."""
    policy = "sandbox allow-scripts allow-forms allow-popups allow-popups-to-escape-sandbox"
    return Response(
        page.body, 200, {"Content-Security-Policy": f"{policy}; frame-ancestors 'self'"}, "text/html"
    )


def as_jpeg(content: bytes, lasting: bool = False) -> Response:
    """A `lasting` address changes when its picture does."""
    return Response(
        content, 200, {"Cache-Control": "private, max-age=86400" if lasting else "no-cache"}, "image/jpeg"
    )


class Exports:
    def __init__(self, gallery: Gallery, image_url: str | None, tiles: str | None) -> None:
        self._gallery = gallery
        self._writers: dict[Export, Callable[[Any, Path], None]] = {
            "results.csv": veduta.write_csv,
            "coco.json": veduta.write_coco,
            "annotations.json": partial(veduta.write_annotations, image_url=image_url),
            "results.html": veduta.write_html,
            "query.npz": veduta.save_query,
            "places.geojson": veduta.write_geojson,
            "map.html": partial(veduta.write_map, tiles=tiles),
        }

    def file(self, found: Any, name: Export) -> Response:
        if name == "crops.zip":
            return self.cut(listed(found), veduta.write_crops, name)
        if name == "plate.pdf":
            return self.cut(listed(found)[:1], _write_plate, name)
        if name == "then-and-now.html":
            return self.cut(listed(found)[:1], _write_then_and_now, name)
        with self._gallery.decoder.budget.borrowed(_EXPORT_BYTES):
            return download(written(self._writers[name], found, name), name)

    def cut(self, results: Sequence[Found], write: Callable[..., None], name: str) -> Response:
        """Write what is cut from the originals. Only the server's folder is read, for live images."""
        gallery, missing = self._gallery, list[str]()
        matches = [match for found in results for match in found.matches]
        gone = [match.image for match in matches if self._key(match) is None]
        costs = [veduta.DecodingCost.of_name(m.image, m.image_size) for m in matches if gallery.folder]
        whole = all(gallery.decoder.largest_area(cost) == cost.pixels for cost in costs)
        needed = max((cost.bytes_for(cost.pixels) for cost in costs), default=0)
        with gallery.decoder.budget.borrowed(max(needed, _EXPORT_BYTES)):
            if gallery.folder and whole and not gone:
                with suppress(veduta.InputError):
                    content = written(partial(write, folder=gallery.folder), results, name)
                    return download(content, name)
            best = [replace(found, thumbnails=partial(self._best, found, missing)) for found in results]
            content = written(write, best, name)
        notes = {
            "The folder lacks {}, so the store's small copy was cropped.": missing,
            "The collection no longer has {}, so that crop may be blank.": gone,
        }
        return download(
            content, name, " ".join(text.format(_some(names)) for text, names in notes.items() if names)
        )

    def _key(self, match: veduta.Match) -> str | None:
        listing = self._gallery.listing
        number = listing.lookup(image_id(match.image, match.page))
        return None if number is None else listing.keys[number]

    def _best(self, found: Found, missing: list[str], n: int) -> bytes:
        if not self._gallery.folder or (key := self._key(found.matches[n])) is None:
            return found.thumbnails(n)
        try:
            picture = self._gallery.original(key)
        except veduta.InputError:
            missing.append(found.matches[n].image)
            return found.thumbnails(n)
        picture.save(buffer := io.BytesIO(), "TIFF")
        return buffer.getvalue()


def _write_plate(results: Sequence[Found], path: Path, folder: str | None = None) -> None:
    """The page has chosen the matches."""
    veduta.write_plate(results[0], path, len(results[0].matches), folder)


def _write_then_and_now(results: Sequence[Any], path: Path, folder: str | None = None) -> None:
    veduta.write_then_and_now(results[0], path, folder)


def _some(names: list[str]) -> str:
    more = f" and {len(names) - 3} more" if len(names) > 3 else ""
    return ", ".join(names[:3]) + more
