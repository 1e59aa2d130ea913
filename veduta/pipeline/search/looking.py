"""Search some views of a query: each cue trains and proposes images, and then all of them score those."""

from collections.abc import Sequence
from itertools import zip_longest

from veduta.pipeline.search.answers import assemble
from veduta.pipeline.search.candidates import Candidates, Scored
from veduta.pipeline.search.combining import Ranking
from veduta.pipeline.search.cues import Context, Cue
from veduta.pipeline.search.passes import Steps, in_threads, together
from veduta.pipeline.search.placing import laid_under
from veduta.pipeline.search.plan import VIEWS_AT_ONCE, Plan
from veduta.storage.shards import Place
from veduta.tasks.search.hits import Hit


def train(views: Sequence[Context]) -> Steps[None]:
    for first in range(0, len(views), VIEWS_AT_ONCE):
        yield from in_threads(list(map(_train, views[first : first + VIEWS_AT_ONCE])))


def look_at(views: Sequence[Context], table: Candidates) -> Steps[None]:
    for first in range(0, len(views), VIEWS_AT_ONCE):
        some = views[first : first + VIEWS_AT_ONCE]
        found = yield from in_threads([_gather(context, context.cues, context.plan) for context in some])
        for context, scored in zip(some, found, strict=True):
            table.add(context.view, scored)
            # Another angle may have placed the query better.
            table.compared -= {row for row in table.compared if row.mirrored == context.view.mirrored}


def compare(views: Sequence[Context], ranking: Ranking, plan: Plan) -> Steps[None]:
    """Lay the query over the best images, for the cues to compare closely. One angle serves for all."""
    by_mirroring = {context.view.mirrored: context for context in reversed(views)}
    yield from together([_compare(context, ranking, plan) for context in by_mirroring.values()])


def _compare(context: Context, ranking: Ranking, plan: Plan) -> Steps[None]:
    """Rows that have been compared are passed over."""
    table, view = ranking.table, context.view
    best = list(ranking.rows_by_image.values())[: plan.compared_images]
    rows = [next((row for row in rows if row.mirrored == view.mirrored), None) for rows in best]
    placed = laid_under(view, [row.image for row in rows if row and row not in table.compared], table)
    table.compared.update(filter(None, rows))
    found = yield from together([cue.compare(placed) for cue in context.cues])
    table.add(view, {cue.column: hits for cue, hits in zip(context.cues, found, strict=True)})


def _train(context: Context) -> Steps[None]:
    def draft() -> Steps[None]:
        if context.on_ranking:
            table, plan = Candidates.of(context.view), context.plan.draft
            table.add(context.view, (yield from _gather(context, quick(context.cues), plan)))
            context.on_ranking(assemble([context], Ranking.of(context, table), plan))

    for cue in context.cues:
        yield from cue.train(draft)


def _gather(context: Context, cues: Sequence[Cue], plan: Plan) -> Steps[Scored]:
    """The images that the user has marked as right are candidates too, with their close-ups."""
    corpus = context.corpus
    right = [mark for mark in context.query.marks if mark.right and corpus.has(*mark.place)]
    known = [(mark.shard, row) for mark in right for row in corpus.shard(mark.shard).rows_of(mark.row)]
    candidates = dict.fromkeys([*(yield from propose(cues, plan)), *known])
    return (yield from score_and_verify(cues, list(candidates), plan))


def propose(cues: Sequence[Cue], plan: Plan) -> Steps[dict[Place, Hit]]:
    proposed = yield from together([cue.propose(plan) for cue in cues])
    return {hit.place: hit for hits in proposed for hit in hits}


def score_and_verify(cues: Sequence[Cue], candidates: Sequence[Place], plan: Plan) -> Steps[Scored]:
    """The quick cues score all the candidates, and the costly ones verify the best."""
    scored = yield from score(quick(cues), candidates, plan)
    return scored | (yield from score([cue for cue in cues if cue.verifies], _best_first(scored), plan))


def score(cues: Sequence[Cue], candidates: Sequence[Place], plan: Plan) -> Steps[Scored]:
    found = yield from together([cue.score(candidates, plan) for cue in cues])
    return {cue.column: hits for cue, hits in zip(cues, found, strict=True)}


def quick(cues: Sequence[Cue]) -> list[Cue]:
    return [cue for cue in cues if not cue.verifies]


def _best_first(scored: Scored) -> list[Place]:
    """The cues' sum and each single cue take turns to name their next best image. Ties go by name."""
    places = {hit.image: hit.place for hits in scored.values() for hit in hits}
    columns = [{h.image: h.score for h in sorted(hits, key=lambda h: h.score)} for hits in scored.values()]
    total = {image: sum(column.get(image, 0) for column in columns) for image in places}
    orders = [sorted((-score, image) for image, score in column.items()) for column in (total, *columns)]
    return list(dict.fromkeys(places[named[1]] for turn in zip_longest(*orders) for named in turn if named))
