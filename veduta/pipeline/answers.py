"""Turn the windows that a query's views found into a result with boxes in original pixels."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from PIL import Image

from veduta.boxes import Box
from veduta.kernels.exemplar import Frame
from veduta.kernels.maps import OVERLAP
from veduta.pipeline.loop import Outcome
from veduta.pipeline.options import Plan
from veduta.results.records import Match
from veduta.results.result import Result
from veduta.storage.shards import Shard
from veduta.tasks.scanning import Hit

_SHOWN_SIDE = 1600


@dataclass(frozen=True)
class _Thumbnails:
    """Reads the thumbnail of each match from the store, also after the collection is closed."""

    location: str
    places: Sequence[tuple[str, int]]

    def __call__(self, index: int) -> bytes:
        shard, row = self.places[index]
        return Shard(self.location, shard).thumbnail(row)


def assemble(name: str, outcomes: Sequence[Outcome], plan: Plan, location: str, seconds: float) -> Result:
    """Merge the views' hits. The first view is the query as it was given."""
    found = [(hit, outcome.view) for outcome in outcomes for hit in outcome.hits]
    boxes: dict[tuple[str, int], list[Box]] = {}
    matches, places = [], []
    for hit, view in sorted(found, key=lambda pair: -pair[0].score):
        if hit.image not in boxes and len(boxes) == plan.top:
            continue
        box, taken = _box(hit, view.frame), boxes.setdefault(hit.image, [])
        if len(taken) < plan.boxes and all(box.overlap(other) <= OVERLAP for other in taken):
            taken.append(box)
            matches.append(Match(hit.name, box, hit.score, hit.size, hit.page or None, view.mirrored))
            places.append((hit.shard, hit.row))
    first = outcomes[0]
    picture, (x, y, width, height) = first.view.picture, first.view.frame.box
    shown = picture.image.copy()
    shown.thumbnail((_SHOWN_SIDE, _SHOWN_SIDE), Image.Resampling.BILINEAR)
    nothing = (
        [] if matches else ["The query's box is too long and thin to fit inside any image of the collection."]
    )
    return Result(
        query=name,
        matches=matches,
        feature_weights=first.feature_weights,
        template=first.weights,
        method=first.method,
        rounds=first.rounds,
        notes=first.notes + nothing,
        seconds=seconds,
        picture=shown,
        picture_size=picture.size,
        box=_inside(x, y, x + width, y + height, picture.size),
        thumbnails=_Thumbnails(location, places),
    )


def _box(hit: Hit, frame: Frame) -> Box:
    """The query's box, which has the same centre as its grid, laid on the window."""
    (rows, columns), (across, down) = frame.shape, frame.extent
    left, top = hit.x + (columns - across) / 2, hit.y + (rows - down) / 2
    wide, tall = hit.cell
    return _inside(left * wide, top * tall, (left + across) * wide, (top + down) * tall, hit.size)


def _inside(left: float, top: float, right: float, bottom: float, size: tuple[int, int]) -> Box:
    x, y = min(max(round(left), 0), size[0] - 1), min(max(round(top), 0), size[1] - 1)
    return Box(x, y, max(min(round(right), size[0]) - x, 1), max(min(round(bottom), size[1]) - y, 1))
