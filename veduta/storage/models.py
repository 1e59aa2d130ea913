"""A model: what was learned from a sample of the collection."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from veduta.kernels.deep.calibration import Calibration
from veduta.kernels.deep.detector import DeepBackground
from veduta.kernels.learn.background import Background
from veduta.kernels.scan.codes import CellCoder
from veduta.storage import schema
from veduta.storage.arrays import Group
from veduta.storage.held import Held
from veduta.storage.shards import Shard

_CODER = {"projection": schema.PROJECTION, "gains": schema.GAINS, "decoder": schema.DECODER}
_DEEP = {"mean": schema.PATCH_MEAN, "covariance": schema.PATCH_COVARIANCE, "centre": schema.CENTRE}


class Share(NamedTuple):
    """A store's `model`, and its `weight` among the stores that are searched together."""

    location: str
    model: str
    weight: float = 1


class StoredModel:
    """Reads and writes one model of a store."""

    def __init__(self, location: str, id: str, held: Held | None = None) -> None:
        self.id, self.group = id, Group(location, f"models/{id}", held=held)

    def write(self, backgrounds: Mapping[str, Background], coder: CellCoder) -> None:
        for feature, background in backgrounds.items():
            self.group.add(schema.MEAN.of(feature), background.mean)
            self.group.add(schema.COVARIANCE.of(feature), background.covariance)
        for field, variable in _CODER.items():
            self.group.add(variable, getattr(coder, field))
        self.group.complete(features=list(backgrounds))

    def deep_group(self, backbone: str) -> Group:
        return Group(self.group.location, f"{self.group.path}/{backbone}", held=self.group.held)

    def write_deep(self, backbone: str, background: DeepBackground) -> None:
        group = self.deep_group(backbone)
        for field, variable in _DEEP.items():
            group.add(variable.of(backbone), getattr(background, field))
        group.complete(calibration=None)

    def deep(self, backbone: str) -> DeepBackground:
        arrays = self.deep_group(backbone).read_all(variable.of(backbone) for variable in _DEEP.values())
        return DeepBackground(**dict(zip(_DEEP, arrays, strict=True)))

    def write_calibration(self, backbone: str, calibration: Calibration) -> None:
        self.deep_group(backbone).update(calibration=calibration._asdict())

    def calibration(self, backbone: str) -> Calibration | None:
        """Release 0.2.0 measured none."""
        values = self.deep_group(backbone).attributes().get("calibration")
        return Calibration(**values) if values else None

    def backgrounds(self, features: Sequence[str]) -> dict[str, Background]:
        return {
            name: Background(
                self.group.read(schema.MEAN.of(name)), self.group.read(schema.COVARIANCE.of(name))
            )
            for name in features
        }

    @cached_property
    def features(self) -> list[str]:
        """Those on the grid, in the order of the coder's channels."""
        if not (attributes := self.group.attributes()).get("complete"):
            raise self.group.damage(FileNotFoundError())
        return attributes["features"]

    @cached_property
    def coder(self) -> CellCoder:
        arrays = self.group.read_all([*_CODER.values(), *map(schema.MEAN.of, self.features)])
        return CellCoder(np.concatenate(arrays[len(_CODER) :]), **dict(zip(_CODER, arrays, strict=False)))

    def codes(self, shard: Shard, row: int | None = None) -> np.ndarray:
        """Those of a shard's cells, or of one image's."""
        return self.coder.encode([shard.cells(name, row) for name in self.features])
