"""Patterns of paths."""

import random
from fnmatch import fnmatchcase
from itertools import compress

import pytest

from veduta.errors import InputError
from veduta.sources.patterns import chosen, fitting, path_lines

NAMES = "a.jpg", "maps/b.TIF", "maps/old [1904]/c.png", "raw/maps/d.jpg", "Caf\u00e9/e.jpg"


@pytest.mark.parametrize(
    ("include", "exclude", "letters"),
    [
        ("*.tif", None, "b"),
        ("maps", None, "bcd"),
        ("/maps/", "*.png", "b"),
        (["a.jpg", "raw\\maps"], None, "ad"),
        ("**/*.jpg", "raw/**", "ae"),
        (None, "**/aps", "abcde"),
        ("raw/**/maps", None, "d"),
        ("old [1904]", None, "c"),
        ("[ab].*", None, "ab"),
        (None, ["maps", "cafe\u0301"], "a"),
    ],
)
def test_patterns(include, exclude, letters):
    fits = chosen(path_lines(NAMES), include, exclude)
    assert "".join(name[-5] for name in compress(NAMES, fits)) == letters


@pytest.mark.parametrize(
    ("pattern", "path"),
    [("stra?e", "Straße/a.jpg"), ("*ΟΣ*", "οσα.jpg"), ("izmir", "İzmir/a.jpg"), ("a?b.jpg", "a\nb.jpg")],  # noqa: RUF001
)
def test_unusual_letters(pattern, path):
    assert fitting(path_lines(["other.jpg", path]), pattern).tolist() == [False, True]


def test_a_pattern_with_a_zero_byte_is_refused():
    with pytest.raises(InputError, match="A pattern is text"):
        fitting(path_lines(NAMES), "a\0")


def fits_by_itself(path, pattern):
    forms = [pattern[1:]] if pattern.startswith("/") else [pattern, f"*/{pattern}"]
    forms += [form.replace("[", "[[]") for form in forms]
    return any(fnmatchcase(path.lower(), form.lower() + below) for form in forms for below in ("", "/*"))


def test_one_search_of_all_paths_agrees_with_trying_each():
    chance = random.Random(0)

    def path(signs):
        folders = range(chance.randint(1, 3))
        return "/".join("".join(chance.choices(signs, k=chance.randint(1, 3))) for _ in folders)

    paths = [path(["a", "b", "B", "[a]"]) for _ in range(60)]
    for _ in range(300):
        pattern = chance.choice(["", "/"]) + path(["a", "A", "b", "*", "*", "?", "[!a]", "[a]", "[*b]"])
        if "**/" not in pattern:
            assert fitting(path_lines(paths), pattern).tolist() == [fits_by_itself(p, pattern) for p in paths]
