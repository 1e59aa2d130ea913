"""Bind what a discovery has found by what the scholar has decided."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import count, groupby
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from veduta.boxes import Box
from veduta.kernels.geometry.poses import box_around, corners_of, project
from veduta.pipeline.discover.decisions import Grouping, Impression
from veduta.pipeline.snapshot.versions import Versions
from veduta.storage.discoveries import Members

SAME_PLACE_OVERLAP = 0.5
"""Two boxes in one image that overlap by this much are one impression."""

Frame = tuple[int, int]


class Corrected(NamedTuple):
    """A motif as it stands, and the new impressions that are `offered` for it, in its own frame."""

    grouping: Grouping
    offered: list[Impression]


class Present(Versions):
    """Follows impressions to the images that show their pictures now."""

    def of(self, impression: Impression) -> Impression | None:
        """None while its picture is not in the collection."""
        if (version := self.now(impression.version)) is None:
            return None
        if version == impression.version:
            return impression
        transform = self.lineage.transform(impression.version, version) @ impression.transform
        return Impression(version, transform.tolist(), impression.score)

    def all(self, impressions: Iterable[Impression]) -> list[Impression]:
        return [now for impression in impressions if (now := self.of(impression))]

    def overlap(self, impression: Impression, frame: Frame, version: int, box: Box) -> float:
        now = self.of(impression)
        return box_of(now, frame).overlap(box) if now and now.version == version else 0


def box_of(impression: Impression, frame: Frame) -> Box:
    return box_around(project(np.array(impression.transform), corners_of((0, 0, *frame))))


def discovered(members: Members) -> dict[str, Grouping]:
    """By a key that follows from a motif's impressions, so that it never leads to another motif."""
    groupings = {}
    for number, group in groupby(
        zip(*(values.tolist() for values in members), strict=True), lambda row: row[0]
    ):
        rows = list(group)
        impressions = [Impression(version, transform, score) for _, version, score, _, transform in rows]
        content = [(version, np.rint(transform).tolist()) for _, version, _, _, transform in rows[:20]]
        key = hashlib.sha256(repr([len(rows), content]).encode()).hexdigest()[:16]
        groupings[key] = Grouping(number, tuple(rows[0][3]), impressions)
    return groupings


def corrected(
    present: Present, found: Mapping[str, Grouping], owned: Mapping[str, Grouping]
) -> dict[str, Corrected]:
    """The owned motifs keep their impressions and their numbers, and the found ones have what is left.

    What is found together with an owned motif is offered for it if that has a name, and otherwise joins it.
    """
    kept, removed = (_Claims(present, owned, field) for field in ("impressions", "removed"))
    new, free = defaultdict[str, list[Impression]](list), {}
    for key, grouping in found.items():
        impressions = present.all(grouping.impressions)
        claims = [next(kept.on(impression, grouping.frame), None) for impression in impressions]
        rest = [impression for impression, claim in zip(impressions, claims, strict=True) if not claim]
        if claim := _leading_claim(claims, owned):
            anchor = impressions[claims.index(claim)]
            reframing = np.linalg.inv(anchor.transform) @ claim.impression.transform
            new[claim.key] += [
                replace(impression, transform=(impression.transform @ reframing).tolist())
                for impression in rest
                if all(refusal.key != claim.key for refusal in removed.on(impression, grouping.frame))
            ]
        elif len(rest) > 1:
            free[f"{key}0" if key in owned else key] = replace(grouping, impressions=rest)
    motifs = {key: _with_new(grouping, new[key]) for key, grouping in owned.items()}
    taken = {grouping.number for grouping in owned.values()}
    spare = count(max([0, *taken, *(grouping.number for grouping in found.values())]) + 1)
    for key, grouping in free.items():
        number = next(spare) if grouping.number in taken else grouping.number
        motifs[key] = Corrected(replace(grouping, number=number), [])
    return dict(sorted(motifs.items(), key=lambda item: item[1].grouping.number))


def _with_new(grouping: Grouping, new: list[Impression]) -> Corrected:
    distinct: list[Impression] = []
    for impression in sorted(new, key=lambda impression: impression.score):
        box = box_of(impression, grouping.frame)
        others = (box_of(other, grouping.frame) for other in distinct if other.version == impression.version)
        if all(box.overlap(other) < SAME_PLACE_OVERLAP for other in others):
            distinct.append(impression)
    if grouping.name:
        return Corrected(grouping, distinct)
    return Corrected(replace(grouping, impressions=grouping.impressions + distinct), [])


class _Claim(NamedTuple):
    key: str
    impression: Impression
    box: Box


def _leading_claim(claims: list[_Claim | None], owned: Mapping[str, Grouping]) -> _Claim | None:
    """The first claim of the owned motif that has most. A rejected one needs as many as are unclaimed."""
    votes = Counter(claim.key for claim in claims if claim)
    if not votes:
        return None
    ((owner, claimed),) = votes.most_common(1)
    if owned[owner].is_rejected and claimed < claims.count(None):
        return None
    return next(claim for claim in claims if claim and claim.key == owner)


class _Claims:
    """Which owned motifs have a place among their `impressions`, or among those `removed`."""

    def __init__(self, present: Present, owned: Mapping[str, Grouping], field: str) -> None:
        self._by_version: dict[int, list[_Claim]] = {}
        for key, grouping in owned.items():
            for impression in present.all(getattr(grouping, field)):
                claim = _Claim(key, impression, box_of(impression, grouping.frame))
                self._by_version.setdefault(impression.version, []).append(claim)

    def on(self, impression: Impression, frame: Frame) -> Iterator[_Claim]:
        for claim in self._by_version.get(impression.version, ()):
            if claim.box.overlap(box_of(impression, frame)) >= SAME_PLACE_OVERLAP:
                yield claim
