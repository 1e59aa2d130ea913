"""Results as annotations for other tools: COCO, and the W3C's Web Annotations."""

import json
import os
import re
import uuid
from collections.abc import Iterable
from pathlib import PurePosixPath
from typing import Any
from urllib.parse import quote

from veduta.errors import InputError
from veduta.results.files import write_file
from veduta.results.records import Match
from veduta.results.result import Found, listed
from veduta.text import encodable


def write_coco(results: Found | Iterable[Found], path: str | os.PathLike[str]) -> None:
    """Write a COCO data set, with a category for each query or motif, and an annotation for each match."""
    images: dict[tuple[str, int | None], dict[str, Any]] = {}
    categories, annotations = [], list[dict[str, Any]]()
    for number, result in enumerate(listed(results), 1):
        categories.append({"id": number, "name": encodable(result.name)})
        for match in result.matches:
            (width, height), box = map(int, match.image_size), [int(value) for value in match.box]
            image = {
                "id": len(images) + 1,
                "file_name": encodable(match.image),
                "width": width,
                "height": height,
            }
            image |= {"page": int(match.page)} if match.page else {}
            image = images.setdefault((match.image, match.page), image)
            outline = [float(value) for corner in match.corners for value in corner]
            own = {"id": len(annotations) + 1, "image_id": image["id"], "category_id": number, "bbox": box}
            rest = {
                "area": box[2] * box[3],
                "iscrowd": 0,
                "segmentation": [outline],
                "score": float(match.score),
            }
            annotations.append(own | rest | _judged(match))
    about = {"info": {"description": "Matches found by Veduta"}, "licenses": []}
    _write(
        path, about | {"images": list(images.values()), "categories": categories, "annotations": annotations}
    )


def write_annotations(
    results: Found | Iterable[Found], path: str | os.PathLike[str], image_url: str | None = None
) -> None:
    """Write a page of Web Annotations, each with a target that ends in `#xywh=X,Y,W,H`.

    Args:
        image_url: What comes before that: for a IIIF viewer, the canvas's id. In it, `{image}`, `{stem}`,
            `{page}` and `{COLUMN}` of the metadata are filled in. By default the image's relative path.
    """
    items = []
    for result in listed(results):
        for rank, match in enumerate(result.matches, 1):
            page = f"page={match.page}&" if match.page and "{page}" not in (image_url or "") else ""
            target = f"{_url(image_url or '{image}', match)}#{page}xywh={','.join(map(str, match.box))}"
            text = f"{encodable(result.name)}: rank {rank}, score {match.score:.2f}"
            body = {"type": "TextualBody", "format": "text/plain", "value": text}
            own = {"id": _id(target, text), "type": "Annotation", "motivation": "commenting"}
            items.append(own | {"body": body, "target": target, "corners": match.outline} | _judged(match))
    contexts = ["http://www.w3.org/ns/anno.jsonld", "http://iiif.io/api/presentation/3/context.json"]
    id = _id(*(item["id"] for item in items))
    _write(path, {"@context": contexts, "id": id, "type": "AnnotationPage", "items": items})


def _judged(match: Match) -> dict[str, object]:
    return {"convincing": bool(match.convincing), "transform": match.transform}


def _url(pattern: str, match: Match) -> str:
    """A column's value goes in as it is, since it may be a whole address."""
    name = encodable(match.image)
    own = {"image": quote(name), "stem": quote(PurePosixPath(name).stem), "page": str(match.page or 1)}

    def value(field: re.Match[str]) -> str:
        if field[1] not in (values := match.metadata | own):
            raise InputError(f"The image URL has {field[0]}, and {name} has no such value in its metadata.")
        return values[field[1]]

    return re.sub(r"\{([^{}]*)\}", value, pattern)


def _id(*parts: object) -> str:
    return uuid.uuid5(uuid.NAMESPACE_URL, repr(parts)).urn


def _write(path: str | os.PathLike[str], content: dict[str, Any]) -> None:
    write_file(path, json.dumps(content, indent=2).encode())
