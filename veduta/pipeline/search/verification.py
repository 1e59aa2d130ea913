"""Add what geometry says to a ranking by appearance: to each image's score, and to where its match lies."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from veduta.kernels.geometry.poses import angle_of, project, turn_between
from veduta.kernels.learn.fusion import GRID
from veduta.pipeline.search.cues import Evidence
from veduta.pipeline.search.fusion import Ranking, directions
from veduta.pipeline.search.placing import UPRIGHT, transform_of
from veduta.pipeline.search.views import View
from veduta.tasks.search.hits import Key, Spot

SOFTENING = 20
"""Bonuses beyond this grow only by their logarithm, since a near copy has hundreds of pairs that agree."""

PROOF = 12
"""The bonus of an exact fit that chance does not give: that of a dozen keypoints."""

NEARBY = 0.5
"""A template and a fit err in different ways. They are averaged if they lie within this many diagonals."""

ALIKE, ALIKE_AMONG = (0.55, 0.75), 10
"""The lengths of the best images' mean vector between which a query comes to be one for a kind of object."""
KIND_BONUS = 12
"""What two things of one kind may earn by their common build. A query for a kind counts only the excess."""

RIGID = 8
"""A grid template that scores more places its box better than patches do."""

LEAD, DOUBT = 1.5, 2
"""What the grid template's best image earns for each point of its lead over the next, and the points that it
loses for each spread by which the patches' template prefers another."""

LEAST_BONUS = 1.5
"""Of a fit that may say how the query is turned."""


class _Fit(NamedTuple):
    """An `exact` fit is better than any template's box."""

    exact: bool
    bonus: float
    spot: Spot
    view: int
    cue: int


def shortlist(ranking: Ranking, evidence: Sequence[Evidence]) -> list[Spot]:
    """Order the candidates for verification. The vectors have their own say, since they know every pose."""
    vectors = next((cue.spots for cue in evidence if cue.has_vectors), [])
    places = sorted([*enumerate(ranking.leaders), *enumerate(vectors)], key=lambda pair: pair[0])
    return list({spot.image: spot for _, spot in places}.values())


def verify(ranking: Ranking, evidence: Sequence[Sequence[Evidence]], views: Sequence[View]) -> Ranking:
    """An image's best spot gains a bonus from each cue's best fit there, in whichever view."""
    fits: dict[Key, dict[int, _Fit]] = {}
    kind, (rigid, lead) = _kind(ranking, evidence), _rigid_lead(evidence)
    if _is_loose(evidence) or not directions(evidence):  # without a backbone, the score has the lead already
        lead = 0
    for fit in sorted(_retried(list(_fits(evidence, kind)), views), key=lambda fit: fit.bonus):
        fits.setdefault(fit.spot.image, {})[fit.cue] = fit
    leaders, spots = {spot.image: (spot, n) for spot, n in reversed(ranking.spots)}, []
    floor = min([GRID.usual, *(spot.score for spot, _ in leaders.values())])
    for image, own in fits.items():
        fit = max(own.values(), key=lambda fit: (fit.exact, fit.cue == min(own)))
        spot, n = leaders.get(image, (fit.spot._replace(score=floor), fit.view))
        bonus = sum(fit.bonus for fit in own.values()) + LEAD * lead * (image == rigid)
        bonus = SOFTENING * np.log1p(bonus / SOFTENING)
        if spot.box or bonus:
            transform, n = _placed(spot, n, fit, views, kind)
            score, proven = float(spot.score + bonus), fit.exact and fit.bonus > PROOF
            spots.append((spot._replace(score=score, transform=transform, proven=proven), n))
    # A spot that was moved stays, since it may be a second match. Where it overlaps, it is not listed.
    return replace(ranking, spots=spots + ranking.spots)


def on_usual_scale(ranking: Ranking, evidence: Sequence[Evidence]) -> Ranking:
    """Some wrong image always fits by chance, so a cue of geometry takes its prior's share of the scale."""
    total = 1 + sum(cue.scale.prior for cue in evidence if cue.verifies)
    spots = [
        (s._replace(score=s.score + (1 / total - 1) * (s.score - GRID.usual)), n) for s, n in ranking.spots
    ]
    return replace(ranking, spots=spots)


def turn_of(ranking: Ranking, evidence: Sequence[Sequence[Evidence]]) -> tuple[int, float]:
    """Return the view and the angle on which the best fits agree. The angle is 0 unless a turn would help."""
    fits = [fit for fit in _fits(evidence, _kind(ranking, evidence) / 2) if fit.bonus >= LEAST_BONUS]
    if not fits:
        return 0, 0
    angles, weights = np.array([(angle_of(fit.spot.fitted), fit.bonus**2) for fit in fits]).T
    apart = turn_between(np.r_[0, angles][:, None], angles)
    votes = weights * (1 - (apart / (2 * UPRIGHT)) ** 2).clip(0)
    best = votes[1:].sum(1).argmax()
    angle = round(angles[best] + np.average(apart[best + 1], weights=votes[best + 1])) % 360
    upright = votes[0].sum() + (2 * _rigid_lead(evidence)[1]) ** 2
    clear = votes[best + 1].sum() > upright and UPRIGHT < angle < 360 - UPRIGHT
    return fits[best].view, float(angle * clear)


