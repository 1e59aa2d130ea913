"""Pages that are more than one plain scan."""

import io
import zlib

import numpy as np
import pikepdf
import pytest
from conftest import dead_leaves
from pdf_writer import Writer
from pikepdf import Dictionary, Name
from PIL import Image

import veduta
from veduta.errors import ImageError
from veduta.images.reader import picture_size, read_picture
from veduta.sources.folder import list_images

PAGE = 120, 90
WHOLE = 0, 0, *PAGE
SCENE = dead_leaves(0)
INK = SCENE.convert("L").point(lambda tone: 255 * (tone > 128))


@pytest.fixture
def pdf():
    return Writer()


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.pdf"


def difference(one, other):
    return np.abs(np.asarray(one.convert("L"), float) - np.asarray(other.convert("L"))).mean()


@pytest.mark.parametrize("in_form", [False, True])
@pytest.mark.parametrize("mask", ["Mask", "SMask"])
def test_a_layered_scan_is_as_fine_as_its_mask(pdf, path, mask, in_form):
    shape = pdf.stencil(INK) if mask == "Mask" else pdf.soft_mask(INK.point(lambda tone: 255 - tone))
    paper, ink = pdf.picture(Image.new("L", PAGE, 255)), pdf.picture(Image.new("L", PAGE), **{mask: shape})
    pdf.page(PAGE, [(paper, WHOLE), (pdf.form(ink) if in_form else ink, WHOLE)])
    picture = read_picture(pdf.save(path))
    assert picture.size == INK.size
    assert difference(picture.image, INK) < 3


def test_a_scan_in_strips_keeps_its_pixels(pdf, path):
    tops = range(0, 360, 2)
    pdf.page(PAGE, [(pdf.picture(SCENE.crop((0, y, 480, y + 2))), (0, 89.5 - y / 4, 120, 0.5)) for y in tops])
    picture = read_picture(pdf.save(path))
    assert picture.size == SCENE.size
    assert difference(picture.image, SCENE) < 3


@pytest.mark.parametrize(("place", "size"), [((0, 0, 60, 45), (960, 720)), ((0, 0, 8, 6), PAGE)])
def test_a_fine_picture_on_a_coarse_scan_counts_unless_it_is_an_icon(pdf, path, place, size):
    pdf.page(PAGE, [(pdf.picture(SCENE.resize(PAGE)), WHOLE), (pdf.picture(SCENE), place)])
    assert picture_size(pdf.save(path)) == size


@pytest.mark.parametrize(
    ("over", "size"),
    [
        ("9 9 m 50 50 l S", (333, 250)),
        ("BT /F 9 Tf (a) Tj ET", (333, 250)),
        ("BT 3 Tr /F 9 Tf (a) Tj ET", PAGE),
    ],
)
def test_what_is_visibly_drawn_over_a_coarse_scan_gets_200_dpi(pdf, path, over, size):
    pdf.page(PAGE, [(pdf.picture(SCENE.resize(PAGE)), WHOLE)], over)
    assert picture_size(pdf.save(path)) == size


def test_only_what_is_inside_the_crop_box_counts(pdf, path):
    placed = [(pdf.picture(SCENE), (0, 0, 60, 45)), (pdf.picture(SCENE), (120, 90, *PAGE))]
    pdf.page((240, 180), placed, CropBox=[120, 90, 240, 180], Rotate=90)
    assert difference(read_picture(pdf.save(path)).image, SCENE.rotate(-90, expand=True)) < 3


@pytest.mark.parametrize(("side", "unit", "pixels"), [(72, 10, 2000), (14400, 1, 10_000)])
def test_a_drawing_has_200_dpi_in_its_user_unit_up_to_a_size(pdf, path, side, unit, pixels):
    pdf.page((side, side), over="9 9 m 50 50 l S", UserUnit=unit)
    assert picture_size(pdf.save(path)) == (pixels, pixels)


