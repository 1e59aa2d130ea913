"""Measure retrieval quality on a set with known answers."""

import os
import warnings
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from numbers import Real
from pathlib import Path, PurePosixPath
from typing import Any, Unpack

from veduta.boxes import Box
from veduta.errors import InputError, check_count
from veduta.options import Options
from veduta.paths import user_path
from veduta.pipeline.collection import Collection
from veduta.pipeline.query.queries import Query
from veduta.results.cropping import cropped
from veduta.results.exports.attention import query_crop
from veduta.results.records import Match
from veduta.results.rendering import card
from veduta.results.result import Result
from veduta.results.scoring import DEPTH, OVERLAP, Failure, Precision, Scores, precision
from veduta.sources import tables
from veduta.text import paged, plain_path

WORST, SHOWN = 10, 5
"""The queries that a report pictures, and the matches of each."""


def read_queries(path: str | os.PathLike[str]) -> tuple[list[Query], list[tuple[str, str]]]:
    """Read a queries.csv. Return its queries, and the name and reason for each row that cannot be used."""
    rows, bad = tables.read_queries(user_path(path))
    return [_query(row) for row in rows], bad


def evaluate(
    collection: Collection,
    folder: str | os.PathLike[str],
    *,
    depth: int = DEPTH,
    overlap: float = OVERLAP,
    found: Iterable[Result] | Mapping[str, Sequence[Match]] | None = None,
    **options: Unpack[Options],
) -> Scores:
    """Return bounded mean average precision for "all" queries and for each domain, and for each query.

    `folder` holds queries.csv and truth.csv, and the store was made from its `collection` folder.
    Every row must be usable: a score over some of the queries would mislead.

    Args:
        depth: How many images of each ranking count.
        overlap: The least IoU with a true box that counts as located.
        found: Score these in place of a search: results, or matches by query. Only their queries count.
    """
    check_count("depth", depth, 1, 100_000)
    if not (isinstance(overlap, Real) and 0 < overlap <= 1):
        raise InputError(f"`overlap` must be above 0 and at most 1, not {overlap!r}.")
    images = collection.images()
    for label, count in Counter(image.label for image in images).items():
        if count > 1:
            raise InputError(f"Several stores have an image {label!r}, so a ground truth cannot name it.")
    sizes = {plain_path(name): image.size for image in images for name in (image.image, image.label)}
    rows, truth = _read_set(user_path(folder), sizes)
    if found is None:
        deep = Options(top=depth) if options.get("top") is None and depth > DEPTH else Options()
        found = collection.search_each(map(_query, rows.values()), **options | deep)
    results: dict[str, Any]
    if isinstance(found, Mapping):
        results = dict(found)
    else:
        results = {result.query: replace(result, template={}, training=None) for result in found}
    if not results:
        raise InputError("There are no queries to score.")
    if strays := results.keys() - rows.keys():
        raise InputError(f"The set has no query {min(strays)!r}.")
    precisions = {}
    for name, result in results.items():
        matches, right, row = getattr(result, "matches", result), dict(truth[name]), rows[name]
        scored = precision([_as_in_truth(match, right, sizes) for match in matches], right, depth, overlap)
        precisions[name] = scored._replace(domain=row.domain, group=row.group or name.rsplit("-", 1)[0])
    scores = Scores(precisions, depth, overlap)
    failed = [
        name
        for name, scored in precisions.items()
        if not min(scored[:2]) >= 1 and isinstance(results[name], Result)
    ]
    worst = sorted(failed, key=lambda name: precisions[name][:2])[:WORST]
    scores._worst = [
        _failure(collection, results[name], truth[name], precisions[name], sizes) for name in worst
    ]
    return scores


def _read_set(
    folder: Path, indexed: Mapping[str, Any]
) -> tuple[dict[str, tables.QueryRow], dict[str, dict[str, list[Box]]]]:
    rows, bad = tables.read_queries(folder / "queries.csv")
    if bad:
        raise InputError(f"{folder / 'queries.csv'}, {bad[0][0]}: {bad[0][1]}")
    truth = {
        query: {_within_collection(image): boxes for image, boxes in images.items()}
        for query, images in tables.read_truth(folder / "truth.csv").items()
    }
    if lacking := [row.name for row in rows if not truth.get(row.name)]:
        raise InputError(f"The ground truth names no image for the query {lacking[0]!r}.")
    named = {image for row in rows for image in truth[row.name]}
    if absent := sorted(named - indexed.keys()):
        message = f"{len(absent):,} of the {len(named):,} images in {folder / 'truth.csv'} are not indexed"
        message += f", such as {absent[0]!r}. The store's are named like {min(indexed)!r}."
        if len(absent) == len(named):
            raise InputError(message)
        warnings.warn(f"{message} They count as missed.", stacklevel=3)
    return {row.name: row for row in rows}, truth


def _failure(
    collection: Collection,
    result: Result,
    right: Mapping[str, list[Box]],
    scored: Precision,
    sizes: Mapping[str, Any],
) -> Failure:
    cards, (image, boxes) = [card(query_crop(result), "Query", "")], next(iter(right.items()))
    with suppress(InputError, KeyError):  # it may not be indexed
        picture, size = collection.picture(image), sizes[image]
        cards.append(card(cropped(picture, boxes[0], size) if boxes else picture, "A right answer", image))
    for n, match in enumerate(result.matches[:SHOWN]):
        label = f"{n + 1}. {'Right image' if n + 1 in scored.ranks else 'Wrong'}"
        cards.append(card(match.crop(), label, match.image))
    return Failure(result.query, cards)


def _query(row: tables.QueryRow) -> Query:
    return Query(row.image, row.box, row.name, row.text)


def _as_in_truth(match: Match, right: dict[str, list[Box]], sizes: Mapping[str, tuple[int, int]]) -> Match:
    """Let a match stand for the first of its copies that is right. The others leave the truth."""
    names = list(map(plain_path, (paged(match.image, match.page), *match.copies)))
    books = {name.rpartition("#")[0] for name in right}  # the truth may name a page, or only its file
    names = [
        file if (file := name.rpartition("#")[0]) in sizes and file not in books else name for name in names
    ]
    first, *others = dict.fromkeys(name for name in names if name in right) or [names[0]]
    for name in others:
        del right[name]
    size = match.image_size if first == names[0] else sizes[first]
    box = Box(*(round(value * size[n % 2] / match.image_size[n % 2]) for n, value in enumerate(match.box)))
    return replace(match, image=first, box=box)


def _within_collection(image: str) -> str:
    return plain_path(str(PurePosixPath(image))).removeprefix("collection/")
