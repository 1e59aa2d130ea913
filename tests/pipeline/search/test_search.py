"""Searches through the Python API find the right image and box, however the work is divided."""

import shutil

import dask.config
import numpy as np
import pytest
from PIL import Image

import veduta
from veduta import Box, Query
from veduta.tasks.search.cache import CACHE


def search(store, client, image, **options):
    with veduta.open(store, client=client) as collection:
        return collection.search(image, **options)


@pytest.fixture(scope="module")
def usual(collection, case):
    return collection.search(case.query)


@pytest.fixture(scope="module")
def other_store(scene, client, tmp_path_factory):
    """Twelve scenes that the gallery lacks."""
    root = tmp_path_factory.mktemp("other")
    for n in range(12):
        scene(200 + n).save(root / f"{n}.jpg")
    veduta.index(root, root / "other.zarr", client=client)
    return root / "other.zarr"


def test_default_search(usual, case):
    case.check(usual.matches[0])
    assert (usual.query, usual.method, usual.notes) == (case.query.name, "mkl", [])
    assert (usual.matches[0].image_size, usual.matches[0].page) == ((640, 400), None)
    assert len({(match.image, match.page) for match in usual.matches}) == len(usual.matches) == 20
    scores = [match.score for match in usual.matches]
    assert scores == sorted(scores, reverse=True)
    assert scores[0] > 1.5 * scores[1]
    assert 1 <= len(usual.rounds) <= 10
    assert usual.rounds[0].negatives > 0


def test_boxes_lie_inside_their_images(usual):
    for match in usual.matches:
        x, y, width, height = match.box
        assert 0 <= x < x + width <= match.image_size[0]
        assert 0 <= y < y + height <= match.image_size[1]


def test_mkl_learns_feature_weights(usual):
    assert list(usual.feature_weights) == list(usual.template) == ["hog", "filterbank", "ssim"]
    weights = np.array(list(usual.feature_weights.values()))
    assert weights.sum() == pytest.approx(1)
    assert weights.min() >= 0
    assert np.ptp(weights) > 0.01
    assert sum(part.size for part in usual.template.values()) <= 10_000


def test_xarray_has_the_matches(usual, case):
    best = usual.to_xarray().sel(rank=1)
    assert best.image.item() == case.image
    assert Box(*(best[name].item() for name in Box._fields)) == usual.matches[0].box


def test_concat_keeps_the_weights_equal(collection, case):
    result = collection.search(case.query, method="concat")
    case.check(result.matches[0])
    assert result.method == "concat"
    assert list(result.feature_weights.values()) == pytest.approx([1 / 3] * 3)


def test_whitened_mines_nothing(collection, case):
    result = collection.search(case.query, method="whitened")
    case.check(result.matches[0])
    assert (result.method, result.rounds) == ("whitened", [])


def test_exact_miner(collection, case):
    case.check(collection.search(case.query, miner="exact").matches[0])


def test_paper_settings(collection, case, other_store):
    result = collection.search(case.query, paper=True, negatives=other_store, rounds=3)
    case.check(result.matches[0])
    assert result.method == "mkl"
    assert result.rounds[0].negatives > 0


@pytest.mark.parametrize("feature", ["hog", "filterbank", "ssim"])
def test_one_feature(collection, case, feature):
    result = collection.search(case.query, features=feature, rounds=1)
    case.check(result.matches[0])
    assert result.feature_weights == {feature: pytest.approx(1)}


def test_mirror(collection, gallery, case):
    flipped = gallery.case(case.image, case.box, mirror=True)
    plain = collection.search(flipped.query, method="whitened")
    assert not any(match.mirrored for match in plain.matches)
    for query, mirrored in ((flipped.query, True), (case.query, False)):
        result = collection.search(query, mirror=True, rounds=1)
        case.check(result.matches[0])
        assert result.matches[0].mirrored is mirrored
        assert result.matches[0].score > 1.5 * plain.matches[0].score
        assert len({(match.image, match.page) for match in result.matches}) == len(result.matches) == 20


