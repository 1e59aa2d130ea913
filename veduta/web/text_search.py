"""Find images by what people type: words and phrases in their names and metadata, the best first."""

import re
from collections.abc import Iterable

import numpy as np

import veduta
from veduta.text import encodable, unaccented

_QUOTED = re.compile('["“”„«»]([^"“”„«»]+)["“”„«»]')
_PUNCTUATION = re.compile(
    r"[\s!-/:-@[-`{-\xa9\xab-\xb1\xb6-\xb8\xbb\xbf\u2000-\u206f\u3000-\u3003\u3008-\u3011]+"
)
_PAGE = re.compile(r" page 0*(\d+)(?= )")
_BETWEEN_FACTS = "|"


class TextSearch:
    """Letter case, accents and punctuation make no difference. A word may be a part of a longer one."""

    def __init__(self, images: Iterable[veduta.Match]) -> None:
        titles, texts = [], []
        for image in images:
            facts = [image.image, f"page {image.page}" if image.page else "", *image.facts.values()]
            text = _BETWEEN_FACTS.join(map(_spaced, facts))
            titles.append(_spaced(image.title))
            texts.append(text + "".join(_page(number) for number in re.findall(r"page ?0*(\d+)", text)))
        self._titles, self._texts = (np.array(column, np.dtypes.StringDType()) for column in (titles, texts))

    def find(self, typed: str) -> np.ndarray:
        """The numbers of the images that have each word, and each phrase that is in quotation marks."""
        loose = _spaced(re.sub(r"#(?=\d+\b)", " page ", _QUOTED.sub(" ", typed)))
        pages, words = _PAGE.findall(loose), _PAGE.sub("", loose).split()
        found = np.arange(len(self._texts))
        for part in [*map(_spaced, _QUOTED.findall(typed)), *map(_page, pages), *words]:
            found = found[_has(self._texts[found], part)]
        whole, titles, texts = _spaced(typed), self._titles[found], self._texts[found]
        whole_words = sum((_has(texts, f" {word} ") for word in words), np.zeros(len(found)))
        # The last of these counts most, and images that tie stay in the order of their names.
        merits = whole_words, _has(texts, whole), _has(titles, whole), titles == whole
        return found[np.lexsort(-np.array(merits))]


def _spaced(text: str) -> str:
    """The words, with one space before and after each."""
    return _PUNCTUATION.sub(" ", f" {unaccented(encodable(text))} ")


def _page(number: str) -> str:
    """Between marks, so that `page 2` does not find page 20."""
    return f"#{number}#"


def _has(texts: np.ndarray, part: str) -> np.ndarray:
    return np.strings.find(texts, part) >= 0
