"""Fit a saved query to a store."""

from __future__ import annotations

import os
from dataclasses import replace

from veduta.errors import InputError
from veduta.pipeline.briefs import Brief
from veduta.pipeline.options import Options, Plan
from veduta.pipeline.source import Source
from veduta.pipeline.views import View
from veduta.results.trained import read_saved
from veduta.storage.images import Picture

TRAINING = "method", "features", "rounds", "keep_out", "negatives", "mirror", "rotations", "paper"
"""The options that shape what is learned."""


def resume(file: str | os.PathLike[str], source: Source, options: Options) -> tuple[Brief, Plan]:
    saved, settings = read_saved(file), source.manifest.settings
    if clash := [name for name in TRAINING if options.get(name) not in (None, False)]:
        raise InputError(f"A saved query is trained already, so `{clash[0]}` does not apply.")
    views, versions, own = saved.training.views, saved.training.versions, saved.training.options
    if other := [name for name, version in versions.items() if settings.versions.get(name) != version]:
        raise InputError(
            f"{file} needs the feature {other[0]} in version {versions[other[0]]}, "
            f"which the store {source.location} lacks."
        )
    plan = Plan.of(options | Options(features=list(versions)), settings.features)
    expand = own["expand"] if options.get("expand") is None else plan.expand
    brief = Brief(saved.name, View(Picture(saved.picture, saved.size), views[0].frame), trained=views)
    return brief, replace(plan, method=own["method"], paper=own["paper"], expand=expand)
