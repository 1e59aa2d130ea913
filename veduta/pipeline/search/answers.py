"""Turn a ranking into a result: matches with boxes in original pixels, a verdict, and what was learned."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import islice

import numpy as np
from PIL import Image

from veduta.boxes import inside
from veduta.kernels.learn.combination import CONVINCING, USUAL_SCORE
from veduta.kernels.scan.score_maps import OVERLAP
from veduta.pipeline.search import placing
from veduta.pipeline.search.combining import Ranking
from veduta.pipeline.search.cues import Cue, Model
from veduta.pipeline.search.looking import Look
from veduta.pipeline.search.plan import Plan
from veduta.pipeline.snapshot.copies import group_copies
from veduta.pipeline.snapshot.corpus import Corpus
from veduta.pipeline.snapshot.matches import Thumbnails, match_in
from veduta.results.records import Match
from veduta.results.result import Result
from veduta.results.trained import Trained, Training
from veduta.sources.dates import date_order
from veduta.storage.shards import Place
from veduta.tasks.search.hits import Hit
from veduta.text import paged

_SHOWN_SIDE_PIXELS = 1600


def assemble(looks: Sequence[Look], ranking: Ranking, plan: Plan) -> Result:
    """The first of the `looks` is at the query as it was given."""
    first, corpus, models = looks[0], looks[0].context.corpus, looks[0].models()
    listed, is_cut = _listed(first, models.values(), ranking, plan)
    picture, method = first.view.picture, next((m.method for m in models.values() if m.method), plan.method)
    x, y, width, height = picture.to_file(first.view.frame.box)
    (shown := picture.image.copy()).thumbnail((_SHOWN_SIDE_PIXELS,) * 2, Image.Resampling.BILINEAR)
    matches, feature_weights = [match for match, _ in listed], _feature_weights(models, ranking)
    convincing = any(match.convincing or plan.min_score is not None for match in matches)
    notes = [*plan.notes, *(note for model in models.values() for note in model.notes)]
    notes += _doubts(first, ranking, plan, convincing)
    if is_cut:
        notes.append(
            f"More than {plan.top:,} images score {plan.min_score:g} or more. Raise `top` to see the rest."
        )
    options = {"method": method, "intent": plan.intent, "paper": plan.paper, "expand": plan.expand}
    return Result(
        query=first.context.query.name,
        matches=matches,
        convincing=convincing,
        intent=ranking.intent,
        feature_weights=feature_weights,
        template={
            feature: weights for model in models.values() for feature, weights in model.template.items()
        },
        method=method,
        rounds=[done for model in models.values() for done in model.rounds],
        notes=notes,
        seconds=0,
        picture=shown,
        picture_size=picture.size,
        box=inside(x, y, x + width, y + height, picture.size),
        thumbnails=Thumbnails.of(corpus, [place for _, place in listed]),
        training=Training(
            tuple(map(trained, looks)),
            {feature: corpus.settings.versions[feature] for feature in feature_weights},
            options | {"geometry": plan.geometry},
        ),
    )


def trained(look: Look) -> Trained:
    view, states = look.view, [model.state for model in look.models().values()]
    state = {name: arrays for state in states for name, arrays in state.items()}
    return Trained(view.frame, view.mirrored, view.angle, view.spread, state)


def _feature_weights(models: Mapping[Cue, Model], ranking: Ranking) -> dict[str, float]:
    weights = defaultdict[str, float](float)
    for cue, model in models.items():
        for feature, share in model.shares.items():
            weights[feature] += share * max(ranking.weight_of(cue.column), 1e-9)
    return {feature: weight / sum(weights.values()) for feature, weight in weights.items()}


def _listed(
    look: Look, models: Iterable[Model], ranking: Ranking, plan: Plan
) -> tuple[list[tuple[Match, Place]], bool]:
    """Return the matches with their images' places, and whether `top` has cut off some over `min_score`."""
    least = -math.inf if plan.min_score is None else plan.min_score
    best = [ranking.table.images[row.image] for row in ranking.leaders if ranking.scores[row] >= least]
    for store in look.context.corpus.stores:
        store.read_ahead((hit.shard, hit.row) for hit in best)
    images = [_whole_image(hit, look.context.corpus) for hit in best]
    groups = [[image] for image in images[: plan.top]]
    if not plan.all_copies:
        groups = group_copies(look.context.corpus, images, plan.top)
    for store in look.context.corpus.stores:
        places = [(hit.shard, hit.row) for group in groups for hit in group]
        store.table.read_ahead(store.number(place) for place in places if store.has(*place))
    listed = [
        pair for group in groups for pair in _matches(group, look, ranking, plan) if pair[0].score >= least
    ]
    listed.sort(key=lambda pair: -pair[0].score)
    scores = np.array([match.score for match, _ in listed])
    chances = ranking.probabilities(scores)
    for model in models:
        if model.probabilities is not None:
            chances = model.probabilities[
                np.searchsorted(-ranking.leading_scores, -scores - 1e-6).clip(0, len(model.probabilities) - 1)
            ]
    listed = [
        (replace(match, probability=chance, convincing=chance >= CONVINCING), place)
        for (match, place), chance in zip(listed, chances.tolist(), strict=True)
    ]
    if plan.sort == "date":
        listed.sort(key=lambda pair: date_order(pair[0].date))
    return listed, plan.min_score is not None and len(images) > sum(map(len, groups))


