"""A query as it is searched for: as given, mirrored, or turned."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from PIL import Image, ImageOps, ImageStat

from veduta.images.reader import Picture
from veduta.kernels.features.drawings import ink, shade
from veduta.kernels.features.grid import GridFeature
from veduta.kernels.geometry.matching import FEWEST_POINTS, Pose
from veduta.kernels.geometry.poses import affine, corners_of, project, turned
from veduta.kernels.learn.exemplar import JITTERS, Frame, exemplars, surroundings

_CROP_AREA = 320 * 320


@dataclass(frozen=True)
class View:
    """A query's picture, with the grid of its template laid over its box.

    A turned box is searched for as an upright one of the same area. Its corners reach `spread` times as far.
    `mask` is the same view of a picture that is dark where the query is to be ignored. `unturned` is the
    box of the view from which this one was turned.
    """

    picture: Picture
    frame: Frame
    mirrored: bool = False
    angle: float = 0.0
    spread: float = 1.0
    mask: View | None = None
    unturned: Sequence[float] = ()

    @property
    def outline(self) -> np.ndarray:
        """The corners of the query's box, after any mirroring and before any turn."""
        return corners_of(self.unturned or self.frame.box)

    @property
    def back(self) -> np.ndarray:
        """The map from this view's pixels to those before the turn."""
        corners = corners_of(self.frame.box)
        linear = turned(-self.angle) * math.sqrt(
            np.ptp(self.outline, axis=0).prod() / np.ptp(corners, axis=0).prod()
        )
        return affine(linear, corners.mean(0), self.outline.mean(0))

    def onto(self, box: Sequence[float]) -> np.ndarray:
        """The map that turns the query as this view is turned, and stretches it over a template's box."""
        (x, y, width, height), (turn, centre) = box, self._into_unit_box
        return affine(turn * [[width], [height]], centre, np.array([x + width / 2, y + height / 2]))

    @cached_property
    def _into_unit_box(self) -> tuple[np.ndarray, np.ndarray]:
        reach = np.ptp(self.outline @ turned(self.angle).T, axis=0)
        return np.diag(self.spread / reach) @ turned(self.angle), self.outline.mean(0)

    @property
    def aspect(self) -> float:
        return self.frame.box[2] / self.frame.box[3]

    @property
    def _edges(self) -> tuple[float, float, float, float]:
        """The box's left, top, right and bottom in the picture as it was read, which may be reduced."""
        image = self.picture.image
        x, y, width, height = np.tile(np.divide(image.size, self.picture.true_size), 2) * self.frame.box
        return max(x, 0), max(y, 0), min(x + width, image.width), min(y + height, image.height)

    def positives(self, features: Sequence[GridFeature]) -> np.ndarray:
        return exemplars(self.picture.image, self.picture.true_size, self.frame, features)

    def like(self, other: Frame, features: Sequence[GridFeature]) -> np.ndarray:
        """Return the window on this box in another frame's shape."""
        cell = other.cell * math.sqrt(math.prod(self.frame.box[2:]) / math.prod(other.box[2:]))
        frame = Frame(self.frame.box, other.shape, cell)
        return exemplars(self.picture.image, self.picture.true_size, frame, features, JITTERS[:1])[0]

    def kept(self, shape: tuple[int, int]) -> np.ndarray:
        """Whether each cell of a grid over the box counts."""
        if self.mask is None:
            return np.ones(shape, bool)
        return np.asarray(self.mask.crop.resize(shape[::-1], Image.Resampling.BOX)) >= 128

    def within_box(self, poses: Sequence[Pose]) -> list[Pose]:
        """Drop the descriptors that lie outside the box or under the mask, and undo the view's turn."""
        box, size, found = self.frame.box, self.crop.size, []
        counted = np.pad(self.kept(size[::-1]), 1)
        for pose in poses:
            places = (project(pose.back, pose.points) - box[:2]) / box[2:] * size
            x, y = np.floor(places).clip(-1, size).astype(int).T + 1
            kept = counted[y, x]
            found.append(Pose(pose.descriptors[kept], pose.points[kept], self.back @ pose.back, pose.vector))
        return found if any(len(pose.points) >= FEWEST_POINTS for pose in found) else []

    @cached_property
    def crop(self) -> Image.Image:
        """The box alone, small enough to send to a worker. What is ignored gets the rest's mean colour."""
        size = round(math.sqrt(_CROP_AREA * self.aspect)), round(math.sqrt(_CROP_AREA / self.aspect))
        crop = self.picture.image.resize(size, Image.Resampling.BICUBIC, self._edges)
        if self.mask is None:
            return crop
        mask = self.mask.crop
        plain = Image.new(crop.mode, size, tuple(map(round, ImageStat.Stat(crop, mask).mean)))
        return Image.composite(crop, plain, mask)

    def shaded(self) -> View:
        """Return a sketch with what its strokes enclose in grey."""
        image = self.picture.image.copy()
        left, top, right, bottom = map(round, self._edges)
        mask = shade(self.crop).resize(
            (max(right - left, 1), max(bottom - top, 1)), Image.Resampling.BILINEAR
        )
        image.paste("black", (left, top), mask)
        return replace(self, picture=Picture(image, self.picture.size))

    def drawn(self, shape: tuple[int, int]) -> np.ndarray:
        """Whether each cell of a grid over a sketch has strokes, or lies between them."""
        drawn = Image.fromarray(ink(crop := self.crop) | (np.asarray(shade(crop)) > 0)).convert("L")
        return np.asarray(drawn.resize(shape[::-1], Image.Resampling.BOX)) > 0

    def mirror(self) -> View:
        x, y, width, height = self.frame.box
        flipped = Picture(ImageOps.mirror(self.picture.image), self.picture.size)
        frame = Frame.fit((self.picture.true_size[0] - x - width, y, width, height))
        return View(flipped, frame, mirrored=True, mask=self.mask and self.mask.mirror())

    def turn(self, angle: float) -> View:
        """Return the view turned clockwise by some degrees, on a canvas of its own."""
        if not angle:
            return self
        x, y, width, height = self.frame.box
        pixel = math.sqrt(width * height / _CROP_AREA)
        half = int(0.8 * math.hypot(width, height) / pixel)
        centre, picture = (x + width / 2, y + height / 2), self.picture
        canvas = surroundings(picture.image, picture.true_size, centre, pixel, (half, half))
        cosine, sine = abs(math.cos(math.radians(angle))), abs(math.sin(math.radians(angle)))
        reach = width * cosine + height * sine, width * sine + height * cosine
        spread = math.sqrt(math.prod(reach) / (width * height))
        across, down = (side / spread / pixel for side in reach)
        rotated = Picture(canvas.rotate(-angle, Image.Resampling.BICUBIC), canvas.size)
        frame = Frame.fit((half - across / 2, half - down / 2, across, down))
        return View(
            rotated, frame, self.mirrored, angle, spread, self.mask and self.mask.turn(angle), self.frame.box
        )
