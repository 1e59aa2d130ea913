"""A canvas's picture, or a part of it, with no more pixels than are needed."""

import math
from dataclasses import dataclass, field, replace
from pathlib import Path

from PIL import Image

from veduta.boxes import Box
from veduta.images.tones import flatten
from veduta.sources.iiif.addresses import host_name
from veduta.sources.iiif.downloads import Download
from veduta.sources.iiif.hosts import Pace, host_named
from veduta.sources.iiif.paintings import Painting, decoded, encoded
from veduta.sources.iiif.services import Size


@dataclass(frozen=True)
class Canvas:
    """Its paintings lie over each other in order. `trusted` is as its manifest is.

    `pace` is what the listing has learned of its host, and so reaches the workers.
    """

    size: Size
    paintings: tuple[Painting, ...]
    trusted: bool
    pace: Pace = field(default_factory=Pace)

    @property
    def host(self) -> str:
        return host_name(self.paintings[0].service or self.paintings[0].url)

    @property
    def is_one_image(self) -> bool:
        return [painting.box for painting in self.paintings] == [(0, 0, *self.size)]

    @property
    def serves_regions(self) -> bool:
        return self.is_one_image and bool(self.paintings[0].service) and self.paintings[0].is_whole

    def is_layer(self, index: int) -> bool:
        """Whether a painting lies over an earlier one."""
        return any(self.paintings[index].box.overlap(earlier.box) for earlier in self.paintings[:index])

    def fetch(self, folder: Path, area: float | None = None, any_size: bool = False) -> Path:
        """Without an `area`, it has the canvas's own size. With `any_size`, the server may send less."""
        host_named(self.host).adopt(self.pace)
        area, path = area or math.prod(self.size), folder / "canvas"
        if self.is_one_image:
            path.write_bytes(Download(self.paintings[0], area, self.trusted, any_size=any_size).content())
            return path
        scale = min(math.sqrt(area / math.prod(self.size)), 1)
        whole = Image.new("RGB", [max(round(side * scale), 1) for side in self.size], "white")
        for index, painting in enumerate(self.paintings):
            x, y = round(painting.box.x * scale), round(painting.box.y * scale)
            size = [max(round(side * scale), 1) for side in painting.box[2:]]
            download = Download(painting, math.prod(size), self.trusted, self.is_layer(index), any_size)
            part = decoded(download.content()).convert("RGBA").resize(size)
            whole.paste(part, (x, y), mask=part)
        path.write_bytes(encoded(whole))
        return path

    def region(self, box: Box, area: float) -> Image.Image:
        """A box of a canvas that `serves_regions`, with up to `area` pixels."""
        shares = (100 * value / side for value, side in zip(box, self.size * 2, strict=True))
        part = replace(self.paintings[0], region="pct:" + ",".join(map(str, shares)), has_selector=True)
        return flatten(decoded(Download(part, area, self.trusted, any_size=True).content()))
