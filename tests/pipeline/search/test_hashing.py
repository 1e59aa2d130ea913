"""Hyperplane hashing: the kernels against slow twins, then building the codes and mining with them."""

import shutil
from contextlib import nullcontext
from dataclasses import asdict
from unittest.mock import Mock

import dask.config
import numpy as np
import pytest
import xarray

import veduta
from veduta.kernels.hashing.fitting import fit_hasher, learn_pairs
from veduta.kernels.hashing.hasher import Hasher
from veduta.kernels.hashing.lookup import best_of, look_up
from veduta.kernels.learn.learner import Learner
from veduta.kernels.scan.codes import CENTRE
from veduta.kernels.scan.score_maps import NOTHING
from veduta.kernels.scan.windows import Template, best_windows
from veduta.pipeline.build import hashing
from veduta.pipeline.query.planning import plan_of
from veduta.pipeline.query.queries import read_query
from veduta.pipeline.search.hash_miner import HashMiner, nearest_shape, plane_scores
from veduta.pipeline.search.miners import ExactMiner
from veduta.pipeline.search.passes import run_together
from veduta.pipeline.snapshot.corpus import Corpus
from veduta.pipeline.snapshot.snapshot import Snapshot
from veduta.storage.files import locks
from veduta.storage.hashes import StoredHashes
from veduta.tasks.search.cache import CACHE
from veduta.tasks.search.hits import rows_of

pytestmark = pytest.mark.slow

GRIDS = np.array([(13, 18), (9, 12), (3, 2), (11, 7), (8, 5)])
LEVELS = np.c_[GRIDS.prod(1).cumsum() - GRIDS.prod(1), GRIDS]
SPANS = np.array([(0, 3), (3, 5)])
CELLS = GRIDS.prod(1).sum()
SHAPE = "6x5"  # small, so that learning is quick


def random_hasher(rng, shape, bits=20):
    filters = rng.integers(-127, 128, (bits, 2, *shape, 16)).astype(np.int8)
    shifts = rng.integers(-9999, 9999, (bits, 2)) - CENTRE * filters.sum((2, 3, 4))
    return Hasher(
        filters, shifts.astype(np.int32), rng.normal(size=filters.shape), rng.normal(size=(bits, 2))
    )


def slow_code(pairs, ends, vector, last):
    return sum(
        (float((u * vector).sum() + a * last) * float((v * vector).sum() + b * last) > 0) << bit
        for bit, ((u, v), (a, b)) in enumerate(zip(pairs, ends, strict=True))
    )


def slow_windows(cells, shape, blank):
    """Yield the level, the corner and the content of the window around each cell."""
    for level, (first, rows, columns) in enumerate(LEVELS):
        for y, x in np.ndindex(rows, columns):
            window, top, left = np.tile(blank, (*shape, 1)).astype(int), y - shape[0] // 2, x - shape[1] // 2
            for i, j in np.ndindex(shape):
                if 0 <= top + i < rows and 0 <= left + j < columns:
                    window[i, j] = cells[first + (top + i) * columns + left + j]
            yield level, top, left, window


def random_scan(rng, shape, overhang):
    cells = [rng.integers(0, 128, (CELLS, channels), np.uint8) for channels in (31, 12)]
    weights = [rng.normal(size=(*shape, part.shape[1])) for part in cells]
    return cells, Template.round(weights, [part.mean(0) for part in cells], overhang)


@pytest.mark.parametrize("shape", [(4, 4), (5, 3), (2, 9)])
def test_codes_follow_the_formula(shape):
    rng = np.random.default_rng(0)
    hasher, cells = random_hasher(rng, shape), rng.integers(0, 128, (CELLS, 16), np.uint8)
    windows = [window for *_, window in slow_windows(cells, shape, np.full(16, CENTRE))]
    expected = [slow_code(hasher.filters, hasher.shifts, window, 1) for window in windows]
    assert hasher.encode(cells, LEVELS).tolist() == expected


def test_keys_are_complements_of_the_hyperplanes_codes():
    rng = np.random.default_rng(1)
    hasher, weights, biases = random_hasher(rng, (4, 6)), rng.normal(size=(7, 3, 16)), np.linspace(-30, 5, 9)
    fitted = np.zeros((4, 6, 16))
    fitted[:, 2:5] = weights[1:5]
    expected = {slow_code(hasher.probes, hasher.slopes, fitted, bias) ^ (2**20 - 1) for bias in biases}
    assert len(expected) > 1
    assert hasher.keys(weights, biases).tolist() == sorted(expected)


@pytest.mark.parametrize("radius", [0, 4, 20])
def test_look_up_returns_exactly_the_codes_within_the_radius(radius):
    codes = np.random.default_rng(2).integers(0, 2**20, 70_000, np.uint32)
    keys = codes[[5, -1]]
    distances = [min((code ^ key).bit_count() for key in keys.tolist()) for code in codes.tolist()]
    assert look_up(codes, keys, radius).tolist() == [n for n, d in enumerate(distances) if d <= radius]


