"""List the figures that `index` has stored."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from veduta.errors import InputError
from veduta.kernels.figures.finder import KINDS
from veduta.pipeline.snapshot import filters
from veduta.pipeline.snapshot.corpus import Corpus
from veduta.pipeline.snapshot.matches import Thumbnails, fields_of
from veduta.pipeline.snapshot.provenance import provenance
from veduta.pipeline.snapshot.snapshot import Snapshot
from veduta.pipeline.snapshot.summary import index_command
from veduta.pipeline.snapshot.versions import in_name_order
from veduta.results.figures import Figure, Figures
from veduta.results.records import pictured
from veduta.text import folded


def list_figures(
    corpus: Corpus, kind: str | Sequence[str] | None, min_size: int, chosen: Mapping[str, Any]
) -> Figures:
    """`chosen` has the filters."""
    unseen = [_advice(store) for store in corpus.stores if not store.manifest.settings.finds_figures]
    has_zones = any(shard.figures for store in corpus.stores for shard in store.manifest.shards)
    if len(unseen) == len(corpus.stores) and not has_zones:
        raise InputError(unseen[0])
    kept, notes = filters.narrowed(corpus, chosen) if chosen else (corpus, [])
    found = [
        (store, place, zone)
        for store in kept.scanned
        for place in store.places(in_name_order(store, np.flatnonzero(store.live)))
        for zone in store.shard(place[0]).figures[place[1]]
    ]
    kinds = _kinds(kind, {*KINDS, *(zone.kind for *_, zone in found)})
    found = [
        (store, place, zone)
        for store, place, zone in found
        if zone.kind in kinds and min(zone.box[2:]) >= min_size
    ]
    figures = [
        Figure(**fields_of(store, place), **zone._asdict(), convincing=True) for store, place, zone in found
    ]
    read = lru_cache(2)(lambda location, place: Thumbnails(location, [place])(0))  # neighbours share a page
    pictured(figures, lambda n: read(found[n][0].location, found[n][1]))
    record = provenance(corpus.stores, {"kind": kind, "min_size": min_size or None, **chosen})
    return Figures(figures, [*unseen, *notes], corpus.folder, record)


def _kinds(asked: str | Sequence[str] | None, known: set[str]) -> set[str]:
    if not asked:
        return known
    texts = [asked] if isinstance(asked, str) else asked
    words = [word for text in texts for word in ([text] if text in known else str(text).split(","))]
    kinds = set[str]()
    for word in words:
        same = {kind for kind in known if folded(word.strip()) in (folded(kind), folded(kind) + "s")}
        if not same:
            raise InputError(f"No figure is of the kind {word!r}. The kinds are {', '.join(sorted(known))}.")
        kinds |= same
    return kinds


def _advice(store: Snapshot) -> str:
    settings, command = store.manifest.settings, index_command(store.location, store.manifest.source)
    if "dino" not in settings.features:
        remedy = f"`{command} --features dino` finds them"
    elif settings.close_ups is None:
        remedy = f"`{command} --close-ups` finds them"
    else:
        remedy = "That takes the default model of dino"
    return (
        f"The store {store.location} was indexed without finding figures. {remedy}, "
        "and `--zones` takes your own."
    )
