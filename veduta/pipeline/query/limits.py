"""Tell the user where a store cannot give a search what it needs."""

import math

from veduta.kernels.features.pyramid import RESOLUTIONS
from veduta.kernels.figures.close_ups import SMALLEST_DETAIL_SHARE
from veduta.pipeline.search.plan import Plan
from veduta.pipeline.search.steering import SteeredQuery
from veduta.pipeline.snapshot.corpus import Corpus
from veduta.pipeline.snapshot.snapshot import Snapshot
from veduta.pipeline.snapshot.summary import index_command, summarise
from veduta.storage.postings import KEYPOINTS

OVERHANG = 0.8
"""A match is still found at this share of the template's side, with some of its surroundings."""


def notes_on_limits(corpus: Corpus, plan: Plan, query: SteeredQuery) -> list[str]:
    stores = corpus.stores if query.pictured else ()
    share = math.sqrt(math.prod(query.view.frame.box[2:])) / max(query.view.picture.true_size)
    lacking = [store for store in stores if plan.verifies and KEYPOINTS not in store.manifest.inverted]
    coarse = [store for store in stores if share < OVERHANG * summarise(store.manifest).smallest_share]
    return [*map(_no_keypoints, lacking), *(_too_small(store, share) for store in coarse)]


def _too_small(store: Snapshot, share: float) -> str:
    info, close_ups = summarise(store.manifest), store.manifest.settings.close_ups
    would_do = share >= OVERHANG * SMALLEST_DETAIL_SHARE
    if would_do and "dino" not in info.features and close_ups is not False:
        flags = "--features dino"
    elif would_do and "dino" in info.features and not close_ups:
        flags = "--close-ups"
    else:
        flags = f"--resolution {min(math.ceil(info.smallest_detail / share / 100) * 100, RESOLUTIONS[1])}"
    return (
        f"The query's box is small: {share:.0%} of its picture's long side. This store finds details down "
        f"to {info.smallest_share:.0%}, so a match that is as small in its own image may be missed. Draw a "
        f"larger box, or run `{index_command(store.location, store.manifest.source)} {flags}`."
    )


def _no_keypoints(store: Snapshot) -> str:
    return (
        f"The store {store.location} has no keypoints, so that step was skipped and turned matches "
        f"may be missed. `{index_command(store.location, store.manifest.source)}` adds them."
    )
