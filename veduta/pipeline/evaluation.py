"""Measure retrieval quality on a set with known answers."""

import os
from pathlib import Path, PurePosixPath
from typing import Unpack

from veduta.errors import InputError
from veduta.options import Options
from veduta.pipeline.collection import Collection
from veduta.pipeline.search.queries import Query
from veduta.results.scoring import Score, score
from veduta.sources import tables


def read_queries(path: str | os.PathLike[str]) -> tuple[list[Query], list[tuple[str, str]]]:
    """Read a queries.csv. Return its queries, and the name and reason for each row that cannot be used."""
    rows, bad = tables.read_queries(Path(path).expanduser())
    return [Query(row.image, row.box, row.name) for row in rows], bad


def evaluate(
    collection: Collection, folder: str | os.PathLike[str], **options: Unpack[Options]
) -> dict[str, Score]:
    """Return bounded mean average precision for "all" queries and for each domain.

    `folder` holds queries.csv and truth.csv, and the store was made from its `collection` folder.
    Every row must be usable: a score over some of the queries would mislead.
    """
    folder = Path(folder).expanduser()
    rows, bad = tables.read_queries(folder / "queries.csv")
    if bad:
        raise InputError(f"{folder / 'queries.csv'}, {bad[0][0]}: {bad[0][1]}")
    truth = {
        query: {_within_collection(image): boxes for image, boxes in images.items()}
        for query, images in tables.read_truth(folder / "truth.csv").items()
    }
    domains = {row.name: row.domain for row in rows}
    score({}, truth, domains)  # finds a query without truth before the long part
    results = collection.search_batch([Query(row.image, row.box, row.name) for row in rows], **options)
    return score({result.query: result.matches for result in results}, truth, domains)


def _within_collection(image: str) -> str:
    return str(PurePosixPath(image)).removeprefix("collection/")
