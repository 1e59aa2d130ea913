"""A model: what was learned from a sample of the collection, as arrays under an id."""

from collections.abc import Mapping, Sequence

from veduta.kernels.background import Background
from veduta.storage import schema
from veduta.storage.arrays import Group


class StoredModel:
    """Reads and writes one model of a store."""

    def __init__(self, location: str, id: str) -> None:
        self.group = Group(location, f"models/{id}")

    def write(self, backgrounds: Mapping[str, Background]) -> None:
        for feature, background in backgrounds.items():
            self.group.add(schema.MEAN.of(feature), background.mean)
            self.group.add(schema.COVARIANCE.of(feature), background.covariance)
        self.group.complete()

    def backgrounds(self, features: Sequence[str]) -> dict[str, Background]:
        return {
            name: Background(
                self.group.read(schema.MEAN.of(name)), self.group.read(schema.COVARIANCE.of(name))
            )
            for name in features
        }