@pytest.mark.parametrize(("shape", "overhang"), [((6, 7), (1, 1)), ((2, 9), (0, 2)), ((12, 4), (2, 1))])
def test_rescoring_every_window_is_the_exact_scan(shape, overhang):
    cells, template = random_scan(np.random.default_rng(3), shape, overhang)
    found = best_of(np.arange(CELLS), cells, LEVELS, SPANS, template, 5)
    np.testing.assert_array_equal(found, best_windows(cells, LEVELS, SPANS, template, 5))


def test_rescoring_sees_only_the_given_windows():
    cells, template = random_scan(np.random.default_rng(4), (6, 7), (1, 1))
    windows = list(slow_windows(np.hstack(cells), (6, 7), np.hstack(template.blank)))
    middles, weights = np.arange(0, LEVELS[3, 0], 7), np.concatenate(template.weights, 2)
    best = max(
        [(window * weights).sum(), level, y, x]
        for level, y, x, window in (windows[n] for n in middles)
        if min(y, x) >= -1 and y + 6 <= GRIDS[level, 0] + 1 and x + 7 <= GRIDS[level, 1] + 1
    )
    found = best_of(middles, cells, LEVELS, SPANS, template)
    assert found[:, 0].tolist() == [best, [NOTHING] * 4]


def test_learning_raises_the_objective_over_random_functions():
    rng = np.random.default_rng(5)
    points = np.c_[rng.normal(size=(300, 12)) * np.linspace(2, 0.2, 12), np.ones(300)]
    unit = points / np.linalg.norm(points, axis=1, keepdims=True)
    cosines = np.abs(unit @ unit.T)
    low, high = np.sort(cosines)[:, :15].mean(), np.sort(cosines)[:, -15:].mean()
    target = np.select([cosines >= high, cosines <= low], [1, -1], 2 * cosines - 1)

    def misfit(pairs):
        bits = np.sign((points @ pairs[:, 0].T) * (points @ pairs[:, 1].T))
        return ((bits @ bits.T / len(pairs) - target) ** 2).mean()

    starts = rng.normal(size=(10, 20, 2, 13))
    assert misfit(learn_pairs(points, starts[0])) < 0.9 * min(map(misfit, starts))


def test_windows_near_a_hyperplane_are_near_its_key():
    rng = np.random.default_rng(6)
    cells = (CENTRE + rng.normal(size=(4000, 8)) @ rng.normal(0, 5, (8, 16))).clip(0, 127).astype(np.uint8)
    windows = cells.reshape(-1, 2, 2, 16)
    hasher, weights = fit_hasher(windows), rng.normal(size=(2, 2, 16))
    codes = hasher.encode(cells, np.c_[np.arange(0, 4000, 4), np.full((1000, 2), 2)])[3::4]
    scores = np.tensordot(windows - float(CENTRE), weights, 3)
    distances = np.bitwise_count(codes ^ hasher.keys(weights, -scores.max(keepdims=True)))
    assert distances[np.argsort(scores)[-50:]].mean() < distances.mean() - 1


def test_a_featureless_sample_gives_finite_functions():
    hasher = fit_hasher(np.full((50, 2, 2, 16), CENTRE, np.uint8))
    assert all(np.isfinite(array).all() for array in asdict(hasher).values())


def test_the_nearest_shape_overlaps_most():
    built = [(12, 12), (10, 14), (14, 10)]
    assert [nearest_shape(shape, built) for shape in [(12, 12), (6, 24), (16, 9)]] == built


@pytest.fixture(scope="module")
def hashed(store, client, tmp_path_factory):
    path = shutil.copytree(store, tmp_path_factory.mktemp("hashed") / "gallery.zarr")
    assert veduta.build_hashes(path, SHAPE, client=client) == [SHAPE]
    return path


def start_learner(source, case):
    view = read_query(veduta.Query(case.query))
    spaces = [source.space(name, view.frame.shape, False) for name in source.settings.grid_features]
    return Learner(spaces, view.positives(source.computers(source.settings.grid_features)), 1.0, fuse=True)


def mine(client, store, case, kind=HashMiner, radius=4):
    source = Corpus([Snapshot(store)])
    miner = kind(source, plan_of({}, source))
    miner.RADIUS = radius
    [hits] = run_together(client, [miner.mine(start_learner(source, case), 30, 2, {})])
    return [window._replace(hit=window.hit._replace(shard="", row=0)) for window in hits]


@pytest.mark.parametrize("options", [{}, {"features": "ssim,hog"}, {"paper": True, "rounds": 2}])
def test_a_search_finds_the_image_and_writes_nothing(hashed, client, case, snapshot, options):
    before = snapshot(hashed)
    with veduta.open(hashed, client=client) as collection:
        result = collection.search(case.query, miner="hash", **options)
    case.check(result.matches[0])
    assert result.rounds[0].negatives > 0
    assert snapshot(hashed) == before


def test_the_full_radius_mines_exactly_and_the_usual_one_does_not(hashed, client, case):
    exact = mine(client, hashed, case, ExactMiner)
    assert mine(client, hashed, case, radius=20) == exact != mine(client, hashed, case)


