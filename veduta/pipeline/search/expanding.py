"""Take the likely matches as further examples, so that a thing is followed from one picture to the next."""

from collections.abc import Sequence
from dataclasses import replace

from veduta.kernels.geometry.poses import turn_between
from veduta.kernels.learn.combination import GOOD_SCORE, logistic
from veduta.pipeline.search import looking
from veduta.pipeline.search.candidates import Scored
from veduta.pipeline.search.combining import Ranking
from veduta.pipeline.search.cues import Context, Cue, Lesson
from veduta.pipeline.search.passes import Steps, together
from veduta.pipeline.search.placing import laid_under, places
from veduta.storage.shards import Place
from veduta.tasks.search.hits import whole_of

LEAST_SECOND_SCORE = 10
"""A search expands if its second image scores this much, and so may well be right too."""
EVEN_FOURTH_SCORE = 9
"""What it learns of the same thing then counts half if the fourth scores this much, and more beyond."""
LEAST_SHARE_OF_KIND = 0.25
"""A search also expands if a kind may be sought, since that has many right images."""
FOLDS = 4
"""No example is scored by what was learned from itself. They are held out in so many parts."""


def expand(views: Sequence[Context], ranking: Ranking) -> Steps[Ranking]:
    """Add the columns of the cues that learn from the best matches to the table, and rank it again."""
    table, plan = ranking.table, views[0].plan
    if (shares := shares_after(ranking, plan.expand)) == ranking.shares:
        return ranking
    context = _nearest(views, ranking)
    lesson = _lesson(context, ranking)
    cues = yield from _taught(context, lesson)
    known = {
        table.images[r.image].place: table.images[r.image]
        for r in ranking.scores
        if r.mirrored == context.view.mirrored
    }
    proposed = yield from looking.propose(cues, plan)
    new = [place for place in proposed if place not in known]
    table.add(context.view, (yield from looking.score(looking.quick(context.cues), new, plan)))
    examples = list(lesson.weights)
    taught_by = {whole_of(known[place].image) for place in examples if place in known}
    others = [place for place, hit in (known | proposed).items() if whole_of(hit.image) not in taught_by]
    held_out = [_held_out(context, lesson, examples[n::FOLDS]) for n in range(FOLDS)]
    reverse = next((other.view for other in views if other.view.mirrored != context.view.mirrored), None)
    for scored in (yield from together([looking.score_and_verify(cues, others, plan), *held_out])):
        table.add(context.view, scored)
        if reverse:  # evidence that has no place holds for the mirror image too
            table.add(
                reverse,
                {c: [h for h in hits if not h.box and h.transform is None] for c, hits in scored.items()},
            )
    return replace(ranking, shares=shares, unexpanded=ranking.leading_scores)


def shares_after(ranking: Ranking, examples: int) -> dict[str, float]:
    """Each intent that has several right images to learn from gives way to its expanded combination."""
    if len(scores := ranking.leading_scores[:examples]) < 2:
        return dict(ranking.shares)
    has_second, shares = scores[1] >= LEAST_SECOND_SCORE, dict[str, float]()
    for intent, share in ranking.shares.items():
        if intent == "same" and has_second:
            family = float(logistic(scores[:4][-1] - EVEN_FOURTH_SCORE))
            shares |= {"same": share * (1 - family), "same_expanded": share * family}
        elif intent in ("kind", "words") and (has_second or share >= LEAST_SHARE_OF_KIND):
            shares[f"{intent}_expanded"] = share
        else:
            shares[intent] = share
    return shares


def _nearest(views: Sequence[Context], ranking: Ranking) -> Context:
    """The view that is mirrored and turned as the best match is."""
    angle = next(places(ranking, best := ranking.leaders[0])).angle
    alike = [context for context in views if context.view.mirrored == best.mirrored]
    return min(alike, key=lambda context: abs(turn_between(context.view.angle, angle)))


def _lesson(context: Context, ranking: Ranking) -> Lesson:
    """The lookalikes come from the lower half of the ranking, where most images are wrong."""
    plan, images = context.plan, [row.image for row in ranking.leaders]
    examples = laid_under(context.view, images[: plan.expand], ranking)
    lookalikes = images[max(plan.expand, plan.depth // 2) :][: plan.compared_images]
    chances = logistic(ranking.leading_scores - GOOD_SCORE).tolist()
    weights = {
        ranking.table.images[image].place: chance for image, chance in zip(images, chances, strict=True)
    }
    return Lesson(
        {place: weights[place] for place in examples}, examples, laid_under(context.view, lookalikes, ranking)
    )


def _taught(context: Context, lesson: Lesson) -> Steps[list[Cue]]:
    taught = yield from together([cue.taught(lesson) for cue in context.cues])
    return [cue for cues in taught for cue in cues]


def _held_out(context: Context, lesson: Lesson, fold: Sequence[Place]) -> Steps[Scored]:
    rest = {place: weight for place, weight in lesson.weights.items() if place not in fold}
    cues = (yield from _taught(context, lesson._replace(weights=rest))) if fold and rest else []
    return (yield from looking.score(cues, fold, context.plan))
