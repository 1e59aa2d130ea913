"""Choose the poses in which a query is worth a full search: mirrored, or at one of many angles."""

from collections.abc import Sequence
from dataclasses import replace

from veduta.kernels.learn.combination import GOOD_SCORE
from veduta.pipeline.search.combining import Ranking
from veduta.pipeline.search.cues import Context
from veduta.pipeline.search.plan import VIEWS_AT_ONCE
from veduta.tasks.search.hits import whole_of

BORROWING_POINTS = 1.5
"""About what a mirror image's score loses because the query's patches stand in for its own."""


def views_of(context: Context) -> tuple[list[Context], list[Context]]:
    """Return the views that are searched in full, and those that may be. The first alone shows drafts."""
    plan, query = context.plan, context.query
    first, *others = query.turned(query.pictured if plan.mirror is None else plan.mirror, plan.angles)
    certain, doubtful = [replace(context, query=first)], list[Context]()
    for posed in others:
        is_asked = plan.mirror or not posed.view.mirrored
        is_one_of_many = posed.view.angle and plan.views > VIEWS_AT_ONCE
        is_certain = query.trained or (is_asked and not is_one_of_many)
        (certain if is_certain else doubtful).append(replace(context, query=posed, on_ranking=None))
    return certain, doubtful


def coarse_view(view: Context, first: Context) -> Context:
    """A view for its coarse pass. The upright mirror image borrows the descriptors of the `first` view."""
    return replace(view, plan=view.plan.coarse, mirror_of=None if view.view.angle else first)


def promising(views: Sequence[Context], coarse: Sequence[Ranking], ranking: Ranking) -> list[Context]:
    """Keep the views whose `coarse` evidence suits some image best, and gives it a good score or the lead."""
    best = {whole_of(row.image): (ranking.scores[row], -1) for row in ranking.leaders}
    good = {image for image, (score, _) in best.items() if score >= GOOD_SCORE}
    for n, (view, each) in enumerate(zip(views, coarse, strict=True)):
        has_borrowed_patches = view.plan.networks and not view.view.angle
        for row, score in ranking.scores_in(each.table).items():
            image = whole_of(row.image)
            if has_borrowed_patches and image not in good:
                score += BORROWING_POINTS
            if image not in best or score > best[image][0]:
                best[image] = score, n
    least = min(GOOD_SCORE, max((score for score, _ in best.values()), default=0))
    winners = {n for score, n in best.values() if score >= least}
    return [view for n, view in enumerate(views) if n in winners]
