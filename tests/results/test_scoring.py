import json
import math
import pickle
import shutil

import pytest

import veduta
from veduta import Box, Match
from veduta.results.scoring import Precision, Score, Scores, precision

BOX = Box(0, 0, 10, 10)


def matches(*images, box=BOX):
    return [Match(str(image), box, 1, (20, 20)) for image in images]


def scores(values, group=str):
    return Scores({str(n): Precision(v, v / 2, (), 1, "ab"[n % 2], group(n)) for n, v in enumerate(values)})


def test_an_image_counts_once_with_its_first_box():
    found = [*matches("x"), *matches("a", box=Box(0, 0, 10, 4)), *matches("a", "b")]
    right = {name: [BOX] for name in "abc"}
    assert precision(found, right)[:4] == (
        pytest.approx((1 / 2 + 2 / 3) / 3),
        pytest.approx(1 / 9),
        (2, 3),
        3,
    )
    assert precision(found, right, depth=2, overlap=0.4)[:2] == (1 / 4, 1 / 4)
    assert math.isnan(precision(found, {"a": []}).located)


def test_it_is_bounded_at_its_depth():
    found = matches(*range(30))
    assert precision(found, {str(n): [BOX] for n in range(30)})[:2] == (1, 1)
    assert precision(found, {"19": [BOX], "20": [BOX]})[:2] == (1 / 40, 1 / 40)


def test_scores_are_by_domain_and_survive_pickling():
    own = pickle.loads(pickle.dumps(scores([1, 0, 0.5, 0])))
    assert own == {"all": Score(4, 0.375, 0.1875), "a": Score(2, 0.75, 0.375), "b": Score(2, 0, 0)}
    assert own.to_dataframe().loc["2", ["map", "domain"]].tolist() == [0.5, "a"]


def test_groups_widen_an_interval_and_pairing_narrows_it():
    values = [n // 10 % 2 * 0.8 for n in range(100)]
    alone, grouped = (scores(values, group).interval()["map"] for group in (str, lambda n: str(n // 10)))
    assert alone.high - alone.low == pytest.approx(2 * 1.96 * 0.04, rel=0.1)
    assert grouped.high - grouped.low > 2.5 * (alone.high - alone.low)
    assert scores([v + 0.01 for v in values]).compare(scores(values))["map"] == pytest.approx((0.01,) * 3)
    with pytest.raises(veduta.InputError, match="same queries"):
        scores(values).compare(scores(values[1:]))


def test_truth_without_boxes_two_settings_and_the_report(small, remote, case, tmp_path):
    shutil.copy(case.query, tmp_path / "a.png")
    (tmp_path / "queries.csv").write_text("query,image\nright,a.png\n<i>wrong,a.png\n")
    (tmp_path / "truth.csv").write_text(f"query,image\nright,{case.image}\n<i>wrong,scene-00.png\n")
    flags = (
        "--depth",
        1,
        "--csv",
        tmp_path / "each.csv",
        "--html",
        tmp_path / "report.html",
        "--json",
        "--details",
    )
    done = json.loads(
        remote("evaluate", small.store, tmp_path, *flags, "--versus", "exclude=scene-02.png").out
    )["all"]
    assert (done["map"], done["located"], done["each"]["right"]["ranks"]) == (0.5, None, [1])
    assert done["gain"]["map"]["high"] == 1
    assert (tmp_path / "each.csv").read_text().splitlines()[1] == "right,,right,1.0,nan,0.0,nan"
    page = (tmp_path / "report.html").read_text()
    assert all(
        text in page for text in ("<polyline", "<h4>&lt;i&gt;wrong</h4>", "A right answer", "1. Wrong")
    )
    assert "<h4>right" not in page
    remote("evaluate", small.store, tmp_path, "--versus", "rounds=many").refused("rounds cannot be")
