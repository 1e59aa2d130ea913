"""Take the likely matches as further examples, so that a thing is followed from one picture to the next."""

from collections.abc import Sequence
from dataclasses import replace

from veduta.kernels.learn.combination import GOOD_SCORE, logistic
from veduta.pipeline.search import looking
from veduta.pipeline.search.combining import Ranking
from veduta.pipeline.search.comparing import examples_under, nearest_look
from veduta.pipeline.search.cues import Cue, Example
from veduta.pipeline.search.looking import Look
from veduta.pipeline.search.passes import Steps, together
from veduta.tasks.search.hits import Hit, Ranked, whole_of

LEAST_SECOND_SCORE = 10
"""A search expands if its second image scores this much, and so may well be right too."""

EVEN_FOURTH_SCORE = 9
"""What it learns of the same thing then counts half if the fourth scores this much, and more beyond."""

LEAST_CHANCE_OF_KIND = 0.25
"""A search also expands if a kind may be sought, since that has many right images."""

LOOKALIKES = slice(10, 40)
"""Of the images after the examples. These resemble the query, but are mostly wrong."""

FOLDS = 4
"""No example is scored by what was learned from itself. They are held out in so many parts."""


def shares_after(ranking: Ranking, examples: int) -> dict[str, float]:
    """Each intent that has several right images to learn from gives way to its expanded combination."""
    scores, shares = ranking.leading_scores[:examples], dict[str, float]()
    has_second = len(scores) > 1 and scores[1] >= LEAST_SECOND_SCORE
    for intent, share in ranking.shares.items():
        if intent == "same" and has_second:
            family = float(logistic(scores[:4][-1] - EVEN_FOURTH_SCORE))
            shares |= {"same": share * (1 - family), "same_expanded": share * family}
        elif (
            intent in ("kind", "words") and len(scores) > 1 and (has_second or share >= LEAST_CHANCE_OF_KIND)
        ):
            shares[f"{intent}_expanded"] = share
        else:
            shares[intent] = share
    return shares


def expand(looks: Sequence[Look], ranking: Ranking) -> Steps[Ranking]:
    """Add the columns of the cues that learn from the best matches to the table, and rank it again."""
    table, plan = ranking.table, looks[0].context.plan
    if (shares := shares_after(ranking, plan.expand)) == ranking.shares:
        return ranking
    look = nearest_look(looks, ranking.leaders[0], ranking)
    weights = logistic(ranking.leading_scores - GOOD_SCORE)
    ranked = list(zip(ranking.leaders, weights.tolist(), strict=True))
    examples = examples_under(look.view, ranked[: plan.expand], ranking)
    lookalikes = examples_under(look.view, ranked[plan.expand :][LOOKALIKES], ranking)
    cues = yield from _taught(look, examples, lookalikes)
    known = [table.images[row.image] for row in ranking.scores if row.mirrored == look.view.mirrored]
    new = _without((yield from looking.propose(cues, plan)), known)
    look.enter((yield from looking.score([cue for cue in look.cues if not cue.verifies], new, plan)), table)
    folds = [examples[n::FOLDS] for n in range(min(FOLDS, len(examples)))]
    taught_by = {whole_of(example.image.image) for example in examples}
    others = [image for image in (*known, *new) if whole_of(image.image) not in taught_by]
    held_out = [_held_out(fold, examples, lookalikes, look) for fold in folds]
    for scored in (yield from together([looking.score_and_verify(cues, others, plan), *held_out])):
        look.enter(scored, table)
        if reverse := next((other for other in looks if other.view.mirrored != look.view.mirrored), None):
            reverse.enter(
                {cue: list(filter(_is_of_whole_image, hits)) for cue, hits in scored.items()}, table
            )
    return replace(ranking, shares=shares, unexpanded=ranking.leading_scores)


def _is_of_whole_image(hit: Hit) -> bool:
    """Such evidence holds for the query's mirror image too."""
    return not hit.box and hit.transform is None


def _taught(look: Look, examples: Sequence[Example], lookalikes: Sequence[Example]) -> Steps[list[Cue]]:
    taught = yield from together([cue.taught(examples, lookalikes) for cue in look.cues])
    return [cue for cues in taught for cue in cues]


def _held_out(
    fold: Sequence[Example], examples: Sequence[Example], lookalikes: Sequence[Example], look: Look
) -> Steps[looking.Scored]:
    images = [example.image for example in fold]
    if not (rest := [example for example in examples if not any(example is held for held in fold)]):
        return {}
    cues = yield from _taught(look, rest, lookalikes)
    return (yield from looking.score(cues, images, look.context.plan))


def _without(images: Sequence[Ranked], others: Sequence[Ranked]) -> list[Ranked]:
    taken = {image.image for image in others}
    return [image for image in images if image.image not in taken]
