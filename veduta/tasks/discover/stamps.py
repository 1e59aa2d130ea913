"""Link initials and stamps by their lines.

Two initials of one letter share many keypoints, and two impressions of a faint stamp share few.
"""

import math
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import lru_cache
from itertools import zip_longest

import numpy as np
from PIL import Image

from veduta.boxes import Box, Zone
from veduta.kernels.deep.patches import centres, fit_grid
from veduta.kernels.discover.figures import inked, is_plain, lie_in
from veduta.kernels.geometry import lines
from veduta.kernels.geometry.poses import (
    affine,
    box_around,
    corners_of,
    ellipse_in,
    mirroring,
    onto_box,
    project,
)
from veduta.storage.discoveries import LINES
from veduta.tasks.discover.descriptors import Descriptors, Sought
from veduta.tasks.discover.links import Link, StoredImage
from veduta.tasks.discover.partners import RANKS, most_alike, most_voted
from veduta.tasks.search.cached_shard import CachedShard

KINDS = "initial", "stamp"
ENOUGH_LINES = {"initial": 30, "stamp": 21}
"""The score of lines that another design of the same shape does not reach. A stamp's rings do not count."""
ENOUGH_PRODUCT = 3.7
"""Likewise for a stamp, of that score times the cosine of the patches in its middle."""
TRIED = 8
"""Of the partners that each kind of descriptor names. Later ones are tried only while they succeed."""
MOST_STRETCH = 1.7

_MIDDLE = np.array([point for point in centres((10, 10)) / 10 if math.dist(point, (0.5, 0.5)) < 0.3])


def line_links(
    images: Sequence[StoredImage],
    collection: Sequence[CachedShard],
    kinds: Sequence[Descriptors],
    mirrored: bool,
    copied: Collection[tuple[int, int]],
) -> Iterator[Link]:
    zones = [(image, zone) for image in images for zone in image.figures or () if zone.kind in KINDS]
    marks = [_Mark(image.showing(zone.box), zone, mirrored, kinds[1:]) for image, zone in zones]
    marks = [mark for mark in marks if not mark.is_plain_capital]
    votes = [most_voted(collection, kind, [mark.sought(kind) for mark in marks]) for kind in kinds]
    alike = [most_alike(collection, network, [mark.row for mark in marks]) for network in kinds[1:]]
    grey = lru_cache(32)(lambda row: inked(row.thumbnail()))
    for mark, *ranked in zip(marks, *votes, *alike, strict=True):
        yield from _links_of(mark, ranked, TRIED * len(kinds), copied, grey)


def _links_of(
    mark: "_Mark",
    ranked: Sequence[Sequence[StoredImage]],
    tried: int,
    copied: Collection[tuple[int, int]],
    grey: Callable[[StoredImage], np.ndarray],
) -> Iterator[Link]:
    """Try a mark on the figures of its partners, which are `ranked` in several ways, by keypoints first."""
    own = mark.row.id
    places = [
        (other, box)
        for other, box in _places(ranked, mark.zone)
        if (own, other.id) not in copied and (other.id != own or not box.overlap(mark.zone.box))
    ]
    is_common, linked = False, {own}
    for rank, (other, box) in enumerate(places):
        if rank < tried or (is_common and rank in RANKS):
            link = mark.link_to(other, grey(other), box)
            if is_common := link.score >= 1:
                linked.add(other.id)
                yield link
    if mark.zone.kind != "stamp":
        return
    # Where the finder saw no such figure, a stamp may still lie under text or on a map.
    boxed = {other for other, _ in places}
    for other in ranked[0][:TRIED]:
        if (own, other.id) not in copied and other not in boxed and other.id not in linked:
            link = mark.link_to(other, grey(other), mark.likeliest_box(other, grey(other)))
            if link.score >= 1:
                yield link


