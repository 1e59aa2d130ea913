"""A search, stage by stage, over one table of candidates."""

from collections.abc import Sequence

from veduta.kernels.learn.combination import OTHER_POSE_SHARE
from veduta.pipeline.search import answers, looking, turning
from veduta.pipeline.search.candidates import Candidates
from veduta.pipeline.search.combining import Ranking
from veduta.pipeline.search.cues import Context
from veduta.pipeline.search.expanding import expand
from veduta.pipeline.search.passes import Steps, together
from veduta.results.result import Result


def search(context: Context) -> Steps[Result]:
    """Gather the query's own evidence, guess its intent, expand once, combine and list."""
    views, ranking = yield from gather_evidence(context)
    ranking = yield from expand(views, ranking)
    return answers.assemble(views, ranking, context.plan)


def gather_evidence(context: Context) -> Steps[tuple[list[Context], Ranking]]:
    """Search the query as it was given, and then in the poses that a coarse pass favours."""
    views, doubtful = turning.views_of(context)
    yield from looking.train(views)
    table = Candidates.of(context.view)
    searches = [_ranked(views, views, table)]
    for view in doubtful:
        coarse = [turning.coarse_view(view, views[0])]
        searches.append(_ranked(coarse, coarse, Candidates.of(context.view, OTHER_POSE_SHARE)))
    ranking, *coarse_rankings = yield from together(searches)
    if promising := turning.promising(doubtful, coarse_rankings, ranking):
        yield from looking.train(promising)
        ranking = yield from _ranked(views + promising, promising, table)
    return views + promising, ranking


def _ranked(views: Sequence[Context], new: Sequence[Context], table: Candidates) -> Steps[Ranking]:
    """Add the evidence of the `new` views to the table. Rank it, with the best compared closely."""
    yield from looking.look_at(new, table)
    yield from looking.compare(views, Ranking.of(views[0], table), views[0].plan)
    return Ranking.of(views[0], table)
