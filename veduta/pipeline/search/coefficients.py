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


class Coefficients(msgspec.Struct):
    """A combination for each intent, alone and as `NAME_expanded`.

    A query's signs have coefficients in the chance of a `kind`, and as `signs` in every probability.
    """

    combinations: dict[str, Combination]
    kind: dict[str, float]
    signs: dict[str, float]

    def blended(self, shares: Mapping[str, float]) -> Combination:
        """The mean of some combinations, each by its share. Words describe a kind of thing."""
        each = [msgspec.to_builtins(self.combinations[name.replace("words", "kind")]) for name in shares]
        return msgspec.convert(blend(each, list(shares.values())), Combination)


@cache
def fitted(has_network: bool) -> Coefficients:
    both = msgspec.json.decode(FILE.read_bytes(), type=dict[str, Coefficients])
    return both["with_network" if has_network else "without"]
