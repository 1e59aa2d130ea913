"""Turned queries, refined boxes, and the threshold of a convincing match."""

import csv
import io
import json

import numpy as np
import pytest
from PIL import Image

import veduta
from veduta.pipeline.query.planning import angles_of


@pytest.mark.parametrize(
    ("given", "angles"),
    [
        (4, (0, 90, 180, 270)),
        ("2", (0, 180)),
        ("90", (0, 90)),
        ("-15, 15°", (0, 15, 345)),
        ([15], (0, 15)),
        (np.array([360, 7.5, -352.5]), (0, 7.5)),
    ],
    ids=str,
)
def test_ways_to_give_rotations(given, angles):
    assert angles_of(given) == angles


@pytest.mark.parametrize("given", ["", "left", "nan", True, [], list(range(40)), {}], ids=str)
def test_bad_rotations(given):
    with pytest.raises(veduta.InputError, match="rotations"):
        angles_of(given)


@pytest.mark.parametrize("mirror", [False, True])
def test_sideways_scan(collection, case, mirror):
    query = Image.open(case.query).rotate(90, expand=True)
    query = query.transpose(Image.Transpose.FLIP_LEFT_RIGHT) if mirror else query
    result = collection.search(query, rotations=4, mirror=mirror, method="whitened")
    case.check(best := result.matches[0], 0.85)
    assert (best.angle, best.mirrored) == (90, mirror)
    veduta.write_csv(result, text := io.StringIO())
    assert next(csv.DictReader(text.getvalue().splitlines()))["angle"] == "90"
    assert result.to_xarray().angle[0] == result.to_dict()["matches"][0]["angle"] == 90


def test_tilted_map_gets_the_box_around_its_corners(collection, gallery):
    tilted = gallery.pictures["scene-02.png"].rotate(30, Image.Resampling.BICUBIC)
    best = collection.search(tilted, (220, 120, 200, 160), rotations="-30,30").matches[0]
    assert (best.image, best.angle) == ("scene-02.png", 30)
    assert best.box.overlap(veduta.Box(193, 81, 253, 239)) > 0.85


def test_boxes_are_finer_than_a_cell_and_follow_a_stretch(collection, gallery):
    errors = []
    for n in range(6):
        box = 100 + 7 * n, 60 + 3 * n, 250 + 9 * n, 220
        query = Image.open(gallery.case("scene-02.png", box).query)
        result = collection.search(query.resize((round(query.width * 1.08), query.height)), method="whitened")
        errors.append(np.subtract(result.matches[0].box, box))
    assert np.abs(errors).mean() < 4  # a cell is 20 pixels here


def test_present_and_absent(collection, case, scene):
    found, stranger = collection.search(case.query), collection.search(scene(999))
    assert (found.convincing, found.notes) == (True, [])
    assert (stranger.convincing, len(stranger.matches)) == (False, 20)
    assert "no convincing match" in stranger.notes[0]
    assert collection.search(case.query, min_score=11).matches == found.matches[:1]


def test_min_score_on_the_command_line(remote, store, case):
    result = remote("search", store, case.query, "--min-score", 500, "--json")
    answer = json.loads(result.out)
    assert (result.status, answer["matches"], answer["convincing"]) == (0, [], False)
    assert "no convincing match" in result.err
    assert "No convincing match" in remote("search", store, case.query, "--min-score", 500).out
    remote("search", store, case.query, "--min-score", "nan").refused("min_score")
