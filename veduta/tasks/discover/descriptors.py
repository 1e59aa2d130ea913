"""An image's keypoints, or a backbone's patches, as discovery matches them."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from veduta.kernels.deep.patches import centres, sampled, unit
from veduta.kernels.discover.growing import KEYPOINT_RULES, PATCH_RULES, Local, Rules
from veduta.kernels.geometry import keypoints
from veduta.kernels.geometry.poses import project
from veduta.storage.bundles import Bundles
from veduta.storage.models import Share
from veduta.storage.postings import KEYPOINTS, InvertedFile
from veduta.tasks.discover.links import StoredImage
from veduta.tasks.search.backbone_scan import Embeddings
from veduta.tasks.search.cache import CACHE, TABLES
from veduta.tasks.search.cached_shard import CachedShard


class Sought(NamedTuple):
    """What is looked up of a row: some `seeds`, which each have the numbers of their descriptors."""

    image: StoredImage
    mirrored: bool
    seeds: list[np.ndarray]


@dataclass(frozen=True)
class Descriptors:
    """Reads those of one feature. They are not cached, since a partner is rarely met twice in a row.

    Patches are whitened by the models of all the stores that are `stored` together.
    """

    stored: Embeddings

    @property
    def feature(self) -> str:
        return self.stored.backbone

    @property
    def rules(self) -> Rules:
        return KEYPOINT_RULES if self.feature == KEYPOINTS else PATCH_RULES

    def read(self, cached: CachedShard, row: int, mirrored: bool = False) -> Local:
        """Points are in pixels of the finest level. A network sees a mirrored patch much as it was."""
        if self.feature == KEYPOINTS:
            places, values = cached.keypoints().read(row)
            descriptors = keypoints.rounded(keypoints.mirrored(values) if mirrored else values)[0]
        else:
            patches = cached.shard.patches(self.feature, row)
            places = centres(patches.shape[:2]) / patches.shape[1::-1]
            descriptors = self.stored.background.whiten(patches)
        points = np.abs(places - [mirrored, 0]) * cached.shard.sizes(row)[0]
        order = points[:, 0].argsort(kind="stable")
        squares = np.einsum("ij,ij->i", descriptors, descriptors, dtype=np.int32).clip(1)
        return Local(descriptors[order], squares[order].astype(np.float32) ** -0.5, points[order])

    def patches_at(self, cached: CachedShard, row: int, points: np.ndarray) -> np.ndarray:
        """Whitened and of length 1, at some points of the original image."""
        patches = cached.shard.patches(self.feature, row)
        places = project(np.linalg.inv(cached.to_image(row, patches.shape[1::-1])), points)
        return unit(self.stored.background.whiten(sampled(patches, places)).astype(np.float32))

    def words(self, store: Bundles, sought: Sought) -> list[tuple[np.ndarray, np.ndarray]]:
        """Each seed's words and signatures, as one store's inverted file has them."""
        load = InvertedFile(store.location, store.model, self.feature).vocabulary
        vocabulary = CACHE.keep(store.location, ("words", store.model, self.feature), 1 << 20, TABLES, load)
        of_store = Descriptors(Embeddings(self.feature, (Share(store.location, store.model),)))
        local = of_store.read(sought.image.cached, sought.image.row, sought.mirrored)
        return [vocabulary.encode(unit(local.descriptors[seed].astype(np.float32))) for seed in sought.seeds]
