"""Words, as far as no network is needed. tests/backbones/test_siglip.py has the rest."""

import shlex

import pytest

import veduta


def test_without_the_feature_the_message_has_the_command_that_adds_it(small, remote):
    assert remote("index", small.folder, small.store, "--exclude", "*1.png").status == 0
    command = shlex.join(["veduta", "index", str(small.folder), str(small.store)])
    remote("search", small.store, "--text", "a horse").refused(f"`{command} --features siglip`")


@pytest.mark.parametrize("text", ["", " \n", None, 7, ["horse"], "a" * 1001])
def test_what_is_no_text_is_refused(collection, text):
    with pytest.raises(veduta.InputError, match="The text"):
        collection.search_text(text)


@pytest.mark.parametrize(
    "flags", [("--box", "0,0,20,20"), ("--mask", "mask.png"), ("--queries", "queries.csv")]
)
def test_flags_that_do_not_go_with_words(store, remote, flags):
    remote("search", store, "--text", "a horse", *flags).refused("IMAGE")


def test_a_table_with_remarks_still_works_without_the_feature(collection, case, tmp_path):
    (table := tmp_path / "queries.csv").write_text(
        f"query,Text,image\na,seen in May,{case.query}\nb,a horse,\nc,,\n"
    )
    (queries, bad), failed = veduta.read_queries(table), []
    assert [(query.image, query.text) for query in queries] == [
        (case.query, "seen in May"),
        (None, "a horse"),
    ]
    assert [name for name, _ in bad] == ["c"]
    (result,) = collection.search_batch(
        queries, on_error=lambda *both: failed.append(both), method="whitened"
    )
    case.check(result.matches[0])
    assert "left out" in result.notes[0]
    assert [(query.label, "--features siglip" in str(error)) for query, error in failed] == [("b", True)]


def test_a_table_may_have_no_column_of_images(tmp_path):
    (table := tmp_path / "queries.csv").write_text('query;text\n1;"a man; a horse"\n')
    assert veduta.read_queries(table) == ([veduta.Query(None, name="1", text="a man; a horse")], [])
