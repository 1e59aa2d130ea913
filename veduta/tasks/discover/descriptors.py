"""An image's keypoints, or a backbone's patches, as discovery matches them."""

from dataclasses import dataclass

import numpy as np

from veduta.kernels.deep.patches import centres, sampled, unit
from veduta.kernels.discover.growing import KEYPOINT_RULES, PATCH_RULES, Local, Rules
from veduta.kernels.geometry import keypoints
from veduta.kernels.geometry.inverted_file import Vocabulary
from veduta.kernels.geometry.poses import project
from veduta.storage.models import Share
from veduta.storage.postings import KEYPOINTS, InvertedFile
from veduta.tasks.search.backbone_scan import Embeddings
from veduta.tasks.search.cache import CACHE, TABLES
from veduta.tasks.search.cached_shard import CachedShard


@dataclass(frozen=True)
class Descriptors:
    """Reads those of one `feature`. They are not cached, since a partner is rarely met twice in a row."""

    feature: str
    model: str

    @property
    def rules(self) -> Rules:
        return KEYPOINT_RULES if self.feature == KEYPOINTS else PATCH_RULES

    def vocabulary(self, cached: CachedShard) -> Vocabulary:
        load = InvertedFile(cached.location, self.model, self.feature).vocabulary
        return CACHE.get(cached.location, ("words", self), 1 << 20, TABLES, load) or load()

    def read(self, cached: CachedShard, row: int, mirrored: bool = False) -> Local:
        """Points are in pixels of the finest level. A network sees a mirrored patch much as it was."""
        if self.feature == KEYPOINTS:
            places, values = cached.keypoints().read(row)
            descriptors = keypoints.rounded(keypoints.mirrored(values) if mirrored else values)[0]
        else:
            patches = cached.shard.patches(self.feature, row)
            places = centres(patches.shape[:2]) / patches.shape[1::-1]
            descriptors = self.embeddings(cached).background.whiten(patches)
        points = np.abs(places - [mirrored, 0]) * cached.shard.sizes(row)[0]
        order = points[:, 0].argsort(kind="stable")
        squares = np.einsum("ij,ij->i", descriptors, descriptors, dtype=np.int32).clip(1)
        return Local(descriptors[order], squares[order].astype(np.float32) ** -0.5, points[order])

    def patches_at(self, cached: CachedShard, row: int, points: np.ndarray) -> np.ndarray:
        """Whitened and of length 1, at some points of the original image."""
        patches = cached.shard.patches(self.feature, row)
        places = project(np.linalg.inv(cached.to_image(row, patches.shape[1::-1])), points)
        return unit(self.embeddings(cached).background.whiten(sampled(patches, places)).astype(np.float32))

    def embeddings(self, cached: CachedShard) -> Embeddings:
        return Embeddings(self.feature, (Share(cached.location, self.model),))

    def words(self, cached: CachedShard, descriptors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.vocabulary(cached).encode(unit(descriptors.astype(np.float32)))