def test_the_radius_widens_until_enough_windows_come_back(hashed, client, case):
    assert len(mine(client, hashed, case, radius=0)) == 30


def test_hyperplanes_lie_between_the_margins(hashed, case):
    source = Corpus([Snapshot(hashed)])
    learner = start_learner(source, case)
    assert np.isfinite(plane_scores(learner)).all()
    view = read_query(veduta.Query(case.query))
    learner.add_negatives(view.positives(source.computers(source.settings.grid_features))[:, ::-1])
    assert learner.margin <= plane_scores(learner)[0] < plane_scores(learner)[-1] == learner.margin + 2


def test_shards_and_memory_change_nothing(small, client, case):
    other = small.store.with_name("other.zarr")
    veduta.index(small.folder, other, shard_size=1, client=client)
    veduta.build_hashes(small.store, "3x2", client=client)
    veduta.build_hashes(other, "3x2", client=client)
    with dask.config.set({"veduta.cache": 0}):
        assert mine(client, other, case) == mine(client, small.store, case)


def test_images_read_singly_give_the_same_windows(hashed, client, case):
    source = Corpus([Snapshot(hashed)])
    learner = start_learner(source, case)
    [spared] = run_together(client, [ExactMiner(source, plan_of({}, source)).rank(learner, 62)])
    answers = []
    for budget in (10**9, 0):
        CACHE.forget()
        with dask.config.set({"veduta.cache": budget}):
            [hits] = run_together(
                client,
                [
                    HashMiner(source, plan_of({}, source)).mine(
                        learner, 9, 2, rows_of(w.place for w in spared)
                    )
                ],
            )
        answers.append([(hit.key, hit.score) for hit in hits])
    assert answers[0] == answers[1] != []
    assert not {hit.image for hit in hits} & {hit.image for hit in spared}


def test_a_second_run_writes_only_what_is_missing(hashed, client, snapshot, tmp_path):
    path = shutil.copytree(hashed, tmp_path / "copy.zarr")
    source, before = Snapshot(path), snapshot(path / "hashes")
    lost = path / StoredHashes(source.location, source.manifest.model).codes((5, 6), "").path
    shutil.rmtree(lost / source.manifest.shards[0].id)
    stamps = {file: file.stat().st_mtime_ns for file in lost.rglob("*") if file.is_file()}
    veduta.build_hashes(path, [SHAPE], client=client)
    assert snapshot(path / "hashes") == before
    assert stamps == {file: file.stat().st_mtime_ns for file in stamps}
    functions = xarray.open_zarr(path, group=lost.relative_to(path).as_posix(), consolidated=False)
    assert functions["filters"].shape == (20, 2, 5, 6, 16)


def test_messages_name_the_command_to_run(small, gallery, case, client, remote):
    search = "search", small.store, case.query, "--miner", "hash"
    remote(*search).refused("no hash codes", f"`veduta hash {small.store}`")
    assert remote("hash", small.store, "--shape", "3x2", "--shape", "2x2").out == "Hash codes: 3x2, 2x2\n"
    assert remote(*search).status == 0

    shutil.copy2(gallery.folder / "scene-04.png", small.folder)
    veduta.index(small.folder, small.store, client=client)
    remote(*search).refused("has grown", f"`veduta hash {small.store} --shape 3x2 --shape 2x2`")
    assert remote("hash", small.store, "--shape", "2x2").out == "Hash codes: 2x2\n"
    assert remote(*search).status == 0

    for n in range(5, 8):
        shutil.copy2(gallery.folder / f"scene-{n:02}.png", small.folder)
    veduta.index(small.folder, small.store, client=client)
    remote(*search).refused("refitted", f"`veduta hash {small.store}`")


@pytest.mark.parametrize("shape", ["12", "axb", "1x12", "13x13", "40x2", "3x3x3"])
def test_a_bad_shape_is_refused(store, run, shape):
    run("hash", store, "--shape", shape).refused("such as 14x10", shape)


def test_codes_that_are_built_anew_replace_those_in_the_cache(small, client, case, monkeypatch):
    veduta.build_hashes(small.store, "3x2", client=client)
    old = mine(client, small.store, case, radius=0)
    shutil.rmtree(small.store / "hashes")
    monkeypatch.setattr(hashing, "SAMPLE_IMAGES", 2)  # as when the collection has changed since
    veduta.build_hashes(small.store, "3x2", client=client)
    warm = mine(client, small.store, case, radius=0)
    CACHE.forget(str(small.store))
    assert warm == mine(client, small.store, case, radius=0) != old


@pytest.mark.parametrize("checks", [0, 1])
def test_a_run_that_lost_its_lease_publishes_nothing(small, client, monkeypatch, checks):
    still_mine = Mock(side_effect=[*[None] * checks, veduta.StoreError("Another run is writing.")])
    monkeypatch.setattr(locks, "sole_writer", lambda location: nullcontext(still_mine))
    with pytest.raises(veduta.StoreError, match="Another run"):
        veduta.build_hashes(small.store, "2x2", client=client)
    assert StoredHashes(str(small.store), Snapshot(small.store).manifest.model).published() == {}
