"""The inverted file votes as a comparison of all with all would."""

from itertools import product

import numpy as np
import pytest

from veduta.kernels.deep.patches import unit
from veduta.kernels.geometry.inverted_file import Ballot, Postings
from veduta.kernels.geometry.vocabulary import Vocabulary


@pytest.fixture(scope="module")
def images():
    rng = np.random.default_rng(0)
    return [unit(rng.normal(size=(count, 80))).astype(np.float32) for count in (90, 0, 200, 1, 150)]


@pytest.mark.parametrize("by_word", [False, True])
def test_votes_are_those_of_the_formula(images, by_word):
    vocabulary = Vocabulary.fit(np.concatenate(images))
    filed = [vocabulary.encode(own) for own in images]
    query = unit(images[2][:30] + np.random.default_rng(1).normal(0, 0.03, (30, 80)))
    asked, expected = vocabulary.encode(query, 2), np.zeros(len(images))
    voters = [(word, [signature]) for word, signature in zip(*asked, strict=True)]
    if by_word:
        voters = [(word, asked[1][asked[0] == word]) for word in set(asked[0])]
    for n, (words, signatures) in enumerate(filed):
        for word, voting in voters:
            pairs = product(voting, signatures[words == word])
            nearest = min((int(first ^ second).bit_count() for first, second in pairs), default=64)
            expected[n] += np.exp(-0.5 * (nearest / 8) ** 2) * (nearest <= 20)
    ballot = Ballot.of([asked, filed[0], asked], by_word)
    postings, sizes = Postings.of(filed), np.array([len(own) for own in images])
    first, other, last = postings.votes(ballot, sizes, np.arange(len(images)))
    assert first == pytest.approx(expected / np.sqrt((sizes + 50) * (len(asked[0]) + 1)))
    assert postings.votes(ballot, sizes, np.array([2, 4]))[0].tolist() == first[[2, 4]].tolist()
    assert last.tolist() == first.tolist()
    assert other.argmax() == 0
    assert expected[2] > 10 * np.delete(expected, 2).max()


@pytest.mark.parametrize("count", [0, 1, 3])
def test_words_can_be_learned_from_next_to_nothing(images, count):
    vocabulary = Vocabulary.fit(images[0][:count])
    words, signatures = vocabulary.encode(images[2], 2)
    assert (set(words), len(signatures)) == ({0}, 200)
