"""Links, places, and a motif through time."""

import csv
import itertools
import json
import random
from dataclasses import replace

import networkx as nx
import numpy as np
import pypdfium2
import pytest
import skimage.data
from PIL import Image, ImageDraw
from scipy import ndimage
from studies import BOLD

import veduta
from veduta.kernels.discover import wear
from veduta.results.links import link
from veduta.results.places import estimate
from veduta.samples import pages

BOX = veduta.Box(0, 0, 10, 10)


def motif(number, *cells):
    """Each cell is an image and its books."""
    matches = [veduta.Match(image, BOX, 1, (10, 10), metadata={"book": books}) for image, books in cells]
    return veduta.Motif(number, matches, BOX, None)


@pytest.mark.parametrize("seed", range(5))
def test_links_are_those_of_the_formula(seed):
    pick, expected, motifs = random.Random(seed), {}, []
    for number in range(1, 30):
        cells = [
            (f"{n}.jpg", "; ".join(pick.sample("abcdefg", pick.choice([1, 1, 2]))))
            for n in range(pick.randint(2, 4))
        ]
        motifs.append(motif(number, *cells))
        images = {book: {image for image, books in cells if book in books} for book in "abcdefg"}
        having = [book for book in images if images[book]]
        for pair in itertools.combinations(having, 2):
            if len(images[pair[0]] | images[pair[1]]) > 1:
                expected[pair] = np.add(expected.get(pair, 0), (1, 1 / (len(having) - 1)))
    links = link(motifs, "book", {})
    assert {own[:2]: pytest.approx(own[2:]) for own in links} == {
        pair: tuple(own) for pair, own in expected.items()
    }
    assert [own.weight for own in links] == sorted((own.weight for own in links), reverse=True)
    assert [len(links.behind(own)) for own in links] == [own.motifs for own in links]


@pytest.mark.parametrize(
    "nothing",
    ["", "-", "[s.n.]", "Unknown", "n/a", "Information not available.", "Not found in the catalogue"],
)
def test_what_stands_for_no_value_links_nothing(nothing):
    links = link([motif(1, ("1.jpg", nothing), ("2.jpg", "Vérard"))], "book", {})
    assert (list(links), links.notes) == ([], ["Impressions that have no book, and so link nothing: 1."])


def test_links_are_written_with_their_text_as_text(study, run):
    files = {kind: study.root / f"links.{kind}" for kind in ("csv", "graphml", "html")}
    done = run(
        "links",
        study.store,
        "--by",
        "printer",
        *(word for kind in files for word in (f"--{kind}", files[kind])),
    )
    assert done.status == 0
    assert list(csv.reader(files["csv"].read_text("utf-8-sig").splitlines())) == [
        ["source", "target", "motifs", "weight"],
        [BOLD, "Łódź Press", "1", "1.0000"],
        ["'=Rigaud", "Łódź Press", "1", "1.0000"],
    ]
    graph = nx.read_graphml(files["graphml"])
    assert graph.nodes[BOLD] == {"label": BOLD, "motifs": 1, "first_year": 1820, "last_year": 1820}
    assert graph.edges["=Rigaud", "Łódź Press"] == {"motifs": 1, "weight": 1.0}
    assert BOLD not in files["html"].read_text() + files["graphml"].read_text()
    run("links", study.store, "--by", "press").refused("no column 'press'", "printer")


def placed(*rivals):
    """Each is a probability, and metres north of one spot."""
    return estimate(
        [
            veduta.Match(
                "a.jpg",
                BOX,
                1,
                (10, 10),
                position=(52 + metres / 111_195, 17),
                probability=p,
                convincing=p >= 0.5,
            )
            for p, metres in rivals
        ]
    )


@pytest.mark.parametrize(
    ("rivals", "radius"),
    [
        ([(0.99, 0), (0.1, 3000)], 100),
        ([(0.4, 0), (0.1, 700), (0.01, 3000)], 800),
        ([(0.99, 0), (0.6, 400)], 500),
        ([(0.9, 0), (0.8, 900_000)], None),
        ([(0.1, 0)], None),
        ([], None),
    ],
)
def test_a_radius_holds_the_rivals_that_are_not_outweighed(rivals, radius):
    place = placed(*rivals)
    assert (place and place[:3]) == (radius and (52, 17, radius))


