"""Say where the query lies in an image: the places that its cues agree on, with their evidence."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from veduta.kernels.geometry.consensus import consensus, homography
from veduta.kernels.geometry.poses import angle_of, box_around, corners_of, mirroring, project, turn_between
from veduta.kernels.learn.combination import MARGIN_KNEE, softened
from veduta.kernels.scan.score_maps import OVERLAP
from veduta.pipeline.search.candidates import Candidates, Column, Detection, Row
from veduta.pipeline.search.coefficients import Placing
from veduta.pipeline.search.views import View
from veduta.pipeline.snapshot.matches import SLIGHT, placed


class Placement(NamedTuple):
    """The `transform` takes the query's true pixels to the image's. Each column has a value for it."""

    transform: np.ndarray
    values: dict[Column, np.ndarray]


def places(table: Candidates, row: Row, placing: Placing) -> Iterator[Placement]:
    """Yield the best place in a row, and then those of the detections that each leaves over."""
    left = {column: cells[row] for column, cells in table.columns.items() if row in cells}
    while any(found[0].transform is not None for found in left.values()):
        best = {column: found[0] for column, found in left.items()}
        transform = _agreed(best, table.outline, placing)
        yield Placement(transform, {column: np.array(found.value) for column, found in best.items()})
        rest = {column: _elsewhere(found, transform, table.outline) for column, found in left.items()}
        if sum(map(len, rest.values())) == sum(map(len, left.values())):
            return
        left = {column: found for column, found in rest.items() if found}


def trust_in(column: Column, found: Detection, placing: Placing) -> float:
    evidence = softened(np.maximum(found.value, 0), MARGIN_KNEE)
    return float(placing.trust.get(column.role, 0) + placing.gain.get(column.role, 0) * evidence)


def _agreed(best: Mapping[Column, Detection], outline: np.ndarray, placing: Placing) -> np.ndarray:
    outlines, trust = [], []
    for column, found in best.items():
        if found.transform is not None:
            outlines.append(project(found.transform, outline))
            trust.append(trust_in(column, found, placing))
    return homography(outline, consensus(np.array(outlines), np.array(trust)))


def _elsewhere(detections: Sequence[Detection], taken: np.ndarray, outline: np.ndarray) -> list[Detection]:
    box = box_around(project(taken, outline))
    return [
        found
        for found in detections
        if found.transform is None or box.overlap(box_around(project(found.transform, outline))) <= OVERLAP
    ]


def turn_of(transform: np.ndarray, table: Candidates, mirrored: bool) -> float:
    """Degrees by which the query is turned after any mirroring, by the linear map nearest to a transform."""
    corners = project(mirroring(table.width, mirrored), table.outline)
    linear = np.linalg.lstsq(corners - corners.mean(0), project(transform, table.outline))[0].T
    return angle_of(linear)


def match_fields(
    transform: np.ndarray, query: View, angle: float, angles: Sequence[float], size: tuple[int, int]
) -> dict[str, Any]:
    """The fields of a match in an image of some `size`. Its `angle` snaps to those that were asked for."""
    nearest = min(angles, key=lambda asked: abs(turn_between(asked, angle)))
    angle = nearest if abs(turn_between(nearest, angle)) <= SLIGHT else float(round(angle) % 360)
    corners, picture = project(transform, corners_of(query.frame.box)), query.picture
    transform = transform * [*np.divide(picture.true_size, picture.size), 1] / transform[2, 2]
    return placed(transform, corners, size) | {"angle": angle}
