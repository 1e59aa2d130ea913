"""Turn the places that a query's views found into a result with boxes in original pixels."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from PIL import Image

from veduta.boxes import Box
from veduta.errors import DamageError, StoreError
from veduta.kernels.learn.fusion import CONVINCING
from veduta.kernels.scan.score_maps import OVERLAP
from veduta.pipeline.search.cues.grid import Outcome
from veduta.pipeline.search.fusion import fuse
from veduta.pipeline.search.plan import Plan
from veduta.pipeline.search.views import View
from veduta.pipeline.snapshot.copies import group_copies
from veduta.pipeline.snapshot.snapshot import Snapshot
from veduta.results.records import Match
from veduta.results.result import Result
from veduta.results.trained import Training
from veduta.storage.manifest import DINO, read_manifest
from veduta.storage.shards import Shard
from veduta.tasks.search.backbone_scan import Spot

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


def assemble(name: str, outcomes: Sequence[Outcome], plan: Plan, snapshot: Snapshot) -> Result:
    """Merge what the views found. The first view is the query as it was given."""
    first, found = outcomes[0], [(spot, n) for n, outcome in enumerate(outcomes) for spot in outcome.on_grid]
    weights = first.feature_weights
    if plan.dino:
        fused = fuse([(each.on_grid, each.on_patches) for each in outcomes], plan, snapshot.manifest.images)
        found, share = fused.spots, fused.share if weights else 1.0
        weights = {feature: weight * (1 - share) for feature, weight in weights.items()} | {DINO: share}
    best = max((spot.score for spot, _ in found), default=None)
    places: dict[tuple[str, int], list[tuple[Spot, View]]] = {}
    for spot, n in sorted(found, key=lambda pair: -pair[0].score):
        if plan.min_score is None or spot.score >= plan.min_score:
            places.setdefault(spot.image, []).append((spot, outcomes[n].view))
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
    picture, (x, y, width, height) = first.view.picture, first.view.frame.box
    shown = picture.image.copy()
    shown.thumbnail((_SHOWN_SIDE, _SHOWN_SIDE), Image.Resampling.BILINEAR)
    doubts = _doubts(name, best, CONVINCING if plan.min_score is None else plan.min_score)
    if not snapshot.manifest.images:
        doubts = ["No image of the collection passes the filters."]
    return Result(
        query=name,
        matches=[match for match, _ in listed],
        convincing=not doubts,
        feature_weights=weights,
        template=first.weights,
        method=first.method,
        rounds=first.rounds,
        notes=first.notes + doubts,
        seconds=0,
        picture=shown,
        picture_size=picture.size,
        box=_inside(x, y, x + width, y + height, picture.size),
        thumbnails=_Thumbnails(snapshot.location, [place for _, place in listed]),
        training=Training(
            tuple(outcome.trained for outcome in outcomes),
            {feature: snapshot.manifest.settings.versions[feature] for feature in first.weights},
            {"method": first.method, "paper": plan.paper, "expand": plan.expand * (not first.notes)},
        ),
    )


def _matches(
    snapshot: Snapshot, group: Sequence[Spot], places: Sequence[tuple[Spot, View]], most: int
) -> list[tuple[Match, tuple[str, int]]]:
    """The largest copy of a picture stands for all, with the boxes of the one that scored best."""
    shown, *others = sorted(group, key=lambda spot: (-math.prod(spot.size), spot.image))
    listed = next((spot.name for spot in (shown, *others) if snapshot.catalogue.facts(spot.name)), shown.name)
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


def _doubts(name: str, best: float | None, needed: float) -> list[str]:
    if best is None:
        return ["The query's box is too long and thin to fit inside any image of the collection."]
    if best < needed:
        return [f"There is no convincing match for {name}: the best score, {best:.2f}, is under {needed:g}."]
    return []


def _box(spot: Spot, spread: float, size: tuple[int, int]) -> Box:
    left, top, width, height = (value * size[n % 2] / spot.size[n % 2] for n, value in enumerate(spot.box))
    across, down = width * (spread - 1) / 2, height * (spread - 1) / 2
    return _inside(left - across, top - down, left + width + across, top + height + down, size)


def _inside(left: float, top: float, right: float, bottom: float, size: tuple[int, int]) -> Box:
    x, y = min(max(round(left), 0), size[0] - 1), min(max(round(top), 0), size[1] - 1)
    return Box(x, y, max(min(round(right), size[0]) - x, 1), max(min(round(bottom), size[1]) - y, 1))
