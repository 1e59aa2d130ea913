"""The fitted model that ranks. `benchmarks/ranking/fit.py` writes its numbers into `coefficients.json`."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path

import msgspec

from veduta.kernels.learn.combination import MARGIN_KNEE, blend, softened

FILE = Path(__file__).with_name("coefficients.json")


class Placing(msgspec.Struct):
    """A role's box weighs the exponential of its `trust`, plus its `gain` times its softened evidence."""

    trust: dict[str, float]
    gain: dict[str, float]

    def trust_in(self, role: str, value: float) -> float:
        return self.trust.get(role, 0) + self.gain.get(role, 0) * softened(max(value, 0), MARGIN_KNEE)


class Combination(msgspec.Struct):
    """The `points` that a unit of each role's evidence is worth, and the weights of the `probability`."""

    points: dict[str, float]
    probability: dict[str, float]
    placing: Placing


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
