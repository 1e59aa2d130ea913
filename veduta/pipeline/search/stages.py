"""A search, stage by stage. Each view of the query gathers evidence, and then all are weighed together."""

from collections.abc import Callable, Sequence

from distributed import Client

from veduta.pipeline.search import answers, fusion, verification
from veduta.pipeline.search.cues import Cue, Evidence
from veduta.pipeline.search.cues.backbone import PatchCue, VectorCue
from veduta.pipeline.search.cues.description import Description
from veduta.pipeline.search.cues.geometry import KeypointCue, PatchGeometryCue
from veduta.pipeline.search.cues.grid import GridCue
from veduta.pipeline.search.cues.sketch import SketchCue
from veduta.pipeline.search.cues.words import WordsCue
from veduta.pipeline.search.passes import Steps, together
from veduta.pipeline.search.plan import Plan
from veduta.pipeline.search.reranking import RERANKERS
from veduta.pipeline.search.steering import SteeredQuery
from veduta.pipeline.search.views import View
from veduta.pipeline.snapshot.corpus import Corpus
from veduta.pipeline.snapshot.summary import index_command
from veduta.results.result import Result
from veduta.storage.postings import KEYPOINTS


def choose_cues(
    client: Client, query: SteeredQuery, plan: Plan, corpus: Corpus, negatives: Corpus | None
) -> tuple[list[Cue], list[Cue]]:
    """Return the cues of appearance, and those that verify geometry."""
    cues: list[Cue] = [GridCue(client, query, plan, corpus, negatives)] if plan.features else []
    verifiers, posed = list[Cue](), plan.geometry != "none" and query.pictured
    for network in plan.networks:
        description = Description(client, corpus, network, query)
        if posed and (scale := description.backbone.fit_scale):
            verifiers.append(geometry := PatchGeometryCue(description, scale))
            cues += [PatchCue(description), VectorCue(description, geometry.vectors)]
        else:
            cues += [PatchCue(description), VectorCue(description)]
        cues += [SketchCue(description)] * query.sketch
    if query.words:
        cues.append(WordsCue(query.words, corpus))
    if posed and (keyed := corpus.inverted(KEYPOINTS)).stores:
        verifiers.append(KeypointCue(client, query, keyed))
    return cues, verifiers


def notes_on_keypoints(query: SteeredQuery, plan: Plan, corpus: Corpus) -> list[str]:
    """Name each store whose keypoints `choose_cues` would use, if it had any."""
    if plan.geometry == "none" or not query.pictured:
        return []
    return [
        f"The store {store.location} has no keypoints, so that step was skipped and turned matches may be "
        f"missed. `{index_command(store.location, store.manifest.source)}` adds them."
        for store in corpus.stores
        if KEYPOINTS not in store.manifest.inverted
    ]


def search_view(
    cues: Sequence[Cue],
    verifiers: Sequence[Cue],
    view: View,
    plan: Plan,
    on_draft: Callable[[list[Evidence]], None] | None,
) -> Steps[list[Evidence]]:
    """Train, and then gather the evidence."""

    def draft() -> Steps[None]:
        if on_draft:
            on_draft((yield from _gather(cues, (), view, plan.draft)))

    for cue in cues:
        yield from cue.train(draft)
    return (yield from _gather(cues, verifiers, view, plan))


def glance(cues: Sequence[Cue], view: View, plan: Plan) -> Steps[tuple[float, list[Evidence]]]:
    """Return the best score and the evidence, in haste and with no training."""
    evidence = yield from _gather(cues, (), view, plan.glance)
    return max((spot.score for spot in fusion.fuse([evidence], plan).leaders), default=0), evidence


def _gather(cues: Sequence[Cue], verifiers: Sequence[Cue], view: View, plan: Plan) -> Steps[list[Evidence]]:
    """Propose, rescore, verify the geometry, expand and rerank."""
    proposed = yield from together([cue.propose(plan) for cue in (*cues, *verifiers)])
    candidates = list({(image.shard, image.row): image for own in proposed for image in own}.values())
    evidence = yield from together([cue.score(candidates, plan) for cue in cues])
    ranking = fusion.fuse([evidence], plan)
    shortlist = verification.shortlist(ranking, evidence)
    evidence += yield from together([cue.score(shortlist, plan) for cue in verifiers])
    best = verification.verify(ranking, [evidence], [view]).leaders if plan.networks and plan.expand else []
    expanded = yield from together(
        [cue.expand(own, best, plan) for cue, own in zip(cues, evidence, strict=False)]
    )
    return [*map(RERANKERS[plan.rerank], cues, expanded), *evidence[len(cues) :]]


def turn(evidence: Sequence[list[Evidence]], plan: Plan) -> tuple[int, float]:
    """Return which view is worth another search at what angle, or 0 degrees."""
    return verification.turn_of(fusion.fuse(evidence, plan), evidence)


def conclude(
    name: str, views: Sequence[View], evidence: Sequence[list[Evidence]], plan: Plan, corpus: Corpus
) -> Result:
    """Fuse, verify, expand, judge and list. The first view is the query as it was given."""
    ranking = verification.verify(fusion.fuse(evidence, plan), evidence, views)
    ranking = fusion.expand(ranking, evidence, plan.blended(corpus))
    ranking = verification.on_usual_scale(ranking, evidence[0])
    verdict = answers.judge(name, ranking, evidence[0], plan, corpus)
    return answers.assemble(name, views, evidence, ranking, verdict, plan, corpus)
