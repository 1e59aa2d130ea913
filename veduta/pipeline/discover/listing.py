"""Turn the corrected motifs into results, with names and facts."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from veduta.boxes import Box
from veduta.kernels.geometry.poses import angle_of, corners_of, project
from veduta.pipeline.discover.correcting import Frame, Present, corrected, discovered
from veduta.pipeline.discover.decisions import Grouping, Impression
from veduta.pipeline.snapshot.corpus import Corpus
from veduta.pipeline.snapshot.matches import SLIGHT, Thumbnails, facts_of, held_figure, placed
from veduta.results.motifs import Motif, Motifs
from veduta.results.records import Match
from veduta.sources.dates import date_order
from veduta.storage.discoveries import Members
from veduta.storage.shards import Place


def listed(
    present: Present,
    members: Members,
    owned: Mapping[str, Grouping],
    location: str,
    record: dict[str, Any],
    notes: Sequence[str] = (),
) -> Motifs:
    """Each impression follows its picture, and is left out while that is not in the collection."""
    corpus, groupings = present.corpus, discovered(members)
    copies = _copy_sets(present, [grouping for grouping in groupings.values() if grouping.number < 0])
    found = {key: grouping for key, grouping in groupings.items() if grouping.number > 0}
    standing = {
        key: (grouping, present.all(grouping.impressions), offered)
        for key, (grouping, offered) in corrected(present, found, owned).items()
        if not grouping.is_rejected
    }
    # Matches are made in the store's order, so that each part of its tables is read once.
    framed = [
        (impression, grouping.frame)
        for grouping, kept, offered in standing.values()
        for impression in (*kept, *offered)
    ]
    framed.sort(key=lambda pair: _in_store_order(corpus, present.places[pair[0].version][0]))
    matches = {
        id(impression): _match(present, impression, frame, copies.get(impression.version, [])[1:])
        for impression, frame in framed
    }
    motifs = []
    for key, (grouping, kept, offered) in standing.items():
        if dated := sorted((matches[id(each)] for each in kept), key=lambda match: date_order(match.date)):
            places = [present.places[match.version or 0][0] for match in dated]
            thumbnails = Thumbnails.of(corpus, places)
            box = Box(0, 0, *grouping.frame)
            new = [matches[id(each)] for each in offered]
            motifs.append(
                Motif(grouping.number, dated, box, thumbnails, record, key, grouping.name or None, new)
            )
    if not motifs:
        notes = [*notes, f"No figure repeats among these {corpus.images:,} images."]
    return Motifs(motifs, sorted(copies.values()), list(notes), f"{location}/pairs", record)


def _copy_sets(present: Present, groupings: Sequence[Grouping]) -> dict[int, list[str]]:
    """The names in each set of copies, by the version of its largest."""
    sets = {}
    for impressions in (present.all(grouping.impressions) for grouping in groupings):
        places = [place for impression in impressions for place in present.places[impression.version]]
        if len(places) > 1:
            sets[impressions[0].version] = [_label(present, place) for place in places]
    return sets


def _in_store_order(corpus: Corpus, place: Place) -> tuple[str, int]:
    return (store := corpus.holder(*place)).location, store.number(place)


def _label(present: Present, place: Place) -> str:
    store, label = present.corpus.holder(*place).name, present.indexed(place).label
    return f"{store}:{label}" if store else label


def _match(present: Present, impression: Impression, frame: Frame, copies: list[str]) -> Match:
    snapshot = present.corpus.holder(*(place := present.places[impression.version][0]))
    transform = np.array(impression.transform)
    image, mirrored = present.indexed(place), bool(np.linalg.det(transform) < 0)
    angle = round(angle_of(transform * [-1 if mirrored else 1, 1, 1]))
    if not SLIGHT < angle < 360 - SLIGHT:
        angle = 0
    where = placed(transform, project(transform, corners_of((0, 0, *frame))), image.size)
    if angle:
        where["box"] = held_figure(snapshot, place, where["box"])
    facts = facts_of(snapshot, place, image, impression.version)
    return Match(
        **facts,
        **where,
        score=impression.score,
        mirrored=mirrored,
        angle=float(angle),
        copies=tuple(copies),
        convincing=True,
    )
