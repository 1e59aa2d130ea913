"""A search, stage by stage. Each view of the query gathers evidence, and then all are weighed together."""

from collections.abc import Callable, Sequence

from distributed import Client

from veduta.pipeline.search import answers, fusion
from veduta.pipeline.search.cues import Cue, Evidence
from veduta.pipeline.search.cues.backbone import Description, PatchCue, VectorCue
from veduta.pipeline.search.cues.grid import GridCue
from veduta.pipeline.search.passes import Steps
from veduta.pipeline.search.plan import Plan
from veduta.pipeline.search.reranking import RERANKERS
from veduta.pipeline.search.steering import SteeredQuery
from veduta.pipeline.search.views import View
from veduta.pipeline.snapshot.snapshot import Snapshot
from veduta.results.result import Result
from veduta.storage.shards import Place
from veduta.tasks.search.hits import Stored


def choose_cues(
    client: Client, query: SteeredQuery, plan: Plan, snapshot: Snapshot, negatives: Snapshot | None
) -> list[Cue]:
    cues: list[Cue] = [GridCue(client, query, plan, snapshot, negatives)] if plan.features else []
    for network in plan.networks:
        description = Description(client, snapshot, network, query)
        cues += [PatchCue(description), VectorCue(description)]
    return cues


def search_view(
    cues: Sequence[Cue], plan: Plan, on_draft: Callable[[list[Evidence]], None] | None
) -> Steps[list[Evidence]]:
    """Train, and then gather the evidence."""

    def draft() -> Steps[None]:
        if on_draft:
            on_draft((yield from _gather(cues, plan.draft)))

    for cue in cues:
        yield from cue.train(draft)
    return (yield from _gather(cues, plan))


def _gather(cues: Sequence[Cue], plan: Plan) -> Steps[list[Evidence]]:
    """Propose, rescore, rerank."""
    candidates, evidence = dict[Place, Stored](), []
    for cue in cues:
        candidates |= {(image.shard, image.row): image for image in (yield from cue.propose(plan))}
    for cue in cues:
        scored = yield from cue.score(list(candidates.values()), plan)
        evidence.append(RERANKERS[plan.rerank](cue, scored))
    return evidence


def conclude(
    name: str, views: Sequence[View], evidence: Sequence[list[Evidence]], plan: Plan, snapshot: Snapshot
) -> Result:
    """Fuse, expand, judge and list. The first view is the query as it was given."""
    ranking = fusion.fuse(evidence, plan)
    ranking = fusion.expand(ranking, evidence, plan, snapshot.manifest.images)
    doubts = answers.judge(name, ranking, plan, snapshot)
    return answers.assemble(name, views, evidence, ranking, doubts, plan, snapshot)
