"""Answer one query: settle its marks and the images that it searches, and run the stages deeply enough."""

from dataclasses import replace

from veduta.pipeline.search import stages
from veduta.pipeline.search.cues import Context
from veduta.pipeline.search.passes import Ask, Steps
from veduta.pipeline.search.steering import SteeredQuery
from veduta.pipeline.snapshot.corpus import Corpus
from veduta.pipeline.snapshot.lookup import find_image
from veduta.pipeline.snapshot.pictures import thumbnail
from veduta.results.result import Result
from veduta.tasks.search.copy_scan import CopiesRequest

DEEPENING = 4


def answer(context: Context) -> Steps[Result]:
    """A search is run again, and deeper, while copies or close-ups crowd its list."""
    context = replace(context, query=(yield from _located(context)))
    context = replace(context, corpus=(yield from _without_wrong(context)))
    while _is_crowded(result := (yield from stages.search(context)), context):
        plan = replace(context.plan, deepening=DEEPENING * context.plan.deepening)
        context = replace(context, plan=plan, on_ranking=None)
    return result


def _located(context: Context) -> Steps[SteeredQuery]:
    """A mark that names only an image takes the box that the whitened template finds there."""
    query, corpus = context.query, context.corpus
    if not (places := {mark.place for mark in query.marks if not mark.view}):
        return query
    plan = replace(context.plan, top=len(places), boxes=1, all_copies=True, min_score=None, miner="exact")
    plan = replace(plan, rounds=0, expand=0, geometry="none")
    result = yield from stages.search(
        Context(context.client, corpus.only(places), plan, replace(query, marks=()))
    )
    found = {find_image(corpus, match): match for match in result.matches}
    marks = (mark.at(corpus, found[mark.place]) if mark.place in found else mark for mark in query.marks)
    return replace(query, marks=tuple(marks))


def _without_wrong(context: Context) -> Steps[Corpus]:
    """An image that is marked wrong is left out with its copies, and on request the query's own picture."""
    corpus, wrong = context.corpus, [mark.place for mark in context.query.marks if not mark.right]
    pictures = [thumbnail(corpus, *place) for place in wrong]
    if context.plan.exclude_source and context.query.pictured:
        pictures.append(context.view.picture)
    if not pictures:
        return corpus
    requests = [
        CopiesRequest(each.image, each.size[0] / each.size[1], images=corpus.images) for each in pictures
    ]
    found = yield [Ask("find_copies", corpus, request) for request in requests]
    return corpus.without([*wrong, *(hit.place for hits in found for hit in hits)])


def _is_crowded(result: Result, context: Context) -> bool:
    """Whether images are missing from the list, because others took several places among the candidates."""
    files = {(match.store, match.image, match.page): 1 + len(match.copies) for match in result.matches}
    plan, count = context.plan, sum(files.values())
    if not 0 < count < context.corpus.images:
        return False
    is_short = len(files) < plan.top and plan.min_score is None
    return plan.depth <= count > len(files) or (is_short and plan.depth < context.corpus.close_ups)
