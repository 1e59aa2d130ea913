"""Fit a saved query to a store."""

from __future__ import annotations

import os
from dataclasses import replace

from veduta.errors import InputError
from veduta.images.reader import Picture
from veduta.pipeline.search.plan import Options, Plan
from veduta.pipeline.search.steering import SteeredQuery
from veduta.pipeline.search.views import View
from veduta.pipeline.snapshot.snapshot import Snapshot
from veduta.results.trained import read_saved

TRAINING = "method", "features", "rounds", "keep_out", "negatives", "mirror", "rotations", "paper"
"""The options that shape what is learned."""


def resume(file: str | os.PathLike[str], snapshot: Snapshot, options: Options) -> tuple[SteeredQuery, Plan]:
    saved, settings = read_saved(file), snapshot.manifest.settings
    if clash := [name for name in TRAINING if options.get(name) not in (None, False)]:
        raise InputError(f"A saved query is trained already, so `{clash[0]}` does not apply.")
    views, versions, own = saved.training.views, saved.training.versions, saved.training.options
    if other := [name for name, version in versions.items() if settings.versions.get(name) != version]:
        raise InputError(
            f"{file} needs the feature {other[0]} in version {versions[other[0]]}, "
            f"which the store {snapshot.location} lacks."
        )
    plan = Plan.of(options | Options(features=list(versions)), settings.features)
    expand = own["expand"] if options.get("expand") is None else plan.expand
    query = SteeredQuery(saved.name, View(Picture(saved.picture, saved.size), views[0].frame), trained=views)
    return query, replace(plan, method=own["method"], paper=own["paper"], expand=expand)
