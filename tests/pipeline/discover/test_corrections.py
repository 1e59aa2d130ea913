"""What the scholar decides about motifs outlives updates and discoveries, and binds them."""

import io

import pytest
from PIL import Image
from studies import ASTRONAUTS, CAMERAS

import veduta
from veduta.samples import pages


@pytest.fixture
def collection(study, client):
    with veduta.open(study.store, client=client) as opened:
        yield opened


def images(motifs):
    return {motif.name: sorted(match.image for match in motif.matches) for motif in motifs}


def reprint(study, source, name, seed):
    """Print a page's block on a new page."""
    block = (
        Image.open(study.folder / source)
        .convert("L")
        .crop((70, 30, 220, 210) if source == ASTRONAUTS[0] else (20, 200, 170, 380))
    )
    pages.page(seed, {(60, 120): block.point(lambda tone: 255 * (tone > 128))}).save(study.folder / name)


def test_decisions_hold_when_pages_are_added_and_renamed_and_all_is_discovered_again(
    study, collection, client
):
    catalogue = collection.motif_catalogue()
    astronaut, camera = catalogue.motifs()
    catalogue.name(astronaut, "The astronaut")
    catalogue.remove(astronaut, astronaut.matches[2])
    catalogue.rebox(astronaut, astronaut.matches[1], (130, 195, 140, 170))
    catalogue.add("The astronaut", "page-1831.jpg", (10, 10, 100, 120))
    catalogue.reject(camera)

    reprint(study, ASTRONAUTS[0], "new.jpg", 1)
    reprint(study, CAMERAS[0], "another.jpg", 2)
    (study.folder / "page-1838.jpg").rename(study.folder / "renamed.jpg")
    (study.folder / "page-1861.jpg").rename(study.folder / "page-1838.jpg")
    veduta.index(study.folder, study.store, client=client)
    collection.refresh()
    (motif,) = collection.discover()
    assert (motif.number, images([motif])) == (
        1,
        {"The astronaut": ["page-1820.jpg", "page-1831.jpg", "renamed.jpg"]},
    )
    assert [match.box for match in motif.matches[1:]] == [(10, 10, 100, 120), (130, 195, 140, 170)]
    assert [match.image for match in motif.offered] == ["new.jpg"]
    assert motif.offered[0].box.overlap(veduta.Box(60, 120, 150, 180)) > 0.8

    catalogue.add(motif, motif.offered[0])
    (motif,) = collection.motifs()
    assert (len(motif.matches), motif.offered) == (4, [])
    while catalogue.steps:
        catalogue.undo()
    assert sorted(map(len, images(collection.motifs()).values())) == [3, 4]


def test_each_step_is_undone_exactly(collection):
    catalogue = collection.motif_catalogue()
    astronaut, camera = catalogue.motifs()
    steps = [
        lambda: catalogue.merge(1, 2),
        lambda: catalogue.split(astronaut, [camera.matches[0], astronaut.matches[0]], "Mixed"),
        lambda: catalogue.add(astronaut, camera.matches[0]),
        lambda: catalogue.promote(astronaut.matches[1:], "Late"),
    ]
    states = [catalogue.motifs()]
    for step in steps:
        step()
        states.append(catalogue.motifs())
    assert list(map(images, states[1:])) == [
        {"motif 1": sorted(ASTRONAUTS + CAMERAS)},
        {
            "motif 1": ["page-1838.jpg", "page-1845.jpg", "page-1861.jpg"],
            "Mixed": ["page-1820.jpg", "page-1826.jpg"],
        },
        {
            "motif 1": ["page-1826.jpg", "page-1838.jpg", "page-1845.jpg", "page-1861.jpg"],
            "Mixed": ["page-1820.jpg"],
        },
        {"motif 1": CAMERAS, "Mixed": ["page-1820.jpg"], "Late": ASTRONAUTS[1:]},
    ]
    for state in states[-2::-1]:
        catalogue.undo()
        assert catalogue.motifs() == state


def test_an_impression_waits_while_its_page_is_away_and_follows_a_rescan(study, collection, client):
    (catalogue := collection.motif_catalogue()).name(1, "The astronaut")
    box = catalogue.motifs()[0].matches[0].box
    away = (study.folder / ASTRONAUTS[1]).rename(study.root / "away.jpg")
    Image.open(study.folder / ASTRONAUTS[0]).resize((600, 840)).save(study.folder / ASTRONAUTS[0])
    for count in (2, 3):
        veduta.index(study.folder, study.store, client=client, yes=True)
        collection.refresh()
        matches = collection.motifs()[0].matches
        assert len(matches) == count
        assert matches[0].box == pytest.approx([2 * side for side in box], abs=3)
        if away.exists():
            away.rename(study.folder / "back.jpg")


def test_a_mistake_is_named_and_decides_nothing(study, collection):
    catalogue = collection.motif_catalogue()
    astronaut, camera = catalogue.motifs()
    assert not study.project.exists()
    catalogue.name(camera, "Camera")
    mistakes = {
        "no motif 7": lambda: catalogue.reject(7),
        "Another motif is called": lambda: catalogue.name(astronaut, " Camera "),
        "more than spaces": lambda: catalogue.name(astronaut, "  "),
        "cannot be a number": lambda: catalogue.name(astronaut, "2"),
        "with itself": lambda: catalogue.merge(camera, "Camera"),
        "leaves some": lambda: catalogue.split(camera, camera.matches),
        "no impression at that place": lambda: catalogue.remove(camera, astronaut.matches[0]),
        "does not lie in its image": lambda: catalogue.rebox(camera, camera.matches[0], (250, 0, 200, 200)),
        "have changed meanwhile": lambda: catalogue.undo(steps=2),
        "no project at": lambda: collection.motifs(project=study.root / "mistyped"),
    }
    for cause, mistake in mistakes.items():
        with pytest.raises(veduta.InputError, match=cause):
            mistake()
    assert catalogue.steps == ["Name motif 2 “Camera”"]


def test_the_command_line_corrects_reviews_and_links(study, run, client, monkeypatch):
    def motifs(action, *words):
        done = run("motifs", action, study.store, *words)
        assert done.status == 0, done.err
        return done.out

    motifs("name", 1, "The astronaut")
    motifs("split", "The astronaut", 3)
    motifs("merge", 2, 3)
    motifs("rebox", 2, "page-1826.jpg", "--box", "20,200,150,180")
    motifs("add", 1, "page-1831.jpg", "--box", "10,10,100,120")
    motifs("remove", 2, "page-1861.jpg")
    motifs("reject", 2)
    motifs("undo")
    assert "20,200,150,180" in motifs("show", 2, "--html", study.root / "history.html")
    assert "=Rigaud" in run("links", study.store, "--by", "Printer").out.splitlines()[2]

    reprint(study, ASTRONAUTS[0], "new.jpg", 1)
    veduta.index(study.folder, study.store, client=client)
    assert (
        "The astronaut (1 to review)"
        in run("discover", study.store, "--scheduler", client.scheduler.address).out
    )
    monkeypatch.setattr("sys.stdin", io.StringIO("y\n"))
    assert "new.jpg" in motifs("review", 1)
    assert "new.jpg" in motifs("show", 1)
    motifs("list", "--csv", study.root / "motifs.csv")
    assert (study.root / "motifs.csv").read_text("utf-8-sig").count(",The astronaut\n") == 4
