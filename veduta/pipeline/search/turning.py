"""Choose the angles at which a query is worth a full search."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from veduta.kernels.geometry.poses import turn_between
from veduta.pipeline.search.candidates import Candidates
from veduta.pipeline.search.cues import Context
from veduta.pipeline.search.looking import look_at
from veduta.pipeline.search.miners import is_large
from veduta.pipeline.search.passes import Steps, together
from veduta.pipeline.search.placing import turn_of

UPRIGHT_DEGREES = 20
"""A template that is turned by so much still matches."""

LEAST_VOTING_FIT = 1.5
"""In standard deviations of a chance fit."""

BEST_TURNED_VIEWS = 2


def worthwhile(views: Sequence[Context]) -> Steps[list[Context]]:
    """In a large collection, a coarse pass with no training picks the best few of many turned views."""
    plan, turned = views[0].plan, [view for view in views if view.query.view.angle]
    if len(turned) <= 2 * BEST_TURNED_VIEWS or plan.miner != "codes" or not is_large(views[0].corpus):
        return list(views)
    coarse = replace(plan, geometry="none", is_coarse=True)
    scores = yield from together([_best_score(replace(view, plan=coarse)) for view in turned])
    best = np.argsort(np.negative(scores), kind="stable")[:BEST_TURNED_VIEWS]
    return [view for view in views if not view.query.view.angle] + [turned[n] for n in best]


def _best_score(view: Context) -> Steps[float]:
    table = Candidates.of(view.query.view)
    yield from look_at([view], table)
    return float(np.sum(list(table.values(table.rows()).values()), 0).max(initial=0))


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
    first, second, *_ = *np.sort(totals)[::-1], 0
    return float(first - second)
