"""Rectangles in the pixels of an upright image."""

from __future__ import annotations

from typing import NamedTuple


class Box(NamedTuple):
    """A rectangle, counted in pixels from the top left corner."""

    x: int
    y: int
    width: int
    height: int

    @property
    def area(self) -> int:
        return self.width * self.height

    def shared_area(self, other: Box) -> int:
        width = min(self.x + self.width, other.x + other.width) - max(self.x, other.x)
        height = min(self.y + self.height, other.y + other.height) - max(self.y, other.y)
        return max(width, 0) * max(height, 0)

    def overlap(self, other: Box) -> float:
        """Intersection over union, from 0 to 1."""
        shared = self.shared_area(other)
        return shared / (self.area + other.area - shared) if shared else 0.0

    def holds(self, other: Box) -> bool:
        """Whether nine tenths of the other lie inside."""
        return self.shared_area(other) >= 0.9 * other.area


class Zone(NamedTuple):
    """Where a figure lies in its image, its kind, and a score from 0 to 1."""

    box: Box
    kind: str
    score: float


def inside(left: float, top: float, right: float, bottom: float, size: tuple[int, int]) -> Box:
    """The part of a rectangle that lies in an image, and at least one pixel."""
    x, y = min(max(round(left), 0), size[0] - 1), min(max(round(top), 0), size[1] - 1)
    return Box(x, y, max(min(round(right), size[0]) - x, 1), max(min(round(bottom), size[1]) - y, 1))
