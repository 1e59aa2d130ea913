"""Read the canvases of a manifest of version 2 or 3, as libraries really write them."""

import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import urljoin

from veduta.boxes import Box
from veduta.errors import ImageError
from veduta.sources.iiif.canvases import Painting
from veduta.sources.iiif.values import Json, id_of, kind_of, listed, objects

MOST_PAINTINGS, LARGEST_SIDE = 50, 10**7

_NOT_PICTURES = {"sound": "sound", "audio": "sound", "video": "video", "movingimage": "video"}


def canvases(manifest: Json) -> Iterator[Json]:
    """Those of every sequence. A recording has its own parts, and not the picture in their place."""
    yield from (item for item in objects(manifest.get("items")) if kind_of(item) == "canvas")
    for sequence in objects(manifest.get("mediaSequences")):
        yield from objects(sequence.get("elements"))
    for sequence in objects(manifest.get("sequences")):
        if sequence.get("compatibilityHint") != "displayIfContentUnsupported":
            yield from objects(sequence.get("canvases"))


def paintings(canvas: Json, base: str) -> tuple[tuple[int, int], list[Painting], Json]:
    """Return a canvas's size, its images, and itself in version 3. Of a choice, the default is taken.

    Raises:
        ImageError: It has no image.
    """
    annotations = objects(canvas.get("images"))
    annotations += [own for page in objects(canvas.get("items")) for own in objects(page.get("items"))]
    bodies = [
        (_chosen(body), own.get("target") or own.get("on"))
        for own in annotations
        for body in objects(own.get("body") or own.get("resource"))
        if "painting" in str(own.get("motivation", "painting"))
    ]
    kinds = [kind_of(_source(body)) for body, _ in bodies] + [kind_of(canvas)]
    if not (images := [pair for pair, kind in zip(bodies, kinds, strict=False) if kind in ("image", "")]):
        other = next(filter(None, map(_NOT_PICTURES.get, kinds)), None)
        raise ImageError(f"it is {other}, and no picture" if other else "the canvas has no image")
    if len(images) > MOST_PAINTINGS:
        raise ImageError(f"it is made of more than {MOST_PAINTINGS} images")
    if not (size := _size(canvas) or _size(_source(images[0][0]))):
        raise ImageError("the canvas has no width and height")
    own = [_painting(body, _box(target, size), base) for body, target in images]
    items = [_annotation(id_of(canvas), n, *each) for n, each in enumerate(zip(own, images, strict=True))]
    page = {"id": f"{id_of(canvas)}/paintings", "type": "AnnotationPage", "items": items}
    return (
        size,
        own,
        {"id": id_of(canvas), "type": "Canvas", "width": size[0], "height": size[1], "items": [page]},
    )


def _chosen(body: Json) -> Json:
    options = objects(body.get("default") or body.get("items") or body.get("item"))
    return options[0] if kind_of(body) == "choice" and options else body


def _source(body: Json) -> Json:
    return next(iter(objects(body.get("source") or body.get("full"))), body)


def _size(thing: Json) -> tuple[int, int] | None:
    try:
        width, height = int(float(thing["width"])), int(float(thing["height"]))
    except (KeyError, TypeError, ValueError, OverflowError):
        return None
    return (width, height) if 0 < min(width, height) <= max(width, height) <= LARGEST_SIDE else None


def _box(target: Any, size: tuple[int, int]) -> Box:
    found = re.search(r"xywh=(?:pixel:)?(\d+),(\d+),([1-9]\d*),([1-9]\d*)", str(target))
    box = Box(*map(int, found.groups())) if found else Box(0, 0, *size)
    return box._replace(width=min(box.width, size[0]), height=min(box.height, size[1]))


def _service(body: Json) -> Json:
    described = (own for own in objects(_source(body).get("service")) if id_of(own))
    return next((own for own in described if re.search("(?i)image|level[012]", _about(own))), {})


def _about(service: Json) -> str:
    return str([kind_of(service), service.get("@context"), listed(service.get("profile"))[:1]])


def _painting(body: Json, box: Box, base: str) -> Painting:
    """A region is named by a selector, or only in the image's own address."""
    url, service = (own and urljoin(base, own) for own in (id_of(_source(body)), id_of(_service(body))))
    service, selector = (
        service.removesuffix("/info.json").rstrip("/"),
        next(iter(objects(body.get("selector"))), {}),
    )
    asked = url.removeprefix(f"{service}/").split("/")
    region, _, rotation, _ = asked if service and len(asked) == 4 else ("full", "", "0", "")
    region, rotation = str(selector.get("region", region)), str(selector.get("rotation", rotation))
    if not re.fullmatch(r"full|square|pct:[\d.,]+|\d+,\d+,[1-9]\d*,[1-9]\d*", region):
        region = "full"
    return Painting(url, box, service, region, rotation if re.fullmatch(r"!?[\d.]+", rotation) else "0")


def _annotation(canvas: str, n: int, painting: Painting, found: tuple[Json, Any]) -> Json:
    """A viewer would show all of a service's image, so that of a region is left out."""
    body: Json = {"id": painting.url or painting.service, "type": "Image"}
    about = _about(_service(found[0]))
    if painting.service and painting.region == "full":
        version = re.search(r"(?:imageservice|image/)([123])", about.lower())
        level, number = (
            re.search("level[012]", about),
            version[1] if version else "1" if "stanford" in about else "2",
        )
        at, profile = "@" * (number != "3"), level[0] if level else "level0"
        profile = profile if number == "3" else f"http://iiif.io/api/image/{number}/{profile}.json"
        body["service"] = [
            {f"{at}id": painting.service, f"{at}type": f"ImageService{number}", "profile": profile}
        ]
    body |= dict(zip(("width", "height"), _size(_source(found[0])) or (), strict=False))
    target = f"{canvas}#xywh={','.join(map(str, painting.box))}" if "xywh=" in str(found[1]) else canvas
    return {
        "id": f"{canvas}/painting/{n}",
        "type": "Annotation",
        "motivation": "painting",
        "body": body,
        "target": target,
    }
