"""A search, stage by stage, over one table of candidates."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from veduta.pipeline.search import answers, intents, turning
from veduta.pipeline.search.candidates import Candidates
from veduta.pipeline.search.coefficients import fitted
from veduta.pipeline.search.combining import Ranking
from veduta.pipeline.search.cues import Context
from veduta.pipeline.search.expanding import expand
from veduta.pipeline.search.looking import Look, OnDraft, Scored, look_at
from veduta.pipeline.search.passes import Steps
from veduta.results.result import Result


def search(context: Context, on_ranking: Callable[[Result], None] | None = None) -> Steps[Result]:
    """Gather the query's own evidence, guess its intent, expand once, combine and list."""

    def show_draft(look: Look, scored: Scored) -> None:
        look.enter(scored, draft := Candidates.of(look.view))
        intent = _intent(context, draft)
        if on_ranking:
            on_ranking(answers.assemble([look], _ranking(context, draft, intent), intent, context.plan.draft))

    looks, table = yield from gather_evidence(context, show_draft if on_ranking else None)
    intent = _intent(context, table)
    yield from expand(looks, _ranking(context, table, intent))
    return answers.assemble(looks, _ranking(context, table, intent), intent, context.plan)


def gather_evidence(
    context: Context, on_draft: OnDraft | None = None
) -> Steps[tuple[Sequence[Look], Candidates]]:
    """Search the query's views, the first as given, and one more at an angle that their fits agree on."""
    plan, query, table = context.plan, context.query, Candidates.of(context.query.view)
    views = [replace(context, query=posed) for posed in query.turned(plan.mirror, plan.angles)]
    looks = yield from look_at((yield from turning.worthwhile(views)), table, on_draft)
    if plan.angles == (0,) and not query.trained and (turn := turning.agreed_turn(table)):
        looks += yield from look_at([replace(context, query=query.posed(*turn))], table)
    return looks, table


def _intent(context: Context, table: Candidates) -> str:
    return context.plan.intent or intents.guess(context.query, table, fitted().kind)


def _ranking(context: Context, table: Candidates, intent: str) -> Ranking:
    return Ranking(table, fitted().of(intent, bool(context.plan.networks)), context.corpus.images)
