"""Say where the query lies in an image: the places that its cues agree on, with their evidence."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from veduta.kernels.geometry.consensus import agreed
from veduta.kernels.geometry.poses import angle_under, box_around, mirroring, project
from veduta.kernels.learn.combination import trust_in
from veduta.kernels.scan.score_maps import OVERLAP
from veduta.pipeline.search.candidates import Candidates, Column, Detection, Row
from veduta.pipeline.search.views import View
from veduta.storage.shards import Place
from veduta.tasks.search.hits import Key


class Placement(NamedTuple):
    """The `transform` takes the query's true pixels to the image's."""

    transform: np.ndarray
    values: dict[Column, np.ndarray]


def places(table: Candidates, row: Row) -> Iterator[Placement]:
    """Yield the best place in a row, and then those of the detections that each leaves over."""
    left = {column: cells[row] for column, cells in table.columns.items() if row in cells}
    while placed := [
        (best.transform, trust_in(best.value, column.exact))
        for column, (best, *_) in left.items()
        if best.transform is not None
    ]:
        transforms, trust = zip(*placed, strict=True)
        transform = agreed(transforms, np.array(trust), table.outline)
        yield Placement(transform, {column: np.array(found[0].value) for column, found in left.items()})
        rest = {column: _elsewhere(found, transform, table.outline) for column, found in left.items()}
        if sum(map(len, rest.values())) == sum(map(len, left.values())):
            return
        left = {column: found for column, found in rest.items() if found}


def angle_in(table: Candidates, row: Row, transform: np.ndarray) -> float:
    """The degrees by which a map turns the query, after any mirroring."""
    mirror = mirroring(table.width, row.mirrored)
    return angle_under(transform @ mirror, project(mirror, table.outline))


def laid_under(view: View, images: Iterable[Key], table: Candidates) -> dict[Place, np.ndarray]:
    """The map from a view's pixels to those of each image in which it has a place."""
    to_query = mirroring(table.width, view.mirrored) @ view.back
    best = {image: next(places(table, Row(image, view.mirrored)), None) for image in images}
    return {table.images[image].place: found.transform @ to_query for image, found in best.items() if found}


def _elsewhere(detections: Sequence[Detection], taken: np.ndarray, outline: np.ndarray) -> list[Detection]:
    box = box_around(project(taken, outline))
    return [
        found
        for found in detections
        if found.transform is None or box.overlap(box_around(project(found.transform, outline))) <= OVERLAP
    ]
