"""Fit a saved query to a store."""

import os

from veduta.errors import InputError
from veduta.images.reader import Picture
from veduta.options import OPTIONS, Options
from veduta.pipeline.search.plan import Plan
from veduta.pipeline.search.steering import SteeredQuery
from veduta.pipeline.search.views import View
from veduta.pipeline.snapshot.snapshot import Snapshot
from veduta.results.trained import read_saved


def read_saved_query(
    file: str | os.PathLike[str], snapshot: Snapshot, options: Options
) -> tuple[SteeredQuery, Plan]:
    saved, settings = read_saved(file), snapshot.manifest.settings
    if clash := [
        name for name, option in OPTIONS.items() if option.trains and options.get(name) not in (None, False)
    ]:
        raise InputError(f"A saved query is trained already, so `{clash[0]}` does not apply.")
    views, versions, own = saved.training.views, saved.training.versions, saved.training.options
    if other := [name for name, version in versions.items() if settings.versions.get(name) != version]:
        raise InputError(
            f"{file} needs the feature {other[0]} in version {versions[other[0]]}, "
            f"which the store {snapshot.location} lacks."
        )
    plan = Plan.of(options | Options(features=list(versions)), settings)
    expand = own["expand"] if options.get("expand") is None else plan.expand
    query = SteeredQuery(saved.name, View(Picture(saved.picture, saved.size), views[0].frame), trained=views)
    geometry = own.get("geometry", "none")  # release 0.2.0 saved no poses
    return query, plan.but(method=own["method"], paper=own["paper"], expand=expand, geometry=geometry)
