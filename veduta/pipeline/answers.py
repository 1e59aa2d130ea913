"""Turn the places that a query's views found into a result with boxes in original pixels."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from PIL import Image

from veduta.boxes import Box
from veduta.kernels.fusion import CONVINCING
from veduta.kernels.maps import OVERLAP
from veduta.pipeline.fusing import fuse
from veduta.pipeline.loop import Outcome
from veduta.pipeline.options import Plan
from veduta.pipeline.source import Source
from veduta.results.records import Match
from veduta.results.result import Result
from veduta.storage.manifest import DINO
from veduta.storage.shards import Shard
from veduta.tasks.looking import Spot

_SHOWN_SIDE = 1600


@dataclass(frozen=True)
class _Thumbnails:
    """Reads the thumbnail of each match from the store, also after the collection is closed."""

    location: str
    places: Sequence[tuple[str, int]]

    def __call__(self, index: int) -> bytes:
        shard, row = self.places[index]
        return Shard(self.location, shard).thumbnail(row)


def assemble(name: str, outcomes: Sequence[Outcome], plan: Plan, source: Source, seconds: float) -> Result:
    """Merge what the views found. The first view is the query as it was given."""
    first, found = outcomes[0], [(spot, n) for n, outcome in enumerate(outcomes) for spot in outcome.on_grid]
    weights = first.feature_weights
    if plan.dino:
        fused = fuse([(each.on_grid, each.on_patches) for each in outcomes], plan, source.manifest.images)
        found, share = fused.spots, fused.share if weights else 1.0
        weights = {feature: weight * (1 - share) for feature, weight in weights.items()} | {DINO: share}
    boxes: dict[tuple[str, int], list[Box]] = {}
    matches, places, best = [], [], max((spot.score for spot, _ in found), default=None)
    for spot, n in sorted(found, key=lambda pair: -pair[0].score):
        if plan.min_score is not None and spot.score < plan.min_score:
            break
        if spot.image not in boxes and len(boxes) == plan.top:
            continue
        view, taken = outcomes[n].view, boxes.setdefault(spot.image, [])
        box = _box(spot, view.spread)
        if len(taken) < plan.boxes and all(box.overlap(other) <= OVERLAP for other in taken):
            taken.append(box)
            page = spot.page or None
            matches.append(Match(spot.name, box, spot.score, spot.size, page, view.mirrored, view.angle))
            places.append((spot.shard, spot.row))
    picture, (x, y, width, height) = first.view.picture, first.view.frame.box
    shown = picture.image.copy()
    shown.thumbnail((_SHOWN_SIDE, _SHOWN_SIDE), Image.Resampling.BILINEAR)
    doubts = _doubts(name, best, CONVINCING if plan.min_score is None else plan.min_score)
    return Result(
        query=name,
        matches=matches,
        convincing=not doubts,
        feature_weights=weights,
        template=first.weights,
        method=first.method,
        rounds=first.rounds,
        notes=first.notes + doubts,
        seconds=seconds,
        picture=shown,
        picture_size=picture.size,
        box=_inside(x, y, x + width, y + height, picture.size),
        thumbnails=_Thumbnails(source.location, places),
    )


def _doubts(name: str, best: float | None, needed: float) -> list[str]:
    if best is None:
        return ["The query's box is too long and thin to fit inside any image of the collection."]
    if best < needed:
        return [f"There is no convincing match for {name}: the best score, {best:.2f}, is under {needed:g}."]
    return []


def _box(spot: Spot, spread: float) -> Box:
    left, top, width, height = spot.box
    across, down = width * (spread - 1) / 2, height * (spread - 1) / 2
    return _inside(left - across, top - down, left + width + across, top + height + down, spot.size)


def _inside(left: float, top: float, right: float, bottom: float, size: tuple[int, int]) -> Box:
    x, y = min(max(round(left), 0), size[0] - 1), min(max(round(top), 0), size[1] - 1)
    return Box(x, y, max(min(round(right), size[0]) - x, 1), max(min(round(bottom), size[1]) - y, 1))
