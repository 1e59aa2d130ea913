"""A search, stage by stage, over one table of candidates."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from veduta.pipeline.search import answers, turning
from veduta.pipeline.search.candidates import Candidates
from veduta.pipeline.search.coefficients import fitted
from veduta.pipeline.search.combining import Ranking
from veduta.pipeline.search.comparing import compared
from veduta.pipeline.search.cues import Context
from veduta.pipeline.search.expanding import expand
from veduta.pipeline.search.intents import intents_of, signs_of
from veduta.pipeline.search.looking import Look, OnDraft, Scored, look_at
from veduta.pipeline.search.passes import Steps, in_threads
from veduta.results.result import Result


def search(context: Context, on_ranking: Callable[[Result], None] | None = None) -> Steps[Result]:
    """Gather the query's own evidence, guess its intent, expand once, combine and list."""

    def show_draft(look: Look, scored: Scored) -> None:
        look.enter(scored, draft := Candidates.of(look.view))
        if on_ranking:
            on_ranking(answers.assemble([look], _ranking([look], draft), context.plan.draft))

    looks, table = yield from gather_evidence(context, show_draft if on_ranking else None)
    ranking = yield from expand(looks, _ranking(looks, table))
    return answers.assemble(looks, ranking, context.plan)


def gather_evidence(
    context: Context, on_draft: OnDraft | None = None
) -> Steps[tuple[Sequence[Look], Candidates]]:
    """Search the query as it was given, and then in the poses that a coarse pass favours."""
    looks, table = list[Look](), Candidates.of(context.query.view)
    certain, doubtful = turning.views_of(context)
    coarse = [
        _with_views([replace(view, plan=view.plan.coarse)], [], Candidates.of(context.query.view))
        for view in doubtful
    ]
    ranking, *coarse_rankings = yield from in_threads([_with_views(certain, looks, table, on_draft), *coarse])
    if views := turning.promising(doubtful, [each.table for each in coarse_rankings], ranking):
        ranking = yield from _with_views(views, looks, table)
    return looks, ranking.table


def _with_views(
    views: Sequence[Context], looks: list[Look], table: Candidates, on_draft: OnDraft | None = None
) -> Steps[Ranking]:
    """Add some views to the looks, and their evidence to the table. Then compare the best images closely."""
    looks += yield from look_at(views, table, on_draft)
    return (yield from compared(looks, _ranking(looks, table)))


def _ranking(looks: Sequence[Look], table: Candidates) -> Ranking:
    context = looks[0].context
    coefficients = fitted(has_network=bool(context.plan.networks))
    signs = signs_of(table) | {"common": any(cue.is_common for cue in looks[0].cues)}
    intents = intents_of(context.plan.intent, context.query, signs, coefficients.kind)
    return Ranking(table, coefficients, intents, signs, context.corpus.images)
