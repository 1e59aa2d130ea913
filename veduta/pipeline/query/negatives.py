"""Open the other store from which a search is to mine its negatives."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from veduta.errors import InputError
from veduta.pipeline.search.plan import Plan
from veduta.pipeline.snapshot.corpus import Corpus
from veduta.pipeline.snapshot.snapshot import Snapshot
from veduta.storage.files import locks
from veduta.storage.files.places import locate


@contextmanager
def open_negatives(corpus: Corpus, plan: Plan) -> Iterator[Corpus | None]:
    """Yield None if that is the searched store itself, whose likely matches must still be kept out."""
    location = None if plan.negatives is None else locate(plan.negatives)
    searched = {Path(store.location).resolve() for store in corpus.stores}
    if location is None or {Path(location).resolve()} == searched:
        yield None
        return
    if Path(location).resolve() in searched:
        raise InputError(f"The store of negatives, {location}, is one of those that are searched.")
    with locks.reader(location):
        negatives = Corpus([Snapshot(location, corpus.stores[0].preload)])
        if missing := [name for name in plan.features if name not in negatives.settings.features]:
            raise InputError(f"The store of negatives, {location}, lacks the feature {missing[0]}.")
        yield negatives