def test_mirror_with_a_box_off_centre(collection, gallery, case):
    flipped = gallery.pictures[case.image].transpose(Image.Transpose.FLIP_LEFT_RIGHT)
    x, y, width, height = case.box
    box = (flipped.width - x - width, y, width, height)
    case.check(collection.search(flipped, box, mirror=True, method="whitened").matches[0])


@pytest.mark.parametrize(
    ("image", "box"),
    [
        pytest.param("scene-04.png", (0, 0, 480, 360), id="whole frame"),
        pytest.param("scene-05.png", (0, 0, 360, 480), id="whole upright frame"),
        pytest.param("scene-08.png", (0, 0, 200, 160), id="top left"),
        pytest.param("scene-12.png", (280, 200, 200, 160), id="bottom right"),
        pytest.param("scene-06.png", (0, 140, 640, 120), id="strip from edge to edge"),
        pytest.param("scene-16.png", (200, 120, 120, 120), id="smallest detail"),
        pytest.param("photos/astronaut.jpg", (130, 30, 200, 220), id="photo"),
    ],
)
def test_places(collection, gallery, image, box):
    case = gallery.case(image, box)
    case.check(collection.search(case.query, rounds=1).matches[0])


def test_exif_turned_image_has_an_upright_box(collection, gallery):
    case = gallery.case("turned.jpg", (340, 40, 240, 180))
    best = collection.search(case.query, method="whitened").matches[0]
    case.check(best)
    assert best.image_size == (600, 400)


def test_exif_turned_query_takes_an_upright_box(collection, gallery):
    box = Box(340, 40, 240, 180)
    result = collection.search(gallery.folder / "turned.jpg", box, method="whitened")
    assert (result.matches[0].image, result.box) == ("turned.jpg", box)
    assert result.matches[0].box.overlap(box) > 0.7


def test_tiff_page_is_named(collection, gallery):
    case = gallery.case("book.tif", (60, 280, 240, 220))
    best = collection.search(case.query, method="whitened").matches[0]
    case.check(best)
    assert (best.page, best.image_size) == (2, (400, 560))


@pytest.mark.parametrize("method", ["mkl", "whitened"])
def test_several_boxes_an_image(collection, gallery, method):
    case = gallery.case("twins.png", gallery.twin_boxes[1])
    matches = collection.search(case.query, top=5, boxes=3, method=method).matches
    assert [match.image for match in matches[:2]] == ["twins.png"] * 2
    for box in gallery.twin_boxes:
        assert max(match.box.overlap(box) for match in matches[:2]) > 0.7
    images = [(match.image, match.page) for match in matches]
    assert len(set(images)) == 5
    assert max(map(images.count, images)) <= 3


def test_small_detail_needs_a_higher_resolution(scene, gallery, client, tmp_path):
    pictures = [scene(300 + n, (1000, 750), 2500, 30) for n in range(2)]
    for n, picture in enumerate(pictures):
        picture.save(tmp_path / f"{n}.jpg", quality=90)
    case = gallery.case("1.jpg", (700, 420, 104, 104), picture=pictures[1])
    for resolution in (400, 1000):
        veduta.index(tmp_path, tmp_path / f"{resolution}.zarr", resolution=resolution, client=client)
    case.check(search(tmp_path / "1000.zarr", client, case.query).matches[0])
    assert search(tmp_path / "400.zarr", client, case.query).matches[0].box.overlap(case.box) < 0.5


