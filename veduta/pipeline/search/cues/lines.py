"""The cue that lays the query's lines over an image's. It tells one design from a lookalike."""

from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np
from PIL import Image

from veduta.kernels.deep.patches import fit_grid, unit
from veduta.kernels.geometry import lines
from veduta.kernels.geometry.poses import onto_box
from veduta.pipeline.search.candidates import Column
from veduta.pipeline.search.cues import Context, Cue, Model, standardised
from veduta.pipeline.search.description import SMALL_PATCHES
from veduta.pipeline.search.passes import Ask, Steps
from veduta.pipeline.search.plan import LEADING_IMAGES, TYPICAL_IMAGES, Plan
from veduta.storage.shards import Place
from veduta.tasks.search.hits import Hit, Key, whole_of
from veduta.tasks.search.line_scan import LinesRequest


def choose(context: Context) -> list[Cue]:
    trained = context.query.trained
    if not context.verifies or (trained and "lines" not in trained[0].state):
        return []
    return [TracingCue(context) if context.query.sketch and not context.view.angle else LinesCue(context)]


class LinesCue(Cue):
    """Starts from the place that the other cues agree on."""

    column = Column("lines", "lines", exact=True)
    verifies = True

    def __init__(self, context: Context) -> None:
        self._context = context

    def compare(self, placed: Mapping[Place, np.ndarray]) -> Steps[list[Hit]]:
        onto_view = onto_box(self._context.view.frame.box)
        return (yield from self._aligned(list(placed), {p: onto @ onto_view for p, onto in placed.items()}))

    def model(self) -> Model:
        return Model({"lines": self._state})

    @cached_property
    def _state(self) -> dict[str, np.ndarray]:
        if trained := self._context.query.trained:
            return trained[0].state["lines"]
        shape = fit_grid((self._context.view.aspect, 1), lines.AREA_PIXELS)
        grey = self._context.view.crop.convert("L").resize(shape[::-1], Image.Resampling.BICUBIC)
        return {"grey": np.asarray(grey), "kept": self._context.view.kept(shape)}

    def _aligned(self, images: Sequence[Place], rough: Mapping[Place, np.ndarray]) -> Steps[list[Hit]]:
        """What scores no more than chance gives has no place to offer either."""
        view, request = self._context.view, LinesRequest(self._state["grey"], self._state["kept"], rough)
        hits = yield Ask("compare_lines", self._context.corpus, request.among(images))
        from_view = np.linalg.inv(view.back @ onto_box(view.frame.box))
        hits = [hit._replace(transform=hit.transform @ from_view) for hit in hits]
        return [hit for hit in standardised(hits, *lines.BY_CHANCE) if hit.score > 0]


class TracingCue(LinesCue):
    """A line drawing may be a tracing of a mark so faint that no other cue sees it, or proposes its image.

    So the network proposes images that look like paper with such a mark, and all of each is searched. Paper
    is seen from either side, so the mirror image's coarse pass searches most of those too.
    """

    _proposed: Sequence[Place] = ()

    def propose(self, plan: Plan) -> Steps[list[Hit]]:
        if not self._context.descriptions:
            return []
        seen, picture = (
            self._context.descriptions[0],
            Image.fromarray(lines.as_watermark(self._state["grey"])),
        )
        ((vector, _),) = seen.describe([(picture, SMALL_PATCHES)]).result()
        drawn = unit(vector - seen.background.centre)
        nearest = yield Ask("scan_vectors", seen.corpus, seen.nearest(drawn, TYPICAL_IMAGES))
        paper = unit((yield from seen.directions([hit.place for hit in nearest], drawn)).sum(0))
        count, best_rows = LEADING_IMAGES + plan.leading_images, dict[Key, Hit]()
        request = seen.nearest(unit(drawn + paper), 2 * count)  # an image may have a close-up
        for hit in (yield Ask("scan_vectors", seen.corpus, request)):
            best_rows.setdefault(whole_of(hit.image), hit)
        self._proposed = [hit.place for hit in best_rows.values()][:count]
        return list(best_rows.values())[:count]

    def score(self, candidates: Sequence[Place], plan: Plan) -> Steps[list[Hit]]:
        return (yield from self._aligned(self._proposed or candidates[: plan.leading_images], {}))
