"""Queries in any pose, their transforms, and the verdict on each match."""

import csv
import io
import json

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageOps
from skimage.transform import estimate_transform

import veduta
from veduta.kernels.geometry.poses import corners_of, project, tilted, turned

BOX = 40, 30, 320, 260
PHOTO = "photos/astronaut.jpg"


def warped(picture, seed, tilt=1.8):
    """Return a query that shows part of a picture turned and at a slant, and where its box's corners land."""
    rng, corners = np.random.default_rng(seed), corners_of(BOX)
    linear = (
        rng.uniform(0.8, 1.1)
        * turned(rng.uniform(0, 360))
        @ tilted(rng.uniform(0, 180), rng.uniform(1, tilt))
    )
    true = (corners - corners.mean(0)) @ linear.T + np.divide(picture.size, 2) + rng.uniform(-12, 12, (4, 2))
    matrix = estimate_transform("projective", corners, true).params
    values = (matrix / matrix[2, 2]).ravel()[:8]
    return picture.transform((400, 320), Image.Transform.PERSPECTIVE, values, Image.Resampling.BICUBIC), true


def error(match, true):
    """The corners' mean distance from the truth, in diagonals."""
    return np.linalg.norm(match.corners - true, axis=1).mean() / np.linalg.norm(true[0] - true[2])


@pytest.fixture(scope="module")
def posed(collection, gallery):
    query, true = warped(gallery.pictures[PHOTO], 0)
    return query, true, collection.search(query, BOX)


def test_seeded_warps_are_found_with_no_flag(collection, gallery):
    queries, truths = zip(*(warped(gallery.pictures[PHOTO], seed) for seed in range(1, 6)), strict=True)
    batch = [veduta.Query(query, BOX, name=str(n)) for n, query in enumerate(queries)]
    best = [result.matches[0] for result in collection.search_batch(batch, rounds=0)]
    assert {(match.image, match.convincing) for match in best} == {(PHOTO, True)}
    assert np.median(list(map(error, best, truths))) < 0.02


def test_every_match_has_a_transform_that_gives_its_corners_and_box(posed):
    for match in posed[2].matches:
        corners = project(np.array(match.transform), corners_of(BOX))
        assert corners == pytest.approx(np.array(match.corners))
        (left, top), (right, bottom) = (
            edge.clip(0, match.image_size) for edge in (corners.min(0), corners.max(0))
        )
        assert match.box == pytest.approx((left, top, right - left, bottom - top), abs=1.01)


def test_corners_are_not_clipped(collection, gallery):
    query = ImageOps.expand(gallery.pictures["scene-00.png"].crop((0, 0, 300, 240)), (90, 60, 0, 0), "white")
    best = collection.search(query, rounds=0).matches[0]
    assert (best.image, best.box[:2]) == ("scene-00.png", (0, 0))
    assert error(best, corners_of((-90, -60, 390, 300))) < 0.01


@pytest.mark.parametrize("geometry", ["verify", "none"])
def test_corners_follow_a_mirror(collection, gallery, geometry):
    case = gallery.case("scene-02.png", (250, 90, 260, 200), mirror=True)
    best = collection.search(case.query, mirror=True, rounds=0, geometry=geometry).matches[0]
    assert error(best, corners_of(case.box)[[1, 0, 3, 2]]) < 0.02


def test_a_reduced_query_is_mapped_from_its_own_pixels(collection, gallery, tmp_path):
    gallery.pictures["scene-00.png"].resize((4800, 3600)).save(tmp_path / "large.jpg")
    best = collection.search(tmp_path / "large.jpg", (1000, 800, 3000, 2000), rounds=0).matches[0]
    assert project(np.array(best.transform), np.array([[2400, 1800]]))[0] == pytest.approx((240, 180), abs=1)


