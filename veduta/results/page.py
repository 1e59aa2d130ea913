"""Results as one self-contained HTML page."""

from __future__ import annotations

import io
import os
from collections.abc import Sequence
from typing import Any

from PIL import Image

from veduta.results.attention import cell_energy, heat_map, hog_strokes
from veduta.results.rendering import write_page
from veduta.results.result import Result

_QUERY_SIDE = 720
_CROP_SIDE = 480


def write_html(results: Result | Sequence[Result], path: str | os.PathLike[str]) -> None:
    """Write a page with a section a query. It embeds its pictures, and needs no scripts and no network.

    Raises:
        InputError: The path cannot be written. An earlier file there is kept.
    """
    pictures = _Pictures()
    sections = [
        _section(result, pictures) for result in ([results] if isinstance(results, Result) else results)
    ]
    write_page("page.html.jinja", path, sections=sections, pictures=pictures.ids)


class _Pictures:
    """The page's JPEGs. Each is embedded once, stretched to its original size, and then shown by id."""

    def __init__(self) -> None:
        self.ids: dict[tuple[bytes, tuple[int, int]], str] = {}

    def add(self, jpeg: bytes, size: tuple[int, int]) -> str:
        return self.ids.setdefault((jpeg, size), f"picture-{len(self.ids)}")


def _section(result: Result, pictures: _Pictures) -> dict[str, Any]:
    picture = result.picture.convert("RGB")
    crop = _crop(picture, result)
    picture.thumbnail((_QUERY_SIDE, _QUERY_SIDE))
    heat = None
    if result.template:
        heat = _jpeg(heat_map(crop, cell_energy(result.template, result.feature_weights)))
    hog = result.template.get("hog")
    return {
        "result": result,
        "picture": pictures.add(_jpeg(picture), result.picture_size),
        "heat": heat and pictures.add(heat, (result.box.width, result.box.height)),
        "strokes": None if hog is None else hog_strokes(hog),
        "thumbnails": [
            pictures.add(result.thumbnails(n), match.image_size) for n, match in enumerate(result.matches)
        ],
    }


def _crop(picture: Image.Image, result: Result) -> Image.Image:
    """The query box, cut from a picture that may be smaller than the original."""
    x, y, width, height = result.box
    across, down = picture.width / result.picture_size[0], picture.height / result.picture_size[1]
    zoom = _CROP_SIDE / max(width, height)
    size = max(1, round(width * zoom)), max(1, round(height * zoom))
    extent = (
        x * across,
        y * down,
        min((x + width) * across, picture.width),
        min((y + height) * down, picture.height),
    )
    return picture.resize(size, Image.Resampling.BICUBIC, extent)


def _jpeg(picture: Image.Image) -> bytes:
    buffer = io.BytesIO()
    picture.save(buffer, "JPEG", quality=85)
    return buffer.getvalue()
