"""What discovery compares, and what it finds between two of those."""

import io
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from PIL import Image

from veduta.boxes import Box, Zone
from veduta.kernels.geometry.retakes import Keypoints
from veduta.storage.discoveries import COPY
from veduta.tasks.search.cached_shard import CachedShard


@dataclass(frozen=True)
class StoredImage:
    """One row of a shard: an image, or a close-up of it. Its `id` and its `size` are those of the file."""

    cached: CachedShard
    row: int

    @property
    def whole(self) -> "StoredImage":
        return StoredImage(self.cached, int(self.cached.shard.owners[self.row]))

    @property
    def id(self) -> int:
        return int((shard := self.cached.shard).ids[shard.owners[self.row]])

    @property
    def size(self) -> list[int]:
        return self.cached.shard.frames[self.whole.row][1:]

    @property
    def box(self) -> Box:
        return self.cached.shard.boxes[self.row]

    @property
    def level(self) -> tuple[int, int]:
        """The width and height of the finest level."""
        return self.cached.shard.sizes(self.row)[0]

    @property
    def to_file(self) -> np.ndarray:
        """The map from the finest level's pixels to the file's."""
        return self.cached.to_image(self.row, self.level)

    @property
    def figures(self) -> list[Zone] | None:
        """Those of the whole image, or None if they are not known."""
        shard, image = self.cached.shard, self.whole.row
        return shard.figures[image] if shard.detail.finds_figures or shard.is_zoned(image) else None

    def showing(self, box: Box) -> "StoredImage":
        """The row of the same image that shows a box most finely."""
        return StoredImage(self.cached, self.cached.shard.finest_row(self.whole.row, box))

    def coincides(self, other: "StoredImage") -> bool:
        """Whether the two show much the same part of one image."""
        return self.id == other.id and 2 * self.box.shared_area(other.box) > min(
            self.box.area, other.box.area
        )

    def keypoints(self) -> Keypoints:
        return self.cached.keypoints().read(self.row)

    def thumbnail(self) -> Image.Image:
        return Image.open(io.BytesIO(self.cached.shard.thumbnail(self.row)))


class Link(NamedTuple):
    """A box in each of two whole images, and the map (3 x 3) from the first file's pixels to the second's."""

    first: StoredImage
    second: StoredImage
    score: float
    boxes: np.ndarray
    transform: np.ndarray
    kind: str

    @classmethod
    def of_copies(cls, first: StoredImage, second: StoredImage, transform: np.ndarray) -> Self:
        """`transform` is between the unit squares of two copies of a picture."""
        in_pixels = np.diag([*second.size, 1]) @ transform / [*first.size, 1]
        return cls(
            first, second, np.inf, np.array([[0, 0, *first.size], [0, 0, *second.size]]), in_pixels, COPY
        )

    @property
    def mirrored(self) -> bool:
        return bool(np.linalg.det(self.transform) < 0)

    @property
    def row(self) -> tuple:
        """As `Pairs` holds it."""
        return (self.first.id, self.second.id), self.score, self.boxes, self.transform, self.kind

    def reversed(self) -> "Link":
        back = np.linalg.inv(self.transform)
        return Link(self.second, self.first, self.score, self.boxes[::-1], back, self.kind)

    def in_unit_squares(self) -> tuple[np.ndarray, np.ndarray]:
        """The map and the first box, with x and y as shares of each image's sides."""
        transform = np.linalg.inv(np.diag([*self.second.size, 1])) @ self.transform * [*self.first.size, 1]
        return transform, self.boxes[0] / np.tile(self.first.size, 2)
