"""Results for IIIF viewers: a page of annotations, or a manifest of the matches, in Presentation 3."""

import hashlib
import json
import math
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath
from typing import Any
from urllib.parse import quote, urljoin

from PIL import Image

from veduta.errors import InputError
from veduta.paths import user_path
from veduta.results.cropping import opened
from veduta.results.figures import Figure, OfOneKind
from veduta.results.files import LONGEST_JPEG_SIDE, Target, check_outside_stores, jpeg, write_file
from veduta.results.records import Match
from veduta.results.result import Exported, Found, listed
from veduta.text import encodable

BASE_URL = "http://localhost:8000/"
"""Where the files are taken to be served, unless the user says."""
LARGEST_CANVAS_PIXELS = 25_000_000
"""The canvas of a larger image is reduced, and its boxes with it."""

_CONTEXT = "http://iiif.io/api/presentation/3/context.json"
_Json = dict[str, Any]


def write_annotations(
    results: Exported, path: Target, image_url: str | None = None, base_url: str | None = None
) -> None:
    """Write a page of annotations, each with a target that ends in `#xywh=X,Y,W,H`.

    Args:
        image_url: What comes before that. In it, `{image}`, `{stem}`, `{page}` and `{COLUMN}` of the metadata
            are filled in. By default a canvas's own id, or else the image's relative path.
        base_url: The address of the folder in which the file will be served. Relative targets then count
            from there, as valid IIIF needs.
    """
    searches, id = listed(results), _address(path, base_url)
    items = [
        _annotation(id, _target(match, image_url, base_url), result, rank, match)
        for result, rank, match in _ranked(searches)
    ]
    page = {"id": id, "type": "AnnotationPage", "label": _text(_title(searches)), "items": items}
    _write(
        path,
        {
            "@context": ["http://www.w3.org/ns/anno.jsonld", _CONTEXT],
            **page,
            "service": _record(id, searches),
        },
    )


def write_manifest(results: Exported, path: str | os.PathLike[str], base_url: str | None = None) -> None:
    """Write a manifest that a viewer opens, with a canvas for each image and its matches as annotations.

    A library's canvas keeps its own image, and its id unless an earlier one has that. The thumbnails of other
    images go into a folder beside the file.

    Args:
        base_url: The address of the folder in which the file will be served.
    """
    searches, id = listed(results), _address(path, base_url)
    canvases, taken_ids = dict[tuple, _Json](), set[str]()
    for result, rank, match in _ranked(searches):
        if (key := (match.store, match.image, match.page)) not in canvases:
            canvas = match.canvas or _thumbnail_canvas(match, result.thumbnails(rank - 1), path, id)
            if canvas["id"] in taken_ids:
                canvas = _with_id(canvas, f"{id}/canvas/{len(canvases) + 1}")
            taken_ids.add(canvas["id"])
            notes = {"id": f"{id}/annotations/{len(canvases) + 1}", "type": "AnnotationPage", "items": []}
            canvases[key] = canvas | _described(match) | {"annotations": [notes]}
        zoom = 1 if match.canvas else canvases[key]["width"] / match.image_size[0]
        target = f"{canvases[key]['id']}#xywh={','.join(str(round(zoom * value)) for value in match.box)}"
        canvases[key]["annotations"][0]["items"].append(_annotation(id, target, result, rank, match))
    if not canvases:
        raise InputError("There are no matches, and a manifest needs a canvas.")
    manifest = {"id": id, "type": "Manifest", "label": _text(_title(searches)), "items": [*canvases.values()]}
    _write(path, {"@context": _CONTEXT, **manifest, "service": _record(id, searches)})


def _with_id(canvas: _Json, id: str) -> _Json:
    """The ids and targets of a canvas's paintings begin with its own id, so they change with it."""

    def moved(thing: _Json, *keys: str) -> _Json:
        return thing | {key: id + thing[key].removeprefix(canvas["id"]) for key in keys}

    pages = [
        moved(page, "id") | {"items": [moved(painting, "id", "target") for painting in page["items"]]}
        for page in canvas["items"]
    ]
    return canvas | {"id": id, "items": pages}


def _ranked(results: Sequence[Found]) -> Iterator[tuple[Found, int, Match]]:
    return ((result, rank, match) for result in results for rank, match in enumerate(result.matches, 1))


def _annotation(base: str, target: str, result: Found, rank: int, match: Match) -> _Json:
    place = "" if isinstance(match, Figure) else f"rank {rank}, "
    text = f"{encodable(result.name)}: {place}score {match.score:.2f}"
    body = {"type": "TextualBody", "format": "text/plain", "value": _inert(text)}
    annotation = {"id": f"{base}/{_digest(target, text)}", "type": "Annotation", "motivation": "commenting"}
    judged = {"corners": match.outline, "convincing": bool(match.convincing), "transform": match.transform}
    return annotation | {"body": body, "target": target} | judged


