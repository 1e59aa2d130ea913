"""Turn the places that a query's views found into a result with boxes in original pixels."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from PIL import Image

from veduta.boxes import inside
from veduta.kernels.learn import verdict
from veduta.kernels.scan.score_maps import OVERLAP
from veduta.pipeline.search.cues import Evidence
from veduta.pipeline.search.fusion import Ranking
from veduta.pipeline.search.placing import place
from veduta.pipeline.search.plan import Plan
from veduta.pipeline.search.views import View
from veduta.pipeline.snapshot.copies import group_copies
from veduta.pipeline.snapshot.corpus import Corpus
from veduta.pipeline.snapshot.matches import Thumbnails, match_in
from veduta.results.records import Match
from veduta.results.result import Result
from veduta.results.trained import Trained, Training
from veduta.sources.dates import date_order
from veduta.tasks.search.hits import Key, Spot
from veduta.text import paged

_SHOWN_SIDE = 1600


class Verdict(NamedTuple):
    """The least score that is convincing, and the reasons not to believe the best match."""

    threshold: float
    doubts: list[str]
    convincing: bool = False


def judge(name: str, ranking: Ranking, evidence: Sequence[Evidence], plan: Plan, corpus: Corpus) -> Verdict:
    if not corpus.images:
        return Verdict(math.inf, ["No image of the collection passes the filters."])
    if not ranking.spots:
        doubt = "The query's box is too long and thin to fit inside any image of the collection."
        return Verdict(math.inf, [doubt])
    scores, proven = map(np.array, zip(*((spot.score, spot.proven) for spot in ranking.leaders), strict=True))
    threshold, doubts = verdict.threshold(scores, proven, verdict.NETWORK_GAP * bool(plan.networks)), []
    vouched = next((cue.vouched for cue in evidence if cue.vouched is not None), None)
    if vouched is not None:  # the scores of words run high, since their detector learned from the matches
        threshold = float(scores[:vouched][-1]) if vouched else math.inf
    elif verdict.matches_everything(scores) or (evidence[0].common and scores[0] < threshold):
        doubts.append(
            f"{name} matches a great many images, as a block of text or a common kind of thing does."
        )
    if not (convincing := bool(scores[0] >= (threshold if plan.min_score is None else plan.min_score))):
        best = f"the best score, {scores[0]:.2f},"
        if plan.min_score is not None:
            why = f"{best} is under {plan.min_score:g}."
        elif vouched is not None:
            why = "no image fits the words well."
        else:
            why = f"{best} does not stand clear of the rest."
            why += " The best matches may be things of the same kind." * bool(scores[0] >= verdict.LOWEST)
        doubts.append(f"There is no convincing match for {name}: {why}")
    return Verdict(threshold, doubts, convincing)


def assemble(
    name: str,
    views: Sequence[View],
    evidence: Sequence[Sequence[Evidence]],
    ranking: Ranking,
    judged: Verdict,
    plan: Plan,
    corpus: Corpus,
) -> Result:
    places: dict[Key, list[tuple[Spot, View]]] = {}
    for spot, n in ranking.spots:
        if plan.min_score is None or spot.score >= plan.min_score:
            places.setdefault(spot.image, []).append((spot, views[n]))
    leaders = [own[0][0] for own in places.values()]
    groups = (
        [[spot] for spot in leaders[: plan.top]]
        if plan.all_copies
        else group_copies(corpus, leaders, plan.top)
    )
    listed = [
        (replace(match, convincing=match.score >= judged.threshold), where)
        for group in groups
        for match, where in _matches(corpus, group, places[group[0].image], views[0], plan.boxes)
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
        convincing=judged.convincing,
        feature_weights=ranking.feature_weights,
        template={feature: weights for cue in evidence[0] for feature, weights in cue.template.items()},
        method=first.method,
        rounds=list(first.rounds),
        notes=[*plan.notes, *(note for cue in evidence[0] for note in cue.notes), *judged.doubts, *more],
        seconds=0,
        picture=shown,
        picture_size=picture.size,
        box=inside(x, y, x + width, y + height, picture.size),
        thumbnails=Thumbnails.of(corpus, [where for _, where in listed]),
        training=Training(
            trained,
            {feature: corpus.settings.versions[feature] for feature in ranking.feature_weights},
            {
                "method": first.method,
                "weighing": plan.weighing,
                "paper": plan.paper,
                "expand": plan.expand * (not first.notes),
                "geometry": plan.geometry,
            },
        ),
    )


def _matches(
    corpus: Corpus, group: Sequence[Spot], places: Sequence[tuple[Spot, View]], query: View, most: int
) -> list[tuple[Match, tuple[str, int]]]:
    """The largest copy of a picture stands for all, with the boxes of the one that scored best."""
    shown, *others = sorted(group, key=lambda spot: (-math.prod(spot.size), spot.image))
    store = corpus.holder(shown.shard, shown.row)
    listed = next((spot.name for spot in (shown, *others) if store.catalogue.row(spot.name)), shown.name)
    copies = tuple(paged(spot.name, spot.page) for spot in others)
    about = partial(match_in, store, (shown.shard, shown.row), listed, copies=copies)
    matches: list[Match] = []
    for spot, view in places:
        if len(matches) < most:
            match = about(score=spot.score, **place(spot, view, query, shown.size))
            matches += [match] * all(match.box.overlap(other.box) <= OVERLAP for other in matches)
    return [(match, (shown.shard, shown.row)) for match in matches]
