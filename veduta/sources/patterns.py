"""Patterns of paths, such as `*.tif` or `scans/1904`.

A million paths are too many to try one by one. So they are the lines of one text, which a pattern searches.
"""

import fnmatch
import re
from collections.abc import Iterable, Sequence
from itertools import groupby

import numpy as np

from veduta.errors import InputError
from veduta.text import encodable, plain_path

Patterns = str | Sequence[str] | None

_END = "\0"
"""It ends a line, since no path holds it."""
_SIGN = re.compile(r"\[!?+.[^\]]*\]|.", re.DOTALL)
"""A set in brackets, or any other character of a pattern."""
_CASE_VARIANTS = str.maketrans("İıΣς", "iiσσ")  # noqa: RUF001  (`lower` alone keeps these apart)


def plain_patterns(patterns: Patterns) -> tuple[str, ...]:
    """Check some patterns, and give them one spelling."""
    if not patterns:
        return ()
    listed = patterns if isinstance(patterns, list | tuple) else [patterns]
    for pattern in listed:
        if not isinstance(pattern, str) or not pattern.strip("/") or _END in pattern:
            raise InputError(f"A pattern is text such as '*.tif' or 'scans/1904', not {pattern!r}.")
    return tuple(plain_path(encodable(str(pattern))).rstrip("/") for pattern in listed)


def path_lines(paths: Iterable[str]) -> str:
    """The text that patterns search. It has each path in lower case, with a slash before it and after it."""
    return _lower("".join(f"/{plain_path(path)}/{_END}" for path in paths))


def chosen(lines: str, include: Patterns, exclude: Patterns) -> np.ndarray:
    """Whether each path fits a pattern of `include`, if there are any, and none of `exclude`."""
    unwanted = fitting(lines, exclude)
    return fitting(lines, include) & ~unwanted if include else ~unwanted


def fitting(lines: str, patterns: Patterns) -> np.ndarray:
    """Whether one of some patterns fits each path, or a folder above it."""
    fits = np.zeros(lines.count(_END), bool)
    for expression in _expressions(patterns):
        before_each_match = re.split(f"{expression}[^{_END}]*", lines)[:-1]
        fits[np.cumsum([text.count(_END) for text in before_each_match], dtype=int)] = True
    return fits


def _lower(text: str) -> str:
    return text.translate(_CASE_VARIANTS).lower()


def _expressions(patterns: Patterns) -> set[str]:
    """`**/` may stand for no folder, and brackets may be part of a name."""
    expressions = set()
    for pattern in plain_patterns(patterns):
        inner = re.sub(r"^/?\*\*/", "", _lower(pattern))
        for folders in ("", "*/"):
            form = f"/{inner.replace('**/', folders).lstrip('/')}/"
            for signs in (_SIGN.findall(form), list(form)):
                expressions.add(_expression(signs, is_at_top=inner.startswith("/")))
    return expressions


def _expression(signs: Sequence[str], is_at_top: bool) -> str:
    """The pieces between the stars are found in turn, each at its first place, so nothing is tried twice.

    The expression begins with a piece and not with a condition, because `re` finds those far sooner.
    """
    runs = (run for is_star, run in groupby(signs, "*".__eq__) if not is_star)
    first, *others = ("".join(map(_one_character, run)) for run in runs)
    if first == "/" and others:
        first, *others = others
        first += f"(?<=[^{_END}]{first})"
    elif is_at_top:
        first += f"(?<![^{_END}]{first})"
    return first + "".join(f"(?>[^{_END}]*?{piece})" for piece in others)


def _one_character(sign: str) -> str:
    if len(sign) == 1 and sign != "?":
        return re.escape(sign)
    return f"(?!{_END}){fnmatch.translate(sign)[:-2]}"  # less its anchor at the end