class _Mark:
    """An initial or a stamp in the `row` that shows it best. `networks` read the store's patches, if any."""

    def __init__(self, row: StoredImage, zone: Zone, mirrored: bool, networks: Sequence[Descriptors]) -> None:
        self.row, self.zone, self._mirrored, self._networks = row, zone, mirrored, networks
        grey = Image.fromarray(inked(row.thumbnail()))
        corners = project(np.linalg.inv(row.cached.to_image(row.row, grey.size)), corners_of(zone.box))
        edges = corners.clip(0, grey.size)[::2].ravel().tolist()
        size = fit_grid(zone.box[2:], lines.AREA_PIXELS)[::-1]
        self.crop = np.asarray(grey.resize(size, Image.Resampling.BICUBIC, tuple(edges)))
        self._lines = lines.Lines(self.crop[:, ::-1] if mirrored else self.crop, np.ones(self.crop.shape))
        self._onto = onto_box(zone.box) @ mirroring(1, mirrored)

    @property
    def is_plain_capital(self) -> bool:
        return self.zone.kind == "initial" and is_plain(self.crop.clip(0, 255).astype(np.uint8))

    def sought(self, kind: Descriptors) -> Sought:
        row = self.row
        local = kind.read(row.cached, row.row, self._mirrored)
        points = project(row.to_file @ mirroring(row.level[0], self._mirrored), local.points)
        return Sought(row, self._mirrored, [np.flatnonzero(lie_in(points, [self.zone.box]))])

    def likeliest_box(self, other: StoredImage, grey: np.ndarray) -> Box:
        transform = other.cached.to_image(other.row, grey.shape[::-1]) @ self._lines.anywhere(grey).transform
        return box_around(project(transform, corners_of((0, 0, 1, 1))))

    def link_to(self, other: StoredImage, grey: np.ndarray, box: Box) -> Link:
        """A stamp's box is rough and its lines are faint, so it is searched widely, and patches help."""
        own_box, is_stamp = self.zone.box, self.zone.kind == "stamp"
        to_file, sides = other.cached.to_image(other.row, grey.shape[::-1]), np.array(own_box[2:])
        rough = affine(
            np.diag(sides * math.sqrt(box.area / own_box.area)), np.full(2, 0.5), corners_of(box).mean(0)
        )
        fit = self._lines.near(grey, np.linalg.inv(to_file) @ rough, is_loose=is_stamp)
        agreement = self._lines.beyond_rings(grey, fit.transform) if is_stamp and fit.score else fit.score
        score, onto_other = agreement / ENOUGH_LINES[self.zone.kind], to_file @ fit.transform
        for network in self._networks[:1] if is_stamp else ():
            here = network.patches_at(self.row.cached, self.row.row, project(self._onto, _MIDDLE))
            there = network.patches_at(other.cached, other.row, project(onto_other, _MIDDLE))
            product = agreement * max((here * there).sum(1).mean(), 0)
            score = max(score, math.sqrt(product / ENOUGH_PRODUCT))
        boxes = np.array([own_box, box_around(project(onto_other, ellipse_in((0, 0, 1, 1))))])
        return Link(self.row.whole, other.whole, score, boxes, onto_other @ np.linalg.inv(self._onto), LINES)


def _places(ranked: Sequence[Sequence[StoredImage]], zone: Zone) -> list[tuple[StoredImage, Box]]:
    """The figures of about a zone's shape in some rows, which take turns. Those of its kind come first."""
    places = []
    for row in dict.fromkeys(row for turn in zip_longest(*ranked) for row in turn if row):
        for box, kind in _figures_in(row):
            stretch = box.width * zone.box.height / (box.height * zone.box.width)
            if 1 / MOST_STRETCH < stretch < MOST_STRETCH and box[2:] != tuple(row.size):
                places.append((kind != zone.kind, row, box))
    return [(row, box) for _, row, box in sorted(places, key=lambda place: place[0])]


def _figures_in(row: StoredImage) -> list[tuple[Box, str]]:
    """A close-up that has none listed is taken for one of no kind, less its margin."""
    listed = [(zone.box, zone.kind) for zone in row.figures or () if row.showing(zone.box) == row]
    if listed or row == row.whole:
        return listed
    x, y, width, height = row.box
    return [(Box(x + width // 9, y + height // 9, width - width // 9 * 2, height - height // 9 * 2), "")]
