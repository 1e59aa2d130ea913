"""The motifs as the scholar owns them: each correction is one step in the project."""

import hashlib
import math
import secrets
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import msgspec
import numpy as np
from msgspec.structs import replace

from veduta.boxes import Box
from veduta.errors import InputError
from veduta.kernels.geometry.poses import affine, corners_of, turned
from veduta.pipeline.discover import correcting
from veduta.pipeline.discover.correcting import SAME_PLACE_OVERLAP, Frame, Present, box_of
from veduta.pipeline.discover.decisions import Decisions, Grouping, Impression, Step, outcome
from veduta.pipeline.discover.discovering import last_discovery, last_members
from veduta.pipeline.snapshot.corpus import Corpus
from veduta.pipeline.snapshot.lookup import find_image, with_present_box
from veduta.pipeline.snapshot.pictures import indexed
from veduta.pipeline.snapshot.snapshot import Snapshot
from veduta.results.files import check_outside_stores
from veduta.results.motifs import Motif, Motifs
from veduta.results.projects import DATABASE
from veduta.results.records import Match
from veduta.storage.revisions import revision
from veduta.text import encodable

LONGEST_NAME = 200
CHOSEN_SCORE = 1.0
"""That of an impression that the scholar has added, which is just enough."""
_LEAST_OWN_OVERLAP = 0.3
"""The box of a turned match is smaller than the one around its frame."""

Which = Motif | int | str
"""A motif, or its number, its name or its key."""


class MotifCatalogue:
    """Corrections of the motifs, which outlive a new discovery and an update. Get one from `Collection`.

    A motif is given as a `Motif`, or by its number or its name. An impression is given as a `Match`.
    """

    def __init__(self, snapshot: Callable[[], Snapshot], work: str, project: Path) -> None:
        self._snapshot, self._work, self._decisions = snapshot, work, Decisions(project)

    def motifs(self) -> Motifs:
        """All motifs, as they stand now."""
        return last_discovery(self._snapshot(), self._work, outcome(self._decisions.steps()))

    @property
    def state(self) -> str:
        """A digest that changes with the store, the last discovery and the steps."""
        parts = self._snapshot().state, revision(f"{self._work}/motifs"), self._decisions.steps()
        return hashlib.sha256(msgspec.json.encode(parts)).hexdigest()[:16]

    @property
    def steps(self) -> list[str]:
        """What has been decided, in words, the latest last."""
        return [step.title for step in self._decisions.steps()]

    def undo(self, steps: int | None = None) -> str:
        """Take back the last step, and return its words. Given `steps`, there must be just so many."""
        return self._decisions.undo(steps).title

    def name(self, motif: Which, name: str) -> None:
        """From now on, its new impressions are `offered`, and do not join it by themselves."""
        with_name = _checked_name(name)

        def decide(draft: _Draft) -> str:
            key, title = draft.find(motif)
            draft.change(key, name=draft.unused(with_name, key))
            return f"Name {title} “{with_name}”"

        self._step(decide)

    def reject(self, motif: Which) -> None:
        """It is no motif, and no discovery brings it back."""

        def decide(draft: _Draft) -> str:
            key, title = draft.find(motif)
            draft.change(key, is_rejected=True, name="")
            return f"Reject {title}"

        self._step(decide)

    def merge(self, motif: Which, other: Which) -> None:
        """Move the impressions of the `other` into the first, which keeps its number and any name."""

        def decide(draft: _Draft) -> str:
            (key, title), (other_key, other_title) = draft.find(motif), draft.find(other)
            if key == other_key:
                raise InputError("A motif cannot be merged with itself.")
            own, merged = draft.motifs[key], draft.motifs[other_key]
            stretch = np.diag([*np.divide(merged.frame, own.frame), 1])
            kept, removed = (
                [_reframed(each, stretch) for each in some] for some in (merged.impressions, merged.removed)
            )
            draft.change(
                key,
                impressions=own.impressions + kept,
                removed=own.removed + removed,
                name=own.name or merged.name,
            )
            draft.changes[other_key] = None
            return f"Merge {other_title} into {title}"

        self._step(decide)

    def split(self, motif: Which, matches: Iterable[Match], name: str = "") -> None:
        """Make a new motif of some of its impressions."""

        def decide(draft: _Draft) -> str:
            key, title = draft.find(motif)
            moved = [draft.take_out(key, match) for match in matches]
            if not (moved and draft.motifs[key].impressions):
                raise InputError("A split takes some of a motif's impressions, and leaves some.")
            draft.create(draft.motifs[key].frame, moved, name and _checked_name(name))
            return f"Split {len(moved)} from {title}"

        self._step(decide)

    def add(self, motif: Which, match: Match | str, box: Sequence[float] | None = None) -> None:
        """Accept an offer, or add a match or a `box` in a named image. It leaves any other motif."""

        def decide(draft: _Draft) -> str:
            key, title = draft.find(motif)
            impression = draft.impression(match, box, frame := draft.motifs[key].frame)
            draft.free(impression, frame, draft.motifs)
            own = draft.motifs[key]
            draft.change(
                key,
                impressions=[*own.impressions, impression],
                removed=draft.others(own.removed, frame, impression),
            )
            return f"Add an impression to {title}"

        self._step(decide)

    def remove(self, motif: Which, match: Match) -> None:
        """Take an impression out, or decline one that is offered. It is not offered again."""

        def decide(draft: _Draft) -> str:
            key, title = draft.find(motif)
            draft.take_out(key, match)
            return f"Remove an impression from {title}"

        self._step(decide)

    def rebox(self, motif: Which, match: Match, box: Sequence[float]) -> None:
        """Give an impression another box: x, y, width and height in its image."""

        def decide(draft: _Draft) -> str:
            key, title = draft.find(motif)
            draft.take_out(key, match)
            impression = draft.impression(match, box, draft.motifs[key].frame)
            draft.change(key, impressions=[*draft.motifs[key].impressions, impression])
            return f"Move a box of {title}"

        self._step(decide)

    def promote(self, matches: Iterable[Match], name: str) -> None:
        """Make a named motif of a search's right matches. What was discovered with them is offered for it."""
        with_name, chosen = _checked_name(name), list(matches)
        if not chosen:
            raise InputError("A motif needs an impression. Mark a match as right first.")

        def decide(draft: _Draft) -> str:
            width, height = chosen[0].box[2:]
            frame = (height, width) if round(chosen[0].angle / 90) % 2 else (width, height)
            impressions = [draft.impression(match, None, frame) for match in chosen]
            for impression in impressions:
                draft.free(impression, frame, draft.owned)
            draft.create(frame, impressions, with_name)
            return f"Make the motif “{with_name}”"

        self._step(decide)

    def _step(self, decide: Callable[["_Draft"], str]) -> None:
        check_outside_stores(self._decisions.folder / DATABASE)
        present, kept = Present(self._snapshot()), last_members(self._work)
        found = (
            {key: own for key, own in correcting.discovered(kept[0]).items() if own.number > 0}
            if kept
            else {}
        )

        def step(steps: list[Step]) -> Step:
            draft = _Draft(present, found, outcome(steps))
            return Step(decide(draft), draft.changes)

        self._decisions.add(step)


