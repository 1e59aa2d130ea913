"""Guess what a query asks for: the same thing, a kind of object, what a sketch shows, or what words say."""

from collections.abc import Mapping

import numpy as np

from veduta.kernels.learn.combination import chance_of_kind, signs_in
from veduta.pipeline.search.candidates import Candidates
from veduta.pipeline.search.steering import SteeredQuery


def intents_of(
    asked: str | None, query: SteeredQuery, signs: Mapping[str, float], kind: Mapping[str, float]
) -> dict[str, float]:
    """The probability of each intent. `kind` has the coefficients of the signs of a kind."""
    if asked or not query.pictured:
        return {asked or "words": 1}
    chance = chance_of_kind(signs, kind)
    return {"sketch" if query.sketch else "same": 1 - chance, "kind": chance}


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
    return signs_in(by_role, vectors, np.array([table.images[row.image].is_figure for row in rows]))
