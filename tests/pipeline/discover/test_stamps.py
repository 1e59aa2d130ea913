"""Discovery among initials and stamps."""

from books import Book

import veduta


def test_one_design_is_a_motif_on_one_page_or_at_any_angle_but_a_plain_capital_is_none(
    book, client, tmp_path
):
    with veduta.open(book.store, client=client) as collection:
        motifs = collection.discover(work=tmp_path / "work")
    figures = list(map(Book.figure, range(8)))
    found = [
        sorted(
            n
            for match in motif.matches
            for n, (name, box, _) in enumerate(figures)
            if match.image == name and match.box.overlap(box) > 0.8
        )
        for motif in motifs
    ]
    assert sorted(found) == [[0, 1], [4, 6]]
    stamp = motifs[found.index([4, 6])]
    assert abs((stamp.matches[0].angle - stamp.matches[1].angle) % 360 - 70) <= 2
