"""Pack an image's vectors into a fraction of their bytes, by transform coding.

Each block of vectors keeps its own principal axes, and each vector its place along those, in four bits an
axis. Nothing is learned from a collection, so an image's bytes depend on that image alone.
"""

from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import numpy as np
import scipy

from veduta.kernels.jit import kernel

LEVELS = 16
FRACTIONS = 8
"""Axes and origins count in eighths of a value."""

Counts = TypeVar("Counts", int, np.ndarray)


@dataclass(frozen=True)
class Packing:
    """Vectors of so many `channels` keep an even number of `axes`, which up to `block` of them share."""

    channels: int
    axes: int
    block: int

    def size(self, vectors: Counts) -> Counts:
        """The bytes of an image that has so many vectors."""
        return -(-vectors // self.block) * self.channels * (2 + self.axes) + vectors * self.axes // 2

    def pack(self, values: np.ndarray) -> "Packed":
        """`values` are whole numbers within -127 to 127, with the channels last."""
        vectors = values.reshape(-1, self.channels)
        blocks = [self._pack_block(vectors[span]) for span in self._spans(len(vectors))]
        return Packed(np.frombuffer(b"".join(blocks), np.uint8), values.shape, self)

    def unpack(self, content: np.ndarray, count: int, dtype: str) -> np.ndarray:
        """Return (count, channels). The sums are exact in float32, so every machine gets the same."""
        values, start = np.empty((count, self.channels), dtype), 0
        least = max(np.iinfo(dtype).min, -127)
        for span in self._spans(count):
            end = start + self.size(span.stop - span.start)
            axes_start, places_start = start + 2 * self.channels, start + (2 + self.axes) * self.channels
            origin = content[start:axes_start].view("<i2") / np.float32(FRACTIONS)
            axes = content[axes_start:places_start].view(np.int8).reshape(self.axes, -1)
            places = _widened(content[places_start:end].reshape(-1, self.axes // 2))
            _round(places @ (axes / np.float32(FRACTIONS)), origin, least, values[span])
            start = end
        return values

    def _spans(self, count: int) -> list[slice]:
        """Blocks of nearly equal lengths."""
        blocks = -(-count // self.block)
        return [slice(count * n // blocks, count * (n + 1) // blocks) for n in range(blocks)]

    def _pack_block(self, vectors: np.ndarray) -> bytes:
        mean = vectors.mean(0, dtype=np.float32)
        centred, axes = vectors - mean, np.zeros((self.axes, self.channels), np.float32)
        strongest = max(self.channels - self.axes, 0), self.channels - 1
        found = scipy.linalg.eigh(centred.T @ centred, subset_by_index=strongest, driver="evx")[1]
        axes[: found.shape[1]] = found.T
        along = centred @ axes.T
        steps = np.ptp(along, axis=0).clip(1e-3) / (LEVELS - 1)
        places = np.rint((along - along.min(0)) / steps).astype(np.uint8)
        scaled = np.rint(FRACTIONS * steps[:, None] * axes).clip(-127, 127)
        origin = np.rint(FRACTIONS * mean - places.mean(0) @ scaled).clip(-32767, 32767)
        return (
            origin.astype("<i2").tobytes() + scaled.astype(np.int8).tobytes() + to_nibbles(places).tobytes()
        )


class Packed(NamedTuple):
    """The bytes of an array of some `shape`. They are copied as they are, since packing twice loses more."""

    content: np.ndarray
    shape: tuple[int, ...]
    packing: Packing


def to_nibbles(values: np.ndarray) -> np.ndarray:
    """Put the first half of each row of values under 16 in the bytes' high bits, and the rest in the low."""
    high, low = np.split(values, 2, 1)
    return high << 4 | low


@kernel
def _widened(pairs: np.ndarray) -> np.ndarray:
    """Undo `to_nibbles`, into float32."""
    count, half = pairs.shape
    places = np.empty((count, 2 * half), np.float32)
    for n in range(count):
        for k in range(half):
            places[n, k], places[n, half + k] = pairs[n, k] >> 4, pairs[n, k] & 15
    return places


@kernel
def _round(sums: np.ndarray, origin: np.ndarray, least: int, values: np.ndarray) -> None:
    """Add the origin to each row, and round and clip into `values`. This overwrites `sums`."""
    for n in range(len(sums)):
        for channel in range(len(origin)):
            sums[n, channel] += origin[channel]
    flat, result, low = sums.reshape(-1), values.reshape(-1), np.float32(least)
    for n in range(len(flat)):
        result[n] = np.int32(min(max(np.rint(flat[n]), low), np.float32(127)))
