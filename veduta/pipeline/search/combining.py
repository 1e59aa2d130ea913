"""Combine the columns of the table of candidates into one score and one probability for each row."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from veduta.kernels.learn import combination as model
from veduta.pipeline.search.candidates import Candidates, Column, Row
from veduta.pipeline.search.coefficients import Coefficients, Combination, fitted
from veduta.pipeline.search.cues import Context
from veduta.tasks.search.hits import Key, whole_of


@dataclass(frozen=True)
class Ranking:
    """A table's rows as some combinations rank them, in a collection of so many `images`.

    The combinations have `shares`, and the query has `signs`. After expansion, `unexpanded` has the leading
    scores from before it.
    """

    table: Candidates
    coefficients: Coefficients
    shares: Mapping[str, float]
    signs: Mapping[str, float]
    images: int
    unexpanded: np.ndarray | None = None

    @classmethod
    def of(cls, context: Context, table: Candidates) -> Self:
        """Unless the intent is asked for, the signs give a `kind` its share."""
        coefficients, query = fitted(has_network=bool(context.plan.networks)), context.query
        signs = signs_of(table) | {"common": any(cue.is_common for cue in context.cues)}
        kind = model.chance_of_kind(signs, coefficients.kind)
        shares = {"sketch" if query.sketch else "same": 1 - kind, "kind": kind}
        if context.plan.intent or not query.pictured:
            shares = {context.plan.intent or "words": 1}
        return cls(table, coefficients, shares, signs, context.corpus.images)

    @property
    def intent(self) -> str:
        return model.likeliest(self.shares)

    @cached_property
    def combination(self) -> Combination:
        return self.coefficients.blended(self.shares)

    def weight_of(self, column: Column) -> float:
        """Columns of one role share its points."""
        sharing = {column, *(other for other in self.table.columns if other.role == column.role)}
        return self.combination.points.get(column.role, column.weight) / len(sharing)

    @cached_property
    def scores(self) -> dict[Row, float]:
        return self.scores_in(self.table)

    def scores_in(self, table: Candidates) -> dict[Row, float]:
        """Best first. Ties go by name, and the query as it was given comes before its mirror image."""
        rows = table.rows()
        scores = np.full(len(rows), model.USUAL_SCORE) + sum(self.points(table.values(rows)).values())
        return {rows[n]: float(scores[n]) for n in np.argsort(-scores, kind="stable")}

    @cached_property
    def rows_by_image(self) -> dict[Key, list[Row]]:
        """Each image's rows and those of its close-ups. The best come first, of images and of rows."""
        rows: dict[Key, list[Row]] = {}
        for row in self.scores:
            rows.setdefault(whole_of(row.image), []).append(row)
        return rows

    @cached_property
    def leaders(self) -> list[Row]:
        """Each image's best row, best first."""
        return [best for best, *_ in self.rows_by_image.values()]

    @cached_property
    def leading_scores(self) -> np.ndarray:
        return np.array([self.scores[row] for row in self.leaders])

    def points(self, values: Mapping[Column, np.ndarray]) -> dict[Column, np.ndarray]:
        """What each column adds to the scores."""
        return {c: self.weight_of(c) * self._scales[c].evidence_in(v) for c, v in values.items()}

    @cached_property
    def _scales(self) -> dict[Column, model.Scale]:
        return defaultdict(model.Scale, self.table.scales())

    def probabilities(self, scores: np.ndarray) -> np.ndarray:
        terms = model.standing(scores, self.leading_scores, self.images, self.unexpanded)
        coefficients = self.combination.probability | self.coefficients.signs
        return model.vouched(self.shares) * model.probabilities(
            terms | model.of_query(self.signs), coefficients
        )


def signs_of(table: Candidates) -> dict[str, float]:
    """What the rows of the query as it was given say about the query itself."""
    rows = [row for row in table.rows() if not row.mirrored]
    rows = [row for row in rows if row.image in table.vectors] or rows
    values = table.values(rows)
    by_role = {
        role: np.mean([found for column, found in values.items() if column.role == role], 0)
        for role in sorted({column.role for column in values})
    }
    vectors = np.array([table.vectors.get(row.image, ()) for row in rows])
    return model.signs_in(by_role, vectors, np.array([table.images[row.image].is_figure for row in rows]))
