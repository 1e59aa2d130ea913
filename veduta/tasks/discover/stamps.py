"""Link initials and stamps by their lines.

Two initials of one letter share many keypoints, and two impressions of a faint stamp share few.
"""

from collections.abc import Collection, Iterator, Sequence
from functools import lru_cache
from itertools import zip_longest

import numpy as np
from PIL import Image

from veduta.boxes import Box, Zone
from veduta.kernels.deep.patches import fit_grid
from veduta.kernels.discover.figures import is_plain, lie_in
from veduta.kernels.geometry import lines
from veduta.kernels.geometry.poses import box_around, corners_of, ellipse_in, mirroring, onto_box, project
from veduta.storage.discoveries import LINES
from veduta.tasks.discover.descriptors import Descriptors
from veduta.tasks.discover.links import Link, StoredImage
from veduta.tasks.discover.partners import RANKS, most_voted
from veduta.tasks.search.cached_shard import CachedShard

KINDS = "initial", "stamp"
ENOUGH = 27
"""The score of lines that another design of the same shape does not reach."""
TRIED = 8
"""Of the partners that each kind of descriptor names. Later ones are tried only while they succeed."""
MOST_STRETCH = 1.6


def line_links(
    images: Sequence[StoredImage],
    collection: Sequence[CachedShard],
    kinds: Sequence[Descriptors],
    mirrored: bool,
    copied: Collection[tuple[int, int]],
) -> Iterator[Link]:
    grey = lru_cache(32)(lambda row: row.thumbnail().convert("L"))
    marks = [
        (image.showing(zone.box), zone)
        for image in images
        for zone in image.figures or ()
        if zone.kind in KINDS
    ]
    crops = [(row, zone, _crop(grey(row), row, zone.box)) for row, zone in marks]
    crops = [(row, zone, crop) for row, zone, crop in crops if zone.kind != "initial" or not is_plain(crop)]
    votes = [
        most_voted(collection, kind, [_words(row, zone.box, kind, mirrored) for row, zone, _ in crops])
        for kind in kinds
    ]
    for (row, zone, crop), *ranked in zip(crops, *votes, strict=True):
        own = lines.Lines(crop[:, ::-1] if mirrored else crop, np.ones(crop.shape))
        from_file = mirroring(1, mirrored) @ np.linalg.inv(onto_box(zone.box))
        places = [place for place in _places(ranked, zone) if (row.id, place[0].id) not in copied]
        places = [(other, box) for other, box in places if other.id != row.id or not box.overlap(zone.box)]
        is_common = False
        for rank, (other, box) in enumerate(places):
            if rank >= TRIED * len(kinds) and not (is_common and rank in RANKS):
                continue
            picture = grey(other)
            to_file = other.cached.to_image(other.row, picture.size)
            fit = own.near(np.asarray(picture, np.float32), np.linalg.inv(to_file) @ onto_box(box))
            if is_common := fit.score >= ENOUGH:
                boxes = np.array(
                    [zone.box, box_around(project(to_file @ fit.transform, ellipse_in((0, 0, 1, 1))))]
                )
                yield Link(
                    row.whole,
                    other.whole,
                    fit.score / ENOUGH,
                    boxes,
                    to_file @ fit.transform @ from_file,
                    LINES,
                )


def _places(ranked: Sequence[Sequence[StoredImage]], zone: Zone) -> list[tuple[StoredImage, Box]]:
    """The figures of about a zone's shape in some rows, which take turns. A close-up may have none listed."""
    places = []
    for row in dict.fromkeys(row for turn in zip_longest(*ranked) for row in turn if row):
        boxes = [other.box for other in row.figures or () if row.showing(other.box) == row]
        if not boxes and row != row.whole:
            x, y, width, height = row.box
            boxes = [Box(x + width // 9, y + height // 9, width - width // 9 * 2, height - height // 9 * 2)]
        for box in boxes:
            stretch = box.width * zone.box.height / (box.height * zone.box.width)
            if 1 / MOST_STRETCH < stretch < MOST_STRETCH and box[2:] != tuple(row.size):
                places.append((row, box))
    return places


def _words(row: StoredImage, box: Box, kind: Descriptors, mirrored: bool) -> tuple[np.ndarray, np.ndarray]:
    local = kind.read(row.cached, row.row, mirrored)
    points = project(row.to_file @ mirroring(row.level[0], mirrored), local.points)
    return kind.words(row.cached, local.descriptors[lie_in(points, [box])])


def _crop(grey: Image.Image, row: StoredImage, box: Box) -> np.ndarray:
    from_file = np.linalg.inv(row.cached.to_image(row.row, grey.size))
    corners = project(from_file, corners_of(box)).clip(0, grey.size)
    size = fit_grid(box[2:], lines.AREA_PIXELS)[::-1]
    return np.asarray(grey.resize(size, Image.Resampling.BICUBIC, (*corners[0], *corners[2])))
