"""A search, stage by stage, over one table of candidates."""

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
    """Search the query as it was given, then in the poses that were asked for or that a coarse pass favours.

    The first view is always compared by itself first, so a saved query takes the same course.
    """
    (first, *others), doubtful = turning.views_of(context)
    yield from looking.train([first, *others])
    searches = [_ranked(first, table := Candidates.of(context.view))]
    for view in doubtful:
        searches.append(
            _ranked(turning.coarse_view(view, first), Candidates.of(context.view, OTHER_POSE_SHARE))
        )
    _, *coarse_rankings = yield from together(searches)
    yield from looking.look_at(others, table)
    promising = turning.promising(doubtful, coarse_rankings, Ranking.of(first, table))
    yield from looking.train(promising)
    yield from looking.look_at(promising, table)
    if len(views := [first, *others, *promising]) > 1:
        yield from looking.compare(views, Ranking.of(first, table), first.plan)
    return views, Ranking.of(first, table)


def _ranked(view: Context, table: Candidates) -> Steps[Ranking]:
    """Add a view's evidence to the table, and rank it with the best compared closely."""
    yield from looking.look_at([view], table)
    yield from looking.compare([view], Ranking.of(view, table), view.plan)
    return Ranking.of(view, table)
