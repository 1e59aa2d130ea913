"""A canvas's picture, with no more pixels than are needed, from the Image API at any level of compliance."""

import io
import json
import math
import re
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from PIL import Image

from veduta.boxes import Box
from veduta.errors import ImageError
from veduta.images import formats
from veduta.images.tones import flatten
from veduta.sources.iiif.fetching import Refused, fetch
from veduta.sources.iiif.services import Service

IMAGE_BYTES, INFO_BYTES = 200_000_000, 1_000_000


@dataclass(frozen=True)
class Painting:
    """An image at `url`, which may have a `service`. Its `region` there fills a box of the canvas."""

    url: str
    box: Box
    service: str = ""
    region: str = "full"
    rotation: str = "0"


@dataclass(frozen=True)
class Canvas:
    """Its paintings lie over each other in order. `trusted` is as its manifest is."""

    size: tuple[int, int]
    paintings: tuple[Painting, ...]
    trusted: bool

    @property
    def host(self) -> str:
        return urlsplit(self.paintings[0].service or self.paintings[0].url).netloc

    def fetch(self, folder: Path, area: float | None = None) -> Path:
        """Without an `area`, it has the canvas's own size at most."""
        scale, path = math.sqrt((area or math.prod(self.size)) / math.prod(self.size)), folder / "canvas"
        if [painting.box for painting in self.paintings] == [(0, 0, *self.size)]:
            path.write_bytes(self._content(self.paintings[0], scale))
            return path
        scale = min(scale, 1)
        whole = Image.new("RGB", [max(round(side * scale), 1) for side in self.size], "white")
        for painting in self.paintings:
            x, y, *size = (round(value * scale) for value in painting.box)
            part = _decoded(self._content(painting, scale))
            whole.paste(part.resize([max(side, 1) for side in size]), (x, y))
        whole.save(path, "TIFF")
        return path

    def _content(self, painting: Painting, scale: float) -> bytes:
        """The image itself stands in for a service that cannot give it."""
        try:
            if painting.service:
                return self._served(painting, math.prod(painting.box[2:]) * scale**2)
        except Refused as refusal:
            if not painting.url or "login" in str(refusal):
                raise
        return self._picture(painting.url)

    def _served(self, painting: Painting, area: float) -> bytes:
        base = painting.service
        try:
            info = Service(json.loads(fetch(f"{base}/info.json", self.trusted, INFO_BYTES).content))
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise error if isinstance(error, ImageError) else Refused("its info.json is not valid") from None
        region, ending = painting.region, f"{painting.rotation}/{info.quality}.jpg"
        if info.scales:
            width, height = map(int, region.split(",")[2:]) if re.fullmatch(r"[\d,]+", region) else info.size
            wanted = max(round(math.sqrt(area * width / height)), 1)
            size = info.whole if wanted >= info.widest(width, height) or "pct" in region else f"{wanted},"
            return self._picture(f"{base}/{region}/{size}/{ending}")
        if (region, painting.rotation) != ("full", "0"):
            raise Refused("its image service cannot cut the part that the canvas shows")
        listed, tiled = info.listed_size(area), info.tiling(area)
        if tiled and math.prod(info.size) / tiled[0] ** 2 < math.prod(listed or info.size):
            return self._stitched(base, info, *tiled)
        return self._picture(f"{base}/full/{info.spelled(*listed) if listed else info.whole}/{ending}")

    def _stitched(self, base: str, info: Service, factor: int, tile: tuple[int, int]) -> bytes:
        whole = Image.new("RGB", [-(-side // factor) for side in info.size])
        for y in range(0, info.size[1], tile[1] * factor):
            for x in range(0, info.size[0], tile[0] * factor):
                width, height = (
                    min(tile[0] * factor, info.size[0] - x),
                    min(tile[1] * factor, info.size[1] - y),
                )
                region = "full" if (width, height) == info.size else f"{x},{y},{width},{height}"
                size = info.spelled(-(-width // factor), -(-height // factor))
                content = self._picture(f"{base}/{region}/{size}/0/{info.quality}.jpg")
                whole.paste(_decoded(content), (x // factor, y // factor))
        whole.save(buffer := io.BytesIO(), "TIFF")
        return buffer.getvalue()

    def _picture(self, url: str) -> bytes:
        content = fetch(url, self.trusted, IMAGE_BYTES, "image/*").content
        if formats.kind_by_content(content[: formats.HEAD_BYTES], "") in (None, "PDF"):
            raise ImageError(
                "the server answers with something other than an image, perhaps a page to log in"
            )
        return content


def _decoded(content: bytes) -> Image.Image:
    """A part of a picture, which may be thinner than the reader of whole ones allows."""
    try:
        return flatten(Image.open(io.BytesIO(content)))
    except (OSError, ValueError, Image.DecompressionBombError) as error:
        raise ImageError(f"a part of its picture cannot be decoded ({error})") from None
