import errno
import os
import sys

import pytest

from veduta.errors import InputError
from veduta.sources.folder import Folder, list_images
from veduta.sources.listing import Listing

JPEG = b"\xff\xd8\xff\xe0"
TIFF = b"II*\0\x08\0\0\0"


def fill(folder, files):
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)


def names(folder):
    return [file.name for file in list_images(folder).files]


def test_images_are_listed_in_name_order(tmp_path):
    wanted = [".hidden.jpg", "=1+1.jpg", "a b, 'c'.JPG", "a/deep/x.TiFf", "a0.heic", "東京/é.png"]
    fill(tmp_path, dict.fromkeys(reversed(wanted), JPEG))
    os.utime(tmp_path / "a0.heic", ns=(0, 5_000_000_000))
    files = list_images(tmp_path).files
    assert [file.name for file in files] == wanted
    assert (files[4].path, files[4].size, files[4].modified) == (tmp_path / "a0.heic", 4, 5_000_000_000)


def test_content_decides_where_the_extension_is_no_image(tmp_path):
    fill(tmp_path, {"scan": TIFF, "scan.001": JPEG, "a.pdf": JPEG, "notes": b"BMW 1937", "empty.jpg": b""})
    assert names(tmp_path) == ["a.pdf", "empty.jpg", "scan", "scan.001"]


def test_unread_pictures_are_counted_by_kind(tmp_path):
    fill(tmp_path, {"a.PSD": b"8BPS", "b": b"8BPS", "c.NEF": TIFF, "d.cr3": b"?", "e.tga": b"?"})
    assert list_images(tmp_path) == Listing([], {"Photoshop": 2, "camera RAW": 2, "TGA": 1}, [])


def test_side_files_and_stores_are_passed_over(tmp_path):
    side = ["._a.jpg", "Thumbs.db", ".DS_Store", "a.THM", "@eaDir/a.jpg", "__MACOSX/a.jpg", "store/c/0"]
    fill(tmp_path, dict.fromkeys(["a.jpg", *side], JPEG))
    fill(tmp_path, {"store/zarr.json": b"{}", "a.xmp": b"<?xpacket", "a.txt": b"P1 is the first plate"})
    listing = list_images(tmp_path)
    assert ([file.name for file in listing.files], listing.unread, listing.skipped) == (["a.jpg"], {}, [])


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_name_that_is_not_utf8(tmp_path):
    fill(tmp_path, {os.fsdecode(b"caf\xe9/\xff.jpg"): JPEG})
    (file,) = list_images(tmp_path).files
    assert file.name == r"caf\xe9/\xff.jpg"
    assert file.path.read_bytes() == JPEG


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
@pytest.mark.parametrize("name", [b"caf\xe9/\xff \xc3\xa9.jpg", rb"caf\xe9.jpg", b"caf\\xe9/\xe9\\x41.jpg"])
def test_file_is_found_by_the_name_that_is_shown(tmp_path, name):
    fill(tmp_path, {os.fsdecode(name): JPEG})
    (file,) = list_images(tmp_path).files
    assert Folder(str(tmp_path)).file(file.name).path.read_bytes() == JPEG


def test_links_give_each_image_once_by_its_direct_name(tmp_path):
    fill(tmp_path, {"root/z/real.jpg": JPEG, "outside/far.jpg": JPEG, "beside.jpg": JPEG})
    root = tmp_path / "root"
    links = {
        "a.jpg": "z/real.jpg",
        "b": "z",
        "z/loop": "..",
        "up": "..",
        "c": "../outside",
        "d": "../outside",
    }
    for name, target in links.items():
        (root / name).symlink_to(target)
    (root / "z/twin.jpg").hardlink_to(root / "z/real.jpg")
    assert names(root) == ["c/far.jpg", "z/real.jpg"]


def test_broken_links_are_named_and_pipes_left_unopened(tmp_path):
    (tmp_path / "gone.jpg").symlink_to("nowhere.jpg")
    (tmp_path / "self.jpg").symlink_to("self.jpg")
    os.mkfifo(tmp_path / "pipe")
    assert list_images(tmp_path) == Listing(
        [], {}, [("gone.jpg", "broken link"), ("self.jpg", "broken link")]
    )


def test_unreadable_folder_is_named(tmp_path, monkeypatch):
    fill(tmp_path, {"locked/a.jpg": JPEG, "open/b.jpg": JPEG})
    scandir = os.scandir

    def refuse_locked(path):
        if path == tmp_path / "locked":
            raise PermissionError(errno.EACCES, "Permission denied")
        return scandir(path)

    monkeypatch.setattr(os, "scandir", refuse_locked)
    assert names(tmp_path) == ["open/b.jpg"]
    assert list_images(tmp_path).skipped == [("locked", "cannot be read: permission denied")]
    with pytest.raises(InputError, match="permission denied"):
        list_images(tmp_path / "locked")


def test_empty_absent_and_not_a_folder(tmp_path):
    assert list_images(tmp_path) == Listing([], {}, [])
    with pytest.raises(InputError, match="does not exist"):
        list_images(tmp_path / "absent")
    fill(tmp_path, {"a.jpg": JPEG})
    with pytest.raises(InputError, match="is not a folder"):
        list_images(tmp_path / "a.jpg")
