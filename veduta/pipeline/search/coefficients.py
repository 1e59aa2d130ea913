"""The fitted model that ranks. `benchmarks/ranking/fit.py` writes its numbers into `coefficients.json`."""

from functools import cache
from pathlib import Path

import msgspec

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
    """`first` combines the query's own evidence, and `expanded` that of a search with further examples.

    An intent without that never expands.
    """

    first: Combination
    expanded: Combination | None
    placing: Placing


class Coefficients(msgspec.Struct):
    """Those of each intent, for a search `with_network` and one `without`, and those that guess a `kind`."""

    with_network: dict[str, ForIntent]
    without: dict[str, ForIntent]
    kind: dict[str, float]

    def of(self, intent: str, has_network: bool) -> ForIntent:
        """Words describe a kind of thing."""
        return (self.with_network if has_network else self.without)["kind" if intent == "words" else intent]


@cache
def fitted() -> Coefficients:
    return msgspec.json.decode(FILE.read_bytes(), type=Coefficients)
