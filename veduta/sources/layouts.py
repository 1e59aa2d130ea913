"""Read the figures of ALTO and PAGE files, as eScriptorium and Transkribus write them."""

import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from veduta.errors import InputError

Labelled = tuple[float, float, float, float, str]
"""A figure's x, y, width, height and kind."""

_KINDS = {
    "initial": "dropcap|initial|lettrine",
    "stamp": "stamp|seal",
    "ornament": "ornament|decorat|vignette|headpiece|tailpiece",
    "picture": "graphic|illustrat|image|picture|figure|drawing|chart|mapregion|photo|miniature",
}
_ALTO_BLOCKS = "TextBlock", "Illustration", "GraphicalElement", "ComposedBlock"


class Layout(NamedTuple):
    """One page of a file: the `image` that it names, and its figures in the units of its `size`, if any."""

    image: str
    size: tuple[float, float] | None
    figures: tuple[Labelled, ...]


def kind_of(label: str) -> str | None:
    """The kind of figure that a zone's label means, such as SegmOnto's `DropCapitalZone`."""
    plain = re.sub(r"[\W_]", "", label.casefold())
    return next((kind for kind, words in _KINDS.items() if re.search(words, plain)), None)


def read_layouts(file: Path) -> list[Layout]:
    """Other XML, such as the METS file of an export, has none."""
    try:
        root = ElementTree.parse(file).getroot()
        if _tag(root) == "alto":
            return list(_alto(root))
        return [_page(page) for page in root.iterfind("{*}Page")] if _tag(root) == "PcGts" else []
    except (ElementTree.ParseError, OSError, ValueError, LookupError) as error:
        raise InputError(f"Cannot read the zones in {file}: {error}.") from error


def _alto(root: Element) -> Iterator[Layout]:
    labels = {tag.get("ID"): tag.get("LABEL", "") for tag in root.iterfind("{*}Tags/*")}
    image = root.findtext(".//{*}sourceImageInformation/{*}fileName", "").strip()
    for page in root.iterfind(".//{*}Page"):
        figures = []
        for block in (block for block in page.iter() if _tag(block) in _ALTO_BLOCKS):
            words = [labels.get(id, "") for id in block.get("TAGREFS", "").split()] + [block.get("TYPE", "")]
            if _tag(block) == "Illustration":  # an unlabelled GraphicalElement is a rule
                words.append("picture")
            if kind := kind_of(" ".join(words)):
                figures.append((*_alto_box(block), kind))
        yield Layout(image, _size(page, "WIDTH", "HEIGHT"), tuple(figures))


def _alto_box(block: Element) -> tuple[float, float, float, float]:
    if "WIDTH" not in block.attrib and (polygon := block.find("{*}Shape/{*}Polygon")) is not None:
        return _around(polygon.get("POINTS", ""))
    x, y, width, height = (_number(block.get(name, "")) for name in ("HPOS", "VPOS", "WIDTH", "HEIGHT"))
    return x, y, width, height


def _page(page: Element) -> Layout:
    figures = []
    for region in (region for region in page.iter() if _tag(region).endswith("Region")):
        structure = re.findall(r"structure\s*\{[^}]*?type:([^;}]*)", region.get("custom", ""))
        kind = kind_of(" ".join([*structure, region.get("type", ""), _tag(region)]))
        if kind and (outline := region.find("{*}Coords")) is not None:
            points = outline.get("points") or " ".join(f"{p.get('x')},{p.get('y')}" for p in outline)
            figures.append((*_around(points), kind))
    return Layout(page.get("imageFilename", ""), _size(page, "imageWidth", "imageHeight"), tuple(figures))


def _around(points: str) -> tuple[float, float, float, float]:
    numbers = [_number(text) for text in points.replace(",", " ").split()]
    across, down = numbers[::2], numbers[1::2]
    return min(across), min(down), max(across) - min(across), max(down) - min(down)


def _size(page: Element, *names: str) -> tuple[float, float] | None:
    width, height = (_number(page.get(name) or "0") for name in names)
    return (width, height) if width > 0 and height > 0 else None


def _number(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(f"{text} is no position")
    return number


def _tag(element: Element) -> str:
    return element.tag.rpartition("}")[2]
