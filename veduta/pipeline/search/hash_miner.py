"""The paper's miner: hard negatives come from a look-up of hyperplanes among the windows' hash codes."""

import hashlib
import shlex
from collections.abc import Sequence
from functools import cache, partial

import numpy as np

from veduta.errors import StoreError
from veduta.kernels.learn.learner import Learner
from veduta.pipeline.search.description import Description
from veduta.pipeline.search.miners import ExactMiner
from veduta.pipeline.search.passes import Steps
from veduta.pipeline.search.plan import Plan
from veduta.pipeline.snapshot.corpus import Corpus
from veduta.pipeline.snapshot.snapshot import Snapshot
from veduta.storage.hashes import Shape, StoredHashes, shape_name
from veduta.tasks.search.grid_scan import GridRequest, Window
from veduta.tasks.search.hash_mining import HashRequest
from veduta.tasks.search.hits import Rows

PLANES = 9
LOWEST_DEVIATIONS = 2
"""No hyperplane lies less than this far above the mean window: none there is hard."""
HIGHEST_DEVIATIONS = 8
"""Before the first training there are no margins, and the hyperplanes reach this far."""


class HashMiner(ExactMiner):
    """Mines among the windows whose codes are near the complement of a hyperplane's. It ranks exactly."""

    RADIUS = 4
    """The Hamming radius of a look-up. It widens while too few windows come back."""

    def __init__(self, corpus: Corpus, plan: Plan, seen: Sequence[Description] = ()) -> None:
        super().__init__(corpus, plan, seen)
        self._shapes = {store: _ready_shapes(store) for store in corpus.scanned}
        self._hasher = cache(lambda store, shape: StoredHashes(store.location, store.model).hasher(shape))

    def mine(self, learner: Learner, count: int, windows: int, spared: Rows) -> Steps[list[Window]]:
        template, planes = learner.template(), -plane_scores(learner)
        shapes = {store: nearest_shape(template.shape, built) for store, built in self._shapes.items()}

        plain = GridRequest(template, self.features, windows, count, images=count, without=spared)

        def request(radius: int, store: Snapshot) -> HashRequest:
            hasher, on_codes = self._hasher(store, shapes[store]), store.on_codes(template, self.features)
            functions = hashlib.sha256(hasher.filters.tobytes() + hasher.shifts.tobytes()).hexdigest()
            keys, shape = hasher.keys(on_codes.weights[0] * on_codes.scale, planes), shapes[store]
            return HashRequest(
                **vars(plain), model=store.model, shape=shape, functions=functions, keys=keys, radius=radius
            )

        enough = min(count, self.corpus.images - sum(map(len, spared.values())))
        radius, bits = self.RADIUS, max(self._hasher(store, shape).bits for store, shape in shapes.items())
        while True:
            hits = yield from self._ask("look_up_hashes", plain, partial(request, radius))
            if len(hits) >= enough or radius >= bits:
                return hits[:count]
            radius += 2


def plane_scores(learner: Learner) -> np.ndarray:
    """The template's score on each of the extra hyperplanes, from one margin to the other."""
    deviation, margin = learner.deviation(), learner.margin
    low = max(margin, LOWEST_DEVIATIONS * deviation)
    high = margin + 2 if np.isfinite(margin) else HIGHEST_DEVIATIONS * deviation
    return np.linspace(low, max(high, low), PLANES)


def nearest_shape(shape: Shape, built: Sequence[Shape]) -> Shape:
    """The one with the most intersection over union. Ties go to the one with fewer rows."""

    def overlap(other: Shape) -> float:
        shared = min(shape[0], other[0]) * min(shape[1], other[1])
        return shared / (shape[0] * shape[1] + other[0] * other[1] - shared)

    return max(sorted(built), key=overlap)


def _ready_shapes(store: Snapshot) -> list[Shape]:
    published = StoredHashes(store.location, store.model).published()
    live = {shard.id for shard in store.manifest.shards}
    if ready := [shape for shape, shards in published.items() if live <= shards]:
        return ready
    flags = "".join(f" --shape {shape_name(shape)}" for shape in published)
    reason = (
        "has grown since its hash codes"
        if published
        else "has no hash codes, or has been refitted since they"
    )
    command = f"veduta hash {shlex.quote(store.location)}{flags}"
    raise StoreError(f"The store {store.location} {reason} were built. Run `{command}`.")
