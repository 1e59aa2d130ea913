"""Choose the poses in which a query is worth a full search: mirrored, or turned by some angle."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from veduta.kernels.geometry.poses import turn_between
from veduta.kernels.learn.combination import GOOD_SCORE
from veduta.pipeline.search.candidates import Candidates
from veduta.pipeline.search.combining import Ranking
from veduta.pipeline.search.cues import Context
from veduta.pipeline.search.looking import VIEWS_AT_ONCE
from veduta.pipeline.search.placing import turn_of
from veduta.tasks.search.hits import Key, whole_of

UPRIGHT_DEGREES = 20
"""A template that is turned by so much still matches."""

LEAST_VOTING_FIT = 1.5
"""In standard deviations of a chance fit."""


def views_of(context: Context) -> tuple[list[Context], list[Context]]:
    """Return the views that are searched in full, the query as given first, and those that may be."""
    plan, query = context.plan, context.query
    mirror = query.pictured if plan.mirror is None else plan.mirror
    certain, doubtful = list[Context](), list[Context]()
    for posed in query.turned(mirror, plan.angles):
        is_asked = bool(plan.mirror) or not posed.view.mirrored
        is_one_of_many = posed.view.angle and plan.views > VIEWS_AT_ONCE
        is_certain = query.trained or (is_asked and not is_one_of_many)
        (certain if is_certain else doubtful).append(replace(context, query=posed))
    return certain, doubtful


def promising(views: Sequence[Context], coarse: Sequence[Candidates], ranking: Ranking) -> list[Context]:
    """Keep the views whose `coarse` tables suit some image best, and give it a good score or the lead."""
    best: dict[Key, tuple[float, int | None]] = {
        whole_of(row.image): (ranking.scores[row], None) for row in ranking.leaders
    }
    for n, table in enumerate(coarse):
        for row, score in ranking.scores_in(table).items():
            if (image := whole_of(row.image)) not in best or score > best[image][0]:
                best[image] = score, n
    least = min(GOOD_SCORE, max((score for score, _ in best.values()), default=0))
    winners = {n for score, n in best.values() if score >= least}
    return [view for n, view in enumerate(views) if n in winners]


def agreed_turn(table: Candidates) -> tuple[bool, float] | None:
    """Return the mirroring and the angle on which the best fits agree, unless the query matches upright."""
    fits = [
        (row.mirrored, turn_of(best.transform, table, row.mirrored), best.value**2)
        for cells in table.columns.values()
        for row, (best, *_) in cells.items()
        if best.transform is not None and best.is_fitted and best.value >= LEAST_VOTING_FIT
    ]
    if not fits:
        return None
    mirrored, angles, weights = np.array(fits).T
    apart = turn_between(np.r_[angles, 0][:, None], angles)
    votes = weights * (1 - (apart / (2 * UPRIGHT_DEGREES)) ** 2).clip(0)
    winner = votes[:-1].sum(1).argmax()
    angle = round(angles[winner] + np.average(apart[winner], weights=votes[winner])) % 360
    is_clear = votes[winner].sum() > votes[-1].sum() + _lead_of_templates(table) ** 2
    is_turned = abs(turn_between(0, angle)) > UPRIGHT_DEGREES
    return (bool(mirrored[winner]), float(angle)) if is_clear and is_turned else None


def _lead_of_templates(table: Candidates) -> float:
    """That is a vote for the upright view, and the only one between media in which no fit succeeds."""
    rows = table.rows()
    totals = np.zeros(len(rows))
    for column, values in table.values(rows).items():
        if any(
            best.transform is not None and not best.is_fitted for best, *_ in table.columns[column].values()
        ):
            totals += values
    by_image = {whole_of(rows[n].image): totals[n] for n in totals.argsort()}
    first, second, *_ = *sorted(by_image.values(), reverse=True), 0
    return float(first - second)
