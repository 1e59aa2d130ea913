"""Figures are indexed as close-ups, which stay with their image through every change of a store."""

import pytest
import xarray as xr
from books import FIGURES, Book, design
from PIL import Image

import veduta
from veduta.boxes import Box
from veduta.kernels.features.pyramid import finest_area
from veduta.kernels.figures.close_ups import frame_figures

pytestmark = pytest.mark.slow

INITIAL = design(2)


def searched(book, client, **options):
    with veduta.open(book.store, client=client) as collection:
        return collection.search(INITIAL, mirror=False, **options).matches, list(collection.figures())


def finds_the_initial(matches):
    name, box, _ = Book.figure(3)
    return matches[0].image == name and matches[0].box.overlap(box) > 0.85 and matches[0].convincing


@pytest.fixture(scope="module")
def before(book, client):
    return searched(book, client)


def test_a_small_figure_is_found_and_each_image_is_listed_once(book, before):
    matches, _ = before
    assert finds_the_initial(matches)
    assert sorted(match.image for match in matches) == ["a/1.png", "a/2.png", "b/1.png", "b/2.png"]
    assert min(matches[0].crop().size) >= 64
    assert veduta.info(book.store).close_ups == len(FIGURES)


def test_a_figure_is_a_query_and_both_its_places_on_a_page_are_found(book, client):
    with veduta.open(book.store, client=client) as collection:
        result = collection.search(collection.figures(include="a/1.png")[0], boxes=2, mirror=False)
    for n in (0, 1):
        assert any(
            m.image == "a/1.png" and m.box.overlap(Book.figure(n)[1]) > 0.85 for m in result.matches[:2]
        )
    assert not any("small" in note for note in result.notes)


def test_an_image_that_is_left_out_takes_its_close_ups_with_it(book, client):
    assert "a/2.png" not in [match.image for match in searched(book, client, exclude="a/2.png")[0]]


def test_shards_and_compaction_change_no_result(own_book, client, before, tmp_path):
    other = Book(tmp_path)
    veduta.index(own_book.folder, other.store, zones=own_book.zones, shard_size=1, client=client)
    veduta.compact(other.store, client=client)
    assert veduta.info(other.store).shards < 4
    assert [(m.image, m.box, m.score) for m in searched(other, client)[0]] == [
        (m.image, m.box, m.score) for m in before[0]
    ]


def test_a_renamed_page_keeps_its_zones_and_is_not_read_again(own_book, client, decoded):
    (own_book.folder / "a/2.png").rename(own_book.folder / "a/second.png")
    veduta.index(own_book.folder, own_book.store, client=client)
    matches, figures = searched(own_book, client)
    assert (decoded, matches[0].image, len(figures)) == ([], "a/second.png", len(FIGURES))


def test_a_rescan_keeps_the_zones_and_another_picture_of_its_name_does_not(own_book, client, scene):
    Image.open(own_book.folder / "b/1.png").resize((1050, 1470)).save(own_book.folder / "b/1.png")
    scene(1, (700, 980)).save(own_book.folder / "a/2.png")
    summary = veduta.index(own_book.folder, own_book.store, yes=True, client=client)
    with veduta.open(own_book.store) as collection:
        assert [figure.box for figure in collection.figures("stamp")] == [
            (750, 150, 150, 150),
            (135, 900, 150, 150),
        ]
        assert summary.figures == len(collection.figures()) == 5


def test_only_the_pages_whose_zones_have_changed_are_read_again(own_book, client, decoded):
    own_book.zones.write_text(own_book.zones.read_text().replace("b/2.png,,,,,", "b/2.png,10,20,90,80,map"))
    veduta.index(own_book.folder, own_book.store, zones=own_book.zones, client=client)
    assert decoded == ["2.png"]
    assert [(f.image, f.box) for f in searched(own_book, client)[1] if f.kind == "map"] == [
        ("b/2.png", (10, 20, 90, 80))
    ]


def test_zones_that_do_not_fit_their_image_cost_neither_it_nor_its_earlier_zones(own_book, client, before):
    own_book.zones.write_text("image,x,y,width,height\na/2.png,3000,800,640,640\nc/9.png,1,1,50,50")
    summary = veduta.index(own_book.folder, own_book.store, zones=own_book.zones, client=client)
    assert [("c/9.png" in note, "a/2.png" in note) for note in summary.notes] == [
        (True, False),
        (False, True),
    ]
    assert searched(own_book, client)[1] == before[1]


def test_a_raised_resolution_keeps_the_zones_and_the_facts_and_is_not_undone(
    own_book, client, before, decoded
):
    summary = veduta.index(own_book.folder, own_book.store, resolution=500, client=client)
    assert (summary.resolution, summary.changes.unchanged, len(decoded)) == (500, 4, 4)
    assert veduta.index(own_book.folder, own_book.store, client=client) == summary
    matches, figures = searched(own_book, client)
    assert finds_the_initial(matches)
    assert figures == before[1]
    with veduta.open(own_book.store, client=client) as collection:
        assert collection.pyramid("b/2.png")["level_0"].sizes["y"] == 64


def test_a_feature_that_is_added_reaches_the_close_ups(own_book, client):
    veduta.index(own_book.folder, own_book.store, features="sift", client=client)
    assert finds_the_initial(searched(own_book, client, features="sift", geometry="none")[0])


def test_damaged_figures_are_named_and_a_shard_opens_in_xarray(own_book, client):
    table = next(own_book.store.glob("shards/*/close_ups"))
    assert xr.open_zarr(table.parent, consolidated=False).sizes["close_up"] > 0
    (table / "c/0/0").write_bytes(b"damaged")
    assert ["close_ups" in damage.file for damage in veduta.verify(own_book.store, client=client)] == [True]
    veduta.index(own_book.folder, own_book.store, zones=own_book.zones, client=client)
    assert finds_the_initial(searched(own_book, client)[0])


def test_a_given_resolution_overrides_and_a_search_says_what_it_cannot_see(book, client, tmp_path):
    store, (name, box, _) = tmp_path / "plain.zarr", Book.figure(3)
    summary = veduta.index(book.folder, store, zones=book.zones, resolution=200, client=client)
    assert (summary.figures, summary.close_ups) == (len(FIGURES), 0)
    with veduta.open(store, client=client) as collection:
        small, large = (collection.search(book.folder / name, own, method="whitened") for own in (box, None))
    (note,) = (note for note in small.notes if "small" in note)
    assert all(part in note for part in ("7%", "48%", f"{store} --resolution 1500"))
    assert not any("small" in own for own in large.notes)


@pytest.mark.parametrize(
    ("size", "box", "area"),
    [
        ((640, 480), Box(0, 0, 640, 480), None),
        ((1000, 750), Box(0, 0, 1000, 750), 750_000),
        ((4000, 3000), Box(0, 0, 4000, 3000), finest_area(1100)),
        ((1000, 1400), Box(0, 0, 400, 300), 120_000),
        ((1000, 1400), Box(500, 500, 96, 96), 160**2),
        ((1000, 1400), Box(500, 500, 20, 20), None),
    ],
)
def test_a_figures_resolution_follows_its_size_and_its_file(size, box, area):
    framings = frame_figures([box], size, size[0] * size[1], seen=120_000)
    assert [own.area * box.area / own.box.area for own in framings] == pytest.approx([area] if area else [])
    assert all(own.box.holds(box) and Box(0, 0, *size).holds(own.box) for own in framings)
