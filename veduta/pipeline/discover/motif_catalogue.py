"""The motifs as the scholar owns them: each correction is one step in the project."""

import hashlib
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import msgspec
import numpy as np
from msgspec.structs import replace

from veduta.errors import InputError
from veduta.pipeline.discover import correcting
from veduta.pipeline.discover.correcting import Present
from veduta.pipeline.discover.decisions import Decisions, Impression, Step, outcome
from veduta.pipeline.discover.discovering import last_discovery, last_members
from veduta.pipeline.discover.drafting import Draft, Which
from veduta.pipeline.snapshot.corpus import Corpus
from veduta.results.files import check_outside_stores
from veduta.results.motifs import Motifs
from veduta.results.projects import DATABASE
from veduta.results.records import Match
from veduta.storage.revisions import revision
from veduta.text import encodable

LONGEST_NAME = 200


class MotifCatalogue:
    """Corrections of the motifs, which outlive a new discovery and an update. Get one from `Collection`.

    A motif is given as a `Motif`, or by its number or its name. An impression is given as a `Match`.
    """

    def __init__(self, corpus: Callable[[], Corpus], work: str, project: Path) -> None:
        self._corpus, self._work, self._decisions = corpus, work, Decisions(project)

    def motifs(self) -> Motifs:
        """All motifs, as they stand now."""
        return last_discovery(self._corpus(), self._work, outcome(self._decisions.steps()))

    @property
    def state(self) -> str:
        """A digest that changes with the store, the last discovery and the steps."""
        stores = [store.state for store in self._corpus().stores]
        parts = stores, revision(f"{self._work}/motifs"), self._decisions.steps()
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

        def decide(draft: Draft) -> str:
            key, title = draft.find(motif)
            draft.change(key, name=draft.unused(with_name, key))
            return f"Name {title} “{with_name}”"

        self._step(decide)

    def reject(self, motif: Which) -> None:
        """It is no motif, and no discovery brings it back."""

        def decide(draft: Draft) -> str:
            key, title = draft.find(motif)
            draft.change(key, is_rejected=True, name="")
            return f"Reject {title}"

        self._step(decide)

    def merge(self, motif: Which, other: Which) -> None:
        """Move the impressions of the `other` into the first, which keeps its number and any name."""

        def decide(draft: Draft) -> str:
            (key, title), (other_key, other_title) = draft.find(motif), draft.find(other)
            if key == other_key:
                raise InputError("A motif cannot be merged with itself.")
            grouping, merged = draft.motifs[key], draft.motifs[other_key]
            stretch = np.diag([*np.divide(merged.frame, grouping.frame), 1])
            kept, removed = (
                [_reframed(each, stretch) for each in some] for some in (merged.impressions, merged.removed)
            )
            draft.change(
                key,
                impressions=grouping.impressions + kept,
                removed=grouping.removed + removed,
                name=grouping.name or merged.name,
            )
            draft.changes[other_key] = None
            return f"Merge {other_title} into {title}"

        self._step(decide)

    def split(self, motif: Which, matches: Iterable[Match], name: str = "") -> None:
        """Make a new motif of some of its impressions."""

        def decide(draft: Draft) -> str:
            key, title = draft.find(motif)
            moved = [draft.take_out(key, match) for match in matches]
            if not (moved and draft.motifs[key].impressions):
                raise InputError("A split takes some of a motif's impressions, and leaves some.")
            draft.create(draft.motifs[key].frame, moved, name and _checked_name(name))
            return f"Split {len(moved)} from {title}"

        self._step(decide)

    def add(self, motif: Which, match: Match | str, box: Sequence[float] | None = None) -> None:
        """Accept an offer, or add a match or a `box` in a named image. It leaves any other motif."""

        def decide(draft: Draft) -> str:
            key, title = draft.find(motif)
            impression = draft.impression(match, box, frame := draft.motifs[key].frame)
            draft.free(impression, frame, draft.motifs)
            grouping = draft.motifs[key]
            draft.change(
                key,
                impressions=[*grouping.impressions, impression],
                removed=draft.others(grouping.removed, frame, impression),
            )
            return f"Add an impression to {title}"

        self._step(decide)

    def remove(self, motif: Which, match: Match) -> None:
        """Take an impression out, or decline one that is offered. It is not offered again."""

        def decide(draft: Draft) -> str:
            key, title = draft.find(motif)
            draft.take_out(key, match)
            return f"Remove an impression from {title}"

        self._step(decide)

    def rebox(self, motif: Which, match: Match, box: Sequence[float]) -> None:
        """Give an impression another box: x, y, width and height in its image."""

        def decide(draft: Draft) -> str:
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

        def decide(draft: Draft) -> str:
            width, height = chosen[0].box[2:]
            frame = (height, width) if round(chosen[0].angle / 90) % 2 else (width, height)
            impressions = [draft.impression(match, None, frame) for match in chosen]
            for impression in impressions:
                draft.free(impression, frame, draft.owned)
            draft.create(frame, impressions, with_name)
            return f"Make the motif “{with_name}”"

        self._step(decide)

    def _step(self, decide: Callable[[Draft], str]) -> None:
        check_outside_stores(self._decisions.folder / DATABASE)
        present, kept = Present(self._corpus()), last_members(self._work)
        found = (
            {key: grouping for key, grouping in correcting.discovered(kept[0]).items() if grouping.number > 0}
            if kept
            else {}
        )

        def step(steps: list[Step]) -> Step:
            draft = Draft(present, found, outcome(steps))
            return Step(decide(draft), draft.changes)

        self._decisions.add(step)


def _reframed(impression: Impression, matrix: np.ndarray) -> Impression:
    return replace(impression, transform=(impression.transform @ matrix).tolist())


def _checked_name(name: object) -> str:
    if not isinstance(name, str) or not 0 < len(plain := " ".join(encodable(name).split())) <= LONGEST_NAME:
        raise InputError(f"A motif's name has from 1 to {LONGEST_NAME} characters, and more than spaces.")
    if plain.isdecimal():
        raise InputError("A motif's name cannot be a number, since that would stand for another motif.")
    return plain
