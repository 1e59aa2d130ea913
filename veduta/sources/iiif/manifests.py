"""Read the canvases of a manifest of version 2 or 3, as libraries really write them."""

import re
from collections.abc import Iterator
from typing import Any

from veduta.boxes import Box
from veduta.errors import ImageError
from veduta.sources.iiif.paintings import Painting
from veduta.sources.iiif.services import Size
from veduta.sources.iiif.values import Json, absolute, id_of, kind_of, listed, objects

MOST_PAINTINGS = 50
LARGEST_SIDE_PIXELS = 10**7

_NOT_PICTURES = {"sound": "sound", "audio": "sound", "video": "video", "movingimage": "video"}
_NUMBER = r"\d{1,9}(?:\.\d*)?"
_REGION = re.compile(rf"full|square|pct:{_NUMBER}(,{_NUMBER}){{3}}|\d{{1,9}},\d{{1,9}}(,[1-9]\d{{0,8}}){{2}}")
_ROTATION = re.compile(rf"!?{_NUMBER}")


def canvases(manifest: Json) -> Iterator[Json]:
    """Those of every sequence. A recording has its own parts, and not the picture in their place."""
    yield from (item for item in objects(manifest.get("items")) if kind_of(item) == "canvas")
    for sequence in objects(manifest.get("mediaSequences")):
        yield from objects(sequence.get("elements"))
    for sequence in objects(manifest.get("sequences")):
        if sequence.get("compatibilityHint") != "displayIfContentUnsupported":
            yield from objects(sequence.get("canvases"))


def read_canvas(canvas: Json, base: str) -> tuple[Size, list[Painting], Json]:
    """Return a canvas's size, its images, and itself in version 3. Of a choice, the default is taken.

    Raises:
        ImageError: It has no image.
    """
    images = _images(canvas)
    if not (size := _size(canvas) or _size(_source(images[0][0]))):
        raise ImageError("the canvas has no width and height")
    id, paintings, annotations = id_of(canvas), [], []
    for number, (body, target) in enumerate(images):
        paintings.append(painting := _painting(body, _box(target, size), base))
        annotations.append(
            {
                "id": f"{id}/painting/{number}",
                "type": "Annotation",
                "motivation": "painting",
                "body": _described_body(painting, _service(body)),
                "target": f"{id}#xywh={','.join(map(str, painting.box))}" if "xywh=" in str(target) else id,
            }
        )
    page = {"id": f"{id}/paintings", "type": "AnnotationPage", "items": annotations}
    return size, paintings, {"id": id, "type": "Canvas", "width": size[0], "height": size[1], "items": [page]}


def _images(canvas: Json) -> list[tuple[Json, Any]]:
    """The body and the target of each annotation that paints an image."""
    annotations = objects(canvas.get("images"))
    annotations += [item for page in objects(canvas.get("items")) for item in objects(page.get("items"))]
    bodies = [
        (_chosen(body), annotation.get("target") or annotation.get("on"))
        for annotation in annotations
        if _paints(annotation)
        for body in objects(annotation.get("body") or annotation.get("resource"))
    ]
    images = [(body, target) for body, target in bodies if kind_of(_source(body)) in ("image", "")]
    if not images:
        kinds = [*(kind_of(_source(body)) for body, _ in bodies), kind_of(canvas)]
        other = next(filter(None, map(_NOT_PICTURES.get, kinds)), None)
        raise ImageError(f"it is {other}, and no picture" if other else "the canvas has no image")
    if len(images) > MOST_PAINTINGS:
        raise ImageError(f"it is made of more than {MOST_PAINTINGS} images")
    return images


def _paints(annotation: Json) -> bool:
    """One that gives no motivation, or an empty one, is taken to paint."""
    motivation = "".join(map(str, listed(annotation.get("motivation")))).strip().lower()
    return not motivation or "painting" in motivation


def _chosen(body: Json) -> Json:
    options = objects(body.get("default") or body.get("items") or body.get("item"))
    return options[0] if kind_of(body) == "choice" and options else body


def _source(body: Json) -> Json:
    return next(iter(objects(body.get("source") or body.get("full"))), body)


def _size(thing: Json) -> Size | None:
    try:
        width, height = int(float(thing["width"])), int(float(thing["height"]))
    except (KeyError, TypeError, ValueError, OverflowError):
        return None
    return (width, height) if 0 < min(width, height) <= max(width, height) <= LARGEST_SIDE_PIXELS else None


def _box(target: Any, size: Size) -> Box:
    found = re.search(r"xywh=(?:pixel:)?(\d{1,9}),(\d{1,9}),([1-9]\d{0,8}),([1-9]\d{0,8})", str(target))
    box = Box(*map(int, found.groups())) if found else Box(0, 0, *size)
    return box._replace(width=min(box.width, size[0]), height=min(box.height, size[1]))


def _service(body: Json) -> Json:
    services = (service for service in objects(_source(body).get("service")) if id_of(service))
    return next((service for service in services if re.search("(?i)image|level[012]", _about(service))), {})


def _about(service: Json) -> str:
    return str([kind_of(service), service.get("@context"), listed(service.get("profile"))[:1]])


def _painting(body: Json, box: Box, base: str) -> Painting:
    """A region is named by a selector, by a fragment of the image's address, or by that address itself."""
    url, service = id_of(_source(body)), id_of(_service(body))
    url = url and absolute(url, base)
    service = service and absolute(service, base).removesuffix("/info.json").rstrip("/")
    asked = url.removeprefix(f"{service}/").split("/")
    in_url = (asked[0], asked[2]) if service and len(asked) == 4 else ("full", "0")
    selector = next(iter(objects(body.get("selector"))), {})
    region, rotation = str(selector.get("region", in_url[0])), str(selector.get("rotation", in_url[1]))
    if fragment := re.search(r"xywh=(pixel:|percent:)?([\d.,]+)", f"{selector.get('value')} {url}"):
        region = f"pct:{fragment[2]}" if fragment[1] == "percent:" else fragment[2]
    region = region if _REGION.fullmatch(region) else "full"
    rotation = rotation if _ROTATION.fullmatch(rotation) else "0"
    has_selector = in_url == ("full", "0") != (region, rotation)
    # With a fragment in the address, the stated size may be that of the part.
    size = None if "#xywh=" in url else _size(_source(body))
    return Painting(url, box, service, region, rotation, size, has_selector)


def _described_body(painting: Painting, service: Json) -> Json:
    """A viewer would show all of a service's image, so the service of an address that cuts is left out."""
    image: Json = {"id": painting.url.partition("#")[0] or painting.service, "type": "Image"}
    if painting.service and (painting.is_whole or painting.has_selector):
        image["service"] = [_described_service(painting.service, _about(service))]
    if painting.stated_size:
        image["width"], image["height"] = painting.stated_size
    if not painting.has_selector:
        return image
    selector = {"type": "ImageApiSelector", "region": painting.region, "rotation": painting.rotation}
    return {"type": "SpecificResource", "source": image, "selector": selector}


def _described_service(address: str, about: str) -> Json:
    if found := re.search(r"(?:imageservice|image/)([123])", about.lower()):
        version = found[1]
    else:
        version = "1" if "stanford" in about else "2"
    level = found[0] if (found := re.search("level[012]", about)) else "level0"
    if version == "3":
        return {"id": address, "type": "ImageService3", "profile": level}
    profile = f"http://iiif.io/api/image/{version}/{level}.json"
    return {"@id": address, "@type": f"ImageService{version}", "profile": profile}