def _whole_image(hit: Hit, corpus: Corpus) -> Hit:
    return hit._replace(row=corpus.image_of(hit.shard, hit.row)[1], close_up=0) if hit.close_up else hit


def _matches(group: Sequence[Hit], look: Look, ranking: Ranking, plan: Plan) -> list[tuple[Match, Place]]:
    """The largest copy of a picture stands for all, with the boxes of the one that scored best."""
    shown, *others = sorted(group, key=lambda hit: (-math.prod(hit.size), hit.image))
    store, table = look.context.corpus.holder(shown.shard, shown.row), ranking.table
    places = [(hit.shard, hit.row) for hit in (shown, *others)]
    catalogued = next((place for place in places if store.facts(place).row), None)
    copies = tuple(paged(hit.name, hit.page) for hit in others)
    to_shown, found = np.diag([*np.divide(shown.size, group[0].size), 1]), []
    for row in ranking.rows_by_image[group[0].image]:
        for transform, values in islice(placing.places(table, row, ranking.combination.placing), plan.boxes):
            evidence = {column.name: float(points) for column, points in ranking.points(values).items()}
            angle = placing.turn_of(transform, table, row.mirrored)
            fields = placing.match_fields(to_shown @ transform, look.view, angle, plan.angles, shown.size)
            fields |= {"score": USUAL_SCORE + sum(evidence.values()), "evidence": evidence, "copies": copies}
            found.append(
                match_in(store, (shown.shard, shown.row), catalogued, mirrored=row.mirrored, **fields)
            )
    apart: list[Match] = []
    for match in sorted(found, key=lambda match: -match.score):
        if all(match.box.overlap(other.box) <= OVERLAP for other in apart):
            apart.append(match)
    return [(match, (shown.shard, shown.row)) for match in apart[: plan.boxes]]


def _doubts(look: Look, ranking: Ranking, plan: Plan, convincing: bool) -> list[str]:
    if not ranking.images:
        return ["No image of the collection passes the filters."]
    if not ranking.leaders:
        return ["The query's box is too long and thin to fit inside any image of the collection."]
    if convincing:
        return []
    best, query = ranking.leading_scores[0], look.context.query
    why = f"the best score, {best:.2f}, does not stand clear of the rest"
    if plan.min_score is not None:
        why = f"the best score, {best:.2f}, is under {plan.min_score:g}"
    elif not query.pictured:
        why = "no image fits the words well"
    elif ranking.intent == "kind" and not plan.intent:
        why = "the best images seem to show the same kind of thing. To accept those, set `intent` to `kind`"
    return [f"There is no convincing match for {query.name}: {why}."]
