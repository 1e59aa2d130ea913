"""Look at the pictures behind some pairs, and single out pages that were shot twice and ghosts of ink."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache

import numpy as np

from veduta.boxes import Box
from veduta.kernels.discover import ghosts, reshots
from veduta.kernels.discover.grouping import is_inside
from veduta.kernels.discover.growing import alike_share
from veduta.kernels.geometry.retakes import retake_transform
from veduta.storage.discoveries import COPY, Pairs
from veduta.storage.shards import Place
from veduta.tasks.discover.links import Link, StoredImage
from veduta.tasks.discover.pairing import Job, figure_links, opened

GHOST = "ghost"
"""The kind of a pair whose second box holds nothing but the ghost of its first."""


def screen_pairs(job: Job, searched: Sequence[int], pairs: Pairs, places: Mapping[int, Place]) -> Pairs:
    """Write and return what remains of the pairs that the images `searched` gave, with copies and ghosts.

    `places` has every image of the pairs.
    """
    collection, ends = opened(job, places.values())
    images = dict(zip(places, ends, strict=True))
    by_image = defaultdict[int, list[Link]](list)
    for (one, other), *rest in zip(*pairs, strict=True):
        by_image[one].append(Link(images[one], images[other], *rest))
    screen, screened, suspects = _Screen(job), list[Link](), list[StoredImage]()
    for id, links in by_image.items():
        screened += (kept := list(screen.without_ghosts(screen.without_reshots(links))))
        if not job.mirror and screen.has_faint_figure(kept):
            suspects.append(images[id])
    # The ghosts of two impressions match each other unmirrored. Only their sources give them away.
    mirrored = figure_links(suspects, collection, job.kinds[:1], mirrorings=[True])
    screened += [link for link in screen.without_ghosts(mirrored) if link.kind == GHOST]
    job.screened.write_part(searched, found := Pairs.of([link.row for link in screened]))
    return found


class _Screen:
    """Keeps the pictures and keypoints of the last few images at hand."""

    def __init__(self, job: Job) -> None:
        self._picture = lru_cache(4)(lambda image: image.thumbnail().convert("L"))
        self._keypoints = lru_cache(4)(lambda image: job.kinds[0].read(image.cached, image.row))

    def without_reshots(self, links: Sequence[Link]) -> Iterator[Link]:
        """Two shots of one page share no figure. They are copies if each shows about all of it."""
        by_partner = defaultdict[StoredImage, list[Link]](list)
        for link in links:
            by_partner[link.second].append(link)
        for between in by_partner.values():
            alike = [link for link in between if link.kind != COPY and self._is_widely_alike(link)]
            if not alike:
                yield from between
                continue
            one, other = alike[0].first, alike[0].second
            first, second = self._picture(one), self._picture(other)
            transform = retake_transform(first, second, (one.keypoints(), other.keypoints()))
            if transform is not None:
                yield Link.of_copies(one, other, transform)
            elif not any(reshots.agree_around(first, second, *link.in_unit_squares()) for link in alike):
                yield from between

    def without_ghosts(self, links: Iterable[Link]) -> Iterator[Link]:
        """A ghost that has its place to itself is noted, so that all other pairs on it can be left out."""
        for link in links:
            if not link.mirrored:
                yield link
                continue
            ink = self._ink(link)
            if (ghost := ghosts.ghost_end(ink, *link.in_unit_squares())) is None:
                yield link
            elif ghosts.is_bare(ink, ghost):
                yield (link if ghost == 1 else link.reversed())._replace(kind=GHOST)

    def has_faint_figure(self, links: Sequence[Link]) -> bool:
        """Each figure of an image is judged by its best pair."""
        seen = list[Box]()
        for link in sorted((link for link in links if link.kind != COPY), key=lambda link: -link.score):
            box = Box(*link.boxes[0])
            if not any(is_inside(box, other) for other in seen):
                if self._ink(link).shared.min() < ghosts.FAINT_DEPTH:
                    return True
                seen.append(box)
        return False

    def _is_widely_alike(self, link: Link) -> bool:
        if link.mirrored or link.first == link.second:
            return False
        levels = np.diag([*link.second.level, 1]), np.diag([*link.first.level, 1])
        transform = levels[0] @ link.in_unit_squares()[0] @ np.linalg.inv(levels[1])
        share = alike_share(self._keypoints(link.first), self._keypoints(link.second), transform)
        return share >= reshots.LEAST_ALIKE_SHARE

    def _ink(self, link: Link) -> ghosts.Ink:
        return ghosts.measure_ink(
            self._picture(link.first), self._picture(link.second), *link.in_unit_squares()
        )
