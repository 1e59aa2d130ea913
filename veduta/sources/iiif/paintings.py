"""One image on a canvas, and how the part of it that is shown is cut out and turned."""

import io
import math
import re
from dataclasses import dataclass, field

from PIL import Image, ImageOps

from veduta.boxes import Box, inside
from veduta.errors import ImageError
from veduta.images.tones import flatten
from veduta.sources.iiif.services import Size

SHAPE_TOLERANCE = 0.05
"""Two sizes have one shape if their proportions differ by no more than this share, beyond rounding."""


@dataclass(frozen=True)
class Painting:
    """An image at `url`, which may have a `service`. Its `region`, after a `rotation`, fills a `box`.

    The box is in the canvas, and the other two are written as in the Image API. The `repr` is part of a
    canvas's version, so a change to it makes every store fetch its pictures again.
    """

    url: str
    box: Box
    service: str = ""
    region: str = "full"
    rotation: str = "0"
    stated_size: Size | None = field(default=None, repr=False)
    """What the manifest says of the image at `url`."""
    has_selector: bool = field(default=False, repr=False)
    """Whether `url` gives the whole image, of which a selector picks the region. Otherwise it gives that."""

    @property
    def is_whole(self) -> bool:
        return (self.region, self.rotation) == ("full", "0")

    @property
    def may_be_transparent(self) -> bool:
        return not re.search(r"(?i)\.jpe?g($|\?)", self.url)

    def region_in(self, size: Size) -> Box:
        """The region in pixels, given the size of the whole image."""
        if self.region == "full":
            return Box(0, 0, *size)
        if self.region == "square":
            side = min(size)
            return Box((size[0] - side) // 2, (size[1] - side) // 2, side, side)
        x, y, width, height = map(float, self.region.removeprefix("pct:").split(","))
        if self.region.startswith("pct:"):
            across, down = size[0] / 100, size[1] / 100
            x, y, width, height = x * across, y * down, width * across, height * down
        return inside(x, y, x + width, y + height, size)

    def turned(self, image: Image.Image) -> Image.Image:
        if self.rotation.startswith("!"):
            image = ImageOps.mirror(image)
        degrees = float(self.rotation.removeprefix("!"))
        if degrees % 90:
            image = image.convert("RGBA")  # the corners stay clear
        return image.rotate(-degrees, Image.Resampling.BICUBIC, expand=True)


def same_shape(first: Size, second: Size) -> bool:
    (width, height), (other_width, other_height) = sorted([first, second], key=math.prod)
    across, down = width * other_height, height * other_width
    return abs(across - down) <= SHAPE_TOLERANCE * max(across, down) + other_width + other_height


def decoded(content: bytes) -> Image.Image:
    """A part of a picture, which keeps its transparency, and may be thinner than the reader allows."""
    try:
        image = ImageOps.exif_transpose(Image.open(io.BytesIO(content)))
        return image.convert("RGBA") if image.has_transparency_data else flatten(image)
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise ImageError(f"a part of its picture cannot be decoded ({error})") from None


def encoded(image: Image.Image) -> bytes:
    image.save(buffer := io.BytesIO(), "TIFF")
    return buffer.getvalue()


def cut(image: Image.Image, region: Box, size: Size) -> Image.Image:
    """Cut a region of an image of some `size` from a copy, which may be reduced."""
    across, down = image.width / size[0], image.height / size[1]
    right, bottom = region.x + region.width, region.y + region.height
    x, y, width, height = inside(
        region.x * across, region.y * down, right * across, bottom * down, image.size
    )
    return image.crop((x, y, x + width, y + height))