@pytest.mark.parametrize("tall", [False, True])
def test_panorama_of_30_to_1(scene, gallery, client, tmp_path, tall):
    picture, box = scene(310, (12000, 400), 5000), (9100, 40, 360, 320)
    if tall:
        picture, box = picture.transpose(Image.Transpose.TRANSPOSE), (40, 9100, 320, 360)
    picture.save((folder := gallery.copy(tmp_path / "images", 3)) / "panorama.jpg", quality=90)
    case = gallery.case("panorama.jpg", box, picture=picture)
    veduta.index(folder, tmp_path / "store.zarr", client=client)
    case.check(search(tmp_path / "store.zarr", client, case.query).matches[0])


def test_likely_matches_are_kept_out_of_the_negatives(gallery, store, case, client, tmp_path):
    """Copies that are mined pull the template away from the query, and their scores fall."""
    folder = shutil.copytree(gallery.folder, tmp_path / "images")
    grown = shutil.copytree(store, tmp_path / "grown.zarr")
    copies = {f"copy-{n}.jpg" for n in range(6)}
    for n, name in enumerate(sorted(copies)):
        gallery.pictures[case.image].crop((7 * n, 5 * n, 640, 400)).save(folder / name)
    veduta.index(folder, grown, client=client)
    with veduta.open(grown, client=client) as collection:
        spared, mined = (
            collection.search(case.query, paper=True, rounds=3, keep_out=n, all_copies=True) for n in (10, 0)
        )
    assert {match.image for match in spared.matches[:7]} == copies | {case.image}
    assert spared.matches[6].score > 1.5 * mined.matches[6].score


def test_only_the_other_images_give_negatives(collection, gallery, case, asked):
    few = collection.search(case.query, keep_out=gallery.images - 10, rounds=1)
    (spared,) = (request.without for purpose, request in asked if purpose == "mine_negatives")
    assert sum(map(len, spared.values())) == gallery.images - 10
    assert few.rounds[0].negatives > 0


def test_too_few_images_are_noted(small, client, case):
    result = search(small.store, client, case.query)
    case.check(result.matches[0])
    assert (result.method, result.rounds, len(result.matches)) == ("whitened", [], 4)
    assert ["Too few images" in note for note in result.notes] == [True]


def test_another_store_supplies_negatives(small, client, case, other_store):
    result = search(small.store, client, case.query, negatives=other_store)
    case.check(result.matches[0])
    assert (result.method, result.notes) == ("mkl", [])
    assert result.rounds[0].negatives > 0
    assert sorted(match.image for match in result.matches) == [f"scene-0{n}.png" for n in range(4)]


def test_one_image(gallery, client, case, tmp_path):
    shutil.copy(gallery.folder / case.image, tmp_path)
    veduta.index(tmp_path, tmp_path / "one.zarr", client=client)
    (match,) = search(tmp_path / "one.zarr", client, case.query).matches
    case.check(match)


def test_file_image_and_array_agree(collection, case):
    with Image.open(case.query) as image:
        queries = case.query, str(case.query), image, np.asarray(image)
        first, *others = (collection.search(query, method="whitened").matches for query in queries)
    assert others == [first] * 3


def test_top_only_cuts_the_ranking(collection, case, usual, gallery):
    assert collection.search(case.query, top=3).matches == usual.matches[:3]
    everything = collection.search(case.query, top=1000).matches
    assert len(everything) == gallery.images
    assert everything[:20] == usual.matches


def test_one_worker_agrees_with_two(store, case, usual):
    with veduta.open(store, workers=1) as collection:
        result = collection.search(case.query)
    assert (result.matches, result.feature_weights) == (usual.matches, usual.feature_weights)


@pytest.mark.slow
def test_shard_size_changes_nothing(gallery, client, case, usual, tmp_path):
    assert veduta.index(gallery.folder, tmp_path / "s.zarr", shard_size=9, client=client).shards == 8
    result = search(tmp_path / "s.zarr", client, case.query)
    assert (result.matches, result.feature_weights) == (usual.matches, usual.feature_weights)


@pytest.mark.parametrize("budget", ["1 B", "9 MB"])
def test_cache_size_changes_nothing(store, collection, case, usual, budget):
    CACHE.forget(str(store))
    with dask.config.set({"veduta.cache": budget}):
        result = collection.search(case.query)
    assert (result.matches, result.feature_weights) == (usual.matches, usual.feature_weights)


