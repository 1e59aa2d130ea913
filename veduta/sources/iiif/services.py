"""What an image service can give, by its info.json."""

import json
import math
from collections.abc import Iterator
from typing import NamedTuple

from veduta.boxes import Box
from veduta.sources.iiif.fetching import fetch
from veduta.sources.iiif.hosts import Refused
from veduta.sources.iiif.values import Json, id_of

INFO_BYTES = 1_000_000
MOST_TILES = 400

Size = tuple[int, int]


class Tiling(NamedTuple):
    """Tiles of one size, cut from the image after it was reduced by a `factor`."""

    factor: int
    width: int
    height: int


class Service:
    """Of any version of the Image API. One that `scales` gives any width, and others only those they list."""

    def __init__(self, base: str, info: Json) -> None:
        context, profile = str(info.get("@context", "image/2")), info.get("profile", "")
        for part in profile if isinstance(profile, list) else ():
            if isinstance(part, dict):
                info = info | part
        self.base = base
        self.version = 3 if "image/3" in context else 2 if "image/2" in context else 1
        self.size = int(info["width"]), int(info["height"])
        self.sizes = sorted((int(size["width"]), int(size["height"])) for size in info.get("sizes") or ())
        if min(map(min, [self.size, *self.sizes])) < 1:
            raise ValueError
        features = str([profile, *map(info.get, ("extraFeatures", "extraFormats", "preferredFormats"))])
        self.scales = "level0" not in str(profile) or "'sizeByW'" in features
        self.has_png = "level2" in features or "'png'" in features
        self._limits = [float(info.get(name) or math.inf) for name in ("maxWidth", "maxHeight", "maxArea")]
        if not all(limit > 0 for limit in self._limits):
            raise ValueError
        self.largest = "max" if self.version == 3 or min(self._limits) < math.inf else "full"
        tilings = (
            Tiling(int(factor), int(tile["width"]), int(tile.get("height", tile["width"])))
            for tile in info.get("tiles") or ()
            for factor in tile["scaleFactors"]
        )
        self.tilings = sorted((tiling for tiling in tilings if min(tiling) > 0), reverse=True)

    @classmethod
    def read(cls, base: str, trusted: bool) -> "Service":
        """A library may redirect those who are not logged in to a service with poorer pictures."""
        reply = fetch(f"{base}/info.json", trusted, INFO_BYTES)
        try:
            info = json.loads(reply.content)
            if id_of(info) != base and reply.url.endswith("/info.json"):
                base = reply.url.removesuffix("/info.json")
            return cls(base, info)
        except (ValueError, KeyError, TypeError, AttributeError, OverflowError, RecursionError):
            raise Refused("its info.json is not valid, and may be a page to log in") from None

    def url(self, region: Box, size: str, extension: str) -> str:
        part = "full" if region == (0, 0, *self.size) else ",".join(map(str, region))
        return f"{self.base}/{part}/{size}/0/{'native' if self.version == 1 else 'default'}.{extension}"

    def widest(self, width: int, height: int) -> int:
        """The greatest width at which a region of this size is served."""
        across, down, area = self._limits
        widest = min(width, across, min(down, across) * width / height, math.sqrt(area * width / height))
        return max(int(widest), 1)

    def spelled(self, width: int, height: int) -> str:
        """A size in its canonical form, which alone a server of files has."""
        return f"{width},{height}" if self.version == 3 else f"{width},"

    def tiling(self, region: Box, area: float) -> Tiling | None:
        """The coarsest that gives the region with this many pixels, or else the finest. Tiles are limited."""
        pixels = {tiling: region.width * region.height / tiling.factor**2 for tiling in self.tilings}
        usable = [tiling for tiling in pixels if pixels[tiling] <= MOST_TILES * tiling.width * tiling.height]
        enough = [tiling for tiling in usable if pixels[tiling] >= area]
        return next(iter(enough or usable[-1:]), None)

    def tiles(self, tiling: Tiling, region: Box) -> Iterator[Box]:
        """The tiles that a region touches, in the pixels of the whole image."""
        across, down = tiling.width * tiling.factor, tiling.height * tiling.factor
        for y in range(region.y // down * down, region.y + region.height, down):
            for x in range(region.x // across * across, region.x + region.width, across):
                yield Box(x, y, min(across, self.size[0] - x), min(down, self.size[1] - y))
