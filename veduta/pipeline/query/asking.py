"""Read all that a caller has given for one query, so that it is ready to be searched for."""

from collections.abc import Callable
from typing import Any

from distributed import Client

from veduta.cluster.models import provide
from veduta.errors import InputError
from veduta.kernels.features.drawings import is_sketch
from veduta.pipeline.query import words
from veduta.pipeline.query.marks import read_examples, read_marks
from veduta.pipeline.query.queries import Query, read_query, with_mask
from veduta.pipeline.search.plan import Plan
from veduta.pipeline.search.steering import SteeredQuery
from veduta.pipeline.snapshot.corpus import Corpus


def steer(
    connect: Callable[[], Client],
    corpus: Corpus,
    query: Query,
    plan: Plan,
    examples: Any = (),
    mask: Any = None,
    right: Any = (),
    wrong: Any = (),
) -> SteeredQuery:
    """Everything is checked before `connect` starts a cluster, so that a mistake is reported at once."""
    alone = query.image is None and query.text is not None
    if alone and (query.box is not None or mask is not None):
        raise InputError("A box or a mask needs a picture, and there are only words.")
    view = None if alone else with_mask(read_query(query), mask)
    others, marks, said = read_examples(examples), read_marks(corpus, right, wrong), None
    if query.text is not None:
        text, network = words.checked(query.text), words.reader(corpus, plan)
        provide(connect(), network)
        said = words.read(connect(), network, text, alone)
        if alone:
            view, marks = words.illustrate(connect(), corpus, plan, said, marks)
    assert view
    for network in plan.networks:
        provide(connect(), network)
    sketch = plan.intent == "sketch" if plan.intent else not alone and is_sketch(view.crop)
    return SteeredQuery(query.label, view, others, marks, words=said, sketch=sketch)
