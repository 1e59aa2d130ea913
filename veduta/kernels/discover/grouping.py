"""Join pairs of matching boxes into motifs.

The boxes of one image that coincide are one impression. Impressions are joined by the strongest pairs first.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from veduta.boxes import Box
from veduta.kernels.geometry.poses import box_around, corners_of, ellipse_in, onto_box, project

SAME, AKIN = 0.4, 0.25
"""A box belongs to an impression if it overlaps the first box this much, and each other one that much."""
INSIDE = 0.6
"""The share of the smaller of two boxes that must be shared for them to show one figure."""
_COMPARED = 8


class Pair(NamedTuple):
    """A box in each of two images, and the map (3 x 3) from the first image's pixels to the second's."""

    score: float
    images: tuple[int, int]
    boxes: tuple[Box, Box]
    transform: np.ndarray


class Impression(NamedTuple):
    """`transform` takes the pixels of the motif's frame to those of the image."""

    image: int
    score: float
    box: Box
    transform: np.ndarray


class Cluster(NamedTuple):
    """A motif: the width and height of its frame, and its impressions, best first."""

    frame: tuple[int, int]
    impressions: list[Impression]

    @property
    def score(self) -> float:
        return float(np.median([impression.score for impression in self.impressions]))


class _Node(NamedTuple):
    """An impression while it is gathered. `links` has the map to each other one, strongest first."""

    image: int
    score: float
    boxes: list[Box]
    links: dict[int, np.ndarray]


def group(pairs: Sequence[Pair]) -> list[Cluster]:
    """Return the motifs, best first, for pairs that are given surest first."""
    nodes, links = _nodes(pairs)
    clusters = [_framed(nodes, members) for members in _components(len(nodes), links)]
    return list(_distinct(sorted(clusters, key=lambda cluster: -cluster.score)))


def _nodes(pairs: Sequence[Pair]) -> tuple[list[_Node], list[tuple[int, int]]]:
    nodes, of_image, links = list[_Node](), defaultdict[int, list[int]](list), []

    def node_of(image: int, box: Box, score: float) -> int:
        for n in sorted(of_image[image], key=lambda n: -box.overlap(nodes[n].boxes[0])):
            first, *others = boxes = nodes[n].boxes
            if box.overlap(first) >= SAME and all(box.overlap(other) >= AKIN for other in others):
                if len(boxes) < _COMPARED:
                    boxes.append(box)
                return n
        of_image[image].append(len(nodes))
        nodes.append(_Node(image, score, [box], {}))
        return len(nodes) - 1

    for pair in pairs:
        one, other = (node_of(*end, pair.score) for end in zip(pair.images, pair.boxes, strict=True))
        if other != one and other not in nodes[one].links:
            nodes[one].links[other], nodes[other].links[one] = pair.transform, np.linalg.inv(pair.transform)
            links.append((one, other))
    return nodes, links


def _components(count: int, links: Sequence[tuple[int, int]]) -> list[list[int]]:
    """One link brings a lone impression into a motif, or joins two pairs. Others need two of each linked."""
    from scipy.cluster.hierarchy import DisjointSet

    sets = DisjointSet(range(count))
    for one, other in links:
        sizes = sets.subset_size(one), sets.subset_size(other)
        if min(sizes) == 1 or max(sizes) == 2:
            sets.merge(one, other)
    while True:
        linked = defaultdict[tuple[int, int], set[int]](set)
        for one, other in links:
            if (roots := (sets[one], sets[other]))[0] != roots[1]:
                linked[roots].add(one)
                linked[roots[::-1]].add(other)
        joined = [roots for roots, ends in linked.items() if min(len(ends), len(linked[roots[::-1]])) > 1]
        if not joined:
            return sorted(map(sorted, sets.subsets()))
        for roots in joined:
            sets.merge(*roots)


def _framed(nodes: Sequence[_Node], members: Sequence[int]) -> Cluster:
    """The frame lies in the best linked impression, around what most have found of the figure."""
    queue, wanted = [max(members, key=lambda n: len(nodes[n].links))], set(members)
    maps = {queue[0]: np.eye(3)}
    for n in queue:
        for other, transform in nodes[n].links.items():
            if other in wanted and other not in maps:
                maps[other] = transform @ maps[n]
                queue.append(other)
    seen = np.array([project(np.linalg.inv(maps[n]), ellipse_in(nodes[n].boxes[0])) for n in queue[:50]])
    corner = np.percentile(seen.min(1), 30, axis=0)
    width, height = np.rint(np.percentile(seen.max(1), 70, axis=0) - corner).clip(1).astype(int).tolist()
    outline, impressions = corners_of((0, 0, width, height)), defaultdict[int, list[Impression]](list)
    for n in members:
        transform, linked = maps[n] @ np.c_[np.eye(3, 2), [*corner, 1]], nodes[n].boxes[0]
        box = box_around(project(transform, outline))
        if box.overlap(linked) < AKIN:  # the maps have drifted
            box, transform = linked, onto_box(linked) / [width, height, 1]
        if not any(is_inside(box, other.box) for other in impressions[nodes[n].image]):
            impressions[nodes[n].image].append(Impression(nodes[n].image, nodes[n].score, box, transform))
    return Cluster(
        (width, height), sorted(chain(*impressions.values()), key=lambda impression: -impression.score)
    )


def _distinct(clusters: Sequence[Cluster]) -> Iterator[Cluster]:
    """Leave out a motif if better ones have shown most of it already, as they have for a part of a figure."""
    shown = defaultdict[int, list[Box]](list)
    for cluster in clusters:
        new = [
            impression
            for impression in cluster.impressions
            if not any(is_inside(impression.box, box) for box in shown[impression.image])
        ]
        if 2 * len(new) >= len(cluster.impressions):
            yield cluster
            for impression in cluster.impressions:
                shown[impression.image].append(impression.box)


def is_inside(one: Box, other: Box) -> bool:
    """Whether either lies mostly inside the other."""
    return one.shared_area(other) >= INSIDE * min(one.area, other.area)
