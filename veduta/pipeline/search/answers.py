"""Turn the places that a query's views found into a result with boxes in original pixels."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from PIL import Image

from veduta.boxes import Box
from veduta.errors import DamageError, StoreError
from veduta.kernels.learn.fusion import CONVINCING
from veduta.kernels.scan.score_maps import OVERLAP
from veduta.pipeline.search.cues import Evidence
from veduta.pipeline.search.fusion import Ranking
from veduta.pipeline.search.plan import Plan
from veduta.pipeline.search.views import View
from veduta.pipeline.snapshot.copies import group_copies
from veduta.pipeline.snapshot.snapshot import Snapshot
from veduta.results.records import Match
from veduta.results.result import Result
from veduta.results.trained import Trained, Training
from veduta.sources.dates import date_order
from veduta.storage.manifest import read_manifest
from veduta.storage.shards import Shard
from veduta.tasks.search.hits import Spot

_SHOWN_SIDE = 1600


@dataclass(frozen=True)
class _Thumbnails:
    """Reads the thumbnail of each match from the store, also after the collection is closed."""

    location: str
    places: Sequence[tuple[str, int]]

    def __call__(self, index: int) -> bytes:
        shard, row = self.places[index]
        try:
            return Shard(self.location, shard).thumbnail(row)
        except DamageError:
            if any(listed.id == shard for listed in read_manifest(self.location).shards):
                raise
        raise StoreError(f"The store {self.location} was compacted after this search. Search again.")


def judge(name: str, ranking: Ranking, plan: Plan, snapshot: Snapshot) -> list[str]:
    """Return the reasons not to believe the best match."""
    if not snapshot.manifest.images:
        return ["No image of the collection passes the filters."]
    if not ranking.spots:
        return ["The query's box is too long and thin to fit inside any image of the collection."]
    best, needed = ranking.spots[0][0].score, CONVINCING if plan.min_score is None else plan.min_score
    if best < needed:
        return [f"There is no convincing match for {name}: the best score, {best:.2f}, is under {needed:g}."]
    return []


def assemble(
    name: str,
    views: Sequence[View],
    evidence: Sequence[Sequence[Evidence]],
    ranking: Ranking,
    doubts: list[str],
    plan: Plan,
    snapshot: Snapshot,
) -> Result:
    places: dict[tuple[str, int], list[tuple[Spot, View]]] = {}
    for spot, n in ranking.spots:
        if plan.min_score is None or spot.score >= plan.min_score:
            places.setdefault(spot.image, []).append((spot, views[n]))
    leaders = [own[0][0] for own in places.values()]
    groups = (
        [[spot] for spot in leaders[: plan.top]]
        if plan.all_copies
        else group_copies(snapshot, leaders, plan.top)
    )
    listed = [
        pair for group in groups for pair in _matches(snapshot, group, places[group[0].image], plan.boxes)
    ]
    listed.sort(key=lambda pair: -pair[0].score)
    if plan.sort == "date":
        listed.sort(key=lambda pair: date_order(pair[0].date))
    more = []
    if plan.min_score is not None and len(places) > sum(map(len, groups)):
        more = [
            f"More than {plan.top:,} images score {plan.min_score:g} or more. Raise `top` to see the rest."
        ]
    picture, first = views[0].picture, evidence[0][0]
    x, y, width, height = picture.to_file(views[0].frame.box)
    (shown := picture.image.copy()).thumbnail((_SHOWN_SIDE, _SHOWN_SIDE), Image.Resampling.BILINEAR)
    trained = tuple(
        Trained(v.frame, v.mirrored, v.angle, v.spread, {k: s for cue in own for k, s in cue.state.items()})
        for v, own in zip(views, evidence, strict=True)
    )
    return Result(
        query=name,
        matches=[match for match, _ in listed],
        convincing=not doubts,
        feature_weights=ranking.feature_weights,
        template={feature: weights for cue in evidence[0] for feature, weights in cue.template.items()},
        method=first.method,
        rounds=list(first.rounds),
        notes=[*plan.notes, *first.notes, *doubts, *more],
        seconds=0,
        picture=shown,
        picture_size=picture.size,
        box=_inside(x, y, x + width, y + height, picture.size),
        thumbnails=_Thumbnails(snapshot.location, [place for _, place in listed]),
        training=Training(
            trained,
            {feature: snapshot.manifest.settings.versions[feature] for feature in ranking.feature_weights},
            {"method": first.method, "paper": plan.paper, "expand": plan.expand * (not first.notes)},
        ),
    )


def _matches(
    snapshot: Snapshot, group: Sequence[Spot], places: Sequence[tuple[Spot, View]], most: int
) -> list[tuple[Match, tuple[str, int]]]:
    """The largest copy of a picture stands for all, with the boxes of the one that scored best."""
    shown, *others = sorted(group, key=lambda spot: (-math.prod(spot.size), spot.image))
    listed = next((spot.name for spot in (shown, *others) if snapshot.catalogue.row(spot.name)), shown.name)
    origin = snapshot.catalogue.origin(listed, snapshot.shard(shown.shard).origins[shown.row])
    about = partial(
        Match,
        image_size=shown.size,
        page=shown.page or None,
        date=origin.date or None,
        position=None if math.isnan(origin.latitude + origin.longitude) else origin[1:],
        metadata=snapshot.catalogue.facts(listed),
        copies=tuple(f"{spot.name}#{spot.page}" if spot.page else spot.name for spot in others),
    )
    matches: list[Match] = []
    for spot, view in places:
        box = _box(spot, view.spread, shown.size)
        if len(matches) < most and all(box.overlap(other.box) <= OVERLAP for other in matches):
            matches.append(about(shown.name, box, spot.score, mirrored=view.mirrored, angle=view.angle))
    return [(match, (shown.shard, shown.row)) for match in matches]


def _box(spot: Spot, spread: float, size: tuple[int, int]) -> Box:
    left, top, width, height = (value * size[n % 2] / spot.size[n % 2] for n, value in enumerate(spot.box))
    across, down = width * (spread - 1) / 2, height * (spread - 1) / 2
    return _inside(left - across, top - down, left + width + across, top + height + down, size)


def _inside(left: float, top: float, right: float, bottom: float, size: tuple[int, int]) -> Box:
    x, y = min(max(round(left), 0), size[0] - 1), min(max(round(top), 0), size[1] - 1)
    return Box(x, y, max(min(round(right), size[0]) - x, 1), max(min(round(bottom), size[1]) - y, 1))
