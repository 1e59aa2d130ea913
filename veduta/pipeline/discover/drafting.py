"""The motifs during one step of correction: finding a motif or an impression, and changing them."""

import math
import secrets
from collections.abc import Iterable, Sequence

import numpy as np
from msgspec.structs import replace

from veduta.boxes import Box
from veduta.errors import InputError
from veduta.kernels.geometry.poses import affine, corners_of, turned
from veduta.pipeline.discover import correcting
from veduta.pipeline.discover.correcting import SAME_PLACE_OVERLAP, Frame, Present, box_of
from veduta.pipeline.discover.decisions import Grouping, Impression
from veduta.pipeline.snapshot.lookup import find_image, with_present_box
from veduta.pipeline.snapshot.pictures import indexed
from veduta.results.motifs import Motif
from veduta.results.records import Match

CHOSEN_SCORE = 1.0
"""That of an impression that the scholar has added, which is just enough."""
_LEAST_OWN_OVERLAP = 0.3
"""The box of a turned match is smaller than the one around its frame."""

Which = Motif | int | str
"""A motif, or its number, its name or its key."""


class Draft:
    """The `motifs` as they stand during a step, and its `changes` so far."""

    def __init__(self, present: Present, found: dict[str, Grouping], owned: dict[str, Grouping]) -> None:
        standing = correcting.corrected(present, found, owned)
        self.motifs = {key: motif.grouping for key, motif in standing.items()}
        self.owned, self.changes = list(owned), dict[str, Grouping | None]()
        self._offered = {key: motif.offered for key, motif in standing.items()}
        self._present, self._corpus = present, present.corpus

    def find(self, motif: Which) -> tuple[str, str]:
        """Return a motif's key, and what to call it."""
        wanted = motif.key if isinstance(motif, Motif) else motif
        for key, grouping in self.motifs.items():
            if wanted in (key, grouping.number, grouping.name or None) and not grouping.is_rejected:
                return key, f"“{grouping.name}”" if grouping.name else f"motif {grouping.number}"
        called = motif.name if isinstance(motif, Motif) else f"motif {motif!r}"
        raise InputError(f"There is no {called} now. List the motifs again.")

    def unused(self, name: str, key: str = "") -> str:
        if name and any(grouping.name == name for other, grouping in self.motifs.items() if other != key):
            raise InputError(f"Another motif is called “{name}”. Merge the two, or choose another name.")
        return name

    def change(self, key: str, **fields: object) -> None:
        self.changes[key] = self.motifs[key] = replace(self.motifs[key], **fields)

    def create(self, frame: Frame, impressions: list[Impression], name: str) -> None:
        number = max([0, *(grouping.number for grouping in self.motifs.values())]) + 1
        self.changes[secrets.token_hex(8)] = Grouping(number, frame, impressions, name=self.unused(name))

    def take_out(self, key: str, match: Match) -> Impression:
        """Move the impression that a match stands for to those that were removed, and return it."""
        grouping, (version, now) = self.motifs[key], self._located(match)
        overlaps = [
            (self._present.overlap(each, grouping.frame, version, now.box), each)
            for each in (*grouping.impressions, *self._offered[key])
        ]
        overlap, impression = max(overlaps, key=lambda pair: pair[0], default=(0, None))
        if impression is None or overlap < _LEAST_OWN_OVERLAP:
            raise InputError(f"The motif has no impression at that place of {match.image}.")
        self.change(
            key,
            impressions=[each for each in grouping.impressions if each is not impression],
            removed=[*grouping.removed, impression],
        )
        return impression

    def free(self, impression: Impression, frame: Frame, keys: Iterable[str]) -> None:
        """Take a place out of some motifs."""
        for key in list(keys):
            grouping = self.motifs[key]
            kept = self.others(grouping.impressions, grouping.frame, impression, frame)
            if len(kept) < len(grouping.impressions):
                freed = [each for each in grouping.impressions if each not in kept]
                self.change(key, impressions=kept, removed=grouping.removed + freed)

    def others(
        self, impressions: list[Impression], frame: Frame, one: Impression, its_frame: Frame | None = None
    ) -> list[Impression]:
        """Those that are not at the place of one."""
        box = box_of(one, its_frame or frame)
        return [
            each
            for each in impressions
            if self._present.overlap(each, frame, one.version, box) < SAME_PLACE_OVERLAP
        ]

    def impression(self, given: Match | str, box: Sequence[float] | None, frame: Frame) -> Impression:
        """An offered impression keeps its exact place. For any other, the frame is laid on a box."""
        version, match = self._located(given)
        if box is None:
            for key, offered in self._offered.items():
                for each in offered if self.motifs[key].frame == frame else ():
                    if self._present.overlap(each, frame, version, match.box) >= _LEAST_OWN_OVERLAP:
                        return each
        box = match.box if box is None else _checked_box(box, match.image_size)
        if round(quarters := match.angle / 90) == quarters:
            sides = np.divide(box[:1:-1] if quarters % 2 else box[2:], frame)
        else:
            sides = np.full(2, math.sqrt(box.area / math.prod(frame)))
        linear = turned(match.angle) @ np.diag(sides * [-1 if match.mirrored else 1, 1])
        return Impression(
            version, affine(linear, np.divide(frame, 2), corners_of(box).mean(0)).tolist(), CHOSEN_SCORE
        )

    def _located(self, given: Match | str) -> tuple[int, Match]:
        """The present version of a match's picture, and the match there. A name stands for its image."""
        place = find_image(self._corpus, given)
        version, image = int(self._corpus.shard(place[0]).ids[place[1]]), indexed(self._corpus, *place)
        if isinstance(given, Match):
            return version, with_present_box(self._corpus, given, place)
        return version, Match(image.image, Box(0, 0, *image.size), 0, image.size, image.page)


def _checked_box(box: Sequence[float], size: tuple[int, int]) -> Box:
    try:
        rounded = Box(*map(round, box))
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"A box is four numbers: x, y, width and height. Got {box!r}.") from None
    if min(rounded[2:]) < 1 or not Box(0, 0, *size).holds(rounded):
        raise InputError(
            f"The box {tuple(rounded)} does not lie in its image, of {size[0]} x {size[1]} pixels."
        )
    return rounded
