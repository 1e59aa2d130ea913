"""Find the copies of a picture."""

import io
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from PIL import Image

from veduta.kernels.features import copies
from veduta.tasks.search.cached_shard import CachedShard
from veduta.tasks.search.hits import Hit
from veduta.tasks.search.scanning import Request


@dataclass(frozen=True)
class CopiesRequest(Request):
    """Asks for the images that are copies of a `picture`, whose original has some `aspect`."""

    picture: Image.Image
    aspect: float

    @cached_property
    def _fingerprint(self) -> np.ndarray:
        return copies.fingerprint(self.picture)

    def look(self, cached: CachedShard, rows: np.ndarray) -> list[Hit]:
        shard = cached.shard
        _, widths, heights = np.transpose(shard.frames)
        alike = np.flatnonzero(
            copies.resemble(self._fingerprint, self.aspect, shard.fingerprints, widths / heights)
        )
        return [
            cached.hit(row, 1)
            for row in np.intersect1d(alike, rows).tolist()
            if copies.are_copies(self.picture, Image.open(io.BytesIO(shard.thumbnail(row))))
        ]
