"""Examples, masks, marks, drafts, and queries that are saved."""

import json
import threading
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import veduta

QUICK = {"method": "whitened"}


@pytest.fixture(scope="module")
def other(gallery):
    """A detail with the proportions of `case`, from another scene."""
    return gallery.case("scene-04.png", (120, 80, 260, 200))


@pytest.fixture(scope="module")
def plain(collection, case):
    return collection.search(case.query)


def names(result):
    return [match.image for match in result.matches]


def test_an_example_finds_its_own_image_too(collection, case, other, gallery):
    boxed = veduta.Query(gallery.folder / other.image, other.box)
    assert other.image not in names(collection.search(case.query, top=2, **QUICK))
    for example in (other.query, boxed):
        found = {
            m.image: m for m in collection.search(case.query, examples=[example], top=2, **QUICK).matches
        }
        case.check(found[case.image])
        other.check(found[other.image])


@pytest.mark.parametrize("options", [QUICK, {}, {"mirror": True, **QUICK}], ids=["whitened", "mkl", "mirror"])
def test_a_mask_chooses_between_the_halves_of_a_query(collection, case, other, options):
    left, right = (np.asarray(Image.open(own.query)) for own in (case, other))
    on_left = np.broadcast_to(np.arange(left.shape[1]) < left.shape[1] // 2, left.shape)
    for own, mask in ((case, on_left), (other, Image.fromarray(~on_left).resize((169, 130)))):
        result = collection.search(np.where(on_left, left, right), mask=mask, **options)
        own.check(result.matches[0], 0.6)
        assert result.matches[0].score > 2 * result.matches[1].score
        used = np.abs(result.template["hog"]).sum((0, 2)) > 0
        assert (used[0], used[-1]) == (own is case, own is other)


def test_a_right_mark_brings_what_looks_like_it(collection, case, other, gallery, plain):
    mark = veduta.Match(other.image, other.box, 0, gallery.pictures[other.image].size)
    result = collection.search(case.query, right=[mark])
    assert set(names(result)[:2]) == {case.image, other.image} != set(names(plain)[:2])
    other.check(next(match for match in result.matches if match.image == other.image))


def test_a_wrong_mark_is_left_out_and_learned_from(collection, case, plain):
    wrong = plain.matches[1:4]
    result = collection.search(case.query, wrong=wrong, expand=0)
    case.check(result.matches[0])
    assert not {match.image for match in wrong} & set(names(result))
    unlearned = collection.search(case.query, exclude=[match.image for match in wrong], expand=0)
    assert not np.allclose(result.template["hog"], unlearned.template["hog"], atol=1e-6)


def test_a_name_marks_the_box_that_the_query_finds_there(collection, case):
    first = collection.search(case.query, miner="exact", top=70, **QUICK).matches
    page = next(match for match in first if match.page == 2)
    by_match = collection.search(case.query, right=[first[2], page], wrong=[first[1]], **QUICK)
    by_name = collection.search(
        case.query, right=["book.tif#2", first[2].image], wrong=first[1].image, **QUICK
    )
    assert by_name.matches == by_match.matches


def test_a_mirrored_mark_is_turned_back(collection, gallery, case):
    flipped = gallery.case("scene-04.png", (120, 80, 260, 200), mirror=True)
    mark = collection.search(flipped.query, mirror=True, **QUICK).matches[0]
    result = collection.search(case.query, right=[mark], mirror=True, top=2, **QUICK)
    assert {match.image: match.mirrored for match in result.matches} == {case.image: False, mark.image: True}


def test_filters_hold_for_right_marks_too(collection, case, plain):
    assert names(collection.search(case.query, right=plain.matches[:1], include="twins.png", **QUICK)) == [
        "twins.png"
    ]


@pytest.mark.parametrize(
    ("steering", "cause"),
    [
        ({"right": ["absent.png"]}, "no image 'absent.png'"),
        ({"right": ["twins.png"], "wrong": ["twins.png"]}, "both right and wrong"),
        ({"wrong": [3]}, "a Match or an image's name"),
        ({"right": [veduta.Match("twins.png", veduta.Box(600, 0, 99, 99), 0, (640, 480))]}, "not lie inside"),
        ({"right": [veduta.Match("twins.png", veduta.Box(0, 0, 600, 1), 0, (640, 480))]}, "too thin"),
        ({"wrong": ["twins.png"] * 201}, "limit is 200"),
        ({"examples": [np.zeros((40, 40))]}, "Example 1: The query is blank"),
        ({"mask": np.ones((100, 100), bool)}, "proportions"),
        ({"mask": np.zeros((260, 338), bool)}, "dark parts are ignored"),
        ({"mask": "absent.png"}, "Cannot use the mask"),
    ],
)
def test_bad_steering_is_refused(collection, case, steering, cause):
    with pytest.raises(veduta.InputError, match=cause):
        collection.search(case.query, **steering)


def test_drafts_start_with_the_whitened_ranking_and_change_no_result(collection, case, plain):
    drafts = []
    assert collection.search(case.query, on_ranking=drafts.append).matches == plain.matches
    assert [len(draft.rounds) for draft in drafts] == [0, 1]
    assert drafts[0].matches == collection.search(case.query, **QUICK).matches


def test_a_cancelled_search_stops_at_its_next_pass(collection, case):
    cancel, drafts = threading.Event(), []
    with pytest.raises(veduta.Cancelled):
        collection.search(
            case.query, cancel=cancel, on_ranking=lambda draft: (drafts.append(draft), cancel.set())
        )
    assert len(drafts) == 1


def test_a_saved_query_repeats_its_search(collection, case, other, tmp_path):
    mask = np.broadcast_to(np.arange(338) < 280, (260, 338))
    result = collection.search(case.query, examples=[other.query], mask=mask, mirror=True)
    veduta.save_query(result, tmp_path / "query")
    again = collection.search_saved(tmp_path / "query")
    assert [replace(m, score=0) for m in again.matches] == [replace(m, score=0) for m in result.matches]
    assert [m.score for m in again.matches] == pytest.approx([m.score for m in result.matches], rel=1e-3)
    assert (again.query, again.box, again.rounds) == (result.query, result.box, [])
    assert again.feature_weights == result.feature_weights


def test_a_saved_query_is_refused_where_it_cannot_run(plain, small, client, tmp_path, collection):
    veduta.save_query(plain, saved := tmp_path / "query.npz")
    veduta.index(small.folder, tmp_path / "hog.zarr", features="hog", resolution=128, client=client)
    with (
        veduta.open(tmp_path / "hog.zarr") as poorer,
        pytest.raises(veduta.InputError, match="feature filterbank"),
    ):
        poorer.search_saved(saved)
    with pytest.raises(veduta.InputError, match="`rounds` does not apply"):
        collection.search_saved(saved, rounds=3)
    np.savez(tmp_path / "new.npz", header=json.dumps({"format": "veduta-query", "format_version": 2}))
    np.savez(tmp_path / "pickled.npz", header=np.array({}))
    np.save(tmp_path / "array.npy", [1])
    (tmp_path / "cut.npz").write_bytes(saved.read_bytes()[:5000])
    causes = {"new.npz": "Upgrade", "absent": "No such file"} | dict.fromkeys(
        ("pickled.npz", "array.npy", "cut.npz"), "damaged"
    )
    for name, cause in causes.items():
        with pytest.raises(veduta.InputError, match=cause):
            collection.search_saved(tmp_path / name)


def test_the_command_line_steers_and_saves(remote, store, small, case, other, gallery, collection, tmp_path):
    Image.new("L", (338, 260), 255).save(mask := tmp_path / "mask.png")
    example, saved = gallery.folder / other.image, tmp_path / "query.npz"
    flags = "--mask", mask, "--right", "twins.png", "--wrong", "turned.jpg", "--method", "whitened", "--json"
    done = remote(
        "search", store, case.query, "--example", f"{example}:120,80,260,200", *flags, "--save-query", saved
    )
    steering = {
        "examples": [veduta.Query(example, other.box)],
        "right": ["twins.png"],
        "wrong": ["turned.jpg"],
    }
    assert (
        json.loads(done.out)["matches"]
        == collection.search(case.query, **steering, **QUICK).to_dict()["matches"]
    )
    assert (
        json.loads(remote("search", small.store, "--saved", saved, "--json").out)["matches"][0]["image"]
        == case.image
    )
    remote("search", store, "--saved", saved, "--right", "twins.png").refused("--right goes with an IMAGE")
    remote("search", store, case.query, "--save-query", case.query).refused("also reads")
