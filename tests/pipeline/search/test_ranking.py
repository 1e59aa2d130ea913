"""One table of evidence, one model on it, and the intent that chooses its coefficients."""

import csv
import io
import json
import shutil
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image, ImageDraw

import veduta
from veduta.kernels.learn.combination import CONVINCING, USUAL_SCORE
from veduta.pipeline.search import cues
from veduta.pipeline.search.cues.geometry import PatchFitCue
from veduta.pipeline.search.expanding import shares_after


@pytest.fixture(scope="module")
def result(collection, case):
    return collection.search(case.query)


def test_the_columns_of_evidence_add_up_to_the_score(result):
    plain, frame = result.to_dataframe(), result.to_dataframe(evidence=True)
    evidence = frame.drop(columns=plain.columns)
    assert set(evidence) >= {"grid", "keypoints"}
    assert (USUAL_SCORE + evidence.sum(axis=1)).tolist() == pytest.approx(frame.score.tolist())
    assert frame.keypoints[0] > 5 > frame.keypoints[1:].max()


def test_the_verdict_is_a_cut_on_the_probability_which_every_form_has(result):
    chances = [match.probability for match in result.matches]
    assert chances == sorted(chances, reverse=True)
    assert chances[0] > 0.95 > 0.3 > chances[1]
    assert [match.convincing for match in result.matches] == [chance >= CONVINCING for chance in chances]
    veduta.write_csv(result, text := io.StringIO())
    header, *rows = csv.reader(text.getvalue().splitlines())
    assert header[-1] == "probability"
    shown = [match["probability"] for match in result.to_dict()["matches"]]
    for form in ([float(row[-1]) for row in rows], shown, result.to_xarray().probability.values):
        assert form == pytest.approx(chances, abs=1e-4)


def test_a_toy_cue_in_one_file_changes_the_ranking(collection, case, result, tmp_path, monkeypatch):
    shutil.copy(Path(__file__).with_name("toy_cue.py"), tmp_path / "toy.py")
    monkeypatch.setattr(cues, "__path__", [*cues.__path__, str(tmp_path)])
    best, *others = collection.search(case.query).matches
    del sys.modules[f"{cues.__name__}.toy"]
    assert best.image == case.image
    assert [match.image[-5:] for match in others[:3]] == ["7.png"] * 3
    assert [match.image[-5:] for match in result.matches[1:4]] != ["7.png"] * 3
    assert others[0].evidence["lucky"] > 4


def test_the_intent_is_guessed_reported_and_overridden(collection, case, result, store, remote, tmp_path):
    house = (60, 260), (60, 140), (150, 40), (240, 140), (240, 260)
    ImageDraw.Draw(sketch := Image.new("L", (300, 300), 255)).polygon(house, outline=0, width=3)
    assert (result.intent, collection.search(sketch, rounds=0).intent) == ("same", "sketch")
    assert collection.search(sketch, rounds=0, intent="same").intent == "same"
    saved = tmp_path / "query.npz"
    told = remote("search", store, case.query, "--intent", "kind", "--json", "--save-query", saved)
    assert json.loads(told.out)["intent"] == collection.search_saved(saved).intent == "kind"
    assert "Intent: same" in remote("search", store, case.query).out
    with pytest.raises(veduta.InputError, match="intent"):
        collection.search(case.query, intent="similar")


def test_likely_matches_become_examples_and_a_lone_one_does_not(gallery, scene, client, result, tmp_path):
    folder, stamp = gallery.copy(tmp_path / "images", 12), scene(900, (200, 160), 60, 40)
    for n in range(4):
        (picture := scene(901 + n)).paste(stamp, (40 + 50 * n, 30 + 40 * n))
        picture.save(folder / f"stamped-{n}.png")
    veduta.index(folder, tmp_path / "store.zarr", features="hog", client=client)
    with veduta.open(tmp_path / "store.zarr", client=client) as stamped:
        followed, plain = (stamped.search(stamp, expand=expand).matches for expand in (None, 0))
    assert [match.image[:7] for match in followed if match.convincing] == ["stamped"] * 4
    assert min(match.evidence["like_best_grid"] for match in followed[:4]) > 1
    assert all("like_best_grid" not in match.evidence for match in (*plain, *result.matches))


def test_no_example_is_scored_by_what_was_learned_from_itself(
    gallery, scene, client, tmp_path, tiny_defaults, monkeypatch
):
    def score(cue, candidates, plan):
        hits = yield from real_score(cue, candidates, plan)
        if cue in teachers:
            verified.append((teachers[cue], {hit.place for hit in hits}))
        return hits

    def taught(cue, lesson):
        cues = yield from real_taught(cue, lesson)
        teachers.update(dict.fromkeys(cues, frozenset(lesson.weights)))
        return cues

    teachers, verified, real_score, real_taught = {}, [], PatchFitCue.score, PatchFitCue.taught
    monkeypatch.setattr(PatchFitCue, "score", score)
    monkeypatch.setattr(PatchFitCue, "taught", taught)
    veduta.index(gallery.copy(tmp_path / "images", 12), tmp_path / "store.zarr", client=client)
    with veduta.open(tmp_path / "store.zarr", client=client) as collection:
        collection.search(scene(900), intent="kind", expand=4, mirror=False)
    assert sum(len(places) for _, places in verified) > 4
    assert not any(examples & places for examples, places in verified)


@pytest.mark.parametrize(
    ("scores", "kind", "expanded"),
    [
        ([20, 12, 9, 9], 0, 0.5),
        ([20, 12, 7, 7], 0, 0),
        ([20, 9, 9, 9], 0, 0),
        ([20, 9, 9, 9], 0.2, 0),
        ([20, 9, 9, 9], 0.3, 0.3),
        ([20, 12, 9, 9], 0.2, 0.6),
    ],
)
def test_a_search_expands_only_if_that_would_count(scores, kind, expanded):
    ranking = SimpleNamespace(leading_scores=np.array(scores), shares={"same": 1 - kind, "kind": kind})
    shares = shares_after(ranking, 20)
    assert sum(shares.values()) == pytest.approx(1)
    assert shares.get("same_expanded", 0) + shares.get("kind_expanded", 0) == pytest.approx(expanded)
