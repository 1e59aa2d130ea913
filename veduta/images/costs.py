"""How much memory it takes to read a picture, judged from its header."""

import math
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import IO, Any, ClassVar, Self

from veduta.images import decoders, formats
from veduta.images.reader import picture_size

_DECODER_BYTES = {
    "GIF": 2,
    "BMP": 4,
    "JPEG": 6,
    "PDF": 6,
    "HEIC": 10,
    "AVIF": 12,
    "JPEG 2000": 16,
    "WebP": 16,
}
"""What a format's decoder may hold for each pixel of the file, however much the picture is reduced."""
_OTHER_DECODER_BYTES = 7


@dataclass(frozen=True)
class DecodingCost:
    """A picture's `size`, and the bytes that its decoder holds for each pixel."""

    PIXEL_BYTES: ClassVar[int] = 4
    """What Pillow keeps for a pixel in colour."""

    size: tuple[int, int]
    decoder_bytes: float

    @classmethod
    def of_file(cls, path: Path, page: int | None, max_pixels: int) -> Self:
        """`page` counts from 1. A file whose header cannot be read raises `ImageError`."""
        size = picture_size(path, page=(page or 1) - 1, max_pixels=max_pixels)
        with path.open("rb") as file:
            kind = formats.kind_by_content(file.read(formats.HEAD_BYTES), path.suffix)
            return cls(size, _coefficient_bytes(file) if kind == "JPEG" else _decoder_bytes(kind))

    @classmethod
    def of_name(cls, name: str, size: tuple[int, int]) -> Self:
        """For a file that is not at hand. Its extension is trusted."""
        return cls(size, _decoder_bytes(formats.kind_by_suffix(PurePath(name).suffix)))

    @property
    def pixels(self) -> int:
        return math.prod(self.size)

    @property
    def least_bytes(self) -> int:
        """What the decoder holds, however much the picture is reduced."""
        return round(self.pixels * self.decoder_bytes)

    def bytes_for(self, area: int) -> int:
        """The peak while the picture is read, with its sides halved while `area` pixels remain.

        The result lies first beside the decoder's memory, and then beside a copy of itself.
        """
        pixels = self.pixels
        while pixels >= 4 * area:
            pixels //= 4
        kept = pixels * self.PIXEL_BYTES
        return kept + max(self.least_bytes, kept)


def _decoder_bytes(kind: str | None) -> int:
    return _DECODER_BYTES.get(kind or "", _OTHER_DECODER_BYTES)


def _coefficient_bytes(file: IO[bytes]) -> float:
    """A JPEG of several scans is held whole, at two bytes a sample. Colours may be subsampled."""
    image: Any = decoders.open_image(file, "JPEG")
    samples = [max(across * down, 1) for _, across, down, _ in image.layer] or [1]
    return 2 * sum(samples) / max(samples)