def _rigid_lead(evidence: Sequence[Sequence[Evidence]]) -> tuple[Key | None, float]:
    """Return the grid template's best image, and its lead over the next.

    That is a fit too, and the only one between media in which no patch finds its partner. The template of
    patches still likes such a match, whereas it rejects the slanted lines that lead for a turned query.
    """
    spots = sorted(
        (s for own in evidence for cue in own for s in cue.spots if s.rigid), key=lambda s: -s.rigid
    )
    if (second := next((spot for spot in spots if spot.image != spots[0].image), None)) is None:
        return None, 0
    best = spots[0]
    return best.image, max(best.rigid - second.rigid - DOUBT * _behind(best.image, evidence), 0)


def _behind(image: Key, evidence: Sequence[Sequence[Evidence]]) -> float:
    """The spreads by which the first template of patches prefers another image to this one."""
    cues = ([cue for cue in own if any(s.box and not s.rigid for s in cue.spots)][:1] for own in evidence)
    scores = [(s.score / cue.scale.spread, s.image) for own in cues for cue in own for s in cue.spots]
    own = [score for score, other in scores if other == image]
    return max(scores)[0] - max(own) if own else 0


def _kind(ranking: Ranking, evidence: Sequence[Sequence[Evidence]]) -> float:
    """From 0 to 1, how surely the query asks for a kind of object: its best images then look alike."""
    leaders, vectors = ranking.leaders[:ALIKE_AMONG], directions(evidence)
    if _is_loose(evidence):
        return 1
    if len(leaders) < ALIKE_AMONG or not vectors:
        return 0
    return float(np.interp(np.linalg.norm(np.mean([vectors[s.image] for s in leaders], 0)), ALIKE, (0, 1)))


def _is_loose(evidence: Sequence[Sequence[Evidence]]) -> bool:
    return any(cue.loose for cue in evidence[0])


def _fits(evidence: Sequence[Sequence[Evidence]], kind: float) -> Iterator[_Fit]:
    for n, own in enumerate(evidence):
        for c, cue in enumerate(own):
            for spot in cue.spots if cue.verifies else ():
                bonus = max(spot.score - cue.scale.usual, 0) / cue.scale.spread
                exact = bonus > cue.scale.trusted
                yield _Fit(exact, bonus if exact else max(bonus - kind * KIND_BONUS, 0), spot, n, c)


def _retried(fits: Sequence[_Fit], views: Sequence[View]) -> Iterator[_Fit]:
    """Where a view is turned as a fit says, average the fit with that view's. A chance fit does not recur."""
    bonuses = {(fit.view, fit.cue, fit.spot.image): fit.bonus for fit in fits}
    tried = sorted({(fit.view, fit.cue) for fit in fits})
    for fit in fits:
        angle, own = angle_of(fit.spot.fitted), views[fit.view]
        alike = (n for n, cue in tried if cue == fit.cue and views[n].mirrored == own.mirrored)
        apart, n = min((abs(turn_between(angle, views[n].angle)), n) for n in alike)
        if apart < UPRIGHT and not own.angle:
            fit = fit._replace(bonus=(fit.bonus + bonuses.get((n, fit.cue, fit.spot.image), 0)) / 2)
        yield fit


def _placed(
    spot: Spot, n: int, fit: _Fit, views: Sequence[View], kind: float
) -> tuple[np.ndarray | None, int]:
    """Choose between the template's box and the fit, or average them.

    The template has half of the say, more for a kind of object, and less as the fit grows strong.
    """
    if fit.exact or not spot.box:
        return fit.spot.fitted, fit.view
    if spot.rigid > RIGID:
        return None, n
    if views[n].mirrored == views[fit.view].mirrored:
        both = np.array([transform_of(spot, views[n]), fit.spot.fitted])
        corners = np.array([project(transform, views[n].outline) for transform in both])
        diagonal = np.linalg.norm(corners[:, 0] - corners[:, 2], axis=1).mean()
        if np.linalg.norm(corners[0] - corners[1], axis=1).mean() < NEARBY * diagonal:
            share = (2 + kind) / 4 * max(1 - fit.bonus / (2 * SOFTENING), 0)
            return share * both[0] + (1 - share) * both[1], n
    return (fit.spot.fitted, fit.view) if fit.bonus > spot.score - GRID.usual else (None, n)
