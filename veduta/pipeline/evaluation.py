"""Measure retrieval quality on a set with known answers."""

import os
import warnings
from collections.abc import Mapping
from dataclasses import replace
from pathlib import PurePosixPath
from typing import Unpack

from veduta.boxes import Box
from veduta.errors import InputError
from veduta.options import Options
from veduta.paths import user_path
from veduta.pipeline.collection import Collection
from veduta.pipeline.search.queries import Query
from veduta.results.records import Match
from veduta.results.scoring import Score, score
from veduta.sources import tables
from veduta.text import plain_path


def read_queries(path: str | os.PathLike[str]) -> tuple[list[Query], list[tuple[str, str]]]:
    """Read a queries.csv. Return its queries, and the name and reason for each row that cannot be used."""
    rows, bad = tables.read_queries(user_path(path))
    return [_query(row) for row in rows], bad


def evaluate(
    collection: Collection, folder: str | os.PathLike[str], **options: Unpack[Options]
) -> dict[str, Score]:
    """Return bounded mean average precision for "all" queries and for each domain.

    `folder` holds queries.csv and truth.csv, and the store was made from its `collection` folder.
    Every row must be usable: a score over some of the queries would mislead.
    """
    folder = user_path(folder)
    rows, bad = tables.read_queries(folder / "queries.csv")
    if bad:
        raise InputError(f"{folder / 'queries.csv'}, {bad[0][0]}: {bad[0][1]}")
    truth = {
        query: {_within_collection(image): boxes for image, boxes in images.items()}
        for query, images in tables.read_truth(folder / "truth.csv").items()
    }
    domains = {row.name: row.domain for row in rows}
    score({}, truth, domains)  # finds a query without truth before the long part
    sizes = {plain_path(own.image): own.size for own in collection.images()}
    named = {image for query in domains for image in truth[query]}
    if absent := sorted(named - sizes.keys()):
        message = f"{len(absent):,} of the {len(named):,} images in {folder / 'truth.csv'} are not indexed"
        message += f", such as {absent[0]!r}. The store's are named like {min(sizes)!r}."
        if len(absent) == len(named):
            raise InputError(message)
        warnings.warn(f"{message} They count as missed.", stacklevel=2)
    matches = {}
    for result in collection.search_each([_query(row) for row in rows], **options):
        matches[result.query] = [_as_in_truth(match, truth[result.query], sizes) for match in result.matches]
    return score(matches, truth, domains)


def _query(row: tables.QueryRow) -> Query:
    return Query(row.image, row.box, row.name, row.text)


def _as_in_truth(match: Match, right: dict[str, list[Box]], sizes: Mapping[str, tuple[int, int]]) -> Match:
    """Let a match stand for the first of its copies that is right. The others leave the truth."""
    names = [plain_path(name) for name in (match.image, *match.copies)]
    names = [name if name in sizes else name.rpartition("#")[0] for name in names]
    first, *others = dict.fromkeys(name for name in names if name in right) or [names[0]]
    for name in others:
        del right[name]
    size = match.image_size if first == names[0] else sizes[first]
    box = Box(*(round(value * size[n % 2] / match.image_size[n % 2]) for n, value in enumerate(match.box)))
    return replace(match, image=first, box=box)


def _within_collection(image: str) -> str:
    return plain_path(str(PurePosixPath(image))).removeprefix("collection/")
