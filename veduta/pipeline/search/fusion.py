"""Rank the candidates by all cues, with weights that follow the query."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from veduta.kernels.learn import fusion
from veduta.pipeline.search.cues import Evidence
from veduta.pipeline.search.plan import Plan
from veduta.tasks.search.hits import Key, Spot


@dataclass(frozen=True)
class Ranking:
    """Boxes, best first, with the number of the view that found each; and each feature's weight."""

    spots: list[tuple[Spot, int]]
    feature_weights: dict[str, float]

    def __post_init__(self) -> None:
        self.spots.sort(key=lambda pair: -pair[0].score)

    @property
    def leaders(self) -> list[Spot]:
        """Each image's best spot, best first."""
        best: dict[Key, Spot] = {}
        return [spot for spot, _ in self.spots if best.setdefault(spot.image, spot) is spot]


def fuse(views: Sequence[Sequence[Evidence]], plan: Plan) -> Ranking:
    """All views share one set of weights, so that their scores can be compared."""
    views = [[cue for cue in own if not cue.verifies] for own in views]
    cues, scales = views[0], [cue.scale for cue in views[0]]
    if len(cues) == 1:
        return Ranking([(spot, n) for n, (own,) in enumerate(views) for spot in own.spots], cues[0].shares)
    found = [(n, spots) for n, evidence in enumerate(views) for spots in _by_image(evidence)]
    raw = [[own[c][0].score if own[c] else scale.usual for _, own in found] for c, scale in enumerate(scales)]
    scores = fusion.on_one_scale(np.array(raw), scales)
    weights, spots = _weights(scores, cues, plan), []
    for (n, own), each, total in zip(found, scores.T, weights @ scores, strict=True):
        placing = [c for c, boxes in enumerate(own) if boxes and boxes[0].box]
        c = max(placing, key=lambda c: (each[c] > scales[c].trusted, each[c]))
        unit, best = fusion.GRID.spread / scales[c].spread, own[c][0].score
        spots += [(spot._replace(score=float(total - unit * (best - spot.score))), n) for spot in own[c]]
    feature_weights = defaultdict[str, float](float)
    for cue, weight in zip(cues, weights.tolist(), strict=True):
        for feature, share in cue.shares.items():
            feature_weights[feature] += weight * share
    return Ranking(spots, dict(feature_weights))


def directions(views: Sequence[Sequence[Evidence]]) -> dict[Key, np.ndarray]:
    """Each candidate's image vector, by the first backbone. Without one, there are none."""
    cues = ([cue for cue in own if cue.has_vectors][:1] for own in views[::-1])
    return {s.image: s.direction for own in cues for cue in own for s in cue.spots if s.direction is not None}


def expand(ranking: Ranking, views: Sequence[Sequence[Evidence]], matches: int) -> Ranking:
    """Lift the images whose vectors are like those of the best `matches`."""
    leaders, vectors = ranking.leaders, directions(views)
    if not vectors or not leaders:
        return ranking
    scores, own = map(np.array, zip(*((spot.score, vectors[spot.image]) for spot in leaders), strict=True))
    spread = next(cue for cue in views[0] if cue.has_vectors).scale.spread
    raised = fusion.expanded(scores, own, spread, matches)
    shifts = dict(zip((spot.image for spot in leaders), (raised - scores).tolist(), strict=True))
    return replace(
        ranking, spots=[(s._replace(score=s.score + shifts[s.image]), n) for s, n in ranking.spots]
    )


def _weights(scores: np.ndarray, cues: Sequence[Evidence], plan: Plan) -> np.ndarray:
    prior = np.array([cue.scale.prior for cue in cues])
    if plan.weighing == "mkl" and not any(cue.loose for cue in cues):
        return fusion.weigh(scores, prior)
    if plan.weighing == "concat":  # each feature weighs the same, however many cues it has
        kin = np.array([[cue.shares.keys() == other.shares.keys() for other in cues] for cue in cues])
        prior *= [len(cue.shares) for cue in cues] / (kin @ prior)
    return prior / prior.sum()


def _by_image(evidence: Sequence[Evidence]) -> list[list[list[Spot]]]:
    """For each image in which some cue has placed a box, in order of name, each cue's spots."""
    images: dict[Key, list[list[Spot]]] = defaultdict(lambda: [[] for _ in evidence])
    for c, cue in enumerate(evidence):
        for spot in cue.spots:
            images[spot.image][c].append(spot)
    return [own for _, own in sorted(images.items()) if any(spots and spots[0].box for spots in own)]
