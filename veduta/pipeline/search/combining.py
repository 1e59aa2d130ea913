"""Combine the columns of the table of candidates into one score and one probability for each row."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from veduta.kernels.learn.combination import USUAL_SCORE, evidence_in, probabilities, rival_of, standing
from veduta.pipeline.search.candidates import Candidates, Column, Row
from veduta.pipeline.search.coefficients import Combination, ForIntent
from veduta.tasks.search.hits import Key


@dataclass(frozen=True)
class Ranking:
    """A table's rows as the model of some `intents` ranks them, in a collection of so many `images`."""

    table: Candidates
    intents: Mapping[str, float]
    model: ForIntent
    images: int

    @property
    def combination(self) -> Combination:
        return self.model.expanded if self.table.is_expanded else self.model.first

    @cached_property
    def weights(self) -> dict[Column, float]:
        """Columns of one role share its points."""
        counts, points = Counter(column.role for column in self.table.columns), self.combination.points
        return {c: points.get(c.role, c.weight) / counts[c.role] for c in self.table.columns}

    @cached_property
    def scores(self) -> dict[Row, float]:
        return self.scores_in(self.table)

    def scores_in(self, table: Candidates) -> dict[Row, float]:
        """Best first. Ties go by name, and the query as it was given comes before its mirror image."""
        rows = table.rows()
        scores = np.full(len(rows), USUAL_SCORE) + sum(self.points(table.values(rows)).values())
        return {rows[n]: float(scores[n]) for n in np.argsort(-scores, kind="stable")}

    @cached_property
    def leaders(self) -> list[Row]:
        """Each image's best row, best first."""
        best: dict[Key, Row] = {}
        return [row for row in self.scores if best.setdefault(row.image, row) is row]

    @cached_property
    def leading_scores(self) -> np.ndarray:
        return np.array([self.scores[row] for row in self.leaders])

    def points(self, values: Mapping[Column, np.ndarray]) -> dict[Column, np.ndarray]:
        """What each column adds to the scores."""
        return {c: self.weights[c] * evidence_in(found, self._rivals[c]) for c, found in values.items()}

    @cached_property
    def _rivals(self) -> dict[Column, float]:
        return {column: rival_of(values) for column, values in self.table.values(self.table.rows()).items()}

    def probabilities(self, scores: np.ndarray) -> np.ndarray:
        unexpanded = None
        if self.table.is_expanded:
            unexpanded = replace(self, table=replace(self.table, is_expanded=False)).leading_scores
        terms = standing(scores, self.leading_scores, self.images, unexpanded)
        return probabilities(terms, self.combination.probability)
