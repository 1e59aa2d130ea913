"""Pack an image's vectors into a fraction of their bytes, by transform coding.

Each block of vectors keeps its own principal axes, and each vector its place along those, in four bits an
axis. Nothing is learned from a collection, so an image's bytes depend on that image alone.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate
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
        blocks = [self._pack_block(vectors[span]) for span in self._spans([len(vectors)])]
        return Packed(np.frombuffer(b"".join(blocks), np.uint8), values.shape, self)

    def unpack(self, content: np.ndarray, counts: Sequence[int], dtype: str) -> np.ndarray:
        """Return (vectors, channels), of one image after another, given how many vectors each has.

        The sums are exact in float32, so every machine gets the same.
        """
        values, start = np.empty((sum(counts), self.channels), dtype), 0
        least = max(np.iinfo(dtype).min, -127)
        for span in self._spans(counts):
            end = start + self.size(span.stop - span.start)
            axes_start, places_start = start + 2 * self.channels, start + (2 + self.axes) * self.channels
            origin = content[start:axes_start].view("<i2") / np.float32(FRACTIONS)
            halves = content[axes_start:places_start].view(np.int8).reshape(2, -1, self.channels)
            axes = halves.swapaxes(0, 1).reshape(self.axes, -1)  # in the order of the nibbles
            places = _widened(content[places_start:end]).reshape(-1, self.axes)
            _round(places @ (axes / np.float32(FRACTIONS)), origin, least, values[span])
            start = end
        return values

    def _spans(self, counts: Sequence[int]) -> Iterator[slice]:
        """Each image has blocks of nearly equal lengths."""
        for first, count in zip(accumulate(counts, initial=0), counts, strict=False):
            blocks = -(-count // self.block)
            for n in range(blocks):
                yield slice(first + count * n // blocks, first + count * (n + 1) // blocks)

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
    """Each byte's high bits and then its low ones, as float32."""
    places = np.empty(2 * len(pairs), np.float32)
    for n in range(len(pairs)):
        places[2 * n], places[2 * n + 1] = np.int32(pairs[n] >> 4), np.int32(pairs[n] & 15)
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
