"""Files with many pages, large pictures, and files or pages that cannot be read."""

import shutil

import pytest
from stores import Archive, edited, matches

import veduta
from veduta.errors import BrokenImageError, ImageError
from veduta.images import reader
from veduta.pipeline.build import compacting, planning, updating
from veduta.storage.manifest import read_manifest

pytestmark = pytest.mark.slow


@pytest.fixture
def archive(tmp_path, client):
    return Archive(tmp_path, client)


def sizes(archive):
    return sorted(shard.images - len(shard.removed) for shard in read_manifest(str(archive.store)).shards)


def pages(archive):
    return sorted((record.name, record.page) for record in archive.records())


def found(archive):
    return matches(archive.store, archive.client, archive.picture(7, (128, 96)))


def fail(patch, name, page, error):
    """Make one page's decoder fail, and return the list of its failures."""
    read_picture, failures = reader.read_picture, []

    def read(path, **options):
        if (path.name, options["page"]) == (name, page):
            failures.append(path)
            raise error("the file is truncated or damaged (decoder error -9)")
        return read_picture(path, **options)

    patch.setattr(reader, "read_picture", read)
    return failures


def test_a_book_spreads_over_shards_and_workers_with_the_same_results(archive, decoded):
    archive.put("book.tif", *range(12))
    archive.index()
    assert (sizes(archive), len(decoded)) == ([6, 6], 12)
    expected = found(archive)
    assert expected[0].page == 8
    shutil.rmtree(archive.store)
    archive.index(shard_size=5)
    assert (sizes(archive), found(archive)) == ([4, 4, 4], expected)


def test_short_books_count_by_their_pages(archive):
    for n in range(3):
        archive.put(f"{n}.tif", *range(3 * n, 3 * n + 3))
    assert archive.index(shard_size=4).images == 9
    assert max(sizes(archive)) == 4


def test_scrolls_count_by_their_pixels(archive, monkeypatch):
    monkeypatch.setattr(planning, "SHARD_SIZE", 8)
    for n in range(8):
        archive.put(f"{n}.tif", n, size=(16 * 24, 16))  # as heavy as eight photos
    assert archive.index().images == 8
    assert max(sizes(archive)) <= 2


def test_a_book_resumes_and_is_renamed_and_compacted_without_decoding(archive, decoded, monkeypatch):
    archive.put("book.tif", *range(9))
    with monkeypatch.context() as patch:
        patch.setattr(updating, "fit_model", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            archive.index(shard_size=3)
    next(archive.store.glob("shards/*/zarr.json")).unlink()
    decoded.clear()
    assert (archive.index().images, len(decoded)) == (9, 3)
    expected = [(match.page, match.score) for match in found(archive)]
    (archive.folder / "book.tif").rename(archive.folder / "atlas.tif")
    decoded.clear()
    assert archive.index(shard_size=1).changes.renamed == {"atlas.tif": "book.tif"}
    monkeypatch.setattr(compacting, "SHARD_CELLS", read_manifest(str(archive.store)).shards[0].cells * 3)
    archive.compact()
    assert (archive.index().changes.unchanged, decoded, max(sizes(archive))) == (1, [], 3)
    assert [(match.page, match.score) for match in found(archive)] == expected


def test_a_feature_is_added_to_a_book_in_several_shards(archive, client):
    archive.put("book.tif", *range(6))
    archive.index(shard_size=2)
    assert archive.index(features="lbp").images == 6
    assert veduta.verify(archive.store, client=client) == []


@pytest.mark.parametrize(("count", "shard_size"), [(1, None), (3, None), (6, None), (6, 1)])
@pytest.mark.parametrize("error", [ImageError, BrokenImageError])
def test_only_a_fault_in_the_bytes_is_final(archive, decoded, monkeypatch, count, shard_size, error):
    """The two errors have the same words."""
    archive.put("good.tif", 20)
    archive.put("book.tif", *range(count))
    with monkeypatch.context() as patch:
        fail(patch, "book.tif", count - 1, error)
        first = archive.index(shard_size=shard_size)
    ((name, reason),) = first.skipped_files
    assert (name, reason.startswith(f"page {count}: ")) == ("book.tif", count > 1)
    archive.compact()
    decoded.clear()
    info = archive.index()
    if error is BrokenImageError:
        assert (info.images, info.skipped_files, decoded) == (count, first.skipped_files, [])
    else:
        assert (info.images, info.skipped, decoded) == (count + 1, 0, ["book.tif"])


def test_what_the_first_release_gave_up_on_gets_one_more_try(archive, decoded, monkeypatch):
    archive.put("good.tif", 20)
    archive.put("bad.tif", 21)
    archive.put("book.tif", *range(3))
    with monkeypatch.context() as patch:
        for name, page in ("good.tif", 0), ("bad.tif", 0), ("book.tif", 2):
            fail(patch, name, page, BrokenImageError)
        archive.index()
    stamps = [loss.stamp for loss in read_manifest(str(archive.store)).unreadable if not loss.page]
    archive.as_first_release()
    with edited(archive.store / "zarr.json") as root:
        root["manifest"]["broken"] = stamps
    with edited(next(archive.store.glob("shards/*/zarr.json"))) as shard:
        shard.update(skipped=[["book.tif", "page 3: the file is truncated"]], max_pixels=500_000_000)
        del shard["pages"]
    failures = fail(monkeypatch, "bad.tif", 0, BrokenImageError)
    decoded.clear()
    for _ in range(2):
        assert archive.index().skipped == 1
    assert (len(failures), sorted(decoded)) == (1, ["book.tif", "good.tif"])
    assert pages(archive) == [("book.tif", 1), ("book.tif", 2), ("book.tif", 3), ("good.tif", 0)]
