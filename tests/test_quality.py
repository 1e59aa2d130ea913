"""The answers on real images must not get worse. The variable VEDUTA_DATA names the folder of the sets."""

import os
import shutil
from functools import cache
from pathlib import Path
from statistics import fmean

import pytest
from conftest import true_defaults

import veduta
from veduta.results.scoring import precision
from veduta.sources.tables import read_truth

DATA = Path(os.environ.get("VEDUTA_DATA", "absent"))
pytestmark = [pytest.mark.slow, pytest.mark.skipif(not DATA.is_dir(), reason="VEDUTA_DATA names no folder")]

EVERY_NTH_QUERY = {"scenes": 12, "views": 8, "logos": 14, "artworks": 25}
MOST_RIGHT_IMAGES = 6
OTHER_IMAGES = 4


@pytest.fixture(scope="module")
def searched(tmp_path_factory, client):
    """One collection of all sets, and what gives a set's queries with their right images and results."""
    (folder := tmp_path_factory.mktemp("quality") / "images").mkdir()
    queries, truths = {}, {}
    for name, step in EVERY_NTH_QUERY.items():
        queries[name] = veduta.read_queries(DATA / name / "queries.csv")[0][::step]
        truths[name] = read_truth(DATA / name / "truth.csv")
        chosen = {image for q in queries[name] for image in sorted(truths[name][q.label])[:MOST_RIGHT_IMAGES]}
        others = sorted((DATA / name / "collection").iterdir())[:OTHER_IMAGES]
        for file in {*(Path(image).name for image in chosen), *(path.name for path in others)}:
            shutil.copy(DATA / name / "collection" / file, folder)
    store, present = folder.with_suffix(".zarr"), {path.name for path in folder.iterdir()}
    with true_defaults():
        veduta.index(folder, store, client=client)
    with true_defaults(), veduta.open(store, client=client) as collection:

        def answer(name):
            for query, result in zip(queries[name], collection.search_batch(queries[name]), strict=True):
                right = {Path(image).name: boxes for image, boxes in truths[name][query.label].items()}
                yield query, {image: right[image] for image in right.keys() & present}, result

        yield collection, cache(lambda name: list(answer(name)))


def test_the_collection_has_every_set(searched):
    assert searched[0].info.images > len(EVERY_NTH_QUERY) * (OTHER_IMAGES + MOST_RIGHT_IMAGES)


@pytest.mark.parametrize(
    ("name", "least_map", "least_located"),
    [("scenes", 0.9, 0.9), ("views", 0.85, 0.6), ("logos", 0.75, 0.55), ("artworks", 0.5, 0.4)],
)
def test_the_right_images_come_first(searched, name, least_map, least_located):
    scores = [precision(result.matches, right) for _, right, result in searched[1](name)]
    assert fmean(score.map for score in scores) >= least_map
    assert fmean(score.located for score in scores) >= least_located


def test_what_is_called_convincing_is_right_and_most_right_matches_are_called_so(searched):
    lists = [
        [(match.convincing, match.image in right) for match in result.matches]
        for name in ("scenes", "views", "logos")
        for _, right, result in searched[1](name)
    ]
    assert fmean(is_right for each in lists for called, is_right in each if called) >= 0.9
    found = [[called for called, is_right in each if is_right] for each in lists]
    assert fmean(map(fmean, filter(None, found))) >= 0.6


def test_without_its_right_images_a_query_has_no_convincing_match(searched):
    collection, answers = searched
    asked = [*answers("scenes")[::4], *answers("views")[::3]]
    results = [collection.search(query, exclude=list(right)) for query, right, _ in asked]
    assert fmean(not result.convincing for result in results) >= 0.8


def test_small_figures_and_faint_marks_are_found_with_no_flags(tmp_path, client, defaults):
    (folder := tmp_path / "images").mkdir()
    asked = []
    for name, labels in {"marks": ("crown", "qputto", "qmask"), "watermarks": ("w1361", "w1394")}.items():
        truth = read_truth(DATA / name / "truth.csv")
        for query in (
            query for query in veduta.read_queries(DATA / name / "queries.csv")[0] if query.label in labels
        ):
            asked.append(
                (
                    query,
                    right := {Path(image).name: boxes for image, boxes in [*truth[query.label].items()][:3]},
                )
            )
            for image in right:
                shutil.copy(DATA / name / "collection" / image, folder)
    veduta.index(folder, tmp_path / "store.zarr", client=client)
    with veduta.open(tmp_path / "store.zarr", client=client) as collection:
        results = collection.search_batch(query for query, _ in asked)
    scores = [precision(result.matches, right) for result, (_, right) in zip(results, asked, strict=True)]
    assert fmean(score.located for score in scores) >= 0.9
