"""The cue that lays the query's lines over an image's. It tells one design from a lookalike."""

from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np
from PIL import Image

from veduta.kernels.deep.patches import fit_grid, unit
from veduta.kernels.geometry import lines
from veduta.kernels.geometry.poses import onto_box
from veduta.pipeline.search.candidates import Column
from veduta.pipeline.search.cues import Context, Cue, Example, Model, standardised
from veduta.pipeline.search.description import SMALL_PATCHES
from veduta.pipeline.search.passes import Ask, Steps
from veduta.pipeline.search.plan import COMPARED_IMAGES, Plan
from veduta.storage.shards import Place
from veduta.tasks.search.hits import Hit, Key, Ranked, Stored, rows_of, whole_of
from veduta.tasks.search.line_scan import LinesRequest

NAME = "lines"
PAPER_EXAMPLES = 8
"""The images that are most like a drawn watermark show how the collection's own paper looks."""


def choose(context: Context) -> list[Cue]:
    trained = context.query.trained
    if not context.verifies or (trained and NAME not in trained[0].state):
        return []
    is_tracing = context.query.sketch and not context.query.view.angle
    return [TracingCue(context) if is_tracing else LinesCue(context)]


class LinesCue(Cue):
    """Starts from the place that the other cues agree on."""

    column = Column(NAME, NAME)
    verifies = True

    def __init__(self, context: Context) -> None:
        self._context = context

    def score(self, candidates: Sequence[Stored], plan: Plan) -> Steps[list[Hit]]:
        yield from ()
        return []

    def compare(self, placed: Sequence[Example]) -> Steps[list[Hit]]:
        onto_view = onto_box(self._context.query.view.frame.box)
        rough = {each.place: each.transform @ onto_view for each in placed}
        return (yield from self._aligned([each.image for each in placed], rough))

    def model(self) -> Model:
        return Model({NAME: self._state})

    @cached_property
    def _state(self) -> dict[str, np.ndarray]:
        query = self._context.query
        if query.trained:
            return query.trained[0].state[NAME]
        shape = fit_grid((query.view.aspect, 1), lines.AREA_PIXELS)
        grey = query.view.crop().convert("L").resize(shape[::-1], Image.Resampling.BICUBIC)
        return {"grey": np.asarray(grey), "kept": query.view.kept(shape)}

    def _aligned(self, images: Sequence[Stored], rough: Mapping[Place, np.ndarray]) -> Steps[list[Hit]]:
        """What scores no more than chance gives has no place to offer either."""
        view, state = self._context.query.view, self._state
        request = LinesRequest(state["grey"], state["kept"], rough, images=len(images), only=rows_of(images))
        hits = standardised((yield Ask("compare_lines", self._context.corpus, request)), *lines.BY_CHANCE)
        from_view = np.linalg.inv(view.back @ onto_box(view.frame.box))
        return [
            hit._replace(transform=hit.transform @ from_view)
            for hit in hits
            if hit.score > 0 and hit.transform is not None
        ]


class TracingCue(LinesCue):
    """A line drawing may be a tracing of a mark so faint that no other cue sees it, or proposes its image.

    So the network proposes images that look like paper with such a mark, and all of each is searched. Paper
    is seen from either side, so the mirror image's coarse pass searches most of those too.
    """

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._proposed: list[Hit] = []

    def propose(self, plan: Plan) -> Steps[Sequence[Ranked]]:
        for seen in self._context.descriptions[:1]:
            picture = Image.fromarray(lines.as_watermark(self._state["grey"]))
            vector, _ = seen.describe(picture, SMALL_PATCHES).result()
            drawn = unit(vector - seen.background.centre)
            nearest = yield Ask("scan_vectors", seen.corpus, seen.nearest(drawn, PAPER_EXAMPLES))
            paper = unit((yield from seen.directions(nearest, drawn)).sum(0))
            count, best_rows = COMPARED_IMAGES + plan.compared_images, dict[Key, Hit]()
            request = seen.nearest(unit(drawn + paper), 2 * count)  # an image may have a close-up
            for hit in (yield Ask("scan_vectors", seen.corpus, request)):
                best_rows.setdefault(whole_of(hit.image), hit)
            self._proposed = list(best_rows.values())[:count]
        return self._proposed

    def score(self, candidates: Sequence[Stored], plan: Plan) -> Steps[list[Hit]]:
        return (yield from self._aligned(self._proposed or candidates[: plan.compared_images], {}))
