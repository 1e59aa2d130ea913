import csv
import json
import shutil
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from conftest import dead_leaves, local_cluster
from PIL import Image, ImageOps

import veduta
from veduta.results.exports.aligning import aligned_thumbnail, difference
from veduta.samples import pages
from veduta.storage.discoveries import StoredDiscovery

SIDE = 140
PRINTS = {  # page: its blocks and their places
    "a.png": {0: (20, 20), 1: (140, 250)},
    "b.png": {0: (130, 200)},
    "c.png": {1: (30, 60)},
    "=d.png": {0: (80, 120)},
    "mirrored.png": {-1: (100, 100)},
    "lone.png": {2: (50, 150)},
    "text.png": {},
    "words.png": {},
}
TABLE = "image,title,date,link\na.png,<b>Late</b>,1860,https://example.org/a\nb.png,Early,1820-1825,javascript:x\n"


def printed(seed, places):
    blocks = {n: pages.woodcut(dead_leaves(abs(n), (240, 240), 90, 45), (SIDE, SIDE)) for n in places}
    return pages.page(seed, {places[n]: ImageOps.mirror(b) if n < 0 else b for n, b in blocks.items()}, 0.03)


@dataclass(frozen=True)
class Book:
    folder: Path
    store: Path


@pytest.fixture(scope="module")
def _book(tmp_path_factory, client):
    (folder := (root := tmp_path_factory.mktemp("book")) / "pages").mkdir()
    for seed, (name, places) in enumerate(PRINTS.items()):
        printed(seed, places).save(folder / name)
    Image.open(folder / "c.png").resize((240, 336)).save(folder / "c-small.jpg")
    shutil.copy(folder / "text.png", folder / "text-again.png")
    (root / "table.csv").write_text(TABLE)
    veduta.index(
        folder, root / "pages.zarr", features="hog", metadata=root / "table.csv", shard_size=4, client=client
    )
    return root


@pytest.fixture
def book(_book, tmp_path):
    root = shutil.copytree(_book, tmp_path / "book")
    return Book(root / "pages", root / "pages.zarr")


@pytest.fixture(scope="module")
def motifs(_book, client, tmp_path_factory):
    return discover(_book / "pages.zarr", client, work=tmp_path_factory.mktemp("work"))


@pytest.fixture
def searched(monkeypatch):
    """How many images each part has that is written, whether its pairs were found or screened."""
    sizes, write = [], StoredDiscovery.write_part
    monkeypatch.setattr(
        StoredDiscovery, "write_part", lambda s, ids, p: (write(s, ids, p), sizes.append(len(ids)))
    )
    return sizes


def discover(store, client, **options):
    with veduta.open(store, client=client) as collection:
        return collection.discover(**options)


def names(motifs):
    return sorted(sorted(match.image for match in motif.matches) for motif in motifs)


def of_three(motifs):
    return next(motif for motif in motifs if len(motif.matches) == 3)


def test_each_reprinted_block_is_one_motif_and_copies_are_apart(motifs):
    assert names(motifs) == [["=d.png", "a.png", "b.png"], ["a.png", "c.png"]]
    for motif in motifs:
        for match in motif.matches:
            place = PRINTS[match.image][0 if len(motif.matches) == 3 else 1]
            assert match.box.overlap(veduta.Box(*place, SIDE, SIDE)) > 0.7
            assert match.copies == (("c-small.jpg",) if match.image == "c.png" else ())
    assert motifs.copies == [["c.png", "c-small.jpg"], ["text-again.png", "text.png"]]
    assert [match.image for match in of_three(motifs).matches] == ["b.png", "a.png", "=d.png"]
    assert motifs[0].score >= motifs[1].score
    assert (len(motifs[:1]), motifs[:1].copies) == (1, motifs.copies)


def test_the_crops_are_aligned_and_a_crack_shows_in_colour(motifs):
    first, second = (aligned_thumbnail(of_three(motifs), n, 200) for n in range(2))
    assert np.corrcoef(np.ravel(first), np.ravel(second))[0, 1] > 0.7
    first.paste("black", (80, 80, 120, 120))
    second.paste("white", (80, 80, 120, 120))
    red, _, blue = np.asarray(difference(first, second), float).transpose(2, 0, 1)
    assert (red - blue)[85:115, 85:115].min() > 100
    assert np.median(np.abs(red - blue)) < 20


