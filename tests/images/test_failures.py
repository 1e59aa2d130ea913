"""Only a fault that surely lies in a file's bytes marks it as broken."""

import errno
import io

import imagecodecs
import pytest
import tifffile
from PIL import Image, ImageFile
from test_images import DEEP, GREY, KINDS, RGB, encoded, exif

from veduta.errors import BrokenImageError, ImageError
from veduta.images import faults
from veduta.images.reader import count_pages, file_digest, file_origin, picture_size, read_picture


@pytest.fixture
def path(tmp_path):
    return tmp_path / "picture.JPG"


def wrapped(error):
    (outer := EOFError("no frame")).__cause__ = error
    return outer


PASSING = [
    MemoryError(),
    OSError(errno.ENOMEM, "Cannot allocate memory"),
    OSError("out of memory when reading image file"),
    OSError("broken data stream when reading image file"),  # libjpeg and OpenJPEG, when malloc fails
    OSError("decoder jpeg2k not available"),
    RuntimeError("can't start new thread"),
    ImportError(name="codec"),
    OSError(errno.EIO, "Input/output error"),
    wrapped(MemoryError()),
]


def raising(error):
    def fail(*_):
        raise error

    return fail


def passing_reason(function, *given, **named):
    with pytest.raises(ImageError) as caught:
        function(*given, **named)
    assert not isinstance(caught.value, BrokenImageError)
    return str(caught.value)


@pytest.mark.parametrize("error", PASSING, ids=repr)
@pytest.mark.parametrize("kind", ["JPEG", "PNG", "GIF", "JPEG2000"])
def test_failing_decoder_does_not_condemn_a_good_file(tmp_path, monkeypatch, kind, error):
    (path := tmp_path / "a").write_bytes(encoded(RGB, kind))
    monkeypatch.setattr(ImageFile.ImageFile, "load", raising(error))
    assert not passing_reason(read_picture, path).startswith("the file is ")


def test_nor_does_a_limit_or_a_kind_that_is_not_read(tmp_path):
    (path := tmp_path / "a").write_bytes(encoded(RGB, "PNG"))
    assert "limit" in passing_reason(read_picture, path, max_pixels=1000)
    path.write_bytes(b"8BPS")
    assert "not read" in passing_reason(read_picture, path)


@pytest.mark.parametrize(
    "data",
    [b"", b"<html>", b"\xff\xd8\xff", encoded(RGB[:9], "PNG")]
    + [encoded(RGB, kind)[:900] for kind in ("JPEG", "PNG", "TIFF")],
    ids=["empty", "text", "header", "tiny", "jpeg", "png", "tiff"],
)
def test_fault_in_the_bytes_is_lasting(tmp_path, data):
    (path := tmp_path / "a").write_bytes(data)
    with pytest.raises(BrokenImageError):
        read_picture(path)


@pytest.mark.parametrize("function", [read_picture, file_origin])
def test_lack_of_memory_is_not_taken_for_damaged_exif(tmp_path, monkeypatch, function):
    (path := tmp_path / "a").write_bytes(encoded(RGB, "JPEG", exif=exif(6)))
    monkeypatch.setattr(Image.Image, "getexif", raising(MemoryError()))
    assert "not enough memory" in passing_reason(function, path)


def test_failing_drive_is_not_taken_for_the_end_of_a_tiff(tmp_path, monkeypatch):
    class Failing(io.FileIO):
        def readinto(self, buffer):
            if self.tell() > 20_000:
                raise OSError(errno.EIO, "Input/output error")
            return super().readinto(buffer)

    with tifffile.TiffWriter(path := tmp_path / "a") as tiff:
        for _ in range(8):
            tiff.write(GREY)
    monkeypatch.setattr(faults, "_Watched", type("Watched", (faults._Watched, Failing), {}))
    assert "input/output error" in passing_reason(count_pages, path)
    assert "input/output error" in passing_reason(read_picture, path, page=7)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("share", [0.02, 0.5, 0.9])
def test_truncated_file(path, kind, share, capfd, caplog):
    data = encoded(RGB, kind)
    path.write_bytes(data[: max(int(len(data) * share), 20)])
    with pytest.raises(ImageError, match="truncated or damaged") as caught:
        read_picture(path)
    assert path.name not in str(caught.value)
    assert capfd.readouterr() == ("", "")
    assert not caplog.records


def test_truncated_deep_png(path):
    data = imagecodecs.png_encode(DEEP["16 bits"](RGB))
    path.write_bytes(data[: len(data) // 2])
    with pytest.raises(ImageError, match="truncated"):
        read_picture(path)


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (b"", "empty"),
        (b"<html>Not found</html>", "not an image"),
        (b"8BPS", "Photoshop files are not read"),
        (b"\0\0\0\x18ftypheic\0\0\0\0mif1heic", "truncated or damaged"),
        (encoded(RGB[:15], "PNG"), "too small: 90 x 15"),
    ],
    ids=["empty", "text", "pdf", "heic", "tiny"],
)
def test_unusable_file(path, data, reason):
    path.write_bytes(data)
    with pytest.raises(ImageError, match=reason):
        read_picture(path)


@pytest.mark.parametrize("function", [read_picture, picture_size, count_pages, file_digest])
def test_vanished_file_and_folder(path, function):
    with pytest.raises(ImageError, match="does not exist"):
        function(path)
    with pytest.raises(ImageError, match="a folder"):
        function(path.parent)
