"""What an image service can give, by its info.json."""

import math
import re
from typing import Any

MOST_TILES = 400


class Service:
    """Of any version of the Image API. One that `scales` gives any width, and others only those they list."""

    def __init__(self, info: dict[str, Any]) -> None:
        context, profile = str(info.get("@context")), info.get("profile", "")
        self.version = (
            3 if "image/3" in context else 2 if "image/2" in context or "@context" not in info else 1
        )
        self.size, self.quality = (
            (int(info["width"]), int(info["height"])),
            "native" if self.version == 1 else "default",
        )
        if min(self.size) < 1:
            raise ValueError
        for part in profile if isinstance(profile, list) else ():
            info = info | part if isinstance(part, dict) else info
        self.scales = "level0" not in str(profile) or bool(
            re.search(r"sizeByW'", str([profile, info.get("extraFeatures")]))
        )
        self._limits = [float(info.get(name) or math.inf) for name in ("maxWidth", "maxHeight", "maxArea")]
        self.whole = "max" if self.version == 3 or min(self._limits) < math.inf else "full"
        self._sizes = sorted((int(own["width"]), int(own["height"])) for own in info.get("sizes") or ())
        self._tiles = [
            (int(factor), (int(own["width"]), int(own.get("height", own["width"]))))
            for own in info.get("tiles") or ()
            for factor in own["scaleFactors"]
        ]

    def widest(self, width: int, height: int) -> float:
        across, down, area = self._limits
        return min(width, across, min(down, across) * width / height, math.sqrt(area * width / height))

    def spelled(self, width: int, height: int) -> str:
        """A size in its canonical form, which alone a server of files has."""
        return f"{width},{height}" if self.version == 3 else f"{width},"

    def listed_size(self, area: float) -> tuple[int, int] | None:
        return next((size for size in self._sizes if math.prod(size) >= area and size != self.size), None)

    def tiling(self, area: float) -> tuple[int, tuple[int, int]] | None:
        """The coarsest scale factor that has enough pixels, and its tiles' size."""
        pixels = {own: math.prod(self.size) / own[0] ** 2 for own in self._tiles if min(own[0], *own[1]) > 0}
        return max(
            (own for own, n in pixels.items() if area <= n <= MOST_TILES * math.prod(own[1])), default=None
        )
