"""Search some views of a query: each cue trains and proposes images, and then all of them score those."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import TypeVar

from veduta.pipeline.search.candidates import Candidates
from veduta.pipeline.search.cues import Context, Cue, Model, choose_cues
from veduta.pipeline.search.passes import Steps, in_threads, together
from veduta.pipeline.search.plan import Plan
from veduta.pipeline.search.views import View
from veduta.tasks.search.hits import Hit, Key, Ranked, Stored

VIEWS_AT_ONCE = 16
"""Views that share a pass. Each holds some tens of megabytes of negatives while it trains."""

S = TypeVar("S", bound=Stored)
Scored = dict[Cue, list[Hit]]


@dataclass(frozen=True)
class Look:
    """One view of the query, and its cues."""

    context: Context
    cues: list[Cue]

    @property
    def view(self) -> View:
        return self.context.query.view

    def models(self) -> dict[Cue, Model]:
        return {cue: cue.model() for cue in self.cues}

    def enter(self, scored: Scored, table: Candidates) -> None:
        for cue, hits in scored.items():
            table.add(cue.column, self.view, hits)


OnDraft = Callable[[Look, Scored], None]


def look_at(contexts: Sequence[Context], table: Candidates, on_draft: OnDraft | None) -> Steps[list[Look]]:
    """Enter what some views find in the table. `on_draft` is given the early findings of the first."""
    looks: list[Look] = []
    for first in range(0, len(contexts), VIEWS_AT_ONCE):
        some = [Look(context, choose_cues(context)) for context in contexts[first : first + VIEWS_AT_ONCE]]
        searches = [_search(look, None if first or n else on_draft) for n, look in enumerate(some)]
        for look, scored in zip(some, (yield from in_threads(searches)), strict=True):
            look.enter(scored, table)
        looks += some
    return looks


def _search(look: Look, on_draft: OnDraft | None) -> Steps[Scored]:
    plan, known = look.context.plan, look.context.right

    def draft() -> Steps[None]:
        if on_draft:
            quick = [cue for cue in look.cues if not cue.verifies]
            on_draft(look, (yield from _gather(quick, plan.draft, known)))

    for cue in [] if plan.is_coarse else look.cues:
        yield from cue.train(draft)
    return (yield from _gather(look.cues, plan, known))


def _gather(cues: Sequence[Cue], plan: Plan, known: Sequence[Stored]) -> Steps[Scored]:
    candidates = distinct([*(yield from propose(cues, plan)), *known])
    return (yield from score_and_verify(cues, candidates, plan))


def score_and_verify(cues: Sequence[Cue], candidates: Sequence[Stored], plan: Plan) -> Steps[Scored]:
    """The quick cues score all the candidates, and the costly ones verify the best."""
    scored = yield from score([cue for cue in cues if not cue.verifies], candidates, plan)
    return scored | (yield from score([cue for cue in cues if cue.verifies], shortlist(scored), plan))


def propose(cues: Sequence[Cue], plan: Plan) -> Steps[list[Ranked]]:
    proposed = yield from together([cue.propose(plan) for cue in cues])
    return distinct(image for images in proposed for image in images)


def score(cues: Sequence[Cue], candidates: Sequence[Stored], plan: Plan) -> Steps[Scored]:
    found = yield from together([cue.score(candidates, plan) for cue in cues])
    return dict(zip(cues, found, strict=True))


def distinct(images: Iterable[S]) -> list[S]:
    return list({(image.shard, image.row): image for image in images}.values())


def shortlist(scored: Scored) -> list[Hit]:
    """The cues' sum and each single cue take turns to name their next best image."""
    images = {hit.image: hit for hits in scored.values() for hit in hits}
    columns = [{s.image: s.score for s in sorted(hits, key=lambda s: s.score)} for hits in scored.values()]
    total = {image: sum(column.get(image, 0) for column in columns) for image in images}
    turns = zip_longest(*map(_best_first, (total, *columns)))
    return [images[image] for image in dict.fromkeys(image for turn in turns for image in turn if image)]


def _best_first(scores: Mapping[Key, float]) -> list[Key]:
    return sorted(scores, key=lambda image: (-scores[image], image))
