import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pypdfium2 as pdfium
import pytest
from conftest import dead_leaves
from matplotlib.figure import Figure
from PIL import Image
from services import call, need

import veduta
from veduta.errors import BrokenImageError, ImageError
from veduta.images.reader import count_pages, picture_size, read_picture


def scan(path, seeds, dpi=300):
    first, *others = (dead_leaves(seed).convert("L") for seed in seeds)
    first.save(path, "PDF", save_all=True, append_images=others, resolution=dpi, quality=95)
    return path


def edited(path, change):
    document = pdfium.PdfDocument(path.read_bytes())
    (change(document) or document).save(path)
    return path


def error(one, other):
    return np.abs(np.asarray(one.convert("L"), float) - np.asarray(other.convert("L"))).mean()


@pytest.mark.parametrize("dpi", [72, 97, 600])
def test_a_scan_keeps_its_pixels(tmp_path, dpi):
    picture = read_picture(scan(tmp_path / "a.pdf", [0, 1], dpi), page=1)
    assert picture.size == (480, 360)
    assert error(picture.image, dead_leaves(1)) < 3


def test_a_turned_page_is_upright_as_a_viewer_shows_it(tmp_path):
    path = edited(scan(tmp_path / "a.pdf", [0]), lambda document: document[0].set_rotation(90))
    assert error(read_picture(path).image, dead_leaves(0).rotate(-90, expand=True)) < 3


def test_a_scan_inside_a_form_keeps_its_pixels(tmp_path):
    def wrapped(document):
        page = (new := pdfium.PdfDocument.new()).new_page(240, 180)
        (form := document.page_as_xobject(0, new).as_pageobject()).transform(
            pdfium.PdfMatrix().scale(0.5, 0.5)
        )
        page.insert_obj(form)
        page.gen_content()
        return new

    assert picture_size(edited(scan(tmp_path / "a.pdf", [0], 72), wrapped)) == (480, 360)


def test_another_page_gets_200_dpi(tmp_path):
    (figure := Figure((3, 2))).add_axes((0.1, 0.1, 0.2, 0.2)).imshow(dead_leaves(0))
    figure.savefig(tmp_path / "a.pdf")
    assert picture_size(tmp_path / "a.pdf") == (600, 400)
    assert read_picture(tmp_path / "a.pdf", area=100 * 150).image.size == (150, 100)


def test_a_locked_or_broken_file_and_a_missing_page_have_their_reasons(tmp_path):
    content = scan(path := tmp_path / "a.pdf", [0]).read_bytes()
    with pytest.raises(ImageError, match="no page 2"):
        read_picture(path, page=1)
    lock = b"/Encrypt << /Filter /Standard /V 1 /R 2 /P -4 /O (%s) /U (%s) >>" % (b"o" * 32, b"u" * 32)
    for changed, reason in (
        (content[:200], "damaged"),
        (content.replace(b"/Root", lock + b" /Root"), "password"),
    ):
        path.write_bytes(changed)
        with pytest.raises(BrokenImageError, match=reason):
            count_pages(path)


def test_threads_take_turns(tmp_path):
    path = scan(tmp_path / "a.pdf", range(3))
    with ThreadPoolExecutor(6) as threads:
        pictures = list(threads.map(lambda n: read_picture(path, page=n % 3).image.tobytes(), range(60)))
    assert pictures == pictures[:3] * 20


def test_a_book_is_spread_over_shards_and_a_page_is_a_query(tmp_path, client, remote):
    need("pdftoppm")
    (folder := tmp_path / "books").mkdir()
    book, store = scan(folder / "book.pdf", range(6)), tmp_path / "books.zarr"
    scan(folder / "leaf.pdf", [9])
    (folder / "cut.pdf").write_bytes(book.read_bytes()[:200])
    info = veduta.index(folder, store, features="hog", shard_size=3, client=client)
    assert (info.images, info.shards >= 3, [name for name, _ in info.skipped_files]) == (7, True, ["cut.pdf"])

    call(
        "pdftoppm",
        "-f",
        4,
        "-singlefile",
        "-r",
        450,
        "-x",
        150,
        "-y",
        90,
        "-W",
        390,
        "-H",
        300,
        "-png",
        book,
        tmp_path / "crop",
    )
    with veduta.open(store, client=client) as collection:
        best = (found := collection.search(tmp_path / "crop.png", top=1)).matches[0]
        assert (best.image, best.page) == ("book.pdf", 4)
        assert best.box.overlap(veduta.Box(100, 60, 260, 200)) > 0.9
        assert collection.search(f"{book}#2", method="whitened").matches[0].page == 2
        assert collection.images()[-1][:2] == ("leaf.pdf", 1)
        veduta.write_crops(found, tmp_path / "crops", folder)
    assert Image.open(next((tmp_path / "crops").iterdir())).size == best.box[2:]
    done = json.loads(remote("search", store, book, "--page", 5, "--method", "whitened", "--json").out)
    assert (done["query"], done["matches"][0]["page"]) == ("book.pdf#5", 5)
    remote("search", store, book, "--page", 7).refused("no page 7")
    assert veduta.read_image(book, page=3).info["pages"] == 6
