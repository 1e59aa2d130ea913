"""Fit a saved query to a store."""

import os
from dataclasses import replace

from veduta.errors import InputError
from veduta.images.reader import Picture
from veduta.options import OPTIONS, Options
from veduta.pipeline.query.planning import plan_of
from veduta.pipeline.query.words import reader
from veduta.pipeline.search.plan import Plan
from veduta.pipeline.search.steering import SteeredQuery, Words
from veduta.pipeline.search.views import View
from veduta.pipeline.snapshot.corpus import Corpus
from veduta.results.trained import read_saved

_FITTING_COSINE_OF_OLD_FILES = 0.075
"""Files of release 0.3.0 state none, and keep the verdicts that they had."""


def read_saved_query(
    file: str | os.PathLike[str], corpus: Corpus, options: Options
) -> tuple[SteeredQuery, Plan]:
    saved, settings = read_saved(file), corpus.settings
    for name, option in OPTIONS.items():
        if option.trains and options.get(name) not in (None, False):
            raise InputError(f"A saved query is trained already, so `{name}` does not apply.")
    views, versions, kept = saved.training.views, saved.training.versions, saved.training.options
    if other := [name for name, version in versions.items() if settings.versions.get(name) != version]:
        raise InputError(
            f"{file} needs the feature {other[0]} in version {versions[other[0]]}, "
            f"which the store {corpus.lacking(other[0], versions[other[0]]).location} lacks."
        )
    plan = plan_of(options | Options(features=list(versions)), corpus)
    expand = kept["expand"] if options.get("expand") is None else plan.expand
    view, state = View(Picture(saved.picture, saved.size), views[0].frame), views[0].state
    words = None
    if said := state.get("words"):
        fitting = float(said.get("fitting", _FITTING_COSINE_OF_OLD_FILES))
        words = Words(reader(corpus, plan).feature, said["vector"], bool(said["alone"]), fitting)
    sketch = any(cue.endswith("_sketch") for cue in state)
    query = SteeredQuery(saved.name, view, trained=views, words=words, sketch=sketch)
    # Release 0.2.0 saved no geometry, and 0.3.0 no intent.
    plan = replace(plan, intent=kept.get("intent"), geometry=kept.get("geometry", "none"))
    return query, replace(plan, method=kept["method"], paper=kept["paper"], expand=expand)