class _Draft:
    """The `motifs` as they stand during a step, and its `changes` so far."""

    def __init__(self, present: Present, found: dict[str, Grouping], owned: dict[str, Grouping]) -> None:
        standing = correcting.corrected(present, found, owned)
        self.motifs = {key: own.grouping for key, own in standing.items()}
        self.owned, self.changes = list(owned), dict[str, Grouping | None]()
        self._offered = {key: own.offered for key, own in standing.items()}
        self._present, self._corpus = present, Corpus([present.snapshot])

    def find(self, motif: Which) -> tuple[str, str]:
        """Return a motif's key, and what to call it."""
        wanted = motif.key if isinstance(motif, Motif) else motif
        for key, own in self.motifs.items():
            if wanted in (key, own.number, own.name or None) and not own.is_rejected:
                return key, f"“{own.name}”" if own.name else f"motif {own.number}"
        called = motif.name if isinstance(motif, Motif) else f"motif {motif!r}"
        raise InputError(f"There is no {called} now. List the motifs again.")

    def unused(self, name: str, key: str = "") -> str:
        if name and any(own.name == name for other, own in self.motifs.items() if other != key):
            raise InputError(f"Another motif is called “{name}”. Merge the two, or choose another name.")
        return name

    def change(self, key: str, **fields: object) -> None:
        self.changes[key] = self.motifs[key] = replace(self.motifs[key], **fields)

    def create(self, frame: Frame, impressions: list[Impression], name: str) -> None:
        number = max([0, *(own.number for own in self.motifs.values())]) + 1
        self.changes[secrets.token_hex(8)] = Grouping(number, frame, impressions, name=self.unused(name))

    def take_out(self, key: str, match: Match) -> Impression:
        """Move the impression that a match stands for to those that were removed, and return it."""
        own, (version, now) = self.motifs[key], self._located(match)
        overlaps = [
            (self._present.overlap(each, own.frame, version, now.box), each)
            for each in (*own.impressions, *self._offered[key])
        ]
        overlap, impression = max(overlaps, key=lambda pair: pair[0], default=(0, None))
        if impression is None or overlap < _LEAST_OWN_OVERLAP:
            raise InputError(f"The motif has no impression at that place of {match.image}.")
        self.change(
            key,
            impressions=[each for each in own.impressions if each is not impression],
            removed=[*own.removed, impression],
        )
        return impression

    def free(self, impression: Impression, frame: Frame, keys: Iterable[str]) -> None:
        """Take a place out of some motifs."""
        for key in list(keys):
            own = self.motifs[key]
            if len(kept := self.others(own.impressions, own.frame, impression, frame)) < len(own.impressions):
                self.change(
                    key,
                    impressions=kept,
                    removed=own.removed + [each for each in own.impressions if each not in kept],
                )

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


def _reframed(impression: Impression, matrix: np.ndarray) -> Impression:
    return replace(impression, transform=(impression.transform @ matrix).tolist())


def _checked_name(name: object) -> str:
    if not isinstance(name, str) or not 0 < len(plain := " ".join(encodable(name).split())) <= LONGEST_NAME:
        raise InputError(f"A motif's name has from 1 to {LONGEST_NAME} characters, and more than spaces.")
    if plain.isdecimal():
        raise InputError("A motif's name cannot be a number, since that would stand for another motif.")
    return plain


def _checked_box(box: Sequence[float], size: tuple[int, int]) -> Box:
    try:
        own = Box(*map(round, box))
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"A box is four numbers: x, y, width and height. Got {box!r}.") from None
    if min(own[2:]) < 1 or not Box(0, 0, *size).holds(own):
        raise InputError(f"The box {tuple(own)} does not lie in its image, of {size[0]} x {size[1]} pixels.")
    return own
