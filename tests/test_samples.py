import re
import shutil

import numpy as np
import pytest
from PIL import Image
from scipy.ndimage import gaussian_filter, gaussian_gradient_magnitude
from skimage.feature import match_template

import veduta
from veduta.errors import InputError
from veduta.samples import write_samples


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    return write_samples(tmp_path_factory.mktemp("demo") / "new" / "folder")


def test_every_photo_is_a_picture_with_a_credit(sample):
    credits = (sample.photos.parent / "CREDITS.txt").read_text(encoding="utf-8")
    photos = list(sample.photos.iterdir())
    assert len(photos) == 17
    for path in photos:
        with Image.open(path) as photo:
            photo.verify()
        assert f"\nphotos/{path.name}: " in credits


def test_the_sketch_is_lines_on_paper_that_follow_the_edges_in_the_true_box(sample):
    photo = Image.open(sample.photos / sample.image).convert("L")
    sketch = Image.open(sample.sketch).convert("L")
    x, y, width, height = sample.box
    assert max(width, height) >= 0.35 * max(photo.size)
    assert sketch.size == (2 * width, 2 * height)
    assert 0.85 < np.mean(np.asarray(sketch) > 220) < 0.97

    ink = gaussian_filter(255.0 - np.asarray(sketch.reduce(2)), 2)
    fit = match_template(gaussian_gradient_magnitude(np.asarray(photo, float), 2), ink)
    assert np.unravel_index(fit.argmax(), fit.shape) == pytest.approx((y, x), abs=1)


def test_a_second_run_restores_what_is_missing_and_touches_nothing_else(sample, tmp_path):
    folder = shutil.copytree(sample.photos.parent, tmp_path / "demo")
    (folder / "photos" / "rocket.jpg").unlink()
    before = {path: path.stat().st_mtime_ns for path in folder.rglob("*.*")}
    write_samples(folder)
    assert {path: path.stat().st_mtime_ns for path in before} == before
    assert (folder / "photos" / "rocket.jpg").read_bytes() == (sample.photos / "rocket.jpg").read_bytes()


@pytest.mark.parametrize("name", ["sketch.png", "photos"])
def test_a_users_file_in_the_way_stops_everything(tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(InputError, match=name):
        write_samples(tmp_path)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [(name, "mine")]


@pytest.mark.parametrize("after_a_demo", [False, True])
@pytest.mark.parametrize("name", ["photos.zarr", "results.html", "negative.html"])
def test_the_demo_replaces_nothing_that_it_did_not_make(
    sample, small, remote, snapshot, tmp_path, name, after_a_demo
):
    folder = tmp_path / "demo"
    shutil.copytree(sample.photos.parent, folder) if after_a_demo else folder.mkdir()
    if name == "photos.zarr":
        shutil.copytree(small.store, folder / name)
    else:
        (folder / name).write_text("<title>Mine</title>")
    before = snapshot(folder)
    remote("demo", folder).refused(name, "not the demo's")
    assert snapshot(folder) == before


def test_the_demo_leaves_the_store_of_a_users_own_photos(small, remote, snapshot):
    small.folder.rename(small.folder.with_name("photos"))
    before = snapshot(folder := small.store.rename(small.store.with_name("photos.zarr")).parent)
    remote("demo", folder).refused("photos.zarr")
    assert snapshot(folder) == before


@pytest.mark.slow
def test_the_demo_shows_what_the_network_adds_and_runs_again_in_its_own_folder(
    defaults, client, scene, sample, tmp_path, capsys
):
    first, said = veduta.demo(tmp_path, client=client, progress=True), capsys.readouterr().err
    assert first.matches[0].image == sample.image
    assert first.matches[0].box.overlap(sample.box) > 0.7
    assert sample.image in (tmp_path / "results.html").read_text(encoding="utf-8")
    with_network, without = re.findall(r"The turned negative.* finds (\S+),", said)
    assert with_network == "chelsea.png" != without
    scene(0).save(tmp_path / "photos/mine.png")
    assert veduta.demo(tmp_path, client=client).matches[0].image == first.matches[0].image