def test_a_turned_query_is_found_at_its_angle_with_one_view(collection, case, tmp_path):
    result = collection.search(Image.open(case.query).rotate(90, expand=True))
    case.check(result.matches[0], 0.95)
    assert [view.angle for view in result.training.views] == [0]
    assert result.matches[0].angle == pytest.approx(90, abs=1)
    veduta.save_query(result, tmp_path / "query.npz")
    assert collection.search_saved(tmp_path / "query.npz").matches[:3] == result.matches[:3]


def test_masked_keypoints_do_not_count(collection, gallery):
    query = gallery.pictures["scene-00.png"].copy()
    query.paste(gallery.pictures["scene-04.png"].crop((0, 0, 240, 360)))
    mask = np.broadcast_to(np.arange(480) >= 250, (360, 480))
    matches = collection.search(query, mask=mask, rounds=0).matches
    assert [match.image for match in matches if match.convincing] == ["scene-00.png"]


def test_every_output_has_the_corners_and_the_verdict(posed, tmp_path):
    _, true, result = posed
    assert [match.convincing for match in result.matches] == [True] + [False] * 19
    veduta.write_csv(result, text := io.StringIO())
    first, second, *_ = csv.DictReader(text.getvalue().splitlines())
    assert (list(first)[-3:-1], first["convincing"], second["convincing"]) == (
        ["convincing", "corners"],
        "true",
        "false",
    )
    veduta.write_coco(result, tmp_path / "coco.json")
    coco = json.loads((tmp_path / "coco.json").read_text())["annotations"][0]
    shown = result.to_dict()["matches"][0]
    arrays = result.to_xarray().isel(rank=0)
    for corners in (first["corners"].split(), coco["segmentation"], shown["corners"], arrays.corners):
        assert np.array(corners, float).reshape(4, 2) == pytest.approx(true, abs=6)
    for own in (coco, shown, arrays):
        assert own["convincing"]
        assert np.array(own["transform"]) == pytest.approx(np.array(result.matches[0].transform))
    veduta.write_annotations(result, tmp_path / "annotations.json")
    item = json.loads((tmp_path / "annotations.json").read_text())["items"][0]
    assert (item["convincing"], item["corners"], item["transform"]) == (
        True,
        first["corners"],
        coco["transform"],
    )
    veduta.write_html(result, tmp_path / "page.html")
    assert f'points="{first["corners"]}"' in (page := (tmp_path / "page.html").read_text())
    assert page.count('<span class="tag">convincing</span>') == 1


@pytest.mark.parametrize("originals", [False, True])
def test_an_aligned_crop_looks_like_the_query(posed, gallery, tmp_path, originals):
    query, _, result = posed
    veduta.write_crops(result, tmp_path, gallery.folder if originals else None, aligned=True)
    crop, (x, y, width, height) = Image.open(min(tmp_path.iterdir())), BOX
    pair = [own.convert("L").resize((40, 32)) for own in (crop, query.crop((x, y, x + width, y + height)))]
    assert np.corrcoef([np.ravel(own) for own in pair])[0, 1] > 0.97


def test_a_block_of_text_says_that_it_matches_everything(gallery, client, tmp_path, collection, case):
    def page():
        lines = ["".join(rng.choice([*"aehilmnopqrstu  "], 20)) for _ in range(9)]
        ImageDraw.Draw(sheet := Image.new("L", (300, 230), 235)).text(
            (70, 30), "\n".join(lines), 20, font_size=15
        )
        return sheet

    rng, folder = np.random.default_rng(0), gallery.copy(tmp_path / "pages", 20)
    for n in range(22):
        page().save(folder / f"{n}.png")
    veduta.index(folder, tmp_path / "pages.zarr", resolution=300, client=client)
    with veduta.open(tmp_path / "pages.zarr", client=client) as pages:
        result = pages.search(page(), (50, 15, 190, 190), keep_out=20)
    assert not any(match.convincing for match in result.matches)
    assert "a great many images" in result.notes[0]
    assert collection.search(case.query).notes == []
