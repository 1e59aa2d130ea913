"""The fitted model that ranks. `benchmarks/ranking/fit.py` writes its numbers into `coefficients.json`."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path

import msgspec

from veduta.kernels.learn.combination import blend

FILE = Path(__file__).with_name("coefficients.json")


class Combination(msgspec.Struct):
    """The `points` that a unit of each role's evidence is worth, and the weights of the `probability`."""

    points: dict[str, float]
    probability: dict[str, float]


class Placing(msgspec.Struct):
    """The logarithm of the weight of a role's box is its `trust`, plus its `gain` times its evidence."""

    trust: dict[str, float]
    gain: dict[str, float]
    tolerance: float


class ForIntent(msgspec.Struct):
    """`first` combines the query's own evidence, and `expanded` that of a search with further examples."""

    first: Combination
    expanded: Combination
    placing: Placing


class Coefficients(msgspec.Struct):
    """Those of each intent, and those that give the probability that a `kind` is sought."""

    intents: dict[str, ForIntent]
    kind: dict[str, float]

    def blended(self, shares: Mapping[str, float]) -> ForIntent:
        """The mean of the intents' coefficients, each by its probability. Words describe a kind of thing."""
        each = [msgspec.to_builtins(self.intents["kind" if name == "words" else name]) for name in shares]
        return msgspec.convert(blend(each, list(shares.values())), ForIntent)


@cache
def fitted(has_network: bool) -> Coefficients:
    both = msgspec.json.decode(FILE.read_bytes(), type=dict[str, Coefficients])
    return both["with_network" if has_network else "without"]