def test_batch_agrees_with_single_queries(collection, gallery, case, usual):
    box = (130, 30, 200, 220)
    photo = gallery.folder / "photos/astronaut.jpg"
    results = collection.search_batch([Query(photo, box, "face"), Query(case.query)])
    assert [result.query for result in results] == ["face", case.query.name]
    assert [result.matches for result in results] == [collection.search(photo, box).matches, usual.matches]


def test_long_batch_keeps_its_order_around_a_bad_query(small, client, gallery):
    images = [f"scene-0{n % 4}.png" for n in range(10)]
    queries = [Query(gallery.folder / image, name=str(n)) for n, image in enumerate(images)]
    queries.insert(3, Query(small.folder / "absent.png", name="lost"))
    bad = []
    with veduta.open(small.store, client=client) as collection:
        results = collection.search_batch(queries, on_error=lambda query, _: bad.append(query.name))
        with pytest.raises(veduta.InputError, match=r"lost: .*absent\.png"):
            collection.search_batch(queries)
        assert collection.search_batch([]) == []
    assert bad == ["lost"]
    assert [(int(result.query), result.matches[0].image) for result in results] == list(enumerate(images))


@pytest.mark.parametrize(
    "options",
    [{"top": 2.5}, {"top": True}, {"box": "1,2,3,4"}, {"box": (1, 2, 3)}, {"box": 5}, {"features": []}],
    ids=str,
)
def test_bad_keywords(collection, case, options):
    with pytest.raises(veduta.InputError):
        collection.search(case.query, **options)


@pytest.mark.parametrize("query", [None, b"png", np.zeros(9), np.zeros((0, 0)), np.zeros((50, 50, 7))])
def test_bad_pictures(collection, query):
    with pytest.raises(veduta.InputError):
        collection.search(query)


def test_unknown_keyword_lists_the_known(collection, case):
    with pytest.raises(TypeError, match=r"'tpo'.*top"):
        collection.search(case.query, tpo=3)


def test_a_few_large_images_are_mined_by_default(client, tmp_path):
    rng = np.random.default_rng(0)
    (tmp_path / "photos").mkdir()
    for n in range(20):
        blots = Image.fromarray(rng.integers(0, 256, (15, 20), np.uint8))
        blots.resize((200, 150), Image.Resampling.NEAREST).save(tmp_path / f"photos/{n}.png")
    veduta.index(tmp_path / "photos", tmp_path / "large.zarr", resolution=1000, client=client)
    with veduta.open(tmp_path / "large.zarr", client=client) as collection:
        result = collection.search(tmp_path / "photos/7.png", (40, 30, 90, 90))
    assert (result.method, result.matches[0].image) == ("mkl", "7.png")
    assert result.rounds[0].negatives >= (20 - 5) * 12


@pytest.mark.parametrize("boxes", [1, 3])
def test_a_lone_match_is_not_expanded(collection, case, boxes):
    plain, expanded = (collection.search(case.query, boxes=boxes, expand=n).matches for n in (0, 20))
    assert expanded == plain


@pytest.mark.parametrize("boxes", [1, 2])
def test_reranking_restores_a_deformed_query(collection, gallery, case, boxes):
    x, y, width, height = case.box
    rows, columns = np.mgrid[y : y + height, x : x + width]
    sheared = np.asarray(gallery.pictures[case.image])[rows, columns + ((rows - y) // 67 - 1) * 18]
    rigid, loose = (collection.search(sheared, rerank=how, boxes=boxes).matches for how in ("none", "pfm"))
    case.check(loose[0], 0.6)
    assert len({(match.image, match.page) for match in loose}) == 20
    assert loose[0].score - loose[1].score > rigid[0].score - rigid[1].score + 1
