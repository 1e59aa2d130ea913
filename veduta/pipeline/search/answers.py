"""Turn a ranking into a result: matches with boxes in original pixels, a verdict, and what was learned."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice

import numpy as np
from PIL import Image

from veduta.boxes import inside
from veduta.kernels.geometry.poses import corners_of, project, turn_between
from veduta.kernels.learn.combination import CONVINCING, USUAL_SCORE
from veduta.kernels.scan.score_maps import OVERLAP
from veduta.pipeline.search.combining import Ranking
from veduta.pipeline.search.cues import Context, Model
from veduta.pipeline.search.placing import angle_in, places
from veduta.pipeline.search.plan import Plan
from veduta.pipeline.snapshot.copies import group_copies
from veduta.pipeline.snapshot.matches import SLIGHT, Thumbnails, match_in, placed
from veduta.results.records import Match
from veduta.results.result import Result
from veduta.results.trained import Trained, Training
from veduta.sources.dates import date_order
from veduta.storage.shards import Place
from veduta.tasks.search.hits import Hit
from veduta.text import paged

_SHOWN_SIDE_PIXELS = 1600


def assemble(views: Sequence[Context], ranking: Ranking, plan: Plan) -> Result:
    """The first of the `views` is the query as it was given."""
    first, corpus, picture = views[0], views[0].corpus, views[0].view.picture
    models = [cue.model() for cue in first.cues]
    weights = _feature_weights(first, models, ranking)
    listed, is_cut = _listed(first, models, ranking, plan)
    convincing = any(match.convincing or plan.min_score is not None for match, _ in listed)
    notes = [*plan.notes, *(note for model in models for note in model.notes)]
    if not convincing:
        notes.append(_doubt(first, ranking, plan))
    if is_cut:
        notes.append(
            f"More than {plan.top:,} images score {plan.min_score:g} or more. Raise `top` to see the rest."
        )
    method = next((model.method for model in models if model.method), plan.method)
    options = {name: getattr(plan, name) for name in ("intent", "paper", "expand", "geometry")}
    versions = {feature: corpus.settings.versions[feature] for feature in weights}
    x, y, width, height = picture.to_file(first.view.frame.box)
    (shown := picture.image.copy()).thumbnail((_SHOWN_SIDE_PIXELS,) * 2, Image.Resampling.BILINEAR)
    return Result(
        query=first.query.name,
        matches=[match for match, _ in listed],
        convincing=convincing,
        intent=ranking.intent,
        feature_weights=weights,
        template={feature: cells for model in models for feature, cells in model.template.items()},
        method=method,
        rounds=[done for model in models for done in model.rounds],
        notes=notes,
        seconds=0,
        picture=shown,
        picture_size=picture.size,
        box=inside(x, y, x + width, y + height, picture.size),
        thumbnails=Thumbnails.of(corpus, [place for _, place in listed]),
        training=Training(tuple(map(trained, views)), versions, {"method": method, **options}),
    )


def trained(context: Context) -> Trained:
    state = {name: arrays for cue in context.cues for name, arrays in cue.model().state.items()}
    return Trained(context.view.frame, context.view.mirrored, context.view.angle, context.view.spread, state)


def _feature_weights(context: Context, models: Sequence[Model], ranking: Ranking) -> dict[str, float]:
    """Each cue's weight in the ranking, divided among its features. They sum to 1."""
    weights = defaultdict[str, float](float)
    for cue, model in zip(context.cues, models, strict=True):
        for feature, share in model.shares.items():
            weights[feature] += share * max(ranking.weight_of(cue.column), 1e-9)
    return {feature: weight / sum(weights.values()) for feature, weight in weights.items()}


def _listed(
    context: Context, models: Sequence[Model], ranking: Ranking, plan: Plan
) -> tuple[list[tuple[Match, Place]], bool]:
    """Return the matches with their images' places, and whether `top` has cut off some over `min_score`."""
    least = -math.inf if plan.min_score is None else plan.min_score
    best = [ranking.table.images[row.image] for row in ranking.leaders if ranking.scores[row] >= least]
    groups = group_copies(context.corpus, best, plan.top, apart=plan.all_copies)
    listed = [
        pair for group in groups for pair in _matches(group, context, ranking) if pair[0].score >= least
    ]
    listed.sort(key=lambda pair: -pair[0].score)
    scores = np.array([match.score for match, _ in listed])
    chances, ranks = ranking.probabilities(scores), np.searchsorted(-ranking.leading_scores, -scores - 1e-6)
    for by_rank in (model.probabilities for model in models if model.probabilities is not None):
        chances = by_rank.take(ranks, mode="clip")
    listed = [
        (replace(match, probability=chance, convincing=chance >= CONVINCING), place)
        for (match, place), chance in zip(listed, chances.tolist(), strict=True)
    ]
    if plan.sort == "date":
        listed.sort(key=lambda pair: date_order(pair[0].date))
    return listed, plan.min_score is not None and len(best) > sum(map(len, groups))


def _matches(group: Sequence[Hit], context: Context, ranking: Ranking) -> list[tuple[Match, Place]]:
    """The largest copy of a picture stands for all, with the boxes of the one that scored best."""
    shown, *others = sorted(group, key=lambda hit: (-math.prod(hit.size), hit.image))
    store, plan, picture = context.corpus.holder(*shown.place), context.plan, context.view.picture
    catalogued = next((hit.place for hit in (shown, *others) if store.facts(hit.place).row), None)
    copies = tuple(paged(hit.name, hit.page) for hit in others)
    to_shown = np.diag([*np.divide(shown.size, group[0].size), 1])
    from_file, found = np.diag([*np.divide(picture.true_size, picture.size), 1]), []
    for row in ranking.rows_by_image[group[0].image]:
        for transform, values in islice(places(ranking.table, row), plan.boxes):
            evidence = {column.name: float(points) for column, points in ranking.points(values).items()}
            corners = project(to_shown @ transform, corners_of(context.view.frame.box))
            fields = placed(to_shown @ transform @ from_file / transform[2, 2], corners, shown.size)
            fields |= {"score": USUAL_SCORE + sum(evidence.values()), "evidence": evidence, "copies": copies}
            angle = _snapped(angle_in(ranking.table, row, transform), plan.angles)
            fields |= {"mirrored": row.mirrored, "angle": angle}
            found.append(match_in(store, shown.place, catalogued, **fields))
    apart: list[Match] = []
    for match in sorted(found, key=lambda match: -match.score):
        if all(match.box.overlap(other.box) <= OVERLAP for other in apart):
            apart.append(match)
    return [(match, shown.place) for match in apart[: plan.boxes]]


def _snapped(angle: float, asked: Sequence[float]) -> float:
    nearest = min(asked, key=lambda each: abs(turn_between(each, angle)))
    return nearest if abs(turn_between(nearest, angle)) <= SLIGHT else float(round(angle) % 360)


def _doubt(context: Context, ranking: Ranking, plan: Plan) -> str:
    if not ranking.images:
        return "No image of the collection passes the filters."
    if not ranking.leaders:
        return "The query's box is too long and thin to fit inside any image of the collection."
    why = f"the best score, {ranking.leading_scores[0]:.2f}, does not stand clear of the rest"
    if plan.min_score is not None:
        why = f"the best score, {ranking.leading_scores[0]:.2f}, is under {plan.min_score:g}"
    elif not context.query.pictured:
        why = "no image fits the words well"
    elif ranking.intent == "kind" and not plan.intent:
        why = "the best images seem to show the same kind of thing. To accept those, set `intent` to `kind`"
    return f"There is no convincing match for {context.query.name}: {why}."
