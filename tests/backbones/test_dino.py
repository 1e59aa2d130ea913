"""The default search, with the real DINOv2, on a few images."""

import re
import shutil

import numpy as np
import pytest
from conftest import true_defaults
from PIL import Image, ImageOps

import veduta
from veduta.storage.manifest import read_manifest

pytestmark = pytest.mark.slow

EVERYTHING = "hog,filterbank,ssim,dino"


@pytest.fixture(scope="module")
def deep(gallery, client, tmp_path_factory):
    """A store of five photos, to which dino was added later."""
    store = tmp_path_factory.mktemp("deep") / "photos.zarr"
    for features in (None, EVERYTHING):
        veduta.index(gallery.folder / "photos", store, features=features, resolution=300, client=client)
    with veduta.open(store, client=client) as collection:
        yield store, collection


@pytest.fixture(scope="module")
def cup(gallery):
    return gallery.case("photos/coffee.jpg", (150, 10, 290, 300))


@pytest.mark.parametrize("options", [{}, {"features": "dino", "boxes": 3}], ids=str)
def test_finds_the_photo_and_the_box(deep, cup, options, tmp_path):
    result = deep[1].search(cup.query, **options)
    assert result.matches[0].image == "coffee.jpg"
    assert result.matches[0].box.overlap(cup.box) > 0.7
    assert result.convincing
    assert sum(result.feature_weights.values()) == pytest.approx(1)
    assert result.to_xarray().template_dino.shape == (8, 8, 384)
    veduta.write_html(result, tmp_path / "page.html")
    assert "<dt>dino</dt>" in (tmp_path / "page.html").read_text()


def test_mining_and_fusion_end_to_end(gallery, cup, client, tmp_path):
    """The collection is large enough to mine and to expand, and the store records its network."""
    folder, store = gallery.copy(tmp_path / "images", 25), tmp_path / "images.zarr"
    shutil.copytree(gallery.folder / "photos", folder, dirs_exist_ok=True)
    with true_defaults():
        veduta.index(folder, store, resolution=200, client=client)
    with veduta.open(store, client=client) as collection:
        drafts = []
        result = collection.search(cup.query, keep_out=5, on_ranking=drafts.append)
        assert collection.search_batch([veduta.Query(cup.query)], keep_out=5)[0].matches == result.matches
    assert (result.method, result.convincing, result.rounds[0].negatives > 0) == ("mkl", True, True)
    assert [own.matches[0].image for own in (*drafts, result)] == ["coffee.jpg"] * 2
    assert result.matches[0].box.overlap(cup.box) > 0.7
    assert result.matches[0].score > 1.5 * result.matches[1].score
    assert list(result.feature_weights) == EVERYTHING.split(",")
    assert min(result.feature_weights.values()) > 0.02
    (network,) = read_manifest(str(store)).settings.networks
    assert re.fullmatch("[0-9a-f]{40}", network.revision)
    assert network.precision in ("float32", "bfloat16", "int8")


def test_the_evidence_shows_which_cues_found_a_match(deep, gallery, cup):
    """No rigid template fits a cat that is mirrored and squeezed."""
    cat = gallery.pictures["photos/chelsea.jpg"].transpose(Image.Transpose.FLIP_LEFT_RIGHT).resize((300, 300))
    loose, rigid = deep[1].search(cat, mirror=False), deep[1].search(cup.query)
    assert loose.matches[0].image == "chelsea.jpg"
    first, second = loose.matches[0].evidence, rigid.matches[0].evidence
    assert first["dino_patches"] + first["dino_vector"] > 3 * first["grid"]
    assert first["grid"] < second["grid"]


def test_the_surroundings_of_a_box_are_no_match_without_it(deep, gallery):
    (picture := gallery.pictures["photos/coffee.jpg"].copy()).paste(
        gallery.pictures["photos/chelsea.jpg"].resize((180, 120)), (200, 130)
    )
    matches = deep[1].search(picture, (200, 130, 180, 120)).matches
    assert [match.image for match in matches if match.convincing] == ["chelsea.jpg"]


def test_borrowed_patches_alone_reveal_a_mirror_image(deep, gallery):
    """It is too small for keypoints, and so blurred that it has no lines."""
    cat = ImageOps.mirror(gallery.pictures["photos/chelsea.jpg"]).resize((72, 48)).resize((450, 300))
    best = deep[1].search(cat).matches[0]
    assert (best.image, best.mirrored) == ("chelsea.jpg", True)


def test_turned_and_mirrored(deep, cup):
    query = Image.open(cup.query).transpose(Image.Transpose.FLIP_TOP_BOTTOM)
    best = deep[1].search(query, rotations=2, mirror=True).matches[0]
    assert (best.image, best.angle, best.mirrored) == ("coffee.jpg", 180, True)


def test_added_dino_answers_as_a_fresh_store_of_other_shards(deep, gallery, cup, client, tmp_path):
    options = {"features": EVERYTHING, "resolution": 300, "shard_size": 1, "client": client}
    veduta.index(gallery.folder / "photos", tmp_path / "fresh.zarr", **options)
    with veduta.open(tmp_path / "fresh.zarr", client=client) as fresh:
        assert fresh.search(cup.query).matches == deep[1].search(cup.query).matches


def test_pfm_on_patches(defaults, classes, client, tmp_path):
    for name in ("lying", "=leaves"):
        shutil.copytree(classes / name, tmp_path / "two" / name, ignore=shutil.ignore_patterns("[345].png"))
    veduta.pfm.train(tmp_path / "two", tmp_path / "model.zarr", c=0.1, client=client)
    unseen = [classes / "lying/5.png", classes / "=leaves/5.png"]
    assert veduta.pfm.predict(tmp_path / "model.zarr", unseen, client=client).scores.argmax(1).tolist() == [
        1,
        0,
    ]
    gram = veduta.pfm.write_gram(tmp_path / "two/lying", tmp_path / "gram.zarr", c=0, client=client)
    assert np.diagonal(gram) == pytest.approx(16, abs=1e-3)


def test_steering_and_saving(deep, cup, gallery, tmp_path):
    collection, options = deep[1], {"features": "dino"}
    first = collection.search(cup.query, **options).matches
    marked = collection.search(cup.query, right=first[-1:], wrong=first[1:2], **options)
    assert {match.image for match in marked.matches[:2]} == {"coffee.jpg", first[-1].image}
    veduta.save_query(marked, tmp_path / "query.npz")
    assert collection.search_saved(tmp_path / "query.npz", exclude=first[1].image).matches == marked.matches
    mask = np.broadcast_to(np.arange(377) < 190, (390, 377))
    both = collection.search(cup.query, mask=mask, examples=[gallery.folder / "photos/chelsea.jpg"])
    assert {match.image for match in both.matches[:2]} == {"coffee.jpg", "chelsea.jpg"}
    assert np.abs(both.template["dino"]).any((0, 2)).tolist() == [True] * 4 + [False] * 4


def test_patches_find_a_turned_query_that_has_no_keypoints(deep, gallery):
    cat = gallery.pictures["photos/chelsea.jpg"].crop((80, 0, 380, 300)).convert("L")
    query = ImageOps.invert(cat).rotate(135, Image.Resampling.BICUBIC, fillcolor=128)
    best = deep[1].search(query).matches[0]
    assert (best.image, best.angle) == ("chelsea.jpg", pytest.approx(135, abs=15))
    assert np.mean(best.corners, 0) == pytest.approx((230, 150), abs=30)
