"""Lay the query over the best images where the cues agree, and let the cues compare the two closely."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from veduta.kernels.geometry.poses import mirroring, turn_between
from veduta.pipeline.search.candidates import Row
from veduta.pipeline.search.combining import Ranking
from veduta.pipeline.search.cues import Example
from veduta.pipeline.search.looking import Look
from veduta.pipeline.search.passes import Steps, together
from veduta.pipeline.search.placing import places, turn_of
from veduta.pipeline.search.views import View


def compared(looks: Sequence[Look], ranking: Ranking) -> Steps[Ranking]:
    """Rank a copy of the table that has what the cues find. Of several angles, the first serves for all."""
    table = ranking.table.copy()
    images = list(ranking.rows_by_image.values())[: looks[0].context.plan.compared_images]
    for mirrored, look in {look.view.mirrored: look for look in reversed(looks)}.items():
        best = [next((row for row in rows if row.mirrored == mirrored), None) for rows in images]
        placed = examples_under(look.view, [(row, 1) for row in best if row], ranking)
        found = yield from together([cue.compare(placed) for cue in look.cues])
        look.enter({cue: hits for cue, hits in zip(look.cues, found, strict=True) if hits}, table)
    return replace(ranking, table=table)


def nearest_look(looks: Sequence[Look], row: Row, ranking: Ranking) -> Look:
    """The view that is mirrored and turned as a match is."""
    place = next(places(ranking.table, row, ranking.combination.placing))
    angle = turn_of(place.transform, ranking.table, row.mirrored)
    alike = [look for look in looks if look.view.mirrored == row.mirrored]
    return min(alike, key=lambda look: abs(turn_between(look.view.angle, angle)))


def examples_under(view: View, weighted: Iterable[tuple[Row, float]], ranking: Ranking) -> list[Example]:
    """Each image as it lies under a view, if the view has placed it."""
    table, examples = ranking.table, []
    for row, weight in weighted:
        if place := next(places(table, Row(row.image, view.mirrored), ranking.combination.placing), None):
            transform = place.transform @ mirroring(table.width, view.mirrored) @ view.back
            examples.append(Example(table.images[row.image], transform, weight))
    return examples