def test_a_search_writes_its_place_its_map_and_then_and_now(study, remote):
    query = study.folder / "page-1820.jpg"
    places, chart, views = (study.root / n for n in ("a.geojson", "map.html", "b.html"))
    asked = "search", study.store, query, "--box", "70,30,150,180"
    done = remote(*asked, "--geojson", places, "--map", chart, "--then-and-now", views)
    assert "within 133 m of 52.40000, 16.90000" in done.out
    own, best, second = json.loads(places.read_text())["features"]
    assert (own["geometry"]["coordinates"], own["properties"]["radius_m"]) == ([16.9, 52.4], 133)
    assert (best["properties"]["title"], second["properties"]["image"]) == (BOLD, "page-1838.jpg")
    assert {point["properties"]["query"] for point in (own, best, second)} == {query.name}
    assert BOLD not in chart.read_text() + views.read_text()
    assert "cannot be placed" in remote(*asked, "--date", "1840..", "--geojson", places).err
    assert json.loads(places.read_text())["features"] == []
    remote(*asked, "--map", chart, "--tiles", "https://example.org/").refused("{z}")


def impression(block, seed, paper=230, ink=40):
    """A block between other lines of text, a little shifted, under uneven light."""
    sheet = np.asarray(pages.page(seed, {(60 + seed, 60): block}, size=(300, 330)).convert("L"), float)
    tones = np.interp(sheet, (sheet.min(), sheet.max()), (ink, paper)) * np.linspace(0.7, 1, 300)
    return tones[30:270, 30:240].astype(np.uint8)


def test_a_crack_shows_and_neither_the_paper_nor_a_neighbours_text_does():
    block = pages.woodcut(Image.fromarray(skimage.data.camera()))
    ImageDraw.Draw(cracked := block.copy()).line((0, 120, 60, 130), 255, 3)
    field = ndimage.gaussian_filter(np.random.default_rng(0).normal(0, 90, (2, 180, 150)), (0, 12, 12))
    recut = Image.fromarray(
        ndimage.map_coordinates(np.asarray(block), np.indices((180, 150)) + field, order=1, mode="nearest")
    )
    greys = [
        impression(block, 1),
        impression(block, 2, 170, 110),
        impression(cracked, 3),
        impression(recut, 4),
    ]
    ink, figure, agreement = wear.compare(greys)
    assert not figure[:18].any()
    assert not figure[:, :18].any()
    assert figure[45:195, 45:170].all()
    lost = ink[0] - ink[2] > 0.7
    assert lost[145:167, 28:98].sum() > 10 * (lost.sum() - lost[145:167, 28:98].sum())
    assert np.abs(ink[0] - ink[1])[figure].mean() < 0.08
    assert min(agreement[0, 1], agreement[0, 2]) > 0.9 > 0.75 > agreement[0, 3]


def test_a_plate_has_the_convincing_or_the_chosen_and_never_cuts_a_date(study, client, tmp_path):
    def text(result, *matches):
        veduta.write_plate(result, tmp_path / "plate.pdf", *matches)
        return " ".join(
            pypdfium2.PdfDocument((tmp_path / "plate.pdf").read_bytes())[0]
            .get_textpage()
            .get_text_range()
            .split()
        )

    with veduta.open(study.store, client=client) as collection:
        result = collection.search(study.folder / "page-1820.jpg", (70, 30, 150, 180))
    assert ("Ballads" in text(result), "Almanac" in text(result)) == (True, False)
    ranks = [n for n, match in enumerate(result.matches, 1) if match.title == "Almanac"]
    assert ("Ballads" in text(result, ranks), "1. Almanac 1826" in text(result, ranks)) == (False, True)
    long = replace(result.matches[0], metadata={"title": "A long title " * 40, "Folio": "12v"})
    assert "… fol. 12v, c. 1820" in text(replace(result, matches=[long]))
    worded = text(replace(result, provenance={"query": {"text": "an astronaut", "words_alone": True}}))
    assert worded.startswith("Query: “an astronaut” 1.")
