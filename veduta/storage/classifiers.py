"""A trained image classifier on disk: arrays and plain attributes, with no pickle."""

from __future__ import annotations

from dataclasses import asdict, dataclass

import msgspec
import numpy as np

from veduta.errors import StoreError
from veduta.kernels.pfm.machines import Machine
from veduta.kernels.pfm.recipes import Recipe
from veduta.storage import outputs
from veduta.storage.grams import CODEBOOK
from veduta.storage.schema import Variable

_SETS = Variable("sets", ("support", "cell", "value"), "float32", "The sets of the support images")
_COEFFICIENTS = Variable("coefficients", ("support", "machine"), "float64", "Signed dual coefficients")
_INTERCEPTS = Variable("intercepts", ("machine",), "float64", "Each SVM's bias")


@dataclass(frozen=True)
class Classifier:
    """All that a prediction needs. Format 1 has no fixed grids, and so no `weights`."""

    classes: list[str]
    recipe: Recipe
    codebook: np.ndarray | None
    c: float
    constraint: str
    sets: np.ndarray
    machine: Machine
    weights: tuple[float, ...] = ()

    def write(self, location: str) -> None:
        if not check_target(location):
            outputs.create(location, "classifier")
        group = outputs.root(location)
        if self.codebook is not None:
            group.add(CODEBOOK, self.codebook)
        group.add(_SETS, self.sets)
        group.add(_COEFFICIENTS, self.machine.coefficients)
        group.add(_INTERCEPTS, self.machine.intercepts)
        # C is text because JSON has no infinity.
        group.complete(
            classes=self.classes,
            recipe=asdict(self.recipe),
            c=repr(self.c),
            constraint=self.constraint,
            weights=self.weights,
            format_version=outputs.VERSIONS["classifier"],
        )

    @classmethod
    def read(cls, location: str) -> Classifier:
        found, group = outputs.check_free(location, "classifier"), outputs.root(location)
        if not found.get("complete"):
            raise StoreError(f"There is no classifier at {location}. Make one with `veduta classify train`.")
        try:
            recipe = msgspec.convert(found["recipe"], Recipe)
            classes, c, constraint = found["classes"], float(found["c"]), found["constraint"]
            weights = msgspec.convert(found.get("weights", ()), tuple[float, ...])
        except (KeyError, TypeError, ValueError) as error:
            raise StoreError(f"The classifier {location} is damaged ({error!r}).") from error
        machine = Machine(group.read(_COEFFICIENTS), group.read(_INTERCEPTS))
        codebook = group.read(CODEBOOK) if recipe.words else None
        return cls(classes, recipe, codebook, c, constraint, group.read(_SETS), machine, weights)


def check_target(location: str) -> bool:
    """Refuse a path where something would be lost. Return whether an unfinished classifier is there."""
    found = outputs.check_free(location, "classifier")
    if found.get("complete"):
        raise StoreError(f"{location} already holds a classifier. Delete it, or choose another path.")
    return bool(found)