@pytest.mark.filterwarnings("ignore:This document has")
@pytest.mark.parametrize("kind", ["stamp", "field", "unlisted field"])
def test_a_picture_in_an_annotation_is_shown_at_its_resolution(pdf, path, kind):
    if kind == "stamp":
        annotation = pdf.annotation(Name.Stamp, WHOLE, pdf.picture(SCENE))
    else:
        annotation = pdf.annotation(Name.Widget, WHOLE, pdf.picture(SCENE), FT=Name.Btn, Ff=65536, T="photo")
    if kind == "field":
        pdf.pdf.Root.AcroForm = Dictionary(Fields=[annotation])
    pdf.page(PAGE, Annots=[annotation])
    picture = read_picture(pdf.save(path))
    assert picture.size == SCENE.size
    assert difference(picture.image, SCENE) < 3


def coded(kind):
    SCENE.convert("L").save(buffer := io.BytesIO(), kind)
    return buffer.getvalue()


JUNK = np.random.default_rng(0).bytes(3000)
DAMAGED = {
    "junk for JPEG": (JUNK, "/DCTDecode"),
    "cut JPEG": (coded("JPEG")[:700], "/DCTDecode"),
    "cut JPEG 2000": (coded("JPEG2000")[:100], "/JPXDecode"),
    "junk for JBIG2": (JUNK, "/JBIG2Decode"),
    "junk for Flate": (JUNK, "/FlateDecode"),
    "cut Flate": (zlib.compress(SCENE.convert("L").tobytes())[:500], "/FlateDecode"),
    "unknown filter": (JUNK, "/Other"),
}


@pytest.mark.parametrize("damage", DAMAGED)
def test_a_scan_that_cannot_be_decoded_is_no_blank_page(pdf, path, damage):
    data, codec = DAMAGED[damage]
    scan = pdf.stream(data, SCENE.size, ColorSpace=Name.DeviceGray, Filter=Name(codec))
    pdf.page(PAGE, [(scan, WHOLE)], "2 2 m 20 2 l S")
    pdf.page((240, 90), [(pdf.picture(SCENE), WHOLE), (scan, (120, 0, *PAGE))], Rotate=90)
    for page in 0, 1:
        with pytest.raises(ImageError, match="a picture on the page is damaged"):
            read_picture(pdf.save(path), page=page, area=20_000)


@pytest.mark.parametrize("tone", [0, 255])
def test_a_truly_blank_scan_is_read(pdf, path, tone):
    blank = Image.new("L", SCENE.size, tone)
    for scan in pdf.picture(blank), pdf.soft_mask(blank), pdf.stencil(blank):
        pdf.page(PAGE, [(scan, WHOLE)])
    assert [difference(read_picture(pdf.save(path), page=n).image, blank) for n in range(3)] == [0, 0, 0]


def test_junk_may_come_before_the_header(pdf, tmp_path):
    pdf.page(PAGE, [(pdf.picture(SCENE), WHOLE)])
    content = b"Content-Type: application/pdf\r\n" * 30 + pdf.save(io.BytesIO()).getvalue()
    for name in "a.pdf", "download", "letter.eml":
        (tmp_path / name).write_bytes(content)
    files = list_images(tmp_path).files
    assert [(file.name, picture_size(file.path)) for file in files] == [
        ("a.pdf", SCENE.size),
        ("download", SCENE.size),
    ]


def test_every_summary_names_the_embedded_files(tmp_path, client):
    (folder := tmp_path / "pages").mkdir()
    portfolio, book = Writer(), Writer()
    portfolio.page(PAGE, [(portfolio.picture(SCENE), WHOLE)])
    portfolio.pdf.attachments["album.pdf"] = b"%PDF-"
    portfolio.save(folder / "delivery.pdf")
    attached = pikepdf.AttachedFileSpec(book.pdf, b"pixels", filename="verso.jpg")
    clip = Dictionary(Subtype=Name.FileAttachment, Rect=[0, 0, 5, 5], FS=attached.obj)
    for seed in range(1, 5):
        book.page(PAGE, [(book.picture(dead_leaves(seed)), WHOLE)], Annots=[clip])
    book.save(folder / "book.pdf")
    for _ in range(2):
        summary = veduta.index(folder, tmp_path / "s.zarr", features="hog", resolution=128, client=client)
        reasons = dict(summary.skipped_files)
        assert (summary.images, summary.skipped) == (5, 2)
        assert "embedded in it are not read (album.pdf)" in reasons["delivery.pdf"]
        assert "(verso.jpg)" in reasons["book.pdf"]
