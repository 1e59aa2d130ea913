"""A model: what was learned from a sample of the collection."""

from collections.abc import Mapping, Sequence

import numpy as np

from veduta.kernels.deep.detector import DeepBackground
from veduta.kernels.learn.background import Background
from veduta.kernels.scan.codes import CellCoder
from veduta.storage import schema
from veduta.storage.arrays import Group

_CODER = {"projection": schema.PROJECTION, "gains": schema.GAINS, "decoder": schema.DECODER}
_DEEP = {"mean": schema.PATCH_MEAN, "covariance": schema.PATCH_COVARIANCE, "centre": schema.CENTRE}


class StoredModel:
    """Reads and writes one model of a store."""

    def __init__(self, location: str, id: str) -> None:
        self.id, self.group = id, Group(location, f"models/{id}")
        self.deep_group = Group(location, f"models/{id}/dino")

    def write(self, backgrounds: Mapping[str, Background], coder: CellCoder) -> None:
        for feature, background in backgrounds.items():
            self.group.add(schema.MEAN.of(feature), background.mean)
            self.group.add(schema.COVARIANCE.of(feature), background.covariance)
        for field, variable in _CODER.items():
            self.group.add(variable, getattr(coder, field))
        self.group.complete(features=list(backgrounds))

    def write_deep(self, background: DeepBackground) -> None:
        for field, variable in _DEEP.items():
            self.deep_group.add(variable, getattr(background, field))
        self.deep_group.complete()

    def deep(self) -> DeepBackground:
        return DeepBackground(**{field: self.deep_group.read(variable) for field, variable in _DEEP.items()})

    def backgrounds(self, features: Sequence[str]) -> dict[str, Background]:
        return {
            name: Background(
                self.group.read(schema.MEAN.of(name)), self.group.read(schema.COVARIANCE.of(name))
            )
            for name in features
        }

    def coder(self, features: Sequence[str]) -> CellCoder:
        """`features` are all of the store's, in its order."""
        mean = np.concatenate([self.group.read(schema.MEAN.of(name)) for name in features])
        return CellCoder(mean, **{field: self.group.read(variable) for field, variable in _CODER.items()})