def _target(match: Match, pattern: str | None, base_url: str | None) -> str:
    page = f"page={match.page}&" if match.page and "{page}" not in (pattern or "") else ""
    source = match.canvas["id"] if match.canvas and not pattern else _url(pattern or "{image}", match)
    source = urljoin(_folder(base_url), source) if base_url else source
    return f"{source}#{page}xywh={','.join(map(str, match.box))}"


def _thumbnail_canvas(match: Match, content: bytes, path: str | os.PathLike[str], manifest: str) -> _Json:
    """The picture is enlarged to its canvas, since viewers such as Mirador place boxes in its pixels."""
    zoom = min(
        math.sqrt(LARGEST_CANVAS_PIXELS / math.prod(match.image_size)),
        LONGEST_JPEG_SIDE / max(match.image_size),
        1,
    )
    width, height = (max(round(zoom * side), 1) for side in match.image_size)
    content = jpeg(opened(content).resize((width, height), Image.Resampling.BILINEAR), 75)
    name = f"{_digest(match.store, match.image, match.page, content)}.jpg"
    folder = f"{user_path(path).stem}-images"
    check_outside_stores(file := user_path(path).with_name(folder) / name)
    file.parent.mkdir(exist_ok=True)
    write_file(file, content, over_picture=True)  # only the same picture has this name
    url = urljoin(manifest, f"{quote(encodable(folder))}/{name}")
    id = f"{url}/canvas"
    body = {"id": url, "type": "Image", "format": "image/jpeg", "width": width, "height": height}
    painting = {
        "id": f"{id}/painting",
        "type": "Annotation",
        "motivation": "painting",
        "body": body,
        "target": id,
    }
    return {
        "id": id,
        "type": "Canvas",
        "width": width,
        "height": height,
        "items": [{"id": f"{id}/paintings", "type": "AnnotationPage", "items": [painting]}],
    }


def _described(match: Match) -> _Json:
    def pair(label: str, value: str) -> _Json:
        return {"label": _text(label), "value": _text(value)}

    about: _Json = {"label": _text(f"{match.title}, page {match.page}" if match.page else match.title)}
    about["metadata"] = [pair(*fact) for fact in match.facts.items()]
    if match.credit:
        about["requiredStatement"] = pair("Credit", match.credit)
    if match.link:
        about["homepage"] = [
            {"id": match.link, "type": "Text", "label": _text(match.title), "format": "text/html"}
        ]
    return about


def _record(id: str, results: Sequence[Found]) -> list[_Json]:
    """A service is the one place where the schema has room for other terms."""
    return [
        {
            "id": f"{id}/provenance",
            "type": "VedutaProvenance",
            "searches": [result.provenance for result in results],
        }
    ]


def _title(results: Sequence[Found]) -> str:
    if results and isinstance(results[0], OfOneKind):
        return "Figures found by Veduta"
    return f"Matches of {results[0].name}" if len(results) == 1 else "Matches found by Veduta"


def _text(text: str) -> _Json:
    return {"none": [_inert(encodable(text))]}


def _inert(text: str) -> str:
    """Viewers take a value for HTML, even if it is called plain."""
    return re.sub(r"<(?=[a-zA-Z/!])", "<\u2060", text)


def _folder(base_url: str | None) -> str:
    if base_url and not re.fullmatch(r"https?://[^\s?#]+", base_url):
        raise InputError(f"The base URL is a folder's address, such as {BASE_URL}, and not {base_url!r}.")
    return (base_url or BASE_URL).rstrip("/") + "/"


def _address(path: Target, base_url: str | None) -> str:
    name = user_path(path).name if isinstance(path, str | os.PathLike) else "annotations.json"
    return _folder(base_url) + quote(encodable(name))


def _url(pattern: str, match: Match) -> str:
    """A column's value goes in as it is, since it may be a whole address."""
    name = encodable(match.image)
    fields = {"image": quote(name), "stem": quote(PurePosixPath(name).stem), "page": str(match.page or 1)}

    def value(field: re.Match[str]) -> str:
        if field[1] not in (values := match.metadata | fields):
            raise InputError(f"The image URL has {field[0]}, and {name} has no such value in its metadata.")
        return values[field[1]]

    return re.sub(r"\{([^{}]*)\}", value, pattern)


def _digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:20]


def _write(path: Target, content: _Json) -> None:
    write_file(path, json.dumps(content, indent=2).encode())
