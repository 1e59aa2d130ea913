"""Guess what a query asks for: the same thing, a kind of object, what a sketch shows, or what words say."""

from collections.abc import Mapping

import numpy as np

from veduta.kernels.learn.combination import probabilities, softened
from veduta.pipeline.search.candidates import Candidates
from veduta.pipeline.search.combining import weights_of
from veduta.pipeline.search.steering import SteeredQuery

JUDGED_IMAGES = 10


def guess(query: SteeredQuery, table: Candidates, kind: Mapping[str, float]) -> str:
    """`kind` has the coefficients of `signs_of_kind`."""
    if not query.pictured:
        return "words"
    if is_kind(table, kind):
        return "kind"
    return "sketch" if query.sketch else "same"


def is_kind(table: Candidates, kind: Mapping[str, float]) -> bool:
    """Without a network's vectors, or among very few images, no kind can be told."""
    return len(table.vectors) >= 2 * JUDGED_IMAGES and bool(probabilities(signs_of_kind(table), kind) > 0.5)


def signs_of_kind(table: Candidates) -> dict[str, np.ndarray]:
    """A kind's best images look alike as wholes, and none of them fits the query closely.

    The signs are the length of their mean vector, and each role's best and mean evidence among them.
    """
    rows = [row for row in table.rows() if row.image in table.vectors]
    values = {column: softened(evidence) for column, evidence in table.values(rows).items()}
    best = np.argsort(-np.sum(list(values.values()), 0), kind="stable")[:JUDGED_IMAGES]
    signs = {"bias": 1, "alike": np.linalg.norm(np.mean([table.vectors[rows[n].image] for n in best], 0))}
    shares = weights_of(values, {column.role: 1 for column in values})
    for column, evidence in values.items():
        for name, value in {"best": evidence[best].max(), "mean": evidence[best].mean()}.items():
            signs[f"{name}_{column.role}"] = signs.get(f"{name}_{column.role}", 0) + shares[column] * value
    return {name: np.array(value) for name, value in signs.items()}
