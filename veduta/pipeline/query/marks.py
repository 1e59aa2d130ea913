"""Read what steers a query: a match or a motif that stands for it, further examples, and marked results."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from PIL import Image

from veduta.errors import InputError
from veduta.pipeline.query.queries import Query, read_query
from veduta.pipeline.search.plan import TYPICAL_IMAGES
from veduta.pipeline.search.steering import Mark
from veduta.pipeline.search.views import View
from veduta.pipeline.snapshot.corpus import Corpus
from veduta.pipeline.snapshot.lookup import find_image, with_present_box
from veduta.pipeline.snapshot.pictures import with_close_ups
from veduta.results.exports.aligning import aligned_thumbnail
from veduta.results.motifs import Motif
from veduta.results.records import Match

MOST_EXAMPLES = 20
MOST_MARKS = 200
THINNEST_MARK = 100
"""A marked box's long side over its short side at most. An image's edge can cut a query's box thinner."""


def as_query(
    corpus: Corpus, given: Any, box: Any, text: str | None, page: int | None
) -> tuple[Query, list[Query]]:
    """Return the query that something stands for, and any examples that come with it."""
    if isinstance(given, Motif):
        best = sorted(range(len(given.matches)), key=lambda n: -given.matches[n].score)[:TYPICAL_IMAGES]
        first, *others = (Query(aligned_thumbnail(given, n), name=given.name) for n in best)
        return replace(first, box=box, text=text), others
    if isinstance(given, Match):
        place = find_image(corpus, given)
        picture = with_close_ups(corpus.shard(place[0]), place[1])
        given = with_present_box(corpus, given, place)
        scale = np.tile(np.divide(picture.image.size, picture.size), 2)
        box = (scale * (given.box if box is None else box)).tolist()
        return Query(picture.image, box, given.image, text), []
    if isinstance(given, Query):
        box = given.box if box is None else box
        return replace(given, box=box, text=text or given.text, page=page or given.page), []
    return Query(given, box, text=text, page=page), []


def read_examples(examples: Any) -> tuple[View, ...]:
    views = []
    for n, example in enumerate(as_list("examples", examples, MOST_EXAMPLES), 1):
        try:
            views.append(read_query(example if isinstance(example, Query) else Query(example)))
        except InputError as error:
            raise InputError(f"Example {n}: {error}") from error
    return tuple(views)


def read_marks(corpus: Corpus, right: Any, wrong: Any) -> tuple[Mark, ...]:
    """An image has one mark. Their order follows from the images' names, so that it changes no result."""
    marks: dict[tuple[str, int, str], Mark] = {}
    for verdict, given in ((True, right), (False, wrong)):
        for each in as_list("right" if verdict else "wrong", given, MOST_MARKS):
            if not isinstance(each, Match | str | os.PathLike):
                raise InputError(f"A mark is a Match or an image's name, not {type(each).__name__}.")
            name = each.image if isinstance(each, Match) else os.fspath(each)
            id, row = find_image(corpus, each if isinstance(each, Match) else name)
            mark = Mark(id, row, verdict)
            key = (corpus.shard(id).names[row], corpus.shard(id).frames[row][0], id)
            if marks.get(key, mark).right != verdict:
                raise InputError(f"{name} is marked both right and wrong.")
            if isinstance(each, Match):
                match = with_present_box(corpus, each, (id, row))
                _check_box(match, corpus.shard(id).frames[row][1:])
                mark = mark.at(corpus, match)
            marks.setdefault(key, mark)
    return tuple(marks[key] for key in sorted(marks))


def _check_box(match: Match, size: Sequence[int]) -> None:
    x, y, width, height = match.box
    if not (0 <= x < x + width <= size[0] and 0 <= y < y + height <= size[1]):
        raise InputError(f"The marked box {x},{y},{width},{height} does not lie inside {match.image}.")
    if max(width, height) > THINNEST_MARK * min(width, height):
        raise InputError(f"The marked box {x},{y},{width},{height} is too thin to learn from.")


def as_list(name: str, given: Any, most: int) -> list:
    single = isinstance(given, str | np.ndarray | Image.Image) or not isinstance(given, Iterable)
    listed = [] if given is None else [given] if single else list(given)
    if len(listed) > most:
        raise InputError(f"`{name}` has {len(listed):,} images, and the limit is {most}.")
    return listed
