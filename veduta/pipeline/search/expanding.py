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
from veduta.pipeline.search.placing import angle_in, laid_under, places
from veduta.storage.shards import Place
from veduta.tasks.search.hits import Hit, whole_of

LEAST_SECOND_SCORE = 10
"""The same thing may have a family if the second image scores this much, and so may well be right too."""
EVEN_FOURTH_SCORE = 9
"""What is learned of it then counts half if the fourth scores this much, and more beyond."""
LEAST_SHARE = 0.25
"""A search expands only if what it learns would count this much."""
FOLDS = 4
"""No example is scored by what was learned from itself. They are held out in so many parts."""


def expand(views: Sequence[Context], ranking: Ranking) -> Steps[Ranking]:
    """Add the columns of the cues that learn from the best matches to the table, and rank it again."""
    table, plan = ranking.table, replace(views[0].plan, has_family=True)
    if (shares := shares_after(ranking, plan.expand)) == ranking.shares:
        return ranking
    context = _nearest(views, ranking)
    lesson = _lesson(context, ranking)
    cues = yield from _taught(context, lesson)
    known = [table.images[row.image] for row in ranking.scores if row.mirrored == context.view.mirrored]
    images = {hit.place: hit for hit in known}
    new = {
        place: hit for place, hit in (yield from looking.propose(cues, plan)).items() if place not in images
    }
    table.add(context.view, (yield from looking.score(looking.quick(context.cues), list(new), plan)))
    taught_by = {whole_of(hit.image) for hit in known if hit.place in lesson.weights}
    others = [place for place, hit in (images | new).items() if whole_of(hit.image) not in taught_by]
    held_out = [_held_out(context, lesson, list(lesson.weights)[n::FOLDS]) for n in range(FOLDS)]
    reverse = next((other.view for other in views if other.view.mirrored != context.view.mirrored), None)
    for scored in (yield from together([looking.score_and_verify(cues, others, plan), *held_out])):
        table.add(context.view, scored)
        if reverse:
            table.add(reverse, {column: _unplaced(hits) for column, hits in scored.items()})
    yield from looking.compare(views, replace(ranking), plan)  # a copy, which ranks the grown table anew
    return replace(ranking, shares=shares, unexpanded=ranking.leading_scores)


def _unplaced(hits: Sequence[Hit]) -> list[Hit]:
    """Evidence on a whole image holds for the query's mirror image too."""
    return [hit for hit in hits if not hit.box and hit.transform is None]


def shares_after(ranking: Ranking, examples: int) -> dict[str, float]:
    """Each intent that has several right images to learn from gives way to its expanded combination."""
    if len(scores := ranking.leading_scores[:examples]) < 2:
        return dict(ranking.shares)
    shares = dict[str, float]()
    for intent, share in ranking.shares.items():
        if intent == "same" and scores[1] >= LEAST_SECOND_SCORE:
            family = float(logistic(scores[:4][-1] - EVEN_FOURTH_SCORE))
            shares |= {"same": share * (1 - family), "same_expanded": share * family}
        elif intent in ("kind", "words"):
            shares[f"{intent}_expanded"] = share
        else:
            shares[intent] = share
    expanded = sum(share for intent, share in shares.items() if intent.endswith("_expanded"))
    return shares if expanded >= LEAST_SHARE else dict(ranking.shares)


def _nearest(views: Sequence[Context], ranking: Ranking) -> Context:
    """The view that is mirrored and turned as the best match is."""
    table, best = ranking.table, ranking.leaders[0]
    angle = angle_in(table, best, next(places(table, best)).transform)
    alike = [context for context in views if context.view.mirrored == best.mirrored]
    return min(alike, key=lambda context: abs(turn_between(context.view.angle, angle)))


def _lesson(context: Context, ranking: Ranking) -> Lesson:
    """The lookalikes come from the lower half of the ranking, where most images are wrong."""
    plan, images = context.plan, [row.image for row in ranking.leaders]
    examples = laid_under(context.view, images[: plan.expand], ranking.table)
    lower = images[max(plan.expand, plan.leading_images) :][: plan.leading_images]
    scores = {ranking.table.images[row.image].place: ranking.scores[row] for row in ranking.leaders}
    weights = {place: float(logistic(scores[place] - GOOD_SCORE)) for place in examples}
    return Lesson(weights, examples, laid_under(context.view, lower, ranking.table))


def _taught(context: Context, lesson: Lesson) -> Steps[list[Cue]]:
    taught = yield from together([cue.taught(lesson) for cue in context.cues])
    return [cue for cues in taught for cue in cues]


def _held_out(context: Context, lesson: Lesson, fold: Sequence[Place]) -> Steps[Scored]:
    rest = {place: weight for place, weight in lesson.weights.items() if place not in fold}
    cues = (yield from _taught(context, lesson._replace(weights=rest))) if fold and rest else []
    return (yield from looking.score(cues, fold, context.plan))
