"""A search's options, and how many images each stage takes."""

from __future__ import annotations

import os
from dataclasses import dataclass, replace
from typing import Any

from veduta.options import OPTIONS
from veduta.storage.manifest import Network

VIEWS_AT_ONCE = 16
"""Views that share a pass. Each holds some tens of megabytes of negatives while it trains."""
DRAFT_IMAGES = 50
MOST_VERIFIED = 200
"""However long the list, votes propose no more images, and no more windows are refined."""

SPARE_IMAGES = 40
"""Are ranked beyond the `top` ones, since copies of a picture are listed as one."""
COARSE_DEPTH_IMAGES = 15
LEADING_IMAGES = 30
FRUGALLY_COMPARED_IMAGES = 20
POOL_FACTOR = 2
TYPICAL_IMAGES = 8
"""So many of its best images show how a thing looks: a motif, what words describe, or a kind of paper."""


@dataclass(frozen=True, kw_only=True)
class Plan:
    """The values of `Options`. Its `features` are those on the grid, and the others are `networks`."""

    top: int
    boxes: int
    min_score: float | None
    sort: str
    intent: str | None
    mirror: bool | None
    exclude_source: bool
    all_copies: bool
    method: str
    miner: str
    rounds: int
    c: float
    keep_out: int
    expand: int
    negatives: str | os.PathLike[str] | None
    rerank: str
    geometry: str
    paper: bool
    features: tuple[str, ...]
    networks: tuple[Network, ...]
    angles: tuple[float, ...]
    filters: dict[str, Any]
    notes: tuple[str, ...] = ()
    deepening: int = 1
    """The factor on the depth of a search that is run again."""
    is_coarse: bool = False
    """Whether this is a coarse pass, which only tells whether a view deserves a full search."""
    has_family: bool = False
    """Whether the query has turned out to have many matches."""

    def with_notes(self, *notes: str) -> Plan:
        return replace(self, notes=(*self.notes, *notes))

    @property
    def verifies(self) -> bool:
        return self.geometry != "none"

    @property
    def is_frugal(self) -> bool:
        """With a network, the few right images come early, so no cue need look far down the ranking."""
        return bool(self.networks) and not self.has_family

    @property
    def depth(self) -> int:
        """The images to rank. A short list has those of the default one, and so is its head."""
        wanted = max(self.top, OPTIONS["top"].default) + SPARE_IMAGES
        return COARSE_DEPTH_IMAGES if self.is_coarse else self.deepening * wanted

    @property
    def pool(self) -> int:
        """The images that a template is trained and ranked on."""
        return POOL_FACTOR * max(self.depth, self.keep_out)

    @property
    def nearest_images(self) -> int:
        """Those that a vector proposes."""
        return self.depth + COARSE_DEPTH_IMAGES if self.is_frugal else POOL_FACTOR * self.depth

    @property
    def voted_images(self) -> int:
        """Those that an inverted file proposes: as many as are listed, and a third of the depth at least."""
        return min(max(self.top, self.depth // 3), MOST_VERIFIED)

    @property
    def refined_windows(self) -> int:
        return min(max(self.top, self.leading_images) * self.boxes, MOST_VERIFIED)

    @property
    def leading_images(self) -> int:
        """The upper half of the ranking. A longer list has no more."""
        return min(self.depth // 2, LEADING_IMAGES)

    @property
    def compared_images(self) -> int:
        """Those that the query is laid over."""
        return min(self.leading_images, FRUGALLY_COMPARED_IMAGES) if self.is_frugal else self.leading_images

    @property
    def coarse(self) -> Plan:
        """A network tells enough without the grid features."""
        features = () if self.networks else self.features
        return replace(self, is_coarse=True, features=features, top=1, boxes=1, keep_out=0, rerank="none")

    @property
    def draft(self) -> Plan:
        """The plan of a ranking that is shown while the training goes on."""
        return replace(self, top=min(self.top, DRAFT_IMAGES), rerank="none", geometry="none")

    @property
    def views(self) -> int:
        return len(self.angles) * (2 if self.mirror else 1)
