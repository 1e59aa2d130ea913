"""Ways to find a template's best windows in a store."""

from __future__ import annotations

from collections.abc import Sequence

from veduta.kernels.learner import Learner
from veduta.pipeline.passes import Ask, Source, Steps
from veduta.tasks.scanning import Hit, Request, rows_of


class ExactMiner:
    """Scores every window of every image, each time. One miner serves one search."""

    def __init__(self, source: Source, features: tuple[str, ...]) -> None:
        self.source, self.features = source, features

    def rank(self, learner: Learner, images: int, windows: int = 1, cut: int = 0) -> Steps[list[Hit]]:
        """Return the best images' best windows, the first `cut` of them with their cells."""
        return (
            yield Ask(
                "rank_windows", self.source, Request(learner.template(), self.features, images, windows, cut)
            )
        )

    def mine(self, learner: Learner, count: int, windows: int, spared: Sequence[Hit]) -> Steps[list[Hit]]:
        """Return the `count` hardest windows with their cells: `windows` an image, and none from `spared`."""
        request = Request(learner.template(), self.features, count, windows, count, without=rows_of(spared))
        return (yield Ask("mine_negatives", self.source, request))[:count]
