"""The finder of figures, with the real network and no flags."""

import pytest
import skimage.data
from PIL import Image

import veduta
from veduta.samples.pages import page, woodcut

pytestmark = pytest.mark.slow

WOODCUT = veduta.Box(330, 420, 200, 240)
PHOTOS = veduta.Box(100, 150, 450, 300), veduta.Box(700, 420, 420, 280)


def test_pages_albums_and_photos_get_their_figures_also_when_dino_is_added_later(tmp_path, client, defaults):
    (folder := tmp_path / "images").mkdir()
    block, store = woodcut(Image.fromarray(skimage.data.astronaut()), WOODCUT[2:]), tmp_path / "store.zarr"
    page(1, {WOODCUT[:2]: block}, size=(700, 980)).save(folder / "page.png")
    page(2, {}, size=(700, 980)).save(folder / "text.png")
    Image.fromarray(skimage.data.rocket()).resize((960, 640)).save(folder / "photo.png")
    album = Image.new("RGB", (1200, 900), "#202020")
    for box, photo in zip(PHOTOS, (skimage.data.chelsea(), skimage.data.coffee()), strict=True):
        album.paste(Image.fromarray(photo).resize(box[2:]), box[:2])
    album.save(folder / "album.png")
    assert veduta.index(folder, store, features="hog", client=client).close_ups == 0
    assert veduta.index(folder, store, features="dino", client=client).close_ups == 4
    with veduta.open(store, client=client) as collection:
        figures, best = collection.figures(), collection.search(block.crop((40, 20, 140, 120))).matches[0]
    assert [figure.image for figure in figures] == ["album.png", "album.png", "page.png", "photo.png"]
    for figure, box in zip(figures, (*PHOTOS, WOODCUT, veduta.Box(0, 0, 960, 640)), strict=True):
        assert figure.box.overlap(box) > 0.85
    assert best.image == "page.png"
    assert best.box.overlap(veduta.Box(370, 440, 100, 100)) > 0.8
