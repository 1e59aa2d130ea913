"""What a search lists and says: limits, order, copies, batches and scores against a truth."""

import shutil

import pytest
from PIL import Image

import veduta

QUICK = {"method": "whitened"}


def test_min_score_says_when_top_cuts_the_list(collection, case):
    cut, whole = (collection.search(case.query, min_score=0, top=top, **QUICK) for top in (20, 100))
    assert cut.notes == ["More than 20 images score 0 or more. Raise `top` to see the rest."]
    assert (whole.notes, len(whole.matches)) == ([], collection.info.images)


def test_a_narrow_filter_trains_against_the_whole_collection(collection, case):
    narrow, whole = collection.search(case.query, include="scene-0*"), collection.search(case.query, expand=0)
    assert (narrow.method, narrow.notes, len(narrow.matches)) == ("mkl", [], 10)
    assert narrow.feature_weights == pytest.approx(whole.feature_weights, rel=1e-12)
    assert all((narrow.template[name] == weights).all() for name, weights in whole.template.items())
    assert narrow.matches[0].box == whole.matches[0].box


def test_sort_by_date(small, remote, client, case, tmp_path):
    rows = "scene-00.png,1901", "scene-01.png,c. 1850", "scene-02.png,n.d.", "scene-03.png,19th century"
    (tmp_path / "table.csv").write_text("\n".join(["image,date", *rows]))
    veduta.index(small.folder, small.store, metadata=tmp_path / "table.csv", client=client)
    assert (
        remote("search", small.store, case.query, "--sort", "date", "--csv", tmp_path / "out.csv").status == 0
    )
    assert [line.split(",")[2][6:8] for line in (tmp_path / "out.csv").read_text().splitlines()[1:]] == [
        "03",
        "01",
        "00",
        "02",
    ]
    assert "no date: 1" in remote("search", small.store, case.query, "--date", "1800..").err


@pytest.fixture
def copied(small):
    """The case's image has a copy of half its size."""
    Image.open(small.folder / "scene-02.png").reduce(2).save(small.folder / "half.png")
    return small


@pytest.mark.parametrize(("other", "titles"), [("Venice", ["Venice"]), ("Rome", ["Rome", "Venice"])])
def test_copies_with_different_records_stay_apart(copied, client, case, tmp_path, other, titles):
    (tmp_path / "table.csv").write_text(f"image,title\nscene-02.png,Venice\nhalf.png,{other}\n")
    veduta.index(copied.folder, copied.store, metadata=tmp_path / "table.csv", client=client)
    with veduta.open(copied.store, client=client) as collection:
        matches = collection.search(case.query, **QUICK).matches
    assert sorted(match.metadata["title"] for match in matches if match.metadata) == titles


def test_evaluate_counts_a_folded_copy_and_refuses_a_foreign_truth(copied, client, case, tmp_path):
    veduta.index(copied.folder, copied.store, client=client)
    shutil.copy(case.query, tmp_path / "a.png")
    (tmp_path / "queries.csv").write_text("query,image\na,a.png\n")

    def score(*rows):
        (tmp_path / "truth.csv").write_text("\n".join(["query,image,x,y,width,height", *rows]))
        with veduta.open(copied.store, client=client) as collection:
            found = veduta.evaluate(collection, tmp_path, **QUICK)["all"]
        return found.map, found.located

    half, full, absent = "a,half.png,125,45,130,100", "a,scene-02.png,250,90,260,200", "a,scans/b.png,1,1,9,9"
    assert score(half) == score(half, full) == (1, 1)
    with pytest.warns(UserWarning, match="1 of the 2 images"):
        assert score(half, absent) == (0.5, 0.5)
    with pytest.raises(veduta.InputError, match=r"'scans/b\.png'.*'half\.png'"):
        score(absent)


def test_a_query_may_be_named_by_a_number(collection, case, tmp_path):
    results = collection.search_batch([veduta.Query(case.query, name=n) for n in (7, 0)], **QUICK)
    veduta.write_csv(results, tmp_path / "out.csv")
    assert [result.to_dict()["query"] for result in results] == ["7", "0"]


def test_a_batch_keeps_a_small_picture(collection, gallery):
    (result,) = collection.search_batch(
        [veduta.Query(gallery.pictures["twins.png"].resize((1600, 1200)))], **QUICK
    )
    assert (result.picture_size, result.picture.size) == ((1600, 1200), (720, 540))
    assert len(result.picture.fp.getvalue()) < 200_000


def test_searches_leave_nothing_behind_in_the_collection(collection, case, small):
    def search():
        collection.search(case.query, negatives=small.store, rounds=1)
        return len(collection._stack._exit_callbacks)

    assert search() == search()