def test_mirror_filters_and_a_least_size(book, client):
    with veduta.open(book.store, client=client) as collection:
        joined = next(m for m in collection.discover(mirror=True, exclude=["b.png", "=d.png"]))
        assert {match.image for match in joined.matches} == {"a.png", "c.png", "mirrored.png"}
        sides = {match.image: match.mirrored for match in joined.matches}
        assert sides["a.png"] == sides["c.png"] != sides["mirrored.png"]
        assert names(collection.discover(date="1800..1900")) == [["a.png", "b.png"]]
        assert not collection.discover(date="1800..1900", min_size=200)
        with pytest.raises(TypeError, match="no option 'rounds'"):
            collection.discover(rounds=2)


def test_a_collection_with_no_repeats_says_so(book, remote, tmp_path):
    done = remote(
        "discover",
        book.store,
        "--exclude",
        "[a=]*",
        "--csv",
        tmp_path / "m.csv",
        "--html",
        tmp_path / "m.html",
    )
    assert (done.status, done.out) == (0, "")
    assert "No figure repeats among these 8 images" in done.err
    assert "No figure repeats" in (tmp_path / "m.html").read_text()
    assert (tmp_path / "m.csv").read_text().startswith("motif,image,x,y,width,height,score,page,")


def test_a_run_that_is_cut_short_resumes_to_the_same_motifs(book, client, motifs, searched, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(StoredDiscovery, "publish", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            discover(book.store, client)
    half_written = next(book.store.glob("discovery/parts/*/*/score")).parent.name
    for attributes in book.store.glob(f"discovery/parts/*/{half_written}/zarr.json"):
        attributes.unlink()
    searched.clear()
    assert discover(book.store, client) == motifs
    assert searched in ([8, 8], [1, 1])


def test_only_new_images_are_searched_and_names_follow_the_files(book, client, searched):
    discover(book.store, client)
    printed(20, {2: (100, 30)}).save(book.folder / "new.png")
    (book.folder / "b.png").rename(book.folder / "renamed.png")
    (book.folder / "=d.png").unlink()
    veduta.index(book.folder, book.store, client=client)
    veduta.compact(book.store, client=client)
    searched.clear()
    found = discover(book.store, client)
    assert names(found) == [["a.png", "c.png"], ["a.png", "renamed.png"], ["lone.png", "new.png"]]
    assert searched == [1, 1]
    assert veduta.verify(book.store, client=client) == []


def test_workers_and_shards_change_nothing(book, motifs, tmp_path):
    with local_cluster(1) as alone:
        veduta.index(
            book.folder,
            tmp_path / "one.zarr",
            features="hog",
            metadata=book.folder.parent / "table.csv",
            client=alone,
        )
        assert discover(tmp_path / "one.zarr", alone) == motifs


def test_the_pairs_open_in_xarray(motifs):
    pairs = xr.open_zarr(motifs.pairs, consolidated=False).load()
    assert pairs.box.dims == ("pair", "end", "box_field")
    proven = pairs.isel(pair=pairs.kind == "keypoints")
    assert {"a.png", "b.png"} in list(map(set, proven.image.values.tolist()))
    assert proven.score.min() >= 1


def test_the_command_writes_every_form_and_a_motif_is_a_query(book, remote, motifs, tmp_path):
    remote("search", book.store, "--motif", 1).refused("veduta discover")
    files = {name: tmp_path / f"out.{name}" for name in ("csv", "html", "coco", "annotations", "crops")}
    done = remote("discover", book.store, "--json", *(f"--{name}={path}" for name, path in files.items()))
    assert json.loads(done.out) == motifs.to_dict()
    rows = list(csv.DictReader(files["csv"].read_text().splitlines()))
    assert [row["motif"] for row in rows] == [str(m.number) for m in motifs for _ in m.matches]
    assert "./=d.png" in {row["image"] for row in rows}
    page = files["html"].read_text()
    assert '<a href="https://example.org/a" rel="noreferrer">&lt;b&gt;Late' in page
    assert "javascript:" not in page
    assert all(words in page for words in ("1820 to 1860", "Where they differ", "c.png · c-small.jpg"))
    assert [own["name"] for own in json.loads(files["coco"].read_text())["categories"]] == [
        "motif 1",
        "motif 2",
    ]
    assert (
        len(json.loads(files["annotations"].read_text())["items"]) == len(list(files["crops"].iterdir())) == 5
    )

    found = json.loads(remote("search", book.store, "--motif", of_three(motifs).number, "--json").out)
    assert {match["image"] for match in found["matches"][:3]} == {"a.png", "b.png", "=d.png"}
    remote("search", book.store, "--motif", 9).refused("2 motifs")
    remote("discover", book.store, "--work", book.folder).refused("something other")
